"""The options that are arguments of `Demosaicer`."""

import os
import re
from collections.abc import Iterable
from typing import Any

import click

from demosaic_cli.cli.help import GroupedOption, create_option_group
from demosaic_cli.cli.options.common import UNCHECKED_PATH, Decorator, bundle_options
from demosaic_cli.engine.options import (
    DEVICES,
    MAX_DENOISE_STRENGTH,
    MIN_TILE_SIZE,
    PRECISIONS,
    check_device_name,
    resolve_denoise_strength,
)
from demosaic_cli.errors import SettingError
from demosaic_cli.methods.registry import METHODS

GROUP_TITLE = "Model"
engine_option = create_option_group(GROUP_TITLE)


class DenoiseOption(GroupedOption):
    """An option with an optional value. Unlike click's own, it leaves a following path to the command."""

    def add_to_parser(self, parser: Any, ctx: click.Context) -> None:
        super().add_to_parser(parser, ctx)
        parse_arguments = parser.parse_args
        parser.parse_args = lambda args: parse_arguments(self._insert_default_value(args))

    def _insert_default_value(self, arguments: list[str]) -> list[str]:
        """Return `arguments` with `auto` attached to this option wherever no strength follows it."""
        end = [*arguments, "--"].index("--")
        return [
            f"{argument}=auto" if argument in self.opts and not _is_strength_argument(following) else argument
            for argument, following in zip(arguments[:end], [*arguments[1:], "--"], strict=False)
        ] + arguments[end:]


def _is_strength_argument(text: str) -> bool:
    """Test whether `text` is a strength, or is an invalid one rather than a path or an option."""
    try:
        parse_denoise_strength(text)
    except ValueError:
        return bool(re.fullmatch(r"-?[\d.,]+|\w+", text)) and not os.path.lexists(text)
    return True


def parse_device_name(text: str) -> str:
    try:
        return check_device_name(text)
    except SettingError as error:
        raise ValueError(str(error)) from None


def parse_denoise_strength(text: str) -> float:
    try:
        return resolve_denoise_strength(text if text == "auto" else float(text))
    except ValueError, SettingError:
        raise ValueError(f"'{text}' is neither auto nor from 0 to {MAX_DENOISE_STRENGTH}") from None


def create_model_option(names: Iterable[str], help_suffix: str, **attributes: Any) -> Decorator:
    """Return `-m`, which accepts and completes all `names`, but lists only the recommended models."""
    variants = {spec.cfa_variant for spec in METHODS.values()}
    specs = [
        spec
        for name, spec in METHODS.items()
        if spec.recommended and not (spec.denoises or spec.blind or name in variants)
    ]
    photo_names = ", ".join(spec.name for spec in specs if not spec.context)
    video_names = ", ".join(spec.name for spec in specs if spec.context)
    help_text = (
        f"Recommended: {photo_names} for photos; {video_names} for video. `demosaic models` lists all."
    )
    attributes.setdefault("type", click.Choice(list(names)))
    return engine_option("-m", "--model", metavar="MODEL", help=f"{help_text}  {help_suffix}", **attributes)


weights_option = engine_option(
    "--weights", type=UNCHECKED_PATH, metavar="FILE", help="Weight file from `demosaic train`."
)
device_option = engine_option(
    "--device",
    type=parse_device_name,
    default="auto",
    metavar="|".join([*DEVICES, "cuda:N"]),
    help="Compute device.",
)

engine_options = bundle_options(
    "engine",
    dict,
    device_option,
    engine_option(
        "--precision",
        type=click.Choice(PRECISIONS),
        default="auto",
        help="Numeric type of the hidden layers; auto is the fastest that the device supports.",
    ),
    engine_option("--tile", type=click.IntRange(min=MIN_TILE_SIZE), metavar="N", help="Tile size in pixels."),
    click.option(
        "--denoise",
        cls=DenoiseOption,
        group=GROUP_TITLE,
        type=parse_denoise_strength,
        metavar="[auto|STRENGTH]",
        help="Also denoise, with fast, best or motion. No value means auto, a strength of 1.  [default: off]",
    ),
    engine_option(
        "--ensemble",
        is_flag=True,
        help="Average over 8 flips and rotations: slightly better, 8 times slower.",
    ),
)
