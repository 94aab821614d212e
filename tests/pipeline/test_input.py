"""Opening mosaic frames from every supported input format."""

import json
import os
import weakref
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, PngImagePlugin

from demosaic_cli import DemosaicError, InputOptions, open_clip
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.io.writers.icc import create_icc_profile
from demosaic_cli.pipeline.input import prepare_clip
from tests.helpers import generate_footage, run_ffmpeg

MOSAICS = [sample_cfa(frame, "GRBG") for frame in generate_footage(3)]
MOSAICS_12_BIT = [mosaic.astype(np.uint16) * 16 for mosaic in MOSAICS]


def read_samples(clip):
    return [mosaic.samples for mosaic in clip.read(range(clip.length))]


def expand_to_sparse_rgb(mosaic):
    return mosaic[..., None] * (sample_cfa(np.indices((*mosaic.shape, 3))[2], "GRBG")[..., None] == (0, 1, 2))


WRITERS = {
    "png": lambda path, m: cv2.imwrite(f"{path}.PNG", m),
    "pgm": lambda path, m: cv2.imwrite(f"{path}.pgm", m),
    "tiff": lambda path, m: tifffile.imwrite(f"{path}.tif", m, byteorder=">"),
    "lzw tiff": lambda path, m: cv2.imwrite(f"{path}.tiff", m, [cv2.IMWRITE_TIFF_COMPRESSION, 5]),
    "equal channels": lambda path, m: cv2.imwrite(f"{path}.png", np.dstack([m] * 3)),
    "with alpha": lambda path, m: cv2.imwrite(f"{path}.png", np.dstack([m, m, m, m * 0 + 255])),
    "zero off sites": lambda path, m: cv2.imwrite(f"{path}.png", expand_to_sparse_rgb(m)[..., ::-1]),
    "planar tiff": lambda path, m: tifffile.imwrite(
        f"{path}.tif", expand_to_sparse_rgb(m).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"
    ),
}


@pytest.mark.parametrize("layout", WRITERS)
@pytest.mark.parametrize(
    ("mosaics", "transfer", "white"), [(MOSAICS, "srgb", 255), (MOSAICS_12_BIT, "linear", 4095)]
)
def test_image_directories(tmp_path, layout, mosaics, transfer, white):
    for index, mosaic in zip((2, 3, 10), mosaics, strict=True):
        WRITERS[layout](tmp_path / f"frame {index}", mosaic)
    for unrelated_name in ("._frame 2.png", "frame 2.xmp", "Thumbs.db", "poster.jpg", "frame 2-fast.png"):
        (tmp_path / unrelated_name).write_text("junk")
    clip = open_clip(tmp_path)
    assert np.array_equal(read_samples(clip), mosaics)
    assert (clip.probes[0].transfer, clip.probes[0].white) == (transfer, white)
    assert clip.probes[0].pattern in (
        ["GRBG"] if layout in ("zero off sites", "planar tiff") else ["GRBG", "GBRG"]
    )
    assert "missing 4-9" in clip.notes[0]


def test_globs_and_lists_of_files(tmp_path):
    for index, mosaic in zip((8, 9, 10), MOSAICS, strict=True):
        cv2.imwrite(f"{tmp_path}/{index}.png", mosaic)
    (tmp_path / "8.txt").touch()
    assert np.array_equal(read_samples(open_clip(tmp_path / "*")), MOSAICS)
    assert np.array_equal(read_samples(open_clip(*sorted(tmp_path.iterdir()))), MOSAICS)
    with pytest.raises(DemosaicError, match=r"11\.png: No such file"):
        open_clip(*tmp_path.iterdir(), tmp_path / "11.png")


def test_prepared_clip_does_not_retain_decoded_samples(make_dng):
    load_clip = prepare_clip([make_dng()], InputOptions())
    clip = load_clip()
    samples = weakref.ref(clip.probes[0].samples)
    assert next(clip.read([0])).samples is samples()
    del clip
    assert samples() is None


