"""Properties that every input format shares."""

import io
from contextlib import suppress
from functools import cache

import cv2
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from demosaic_cli import DemosaicError, InputOptions, demosaic, open_clip
from demosaic_cli.errors import FileError
from tests.helpers import generate_footage
from tests.io.readers.containers import (
    COLOR_MATRIX,
    MOSAICS_12_BIT,
    encode_mlv,
    encode_mlv_block,
    encode_ser,
    pack_samples,
    read_samples,
)


def encode_with(write_file, *arguments, **options):
    write_file(buffer := io.BytesIO(), *arguments, **options)
    return buffer.getvalue()


def encode_fits(frames):
    header = fits.Header([("BAYERPAT", "RGGB"), ("ROWORDER", "BOTTOM-UP")])
    return encode_with(fits.writeto, frames[:, ::-1], header)


ENCODERS = {
    "a.ser": lambda frames: encode_ser(frames, 12, frame_ticks=400_000),
    "a.fits": encode_fits,
    "float.fits": lambda frames: encode_fits(frames / np.float32(4095)),
    "plain.mlv": lambda frames: encode_mlv(frames, 12, matrix=0 * COLOR_MATRIX),
    "lossless.mlv": lambda frames: encode_mlv(frames, 12, True, matrix=0 * COLOR_MATRIX),
    "a.tif": lambda frames: encode_with(
        tifffile.imwrite, frames, photometric="minisblack", compression="zlib"
    ),
    "imagej.tif": lambda frames: encode_with(tifffile.imwrite, frames, imagej=True, truncate=True),
    "a.pgm": lambda frames: b"".join(
        b"P5 %d %d 4095\n" % frame.shape[::-1] + frame.byteswap().tobytes() for frame in frames
    ),
}
TAGGED_MLV_BLOCKS = [encode_mlv_block(kind, bytes(range(9, 89))) for kind in (b"WBAL", b"LENS", b"EXPO")]
CORRUPTIBLE_ENCODERS = ENCODERS | {
    "tagged.mlv": lambda frames: encode_mlv(frames, 12, blocks=TAGGED_MLV_BLOCKS),
    "a.png": lambda frames: cv2.imencode(".png", frames[0])[1].tobytes(),
}
SMALL_FRAMES = MOSAICS_12_BIT[:2, :8, :8].copy()


def measure_psnr(path, **options):
    mosaic = open_clip(path, options=InputOptions(**options)).probes[0]
    pixels = demosaic(mosaic, "malvar", wb=(1, 1, 1), color="linear", depth=32).pixels
    return -10 * np.log10(np.mean((pixels - generate_footage(3)[0] / 255) ** 2))


@cache
def encode_small_file(name):
    return CORRUPTIBLE_ENCODERS[name](SMALL_FRAMES)


@pytest.mark.parametrize("name", [*ENCODERS, "10p", "12p", "10packed", "12packed"])
def test_format_scores_as_the_same_samples_in_a_png(tmp_path, name):
    bits = 10 if name.startswith("10") else 12
    frames = MOSAICS_12_BIT >> 12 - bits
    cv2.imwrite(tmp_path / "reference.png", frames[0])
    options = {} if name in ENCODERS else {"size": (96, 64), "packing": name, "pattern": "RGGB"}
    (tmp_path / name).write_bytes(
        pack_samples(frames[0].ravel(), name) if options else ENCODERS[name](frames)
    )
    expected = measure_psnr(tmp_path / "reference.png", pattern="RGGB", bits=bits)
    options |= {"pattern": "RGGB"} if name.endswith(("tif", "pgm")) else {}
    assert expected > 20
    assert measure_psnr(tmp_path / name, **options) == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("name", [name for name in ENCODERS if name != "float.fits"])
def test_truncation_loses_no_frame_silently(tmp_path, name):
    data, path = encode_small_file(name), tmp_path / name
    for size in range(1, len(data), 13 if name != "a.fits" else 61):
        path.write_bytes(data[:size])
        with suppress(FileError):
            actual = read_samples(path)
            # SER and PGM files may end after any frame.
            is_frame_boundary = size == {"a.ser": 178 + 128, "a.pgm": len(data) // 2}.get(name)
            assert np.array_equal(actual, SMALL_FRAMES[: 1 if is_frame_boundary else 2])


@pytest.mark.parametrize("name", CORRUPTIBLE_ENCODERS)
@seed(0)
@settings(max_examples=40, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 700), st.binary(min_size=1, max_size=4)), min_size=1, max_size=4))
def test_corruption_gives_frames_or_a_one_line_error(tmp_path_factory, name, edits):
    data = bytearray(encode_small_file(name))
    for position, replacement in edits:
        offset = position % len(data)
        data[offset : offset + len(replacement)] = replacement
    (path := tmp_path_factory.getbasetemp() / name).write_bytes(data)
    try:
        clip = open_clip(path, options=InputOptions("RGGB"))
        assert len(list(clip.read(range(clip.length)))) == clip.length
    except DemosaicError as error:
        assert isinstance(error, FileError)
        assert "\n" not in str(error)
