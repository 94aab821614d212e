import io
import os
import subprocess
import threading
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image, ImageCms

from demosaic_cli import demosaic
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.jobs import photo
from tests.helpers import generate_footage, read_rgb
from tests.jobs.helpers import COMMAND, MALVAR_OPTIONS, list_files


def test_default_is_a_tagged_16_bit_tiff_beside_the_input(run_cli, make_dng, scene):
    run_cli("photo", make_dng())
    assert list_files() == ["IMG-fast.tiff", "IMG.dng"]
    with tifffile.TiffFile("IMG-fast.tiff") as tiff:
        page = tiff.pages.first
        assert page.dtype == np.uint16
        assert page.tags["Orientation"].value == 1
        assert page.iccprofile[36:40] == b"acsp"
        assert compute_psnr(np.rint(page.asarray() / 257), scene).psnr > 34


@pytest.mark.parametrize(("name", "depth"), [("a.png", 16), ("a.PNG", 8), ("a.tif", 8), ("a.tiff", 32)])
def test_lossless_files_equal_the_api_output(run_cli, make_dng, name, depth):
    run_cli("photo", make_dng(), "-o", name, "--depth", depth)
    assert np.array_equal(
        cv2.imread(name, cv2.IMREAD_UNCHANGED)[..., ::-1], demosaic("IMG.dng", depth=depth).pixels
    )


@pytest.mark.parametrize("suffix", ["tiff", "png", "jpg"])
@pytest.mark.parametrize("color", ["srgb", "linear", "display-p3", "adobe-rgb", "prophoto"])
def test_icc_profile_converts_the_output_to_the_srgb_scene(run_cli, make_dng, scene, suffix, color):
    run_cli("photo", make_dng(), "-o", "out", "--format", suffix, "--depth", 8, "--color", color)
    with Image.open(f"out/IMG.{suffix}") as image:
        profile = ImageCms.ImageCmsProfile(io.BytesIO(image.info["icc_profile"]))
        converted = ImageCms.profileToProfile(image, profile, ImageCms.createProfile("sRGB"))
    assert compute_psnr(np.array(converted), scene).psnr > 32


def test_existing_output_needs_overwrite(run_cli, make_dng):
    Path("IMG-fast.tiff").write_text("existing")
    assert "already exists" in run_cli("photo", make_dng(), status=1).stderr
    assert Path("IMG-fast.tiff").read_text() == "existing"
    assert run_cli("photo", "IMG.dng", "--overwrite", "--quiet").output == ""
    assert tifffile.imread("IMG-fast.tiff").shape == (192, 256, 3)


@pytest.mark.parametrize("output", ["scan.tiff", ".", "link.tiff"])
def test_an_input_is_never_replaced(run_cli, make_dng, output):
    before = make_dng("scan.tiff").read_bytes()
    os.link("scan.tiff", "link.tiff")
    assert "is an input" in run_cli("photo", "scan.tiff", "-o", output, "--overwrite", status=1).stderr
    assert Path("scan.tiff").read_bytes() == before


def test_inputs_with_the_same_stem_get_distinct_outputs(run_cli, make_dng):
    run_cli("photo", make_dng("A.dng"), make_dng("A.raw"), make_dng("é [b].dng"), "-o", "out", "--overwrite")
    assert sorted(path.name for path in Path("out").iterdir()) == ["A-dng.tiff", "A-raw.tiff", "é [b].tiff"]


def test_each_invalid_file_gets_one_error_line_and_the_rest_are_processed(tmp_path, make_dng):
    valid_bytes = make_dng("good.dng").read_bytes()
    for name, content in {
        "cut.dng": valid_bytes[:-900],
        "empty.nef": b"",
        "text.cr2": b"words " * 9000,
    }.items():
        (tmp_path / name).write_bytes(content)
    causes = {
        "cut.dng": "truncated",
        "empty.nef": "empty",
        "text.cr2": "not a RAW",
        "gone.arw": "No such file",
    }
    command = [*COMMAND, "photo", "-q", *causes, "good.dng"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 1
    for line, (name, cause) in zip(result.stderr.splitlines(), causes.items(), strict=True):
        assert name in line
        assert cause in line
    assert (tmp_path / "good-fast.tiff").exists()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["-o", "a.jpg", "--depth", "16"], "must be 8 for jpg"),
        (["-o", "a.bmp"], "cannot write '.bmp'"),
        (["-o", "a.png", "--format", "jpg"], "contradicts"),
        (["other.dng", "-o", "a.png"], "must be a directory"),
        (["-o", "IMG.dng/inside"], "not a writable directory"),
        (["--wb", "1,0,1"], "three positive gains"),
        (["--wb", "auto", "--color", "camera"], "no white balance"),
        (["--exposure", "nan"], "exposure"),
        (["--quality", "80"], "quality"),
        (["-o", "a.jpg", "--compression", "jxl"], "compression"),
        (["--weights", "IMG.dng"], "not a weight file"),
        pytest.param(
            ["--device", "cuda"],
            "not available",
            marks=pytest.mark.skipif(torch.cuda.is_available(), reason="has a GPU"),
        ),
    ],
)
def test_invalid_options_get_one_error_line(run_cli, make_dng, options, cause):
    (line,) = run_cli("photo", make_dng(), *options, status=1).stderr.splitlines()
    assert cause in line
    assert list_files() == ["IMG.dng"]


