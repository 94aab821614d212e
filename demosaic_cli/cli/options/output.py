"""The options that select output paths and formats."""

from collections.abc import Iterable
from typing import Any

import click

from demosaic_cli.cli.help import create_option_group
from demosaic_cli.cli.options.common import Decorator, bundle_options
from demosaic_cli.errors import SettingError
from demosaic_cli.io.writers.formats import DEFAULT_QUALITY, DNG_COMPRESSIONS, METADATA_CHOICES, WriteOptions
from demosaic_cli.jobs.output_paths import STANDARD_STREAM

output_option = create_option_group("Output")

write_options = bundle_options(
    "write_options",
    WriteOptions,
    output_option(
        "--quality",
        type=click.IntRange(1, 100),
        metavar="N",
        help=f"Quality of a JPEG, or of a lossy JPEG XL DNG.  [default: {DEFAULT_QUALITY}; lossless]",
    ),
    output_option(
        "--compression",
        type=click.Choice(DNG_COMPRESSIONS),
        help=f"DNG compression; jxl (JPEG XL) needs a recent editor.  [default: {DNG_COMPRESSIONS[0]}]",
    ),
    output_option(
        "--metadata",
        type=click.Choice(METADATA_CHOICES),
        default="safe",
        help="Camera metadata to copy; safe omits the location, owner and serial numbers.",
    ),
)
overwrite_option = output_option(
    "--overwrite", is_flag=True, help="Replace existing outputs, but never an original."
)
skip_existing_option = output_option(
    "--skip-existing",
    is_flag=True,
    help="Skip images that were already made from the same source and settings.",
)


def reject_standard_output(context: click.Context, option: click.Parameter, value: object) -> object:
    """Return `value`, the path that `option` was given, unless it is `-`."""
    if str(value) == STANDARD_STREAM:
        raise SettingError(
            f"{option.opts[-1]} must be a path, got '-'; only `video` writes to standard output"
        )
    return value


def create_path_option(metavar: str, help_text: str, **attributes: Any) -> Decorator:
    return output_option("-o", "--output", metavar=metavar, help=help_text, **attributes)


def create_format_option(names: Iterable[str], help_text: str, **attributes: Any) -> Decorator:
    choice = click.Choice(list(names))
    return output_option("--format", "format_name", type=choice, help=help_text, **attributes)
