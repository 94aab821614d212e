"""`demosaic mosaic`"""

from pathlib import Path

import click

from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.cli.display import create_logger, show_error, suppress_native_stderr
from demosaic_cli.cli.help import GroupedCommand
from demosaic_cli.cli.options.common import PATTERN_HELP, UNCHECKED_PATH, quiet_option
from demosaic_cli.cli.options.output import (
    create_format_option,
    create_path_option,
    output_option,
    overwrite_option,
    reject_standard_output,
)
from demosaic_cli.core.cfa import CfaPattern, get_pattern_name, parse_pattern
from demosaic_cli.errors import SettingError


@click.command(cls=GroupedCommand)
@click.argument("inputs", metavar="IMAGES|VIDEO...", nargs=-1, required=True, type=UNCHECKED_PATH)
@create_path_option(
    "DIR", "Output directory.", type=UNCHECKED_PATH, required=True, callback=reject_standard_output
)
@output_option("--pattern", type=parse_pattern, default="RGGB", metavar="PATTERN", help=PATTERN_HELP)
@output_option(
    "--protocol",
    "protocol_name",
    type=click.Choice(list(PROTOCOLS)),
    help="Write the input that `bench` uses under this protocol.  [default: srgb; sensor for dng]",
)
@create_format_option(
    ["png", "dng"], "png stores sRGB-encoded samples; dng simulates a sensor.  [default: by --protocol]"
)
@overwrite_option
@quiet_option
def mosaic(
    inputs: tuple[Path, ...],
    output: Path,
    pattern: CfaPattern,
    protocol_name: str | None,
    format_name: str | None,
    overwrite: bool,
    quiet: bool,
) -> None:
    """Generate test mosaics from color images or a color video."""
    from demosaic_cli.jobs.mosaic import MosaicJob

    protocol = PROTOCOLS[protocol_name or ("sensor" if format_name == "dng" else "srgb")]
    if format_name not in (None, expected := "dng" if protocol.simulates_sensor else "png"):
        raise SettingError(f"--format must be {expected} for --protocol {protocol.name}, got {format_name}")
    job, error_count = MosaicJob(protocol, pattern, overwrite), 0
    with suppress_native_stderr():
        for error in job.write_mosaics(inputs, output):
            show_error(error)
            error_count += 1
    create_logger(quiet)(f"Wrote {job.written_count} {get_pattern_name(pattern)} mosaics to {output}")
    if error_count:
        raise SystemExit(1)
