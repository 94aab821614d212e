"""General options, and the means to pass several options to a command as one argument."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

import click

from demosaic_cli.cli.help import create_option_group
from demosaic_cli.core.cfa import BAYER_PATTERNS, NAMED_PATTERNS
from demosaic_cli.jobs.shard import parse_shard

Callback = Callable[..., None]
Decorator = Callable[[Callback], Callback]

# Not validated by click, so that a missing file gets a one-line error instead of the usage text.
UNCHECKED_PATH = click.Path(path_type=Path, readable=False)
POSITIVE_FLOAT = click.FloatRange(min=0, min_open=True)
PATTERN_HELP = f"CFA pattern: {', '.join([*BAYER_PATTERNS, *NAMED_PATTERNS])}, or one period's letters."

inputs_argument = click.argument("inputs", metavar="INPUT...", nargs=-1, required=True, type=UNCHECKED_PATH)
shard_option = create_option_group("Input")(
    "--shard",
    type=parse_shard,
    default="1/1",
    show_default=False,
    metavar="I/N",
    help="Process part I of N, counted from 1.",
)
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Print errors only.")


def bundle_options(name: str, factory: Callable[..., Any], *options: Decorator) -> Decorator:
    """Return a decorator that adds `options`, and passes `factory(**their_values)` as the argument `name`."""
    keys = [click.command()(option(lambda: None)).params[0].name or "" for option in options]

    def add_options(callback: Callback) -> Callback:
        @wraps(callback)
        def call_with_bundle(**arguments: Any) -> None:
            values = {key: arguments.pop(key) for key in keys}
            callback(**arguments, **{name: factory(**values)})

        for option in reversed(options):
            option(call_with_bundle)
        return call_with_bundle

    return add_options