def test_a_tiff_stack_is_a_clip(tmp_path):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack(MOSAICS_12_BIT), photometric="minisblack")
    assert np.array_equal(read_samples(open_clip(tmp_path / "stack.tif")), MOSAICS_12_BIT)


def test_tags_take_precedence_over_inference(tmp_path):
    gamma = PngImagePlugin.PngInfo()
    gamma.add(b"gAMA", (100_000).to_bytes(4))
    Image.fromarray(MOSAICS[0]).save(tmp_path / "a.png", pnginfo=gamma)
    tifffile.imwrite(
        tmp_path / "b.tif",
        MOSAICS_12_BIT[0],
        iccprofile=create_icc_profile("srgb"),
        extratags=[(33422, "B", 4, (2, 1, 1, 0))],
    )
    tifffile.imwrite(tmp_path / "c.tif", MOSAICS[0], iccprofile=create_icc_profile("linear"))
    (tmp_path / "d.pgm").write_bytes(b"P5\n# 7\n96 64\n16383\n" + MOSAICS_12_BIT[0].astype(">u2").tobytes())
    a, b, c, d = (open_clip(path).probes[0] for path in sorted(tmp_path.iterdir()))
    assert (a.transfer, b.transfer, b.pattern, c.transfer, d.white) == (
        "linear",
        "srgb",
        "BGGR",
        "linear",
        16383,
    )
    assert np.array_equal(d.samples, MOSAICS_12_BIT[0])


