import os
from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import pytest
from click.testing import CliRunner
from hypothesis import settings

from demosaic_cli import Demosaicer
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.bench.synthetic import generate_scene
from demosaic_cli.cli import cli
from demosaic_cli.io.writers.dng import write_mosaic_dng

# Inherited by the xdist workers, whose busy-waiting threads would otherwise compete for the cores.
os.environ["OMP_WAIT_POLICY"] = "PASSIVE"

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_directory():
    """The real-file test data. If it is missing, tests are skipped locally and fail in CI."""
    path = os.environ.get("DEMOSAIC_DATA")
    if not (path and Path(path).is_dir()):
        abort_test = pytest.fail if path or "CI" in os.environ else pytest.skip
        abort_test(f"DEMOSAIC_DATA must be the test data directory, got {path!r}")
    return Path(path)


@pytest.fixture(scope="session")
def scene():
    return generate_scene()


@pytest.fixture(scope="session")
def load_demosaicer():
    return cache(Demosaicer)


@pytest.fixture
def run_cli(tmp_path, monkeypatch):
    """Return a function that runs the CLI in an empty directory and asserts its exit `status`."""
    monkeypatch.chdir(tmp_path)

    def run_cli(*arguments, status=0):
        result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return run_cli


@pytest.fixture
def make_dng(tmp_path, scene):
    """Return a function that writes `mosaic` (default: the scene) as a DNG, with `profile` overrides."""

    def make_dng(name="IMG.dng", mosaic=None, extra_tags=(), **profile):
        mosaic = mosaic or simulate_mosaic(scene, PROTOCOLS["sensor"])
        mosaic = replace(mosaic, profile=replace(mosaic.profile, **profile))
        write_mosaic_dng(mosaic, tmp_path / name, extra_tags=extra_tags)
        return tmp_path / name

    return make_dng


@pytest.fixture
def run_training(run_cli):
    Path("photos").mkdir()
    for seed, suffix in enumerate(["png", "jpg", "webp"]):
        cv2.imwrite(f"photos/{seed}.{suffix}", generate_scene(100, 100, seed))
    return lambda *options, **checks: run_cli(
        "train", "photos", "--batch", 4, "--patch", 32, *options, **checks
    )
