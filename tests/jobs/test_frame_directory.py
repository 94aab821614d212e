"""`demosaic video` into a directory: names, resuming and stale frames."""

from pathlib import Path

import pytest

from tests.helpers import generate_footage
from tests.jobs.helpers import MALVAR_OPTIONS, list_files, read_files


@pytest.fixture
def run_video(run_cli):
    return lambda *arguments, **checks: run_cli("video", *MALVAR_OPTIONS, *arguments, **checks).stderr


@pytest.mark.parametrize("format_name", ["tiff", "png", "jpg", "dng", "exr", "fits"])
def test_frames_keep_their_source_names_and_resume(run_video, write_frames, format_name):
    options = (write_frames(generate_footage(3)), "-o", "out", "--format", format_name)
    run_video(*options, "--frames", "1:")
    assert list_files("out") == [f"f10.{format_name}", f"f9.{format_name}"]
    assert "Wrote 1 frames to out with malvar; skipped 2" in run_video(*options, "--skip-existing")


def test_frames_are_numbered_if_their_names_are_not_unique(run_video, write_frames):
    run_video(write_frames(generate_footage(2), "a"), write_frames(generate_footage(2), "b"), "-o", "out")
    assert list_files("out") == [f"00000{index}.tiff" for index in range(4)]


def test_skip_existing_rejects_frames_of_another_clip_or_other_settings(run_video, write_frames):
    run_video(write_frames(), "-o", "out")
    before = read_files("out")
    other_clip = write_frames(generate_footage()[::-1], "other")
    for arguments in ([other_clip], ["frames", "--exposure", 1]):
        assert "another clip or" in run_video(*arguments, "-o", "out", "--skip-existing", status=1)
    assert read_files("out") == before
    run_video(other_clip, "-o", "out", "--frames", ":2", "--overwrite")
    assert "Wrote 4 frames" in run_video(other_clip, "-o", "out", "--skip-existing", "--overwrite")


def test_overwrite_deletes_only_the_remaining_frames_of_the_replaced_clip(run_video, write_frames):
    run_video(write_frames(), "-o", "out")
    run_video(write_frames(generate_footage(2), "second", prefix="g"), "-o", "out", "--overwrite")
    Path("out/f99.tiff").write_text("foreign")
    run_video("frames", "-o", "out", "--overwrite", "--frames", ":1")
    assert len(list_files("out")) == 9
    run_video(write_frames(generate_footage(2), "short"), "-o", "out", "--overwrite")
    assert list_files("out") == ["f8.tiff", "f9.tiff", "f99.tiff", "g8.tiff", "g9.tiff"]


def test_overwrite_never_replaces_the_frames_of_another_mosaic_clip(run_video, write_frames):
    before = read_files(write_frames(directory="originals"))
    stderr = run_video(write_frames(), "-o", "originals", "--format", "png", "--overwrite", status=1)
    assert "originals are never replaced" in stderr
    assert read_files("originals") == before
