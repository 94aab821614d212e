"""The options that select and configure the model."""

from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from demosaic_cli.cli.options.common import inputs_argument
from demosaic_cli.cli.options.engine import engine_options


def parse_arguments(arguments):
    """Return the inputs and the engine options that `arguments` give."""

    @click.command()
    @inputs_argument
    @engine_options
    def command(inputs, engine):
        parsed.extend([list(map(str, inputs)), engine])

    parsed = []
    result = CliRunner().invoke(command, arguments.split())
    assert result.exit_code == 0, result.output
    return parsed


@pytest.mark.parametrize(
    ("arguments", "inputs", "strength"),
    [
        ("IMG.CR2", ["IMG.CR2"], None),
        ("IMG.CR2 --denoise", ["IMG.CR2"], 1),
        ("--denoise IMG.CR2 b.NEF", ["IMG.CR2", "b.NEF"], 1),
        ("--denoise --ensemble IMG.CR2", ["IMG.CR2"], 1),
        ("--denoise auto IMG.CR2", ["IMG.CR2"], 1),
        ("--denoise 0.5 IMG.CR2", ["IMG.CR2"], 0.5),
        ("--denoise=2 IMG.CR2", ["IMG.CR2"], 2),
        ("--denoise 2026", ["2026"], 1),
        ("--denoise card", ["card"], 1),
        ("--denoise -", ["-"], 1),
        ("--denoise -- --denoise", ["--denoise"], 1),
    ],
)
def test_denoise_takes_only_a_strength(arguments, inputs, strength, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("2026", "card"):
        Path(name).mkdir()
    parsed_inputs, engine = parse_arguments(arguments)
    assert (parsed_inputs, engine["denoise"]) == (inputs, strength)


def test_device_takes_a_card_index(run_cli):
    assert parse_arguments("IMG.CR2 --device cuda:3")[1]["device"] == "cuda:3"
    for name in ("cuda:", "cuda:-1", "cpu:1", "gpu"):
        assert f"or cuda:N, got '{name}'" in run_cli("photo", "IMG.CR2", "--device", name, status=2).stderr


def test_help_recommends_no_variant(run_cli):
    text = " ".join(run_cli("photo", "--help").output.split())
    recommendation = text[text.index("Recommended:") : text.index("for video")]
    assert "tiny" in recommendation
    assert "-cfa" not in recommendation
    assert "-denoise" not in recommendation
