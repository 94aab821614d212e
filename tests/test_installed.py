"""The built wheel, installed outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_wheel_contains_every_module_and_runs_the_commands(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    shutil.copytree(ROOT, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__"))
    install_command = [
        sys.executable,
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
        "--no-index",
    ]
    subprocess.run([*install_command, "--target", site, source], check=True, capture_output=True)
    source_modules, installed_modules = (
        {path.relative_to(root) for path in root.glob("demosaic_cli/**/*.py")} for root in (source, site)
    )
    assert installed_modules == source_modules
    shutil.rmtree(source)
    script = f"""
import demosaic_cli, demosaic_weights
from demosaic_cli.cli import cli
assert all(package.__file__.startswith({str(site)!r}) for package in (demosaic_cli, demosaic_weights))
sample = {str(ROOT / "examples/sample.dng")!r}
for command in (["photo", sample, "-o", "a/a.png"], ["bench", "a"], ["video", sample, "-o", "a.mp4"]):
    assert not cli(command, standalone_mode=False)
"""
    environment = os.environ | {"PYTHONPATH": str(site)}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert (tmp_path / "a.mp4").stat().st_size > 1000
