"""Validating the headers of a FITS file, which astropy trusts, and listing its images."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import IO, Any, NamedTuple

from astropy.io import fits

from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.limits import check_file_size, check_mosaic_size

_BLOCK_BYTES = 2880
_MAX_HEADER_BLOCKS = 2000
_END_CARD = re.compile(rb"(?:.{80})*?END[ \0]{5}", re.DOTALL)
_SIZE_KEY = re.compile(r"(Z?NAXIS|TFIELDS)|Z?NAXIS\d+|[PG]COUNT")
_AUXILIARY_NAMES = {"BPM", "DQ", "ERR", "MASK", "UNCERT", "VAR", "WEIGHT", "WHT"}
"""The extensions that describe an image and have its size, but are not frames."""

type Card = tuple[str, Any, str]


class ImageHdu(NamedTuple):
    """The image at `position` among the header and data units (HDUs) of a file."""

    position: int
    size: tuple[int, int]
    frame_count: int


def list_image_hdus(path: Path) -> list[ImageHdu]:
    """Return the first image of `path`, and the later ones of its size. Check that the file is complete."""
    images: list[ImageHdu] = []
    has_pattern = False
    for position, header in enumerate(_read_headers(path)):
        has_pattern |= "BAYERPAT" in header
        is_compressed = header.get("ZIMAGE") is True
        shape = _get_shape(header, "ZNAXIS" if is_compressed else "NAXIS")
        is_image = is_compressed or header.get("XTENSION", "IMAGE") == "IMAGE"
        if not is_image or len(shape) < 2 or str(header.get("EXTNAME")).upper() in _AUXILIARY_NAMES:
            continue
        size, plane_count = (shape[-2], shape[-1]), math.prod(shape[:-2])
        if not images or size == images[0].size:
            check_mosaic_size(path, *size)
            is_rgb = plane_count == 3 and not has_pattern
            images.append(ImageHdu(position, size, 1 if is_rgb else plane_count))
    if not images:
        raise FileError(path, "contains no image with two or more axes")
    return images


def read_cards(header: fits.Header) -> tuple[Card, ...]:
    """Return the key, value and comment of each card of `header`. A malformed value is kept as text."""
    cards = []
    for card in header.cards:
        with suppress(fits.VerifyError, ValueError):
            card.verify("silentfix+ignore")
            value = None if card.value is fits.card.UNDEFINED else card.value
            cards.append((card.keyword, value, card.comment))
    return tuple(cards)


def _read_headers(path: Path) -> Iterator[fits.Header]:
    """Yield each header of `path`, once its sizes are validated and its data is known to be present."""
    with path.open("rb") as file:
        if file.read(8) != b"SIMPLE  ":
            raise FileError(path, "not a FITS file: expected SIMPLE as its first keyword")
        offset = 0
        for position in count():
            file.seek(offset)
            header = _read_header(path, file, position)
            shape = _get_shape(header, "NAXIS")
            value_count = header.get("GCOUNT", 1) * (header.get("PCOUNT", 0) + math.prod(shape or [0]))
            data_bytes = abs(header["BITPIX"]) // 8 * value_count
            # Some writers omit the padding after the data.
            check_file_size(path, file.tell() + data_bytes)
            offset = file.seek(file.tell() + data_bytes + -data_bytes % _BLOCK_BYTES)
            next_keyword = file.read(8)
            yield header
            if not (next_keyword and b"XTENSION".startswith(next_keyword)):
                return


def _read_header(path: Path, file: IO[bytes], position: int) -> fits.Header:
    """Read and validate the header at the offset of `file`. `path` and `position` identify it in errors."""
    blocks: list[bytes] = []
    while not (blocks and _END_CARD.match(blocks[-1])):
        blocks.append(file.read(_BLOCK_BYTES))
        if len(blocks[-1]) < _BLOCK_BYTES or len(blocks) > _MAX_HEADER_BLOCKS:
            raise FileError(path, f"truncated or corrupt: header {position} has no END card")
    header = fits.Header.fromstring(b"".join(blocks))
    if (bits := header.get("BITPIX")) not in (8, 16, 32, 64, -32, -64):
        raise FileError(path, f"corrupt: BITPIX must be 8, 16, 32, 64, -32 or -64, got {bits!r}")
    for card in header.cards:
        if key := _SIZE_KEY.fullmatch(card.keyword):
            limit = 999 if key[1] else 2**63
            if not (isinstance(card.value, int) and 0 <= card.value <= limit):
                raise FileError(path, f"corrupt: {key[0]} must be from 0 to {limit:,}, got {card.value!r}")
    return header


def _get_shape(header: fits.Header, key: str) -> list[int]:
    """Return the axis lengths that `header` lists under `key`, slowest first."""
    return [header[f"{key}{axis}"] for axis in range(header[key], 0, -1)]