def test_frame_above_the_given_bit_depth_is_rejected(tmp_path):
    for index in range(20):
        cv2.imwrite(f"{tmp_path}/{index}.png", MOSAICS_12_BIT[0] // (1 if index == 1 else 4))
    with pytest.raises(DemosaicError, match=r"1\.png: has the value .* --bits"):
        read_samples(open_clip(tmp_path, options=InputOptions(bits=10)))


@pytest.mark.parametrize(
    ("name", "source", "encoding", "mosaics"),
    [
        ("a.mkv", "gray", ["-c:v", "ffv1"], MOSAICS),
        ("b:c.mkv", "gray16le", ["-c:v", "ffv1"], MOSAICS_12_BIT),
        ("a.mkv", "gray", ["-c:v", "ffv1", "-pix_fmt", "bgr0"], MOSAICS),
        ("a.nut", "bayer_grbg8", ["-c:v", "copy"], MOSAICS),
        ("a.nut", "bayer_grbg16le", ["-c:v", "copy"], MOSAICS_12_BIT),
        ("a.mp4", "gray", ["-c:v", "libx264", "-qp", "0", "-pix_fmt", "yuv420p"], MOSAICS),
    ],
)
def test_video_files(tmp_path, name, source, encoding, mosaics):
    raw = ["-f", "rawvideo", "-pix_fmt", source, "-s", "96x64", "-r", "30000/1001", "-i", "-"]
    run_ffmpeg(*raw, *encoding, f"file:{tmp_path / name}", data=np.stack(mosaics).tobytes())
    clip = open_clip(tmp_path / name)
    assert np.abs(np.array(read_samples(clip), int) - mosaics).max() <= name.endswith("mp4")
    assert np.array_equal(next(clip.read([2])).samples, read_samples(clip)[2])
    assert str(clip.fps) == "30000/1001"
    assert any("estimated from the pixels" in note for note in clip.notes) != source.startswith("bayer")


def test_color_and_truncated_inputs_are_rejected(tmp_path):
    cv2.imwrite(f"{tmp_path}/color.png", generate_footage()[0])
    run_ffmpeg("-f", "lavfi", "-i", "testsrc=d=0.2", tmp_path / "color.mp4")
    run_ffmpeg(
        "-f", "lavfi", "-i", "testsrc=d=2", "-c:v", "ffv1", "-pix_fmt", "gray", tmp_path / "complete.mkv"
    )
    complete = (tmp_path / "complete.mkv").read_bytes()
    (tmp_path / "partial.mkv").write_bytes(complete[: len(complete) // 2])
    tifffile.imwrite(tmp_path / "partial.tif", MOSAICS_12_BIT[0], compression="zlib")
    os.truncate(tmp_path / "partial.tif", 2000)
    for name, cause in {
        "partial.tif": "truncated",
        "color.png": "not a mosaic",
        "color.mp4": "not a mosaic",
        "partial.mkv": "truncated",
    }.items():
        with pytest.raises(DemosaicError, match=f"{name}: .*{cause}"):
            open_clip(tmp_path / name)


def pack_row(row, bits):
    """Pack `row` as MIPI CSI-2 with `bits` per sample, one sample at a time."""
    count, packed = 8 // (bits - 8), []
    for start in range(0, len(row), count):
        group = [*map(int, row[start : start + count]), 0, 0, 0][:count]
        packed += [value >> bits - 8 for value in group]
        packed.append(sum(value % 2 ** (bits - 8) << index * (bits - 8) for index, value in enumerate(group)))
    return bytes(packed)


@given(
    st.sampled_from([("none", 8), ("none", 14), ("mipi10", 10), ("mipi12", 12)]),
    st.tuples(st.integers(1, 3), st.integers(2, 5), st.integers(2, 13)),
    st.sampled_from([0, 6]),
)
def test_headerless_files(tmp_path_factory, layout, shape, padding):
    (packing, bits), path = layout, tmp_path_factory.mktemp("headerless") / "frames.raw"
    frames = np.random.default_rng(0).integers(2**bits, size=shape).astype("u1" if bits == 8 else "<u2")
    rows = [row.tobytes() if packing == "none" else pack_row(row, bits) for frame in frames for row in frame]
    path.write_bytes(b"".join(row + bytes(padding) for row in rows))
    stride = len(rows[0]) + padding if padding else None
    options = InputOptions("RGGB", bits=bits, size=(shape[2], shape[1]), packing=packing, stride=stride)
    assert np.array_equal(read_samples(open_clip(path, options=options)), frames)


def test_headerless_file_with_wrong_or_missing_size_is_rejected(tmp_path):
    (tmp_path / "a.raw").write_bytes(bytes(786432))
    with pytest.raises(DemosaicError, match="set --size"):
        open_clip(tmp_path / "a.raw")
    with pytest.raises(DemosaicError, match="not a positive multiple of the frame size"):
        open_clip(tmp_path / "a.raw", options=InputOptions(size=(100, 100), bits=12))


def test_info_on_real_files(run_cli, data_directory):
    def read_info(*arguments):
        return json.loads(
            run_cli("info", data_directory / "raw" / arguments[0], *arguments[1:], "--json").stdout
        )

    assert (
        read_info("sequence").items()
        >= {"frames": 5, "pattern": "BGGR", "width": 1456, "height": 1088}.items()
    )
    assert (
        read_info("blackmagic_pocket_cinemadng.dng").items()
        >= {"fps": "30", "pattern": "GBRG", "width": 1920}.items()
    )
    rose = read_info(
        "headerless/rose_768x512_rggb_14in16le.raw", "--size", "768x512", "--bits", 14, "--black", 600
    )
    assert rose.items() >= {"pattern": "RGGB", "input_space": "linear", "white": 16383}.items()


@pytest.mark.parametrize("suffix", ["png", "dng"])
def test_generated_mosaics_need_no_inference(run_cli, suffix):
    run_ffmpeg("-f", "lavfi", "-i", "testsrc=d=0.2:r=25:s=96x64", "color.mp4")
    run_cli("mosaic", "color.mp4", "-o", "generated", "--pattern", "GBRG", "--format", suffix)
    properties = json.loads(run_cli("info", "generated", "--json").stdout)
    assert properties.items() >= {"frames": 5, "pattern": "GBRG", "width": 96, "notes": []}.items()
    assert properties["fps"] == {"png": None, "dng": "25"}[suffix]
    assert Path(f"generated/color-000004.{suffix}").exists()
