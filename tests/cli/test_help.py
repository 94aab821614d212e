import re

import pytest
from click.shell_completion import ShellComplete

from demosaic_cli.cli import cli
from demosaic_cli.methods.registry import METHODS


@pytest.mark.parametrize("name", cli.commands)
def test_every_option_has_a_description_and_a_group(run_cli, name):
    help_text = run_cli(name, "--help").stdout
    titles = re.findall(r"^(.+) options:$", help_text, re.MULTILINE)
    assert len(set(titles)) == len(titles) > 1
    assert titles[-1] == "General"
    for option in cli.commands[name].params:
        if option.param_type_name == "option":
            assert option.help[0] != "[", option.name
            assert hasattr(option, "group") or option.name == "quiet"
            assert re.search(rf"^  (-\w, )?{option.opts[-1]}\b", help_text, re.MULTILINE)


@pytest.mark.parametrize("name", ["photo", "video", "bench", "train"])
def test_model_help_lists_recommended_models_but_all_complete(run_cli, name):
    help_text = " ".join(run_cli(name, "--help").stdout.split())
    assert re.search(r"Recommended: fast, best.* motion for video. `demosaic models`", help_text)
    assert "mfdnet" not in help_text
    completions = ShellComplete(cli, {}, "demosaic", "_DEMOSAIC_COMPLETE").get_completions([name, "-m"], "")
    expected = {model for model, spec in METHODS.items() if spec.learned or name != "train"}
    assert expected <= {completion.value for completion in completions}
