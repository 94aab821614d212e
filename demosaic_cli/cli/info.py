"""`demosaic info`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from demosaic_cli.cli.display import suppress_native_stderr
from demosaic_cli.cli.help import GroupedCommand
from demosaic_cli.cli.options.common import inputs_argument
from demosaic_cli.cli.options.input import input_options
from demosaic_cli.cli.options.output import output_option
from demosaic_cli.cli.startup import disable_pillow_pixel_limit
from demosaic_cli.core.cfa import FAMILY_TITLES
from demosaic_cli.io.input_options import InputOptions

if TYPE_CHECKING:
    from demosaic_cli.core.clip import Clip


@click.command(cls=GroupedCommand)
@inputs_argument
@output_option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@input_options
def info(inputs: tuple[Path, ...], as_json: bool, input_options: InputOptions) -> None:
    """Show how a file or a clip would be read, without demosaicing it."""
    from demosaic_cli.pipeline.input import open_clip

    disable_pillow_pixel_limit()
    with suppress_native_stderr():
        properties = describe_clip(open_clip(*inputs, options=input_options))
    if as_json:
        click.echo(json.dumps(properties, indent=2))
        return
    notes = properties.pop("notes")
    if len(set(properties["black"])) == 1:
        properties["black"] = properties["black"][0]
    for name, value in properties.items():
        click.echo(f"{name.replace('_', ' '):<19}{'not recorded' if value is None else value}")
    for note in notes:
        click.echo(f"{'note':<19}{note}")


def describe_clip(clip: Clip) -> dict[str, Any]:
    """Return the properties of `clip`, with the keys that `--json` prints."""
    from demosaic_cli.estimation.statistics import pool_cells
    from demosaic_cli.estimation.white_balance import resolve_gains

    mosaic = clip.probes[0]
    profile, area = mosaic.profile, mosaic.image_area
    gains, balance_notes = resolve_gains(mosaic, "camera", lambda: pool_cells(clip.probes))
    return {
        "frames": clip.length,
        "fps": clip.fps and str(clip.fps),
        "width": area.width,
        "height": area.height,
        "sensor_width": mosaic.bounds.width,
        "sensor_height": mosaic.bounds.height,
        "pattern": mosaic.pattern,
        "cfa": FAMILY_TITLES.get(mosaic.cfa.family or "", "none"),
        "input_space": mosaic.transfer,
        "black": mosaic.site_blacks.ravel().tolist() * (4 if mosaic.is_rgb else 1),
        "white": mosaic.white,
        "white_balance": (gains / gains[1]).round(4).tolist(),
        "camera_to_srgb": None
        if profile.camera_to_srgb is None
        else profile.camera_to_srgb.round(4).tolist(),
        "baseline_exposure": profile.baseline_exposure,
        "orientation": profile.orientation,
        "pixel_aspect": profile.pixel_aspect,
        "notes": [*clip.notes, *balance_notes],
    }
