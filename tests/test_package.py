"""Start-up, layering, and the files that ship."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from demosaic_cli.methods.registry import METHODS
from demosaic_cli.utils.resources import get_resource_path, get_score_table_name, read_model_card

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"


def run_python(*arguments):
    return subprocess.run([sys.executable, *arguments], capture_output=True, text=True, check=True)


def list_imported_modules(*arguments):
    return {
        line.split("|")[-1].strip() for line in run_python("-X", "importtime", *arguments).stderr.splitlines()
    }


@pytest.mark.parametrize(
    "command", [["--help"], ["photo", "--help"], ["models"], ["info", EXAMPLES / "sample.dng"]]
)
def test_light_commands_do_not_import_torch(command):
    modules = list_imported_modules("-m", "demosaic_cli", *command)
    assert "click" in modules
    assert "torch" not in modules


def test_training_imports_no_decoder_or_terminal_library():
    assert not list_imported_modules("-c", "import demosaic_cli.train.job") & {
        "rawpy",
        "imageio_ffmpeg",
        "click",
        "rich",
    }


def test_module_count_per_directory_is_limited():
    modules = [path for name in ("demosaic_cli", "tests") for path in (ROOT / name).rglob("*.py")]
    module_counts = Counter(path.parent for path in modules)
    assert 0 < module_counts[ROOT / "demosaic_cli"] <= 5
    assert not {directory: count for directory, count in module_counts.items() if count > 16}


def test_models_lists_size_and_scores(run_cli):
    lines = {line.split()[0]: line for line in run_cli("models").stdout.splitlines() if line}
    assert METHODS.keys() <= lines.keys()
    assert "419,852" in lines["rrdbnet"]
    assert f"{read_model_card('fast')['psnr']['sensor']['kodak']:.2f}" in lines["fast"]


def test_shipped_weights_are_small_and_have_cards():
    learned = [name for name, spec in METHODS.items() if spec.learned and not spec.shares_weights_with]
    assert sum(get_resource_path(f"{name}.safetensors").stat().st_size for name in learned) < 40e6
    for name in learned:
        tables = map(get_score_table_name, METHODS[name].cfa_families)
        assert read_model_card(name).keys() >= {"data", "licenses", "command", "hardware", "time", *tables}
