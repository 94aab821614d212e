"""`demosaic photo` on a whole memory card."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import tifffile

from tests.jobs.helpers import COMMAND, list_files


@pytest.fixture
def memory_card(run_cli, make_dng):
    for name in ("100/A.DNG", "100/A.nef", "101/A.dng", "101/-é [b] 1.dng"):
        make_dng(f"card/DCIM/{name}")
    for name in ("100/A.JPG", "100/A.xmp", "100/._A.DNG", "101/M.MOV", "101/B.JPG"):
        Path("card/DCIM", name).write_text("junk")
    return "card"


def test_directories_are_mirrored_and_an_invalid_file_does_not_stop_the_job(run_cli, memory_card):
    Path("card/DCIM/100/0.CR2").write_bytes(b"II*\0" + bytes(500))
    stderr = run_cli("photo", memory_card, "-o", "out", "--recursive", status=1).stderr
    assert list_files("out") == [
        "DCIM/100/A-DNG.tiff",
        "DCIM/100/A-nef.tiff",
        "DCIM/101/-é [b] 1.tiff",
        "DCIM/101/A.tiff",
    ]
    assert "-é [b] 1.dng -> " in stderr
    assert stderr.endswith("4 written, 0 skipped, 1 failed, 4 other files ignored\n")
    assert "--recursive" in run_cli("photo", memory_card, "-o", "out", status=1).stderr


@pytest.mark.parametrize(
    "output_options",
    [[], ["-o", "card/out"], ["-o", "card", "--format", "png"], ["-o", "card/x", "--format", "dng"]],
)
def test_resuming_ignores_earlier_outputs(run_cli, memory_card, output_options):
    run_cli("photo", memory_card, "-r", "-m", "malvar", *output_options)
    before = list_files(memory_card)
    assert (
        "0 written, 4 skipped, 0 failed"
        in run_cli("photo", memory_card, "-r", "-m", "malvar", *output_options, "--skip-existing").stderr
    )
    assert list_files(memory_card) == before


def test_output_dngs_are_identified_by_tags_not_by_name(run_cli, make_dng):
    run_cli("photo", make_dng("card/A.dng"), "-o", "card/finished.dng")
    make_dng("card/slow-motion.dng")
    run_cli("photo", "card", "-o", "out")
    assert list_files("out") == ["A.tiff", "slow-motion.tiff"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals, and names that are not Unicode")
@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGTERM, 9])
def test_an_interrupted_job_leaves_only_complete_files(run_cli, make_dng, signal_number):
    first = make_dng(os.fsdecode(b"card/\xff.dng"))
    for index in range(60):
        os.link(first, f"card/{index}.dng")
    command = [*COMMAND, "photo", "card", "-m", "fast", "-o", "out"]
    restore_ctrl_c = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=restore_ctrl_c) as process:
        process.stderr.readline()
        process.send_signal(signal_number)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode != 0
    assert 0 < len(list_files("out")) < 61
    assert signal_number == signal.SIGKILL or not list(Path("out").glob(".*"))
    run_cli("photo", "card", "-o", "out", "--skip-existing", "-q")
    assert [tifffile.imread(path).shape for path in Path("out").glob("*.tiff")] == [(192, 256, 3)] * 61


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_linked_directories_are_searched_and_unreadable_ones_reported(run_cli, make_dng, monkeypatch):
    make_dng("elsewhere/A.dng")
    make_dng("card/locked/B.dng")
    Path("card/link").symlink_to("../elsewhere")
    scandir = os.scandir

    def scan_unless_locked(path):
        if Path(path).name == "locked":
            raise PermissionError(13, "Permission denied", path)
        return scandir(path)

    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", scan_unless_locked)
        stderr = run_cli("photo", "card", "-r", "-m", "malvar", "-o", "out", status=1).stderr
    assert "locked: Permission denied" in stderr
    assert list_files("out") == ["link/A.tiff"]