@pytest.mark.parametrize("step", ["prepare_clip", "write_strips"])
@pytest.mark.parametrize(
    ("error", "cause"), [(MemoryError(), "out of memory"), (TypeError("two\nlines"), "TypeError: two lines")]
)
def test_no_exception_of_one_file_stops_the_job(run_cli, make_dng, monkeypatch, step, error, cause):
    function = getattr(photo, step)

    def fail_on_one_file(*arguments):
        if "invalid." in str([getattr(argument, "name", argument) for argument in arguments[:2]]):
            raise error
        return function(*arguments)

    monkeypatch.setattr(photo, step, fail_on_one_file)
    sources = [make_dng(name).name for name in ("invalid.dng", "z.dng")]
    result = run_cli("photo", *sources, "-q", "-m", "malvar", "-o", "out", status=1)
    assert result.stderr == f"Error: invalid.dng: cannot be processed: {cause}\n"
    assert list_files("out") == ["z.tiff"]


def test_a_batch_has_one_bit_depth_and_each_file_gets_its_notes(run_cli, write_frames):
    write_frames([generate_footage(1)[0].astype(np.uint16) * gain for gain in (2, 8, 32)])
    stderr = run_cli("photo", "frames", *MALVAR_OPTIONS, "-o", "out", "--color", "linear").stderr
    means = np.array([read_rgb(f"out/f{number}.tiff").mean() for number in (8, 9, 10)])
    assert means / means[0] == pytest.approx([1, 4, 16], rel=0.02)
    assert [line.split(":")[0] for line in stderr.splitlines() if "--input-space" in line] == [
        str(Path("frames", f"f{number}.png")) for number in (8, 9, 10)
    ]


def test_a_mixed_card_gets_a_network_and_a_name_for_each_file(run_cli, make_dng, scene):
    for pattern in ("RGGB", "xtrans", "quad-rggb"):
        make_dng(f"card/{pattern}.dng", simulate_mosaic(scene, PROTOCOLS["sensor"], pattern))
    tags = [("DNGVersion", "B", 4, (1, 4, 0, 0)), ("UniqueCameraModel", "s", 0, "Camera")]
    tifffile.imwrite("card/linear.dng", scene * np.uint16(257), photometric="linear_raw", extratags=tags)
    run_cli("photo", "card")
    names = [name for name in list_files("card") if name.endswith(".tiff")]
    assert names == ["RGGB-fast.tiff", "linear-rgb.tiff", "quad-rggb-fast.tiff", "xtrans-fast.tiff"]
    for name in set(names) - {"linear-rgb.tiff"}:
        assert compute_psnr(read_rgb(f"card/{name}"), scene).psnr > 29
    assert "0 written, 4 skipped" in run_cli("photo", "card", "--skip-existing").stderr
    errors = run_cli("photo", "card", "-m", "malvar", "-o", "out", "-q", status=1).stderr.splitlines()
    assert [Path(line.split(": ")[1]).stem for line in errors] == ["quad-rggb", "xtrans"]
    assert all("these models can: fast" in line for line in errors)
    assert list_files("out") == ["RGGB.tiff", "linear.tiff"]


def test_the_next_file_is_computed_while_the_previous_one_is_finished(run_cli, make_dng, monkeypatch):
    write_strips, barrier = photo.write_strips, threading.Barrier(2)

    def write_and_wait(*arguments):
        write_strips(*arguments)
        barrier.wait(30)

    monkeypatch.setattr(photo, "write_strips", write_and_wait)
    assert "2 written" in run_cli("photo", make_dng("a.dng"), make_dng("b.dng"), "-m", "malvar").stderr


def test_quality_and_compression_reach_the_writers(run_cli, make_dng):
    make_dng()
    for name, options in {
        "high.jpg": [],
        "low.jpg": ["--quality", 30],
        "a.dng": ["--compression", "jxl"],
    }.items():
        run_cli("photo", "IMG.dng", "-m", "malvar", "-o", name, *options)
    assert Path("low.jpg").stat().st_size < Path("high.jpg").stat().st_size / 2
    with tifffile.TiffFile("a.dng") as dng:
        pages = [dng.pages.first, *(dng.pages.first.pages or [])]
        assert tifffile.COMPRESSION.JPEGXL_DNG in {page.compression for page in pages}
