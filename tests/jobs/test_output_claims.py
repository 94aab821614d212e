"""Which existing files `demosaic photo` skips, replaces, avoids and protects."""

import os
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image
from PIL.ExifTags import Base

from demosaic_cli.jobs import fingerprint, photo
from tests.jobs.helpers import MALVAR_OPTIONS, list_files, read_files


@pytest.fixture
def run_photo(run_cli, make_dng):
    """Return a function that runs `photo`, given two cards with different photos of the same name."""
    make_dng("card1/IMG.dng")
    make_dng("card2/IMG.dng", baseline_exposure=-1)
    return lambda *arguments, **checks: run_cli("photo", *MALVAR_OPTIONS, *arguments, **checks).stderr


@pytest.mark.parametrize("format_name", ["tiff", "png", "jpg", "dng", "exr", "fits"])
def test_a_namesake_gets_its_own_name_and_both_resume(run_photo, format_name):
    options = ("-o", "out", "--format", format_name, "--metadata", "none", "--skip-existing")
    run_photo("card1", *options)
    first = read_files("out")
    assert f"IMG.{format_name} is taken" in run_photo("card2", *options)
    both = read_files("out")
    assert first.items() < both.items()
    assert len(set(both.values())) == 2
    shutil.copytree("card2", "copy")
    assert "0 written, 3 skipped" in run_photo("copy", "card2", "card1", *options)
    assert read_files("out") == both


@pytest.mark.parametrize("flags", [[], ["--overwrite"], ["--skip-existing"]])
def test_namesakes_in_one_run_get_distinct_names(run_photo, flags):
    assert "2 written" in run_photo("card1", "card2", "-o", "out", *flags)
    assert re.fullmatch(r"IMG-[0-9a-f]{8}\.tiff IMG\.tiff", " ".join(list_files("out")))


def test_overwrite_replaces_the_output_of_the_same_source_first(run_photo):
    run_photo("card1", "-o", "out")
    run_photo("card2", "-o", "out")
    before = read_files("out")
    assert "already exists" in run_photo("card2", "-o", "out", status=1)
    run_photo("card2", "-o", "out", "--overwrite", "--exposure", 1)
    assert [before[name] == content for name, content in read_files("out").items()] == [False, True]


@pytest.mark.parametrize(
    "change", [["--exposure", "1"], ["-m", "bilinear"], ["--black", "600"], ["--quality", "50"]]
)
def test_other_settings_are_not_a_match(run_photo, change):
    options = ("card1", "-o", "out", "--format", "jpg", "--skip-existing")
    run_photo(*options)
    assert "1 skipped" in run_photo(*options, "--tile", 64, "--precision", "float32")
    before = read_files("out")
    assert "other settings" in run_photo("card1", "-o", "out/IMG.jpg", "--skip-existing", *change, status=1)
    run_photo(*options, *change)
    assert before.items() < read_files("out").items()
    assert "1 skipped" in run_photo(*options, *change)


def test_skip_existing_does_not_take_a_foreign_file_for_the_output(run_photo):
    Path("card1/IMG-malvar.tiff").write_text("foreign")
    run_photo("card1", "--skip-existing")
    assert len(list_files("card1")) == 3
    assert Path("card1/IMG-malvar.tiff").read_text() == "foreign"


def test_originals_in_the_output_directory_are_inputs(run_photo, make_dng):
    original = make_dng("card1/sub/IMG.dng", baseline_exposure=1).read_bytes()
    stderr = run_photo("card1", "-r", "-o", "card1/sub", "--format", "dng", "--overwrite", status=1)
    assert "is an input" in stderr
    assert Path("card1/sub/IMG.dng").read_bytes() == original
    assert Path("card1/sub/sub/IMG.dng").exists()


@pytest.mark.parametrize("name", ["IMG.dng", "cut.dng", "scan.png", "scan.tif", "camera.jpg"])
def test_overwrite_never_replaces_an_original_that_is_not_an_input(run_photo, scene, name):
    Path("card2/cut.dng").write_bytes(Path("card2/IMG.dng").read_bytes()[:6])
    for suffix in ("png", "tif"):
        cv2.imwrite(f"card2/scan.{suffix}", scene[..., 0])
    (exif := Image.Exif())[Base.Make] = "Camera"
    Image.fromarray(scene).save("card2/camera.jpg", exif=exif)
    before = read_files("card2")
    stderr = run_photo("card1/IMG.dng", "-o", f"card2/{name}", "--overwrite", status=1)
    assert "originals are never replaced" in stderr
    assert read_files("card2") == before


def test_overwrite_replaces_another_program_s_color_image(run_photo, scene):
    cv2.imwrite("a.png", scene[:20])
    run_photo("card1", "-o", "a.png", "--overwrite")
    assert cv2.imread("a.png").shape == scene.shape


def test_frames_of_a_stack_do_not_take_the_name_of_another_output(run_photo):
    Path("scans").mkdir()
    frames = np.arange(40, 130, 30, dtype=np.uint8)[:, None, None] + np.zeros((16, 16), np.uint8)
    tifffile.imwrite("scans/a.tif", frames[:2], photometric="minisblack")
    tifffile.imwrite("scans/a-000001.tif", frames[2])
    options = ("scans", "-o", "out", "--depth", 8)
    assert "3 written" in run_photo(*options, "--overwrite")
    assert sorted(tifffile.imread(f"out/{name}").mean() for name in list_files("out")) == [40, 70, 100]
    assert "0 written, 3 skipped" in run_photo(*options, "--skip-existing")


def test_a_path_that_another_process_takes_during_the_write_is_avoided(run_photo, monkeypatch):
    run_photo("card1", "-o", "other")
    write_strips = photo.write_strips

    def write_after_other_process(*arguments):
        shutil.copytree("other", "out", dirs_exist_ok=True)
        write_strips(*arguments)

    monkeypatch.setattr(photo, "write_strips", write_after_other_process)
    run_photo("card2", "-o", "out")
    assert read_files("other").items() < read_files("out").items()


def test_file_digest_covers_small_files_entirely_and_samples_large_ones(tmp_path, monkeypatch):
    monkeypatch.setattr(fingerprint, "BLOCK_BYTES", 8)
    monkeypatch.setattr(fingerprint, "MAX_BLOCK_COUNT", 4)

    def hash_content(content):
        (tmp_path / "file").write_bytes(content)
        return fingerprint.hash_file(tmp_path / "file")

    assert len({hash_content(bytes(index) + b"x" + bytes(31 - index)) for index in range(32)}) == 32
    large = os.urandom(998)
    assert len({hash_content(content) for content in (large, large + b"\0", large[:-8] + bytes(8))}) == 3
