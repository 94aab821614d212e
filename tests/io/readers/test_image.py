"""TIFF stacks, PGM files and other images."""

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given, seed, settings
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from demosaic_cli.core.cfa import NAMED_PATTERNS
from demosaic_cli.errors import FileError
from tests.io.readers.containers import (
    MOSAICS_8_BIT,
    MOSAICS_12_BIT,
    generate_samples,
    read_clip,
    read_samples,
)

STACK_LAYOUTS = {
    "pages": {},
    "pages without description": {"metadata": None},
    "compressed": {"compression": "lzw"},
    "tiled BigTIFF": {"bigtiff": True, "tile": (32, 32)},
    "one IFD": {"truncate": True},
    "ImageJ": {"imagej": True},
    "ImageJ with one IFD": {"imagej": True, "truncate": True, "byteorder": ">"},
    "planes": {"planarconfig": "separate"},
    "volume": {"volumetric": True},
}


@pytest.mark.parametrize("layout", STACK_LAYOUTS)
def test_stack_is_complete_or_rejected(tmp_path, layout):
    tifffile.imwrite(
        path := tmp_path / "a.tif", MOSAICS_12_BIT, photometric="minisblack", **STACK_LAYOUTS[layout]
    )
    assert np.array_equal(read_samples(path), MOSAICS_12_BIT)
    data = path.read_bytes()
    for size in range(7, len(data) - 40, len(data) // 23):
        path.write_bytes(data[:size])
        with pytest.raises(FileError, match="truncated"):
            read_clip(path)


def test_thumbnails_are_not_frames(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(MOSAICS_8_BIT[0, :8, :8], subfiletype=1)
        tiff.write(MOSAICS_8_BIT[0])
    assert np.array_equal(read_samples(tmp_path / "a.tif"), MOSAICS_8_BIT[:1])


PERMUTATION = np.random.default_rng(0).permutation(256).astype(np.uint16)
INDICES = np.argsort(PERMUTATION).astype(np.uint8)[MOSAICS_8_BIT[0]]


@pytest.mark.parametrize(
    ("stored", "arguments", "expected", "white"),
    [
        (255 - MOSAICS_8_BIT[0], {"photometric": "miniswhite"}, MOSAICS_8_BIT[0], None),
        (
            4095 - MOSAICS_12_BIT[0],
            {"photometric": "miniswhite", "bitspersample": 12},
            MOSAICS_12_BIT[0],
            4095,
        ),
        *((INDICES, {"colormap": [PERMUTATION * n] * 3}, MOSAICS_8_BIT[0], None) for n in (1, 256, 257)),
        (MOSAICS_12_BIT[0].astype("i2"), {}, MOSAICS_12_BIT[0], None),
        (MOSAICS_12_BIT[0].astype("i2") + -32768, {}, MOSAICS_12_BIT[0], None),
        (np.array([[-9, 0], [7, 900]], "i2"), {}, np.array([[0, 0], [7, 900]], "u2"), None),
        (MOSAICS_12_BIT[0].astype("u4"), {}, MOSAICS_12_BIT[0].astype("f4"), None),
    ],
)
def test_tiff_samples_rise_from_zero(tmp_path, stored, arguments, expected, white):
    tifffile.imwrite(tmp_path / "a.tif", stored, **arguments)
    (frame,) = read_clip(tmp_path / "a.tif")[1]
    np.testing.assert_array_equal(frame.samples, expected, strict=True)
    assert frame.white == white


@pytest.mark.parametrize("compression", [None, "zlib"])
@pytest.mark.parametrize(
    ("size", "cause"), [(0, "2x2"), (30_000, "too little data"), (10**6, "over the limit")]
)
def test_tiff_with_a_wrong_size_is_rejected_before_decoding(tmp_path, compression, size, cause):
    tifffile.imwrite(tmp_path / "a.tif", MOSAICS_12_BIT[0], compression=compression)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for name in ("ImageWidth", "ImageLength"):
            tiff.pages.first.tags[name].overwrite(size)
    with pytest.raises(FileError, match=cause):
        read_clip(tmp_path / "a.tif")


@pytest.mark.parametrize("name", ["xtrans", "quad-grbg"])
def test_larger_patterns_are_read_from_tags_and_from_zeros(tmp_path, name):
    pattern, mosaic = NAMED_PATTERNS[name].shift_origin(1, 2), MOSAICS_8_BIT[0]
    text = PngImagePlugin.PngInfo()
    text.add_text("CFAPattern", pattern)
    Image.fromarray(mosaic).save(tmp_path / "tagged.png", pnginfo=text)
    colors = np.ravel(pattern.color_indices).tolist()
    tifffile.imwrite(tmp_path / "tagged.tif", mosaic, extratags=[(33422, "B", len(colors), colors)])
    mask = np.tile(pattern.color_indices, (16, 24))[:64, :96, None] == (2, 1, 0)
    cv2.imwrite(tmp_path / "sparse.png", mosaic[..., None] * mask)
    for frame in read_clip(*tmp_path.iterdir())[1]:
        assert frame.pattern == pattern
        assert np.array_equal(frame.samples, mosaic)


@seed(0)
@settings(max_examples=60, deadline=None)
@given(
    st.tuples(st.integers(1, 3), st.integers(2, 5), st.integers(2, 5)),
    st.integers(1, 15),
    st.sampled_from([" ", "\n", "\r\n", "\t \n", "\n# 7 8\n"]),
    st.sampled_from(["\n", "\r\n", " "]),
    st.booleans(),
)
def test_pgm_round_trip(tmp_path_factory, shape, bits, separator, terminator, is_ascii):
    expected = generate_samples(shape, bits)[: 1 if is_ascii else None]
    header = (
        separator.join(map(str, ["P2" if is_ascii else "P5", shape[2], shape[1], 2**bits - 1])) + terminator
    )
    bodies = [
        separator.join(map(str, frame.ravel())).encode() if is_ascii else frame.byteswap().tobytes()
        for frame in expected
    ]
    path = tmp_path_factory.mktemp("pgm") / "a.pgm"
    path.write_bytes(b"".join(header.encode() + body for body in bodies))
    frames = read_clip(path)[1]
    assert np.array_equal([frame.samples for frame in frames], expected)
    assert frames[0].white == 2**bits - 1


@pytest.mark.parametrize("suffix", ["png", "webp"])
def test_animation_is_rejected_by_name(tmp_path, suffix):
    first, *others = map(Image.fromarray, MOSAICS_8_BIT)
    first.save(tmp_path / f"a.{suffix}", append_images=others, save_all=True, lossless=True)
    with pytest.raises(FileError, match=r"animated .* of 3 frames"):
        read_clip(tmp_path / f"a.{suffix}")
