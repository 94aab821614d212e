"""Decoding the frames of FITS files through astropy."""

import warnings
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from demosaic_cli.core.cfa import CfaPattern
from demosaic_cli.core.profile import CameraProfile, ExifMetadata
from demosaic_cli.errors import FileError
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import IndexedReader, StoredFrame
from demosaic_cli.io.readers.fits.headers import ImageHdu, list_image_hdus, read_cards
from demosaic_cli.io.readers.samples import (
    convert_samples,
    estimate_signed_offset,
    extract_mosaic_channel,
    parse_pattern_tag,
)

_UNKNOWN_PATTERNS = {"", "NONE", "MONO", "TRUE", "FALSE", "VALID", "INVALID"}
_VERTICAL_FLIP = 4
_MAX_MISMATCH_RATIO = 0.8
"""Without ROWORDER, rows are bottom-up if that scales the mismatch of the green sites by less than this."""


class FitsReader(IndexedReader):
    """The reader of FITS files. Each plane of a cube, and each image extension of one size, is a frame."""

    def __init__(self, paths: Sequence[Path], options: InputOptions) -> None:
        self._hdus: dict[Path, list[ImageHdu]] = {}
        # Inferred from the first frame that is read, and then fixed for the clip.
        self._signed_offset: int | None = None
        self._is_bottom_up: bool | None = None
        super().__init__(paths, options)

    def read_frame_sizes(self, path: Path) -> Counter[tuple[int, int]]:
        with _ignore_warnings():
            hdus = self._hdus[path] = list_image_hdus(path)
        return Counter({hdus[0].size: sum(hdu.frame_count for hdu in hdus)})

    def read_frame(self, path: Path, index: int) -> StoredFrame:
        for image in self._hdus[path]:
            if index < image.frame_count:
                break
            index -= image.frame_count
        with (
            _ignore_warnings(),
            np.errstate(all="ignore"),
            path.open("rb") as file,
            fits.open(file, memmap=False, ignore_missing_simple=True) as hdus,
        ):
            hdu = hdus[image.position]
            header = hdu.header.copy()
            if image.position:
                header.extend(hdus[0].header, unique=True)
            cards = read_cards(header)
            pixels = (
                hdu.section[np.unravel_index(index, hdu.shape[:-2])] if image.frame_count > 1 else hdu.data
            )
        values = {key: value for key, value, _ in reversed(cards)}
        row_order = str(values.get("ROWORDER", "")).strip().upper()
        pixels = np.moveaxis(pixels.reshape(-1, *image.size), 0, -1)
        if self._signed_offset is None:
            self._signed_offset = estimate_signed_offset(pixels)
        pixels = convert_samples(pixels[::-1] if row_order == "BOTTOM-UP" else pixels, self._signed_offset)
        samples, sparse_pattern = extract_mosaic_channel(path, pixels)
        pattern, orientation = _read_pattern(path, values), 1
        if pattern and row_order not in ("BOTTOM-UP", "TOP-DOWN") and self._infer_bottom_up(samples, pattern):
            # The rows stay as stored, to match calibration frames, whose row order cannot be inferred.
            pattern, orientation = _flip_pattern(pattern, len(samples)), _VERTICAL_FLIP
            cards += (("ROWORDER", "BOTTOM-UP", ""),)
        profile = CameraProfile(orientation=orientation, metadata=ExifMetadata(fits_cards=cards))
        return StoredFrame(path, samples, pattern or sparse_pattern, "linear", profile=profile)

    def _infer_bottom_up(self, samples: np.ndarray, pattern: CfaPattern) -> bool:
        """Return whether the green sites of `pattern` fit `samples` clearly better from the last row up."""
        if self._is_bottom_up is None:
            top_down, bottom_up = (
                _measure_green_mismatch(rows, pattern) for rows in (samples, samples[::-1])
            )
            self._is_bottom_up = bottom_up < _MAX_MISMATCH_RATIO * top_down
            order = "bottom-up" if self._is_bottom_up else "top-down"
            self.notes.append(f"the header has no ROWORDER; the rows are {order}, estimated from the pixels")
        return self._is_bottom_up


def _ignore_warnings() -> warnings.catch_warnings[None]:
    """Return a context that hides astropy's warnings about nonstandard cards and missing padding."""
    return warnings.catch_warnings(action="ignore", category=AstropyWarning)


def _read_pattern(path: Path, values: dict[str, Any]) -> CfaPattern | None:
    """Return the pattern at the top of the image, from BAYERPAT, XBAYROFF and YBAYROFF in `values`."""
    text = str(values.get("BAYERPAT") or "").strip()
    if text.upper() in _UNKNOWN_PATTERNS:
        return None
    if not (pattern := parse_pattern_tag(text)):
        raise FileError(path, f"BAYERPAT must be a Bayer, X-Trans or Quad Bayer pattern, got {text!r}")
    top, left = (int(float(values.get(key) or 0)) for key in ("YBAYROFF", "XBAYROFF"))
    return pattern.shift_origin(top, left)


def _flip_pattern(pattern: CfaPattern, height: int) -> CfaPattern:
    """Return the pattern of the vertical mirror image of a mosaic with `pattern` and `height` rows."""
    return CfaPattern.from_rows(pattern.shift_origin(height, 0).rows[::-1])


def _measure_green_mismatch(samples: np.ndarray, pattern: CfaPattern) -> float:
    """Return how much the local means of `samples` differ among the green sites of `pattern`."""
    (rows, columns), (height, width) = pattern.period, samples.shape
    block_size = min(16, height // rows, width // columns)
    if not block_size:
        return 0.0
    shape = (
        height // (rows * block_size),
        block_size,
        rows,
        width // (columns * block_size),
        block_size,
        columns,
    )
    blocks = samples[: np.prod(shape[:3]), : np.prod(shape[3:])].reshape(shape)
    means = blocks.sum(axis=1, dtype=np.float32).sum(axis=3).transpose(0, 2, 1, 3)
    return float(means[..., np.array(pattern.color_indices) == 1].std(axis=-1).mean())
