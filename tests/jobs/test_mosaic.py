import json
from pathlib import Path

import cv2
import numpy as np
import pytest

from demosaic_cli import open_clip
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.core.cfa import parse_pattern
from tests.jobs.helpers import list_files, read_files


@pytest.fixture
def image_set(run_cli, scene):
    for name, image in {"a/0": scene[:60, :72, 0], "a/1": scene[:60, :72], "b/1": scene[60:120, :72]}.items():
        Path("set", name).parent.mkdir(parents=True, exist_ok=True)
        cv2.imwrite(f"set/{name}.png", image)
    return "set"


@pytest.mark.parametrize("pattern", ["GRBG", "xtrans", "quad-bggr", "GGRR/GGRR/BBGG/BBGG"])
@pytest.mark.parametrize(("protocol", "suffix"), [("srgb", "png"), ("sensor", "dng"), ("noisy", "dng")])
def test_files_hold_the_samples_and_pattern_of_the_protocol(
    run_cli, image_set, scene, protocol, suffix, pattern
):
    run_cli("mosaic", image_set, "-o", "out", "--protocol", protocol, "--pattern", pattern)
    (actual,) = open_clip(f"out/b/1.{suffix}").probes
    expected = simulate_mosaic(scene[60:120, :72, ::-1], PROTOCOLS[protocol], pattern, seed=1)
    assert actual.pattern == parse_pattern(pattern)
    assert np.array_equal(actual.samples, expected.samples)


def test_processed_noisy_files_score_as_in_bench(run_cli, image_set):
    run_cli("mosaic", image_set, "-o", "in", "--protocol", "noisy")
    run_cli("photo", "in", "-r", "-m", "malvar", "-o", "out", "--chromatic-aberration", "off")
    run_cli(
        "bench",
        image_set,
        "--protocol",
        "noisy",
        "-m",
        "malvar",
        "--results",
        "files=out",
        "--json",
        "s.json",
    )
    direct, from_files = json.loads(Path("s.json").read_text())["results"]
    assert from_files["psnr"] == pytest.approx(direct["psnr"], abs=0.01)


def test_an_invalid_image_does_not_stop_the_job_and_originals_are_kept(run_cli, image_set, scene):
    Path("set/a/0.png").write_text("junk")
    assert "0.png" in run_cli("mosaic", image_set, "-o", "out", status=1).stderr
    assert list_files("out") == ["a/1.png", "b/1.png"]
    cv2.imwrite("out/a/1.png", scene[..., 0])
    before = read_files("out")
    stderr = run_cli("mosaic", image_set, "-o", "out", "--overwrite", "--pattern", "BGGR", status=1).stderr
    assert "originals are never replaced" in stderr
    assert [before[name] == content for name, content in read_files("out").items()] == [True, False]


def test_format_must_suit_the_protocol(run_cli, image_set):
    result = run_cli("mosaic", image_set, "-o", "out", "--protocol", "noisy", "--format", "png", status=1)
    assert "--format must be dng" in result.stderr
