import os
import shlex
import shutil
import subprocess

import pytest

from demosaic_cli.jobs.shard import Shard, parse_shard
from tests.helpers import decode_video, generate_footage
from tests.jobs.helpers import COMMAND, MALVAR_OPTIONS, list_files, read_files


@pytest.mark.parametrize("total", [1, 2, 3, 7, 12])
def test_shards_partition_the_input_evenly(total):
    shards = [Shard(number, total) for number in range(1, total + 1)]
    for select in (Shard.select_files, Shard.select_frames):
        parts = [select(shard, range(3, 13)) for shard in shards]
        assert sorted(index for part in parts for index in part) == list(range(3, 13))
        assert max(map(len, parts)) - min(map(len, parts)) <= 1


@pytest.mark.parametrize("text", ["0/2", "3/2", "1/0", "1", "-1/2"])
def test_invalid_shards_are_rejected(text):
    with pytest.raises(ValueError, match="I from 1 to N"):
        parse_shard(text)


def test_photo_shards_agree_on_the_bit_depth_and_ignore_earlier_outputs(run_cli, write_frames):
    bracket = [generate_footage(1)[0].astype("uint16") * gain for gain in (2, 8, 32)]
    for directory in ("whole", "parts"):
        write_frames(bracket, directory)
    run_cli("photo", "whole", *MALVAR_OPTIONS, "-r", "-o", "whole/a", "--format", "png")
    for number in (2, 4, 1, 3):
        run_cli(
            "photo", "parts", *MALVAR_OPTIONS, "-r", "-o", "parts/a", "--format", "png", f"--shard={number}/4"
        )
    assert len(list_files("parts")) == 6
    assert read_files("parts") == read_files("whole")


def test_a_glob_that_matches_the_outputs_of_other_shards_does_not_change_the_parts(run_cli, make_dng):
    for name in "abcd":
        make_dng(f"{name}.dng")
    for number in (1, 2):
        run_cli("photo", *list_files(), "-m", "malvar", "--format", "dng", "--shard", f"{number}/2")
    assert list_files() == [f"{name}{label}.dng" for name in "abcd" for label in ("-malvar", "")]


def test_video_shards_get_their_own_default_files(run_cli, write_frames):
    write_frames()
    for number in (1, 2):
        run_cli("video", "frames", *MALVAR_OPTIONS, "--frames", "1:", "--shard", f"{number}/2")
    assert [len(decode_video(f"frames-malvar-{number}of2.mp4", 64, 96)) for number in (1, 2)] == [2, 3]


@pytest.mark.skipif(not shutil.which("parallel"), reason="needs GNU parallel")
@pytest.mark.parametrize(("command", "model"), [("photo", "malvar"), ("video", "motion")])
def test_gnu_parallel_shards_equal_one_run(run_cli, write_frames, tmp_path, command, model):
    arguments = (command, write_frames(), "-m", model, "--pattern", "RGGB", "-q")
    run_cli(*arguments, "-o", "whole")
    template = shlex.join([*COMMAND, *arguments, "-o", "parts"]) + " --shard {}/2"
    environment = os.environ | {"PARALLEL_HOME": str(tmp_path)}
    subprocess.run(["parallel", "-j2", template, ":::", "1", "2"], check=True, env=environment)
    assert len(list_files("parts")) == 6
    assert read_files("parts") == read_files("whole")
