"""`demosaic train`"""

from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from demosaic_cli.cli.display import create_logger
from demosaic_cli.cli.help import GroupedCommand, create_option_group
from demosaic_cli.cli.options.common import POSITIVE_FLOAT, UNCHECKED_PATH, Decorator, quiet_option
from demosaic_cli.cli.options.engine import create_model_option, device_option, engine_option
from demosaic_cli.cli.options.output import create_path_option, output_option, overwrite_option
from demosaic_cli.methods.registry import DEFAULT_STEM, METHODS
from demosaic_cli.methods.rrdb_shape import MAX_SHAPE, RRDBShape
from demosaic_cli.methods.spec import Recipe
from demosaic_cli.methods.unet_shape import UNET_SIZES

if TYPE_CHECKING:
    from demosaic_cli.train.trainer import TrainingProgress

RECIPE_OPTIONS = tuple(field.name for field in fields(Recipe))

data_option = create_option_group("Data")
optimization_option = create_option_group("Optimization")
POSITIVE_INT, FRACTION = click.IntRange(min=1), click.FloatRange(0, 1)


def create_shape_option(name: str, description: str) -> Decorator:
    valid_range = click.IntRange(1, getattr(MAX_SHAPE, name))
    return create_option_group("RRDBNet shape")(f"--{name}", type=valid_range, help=description)


@click.command(cls=GroupedCommand)
@click.argument("data", nargs=-1, required=True, type=UNCHECKED_PATH)
@create_model_option([name for name, spec in METHODS.items() if spec.learned], "Networks only.")
@engine_option("--weights", type=UNCHECKED_PATH, metavar="FILE", help="Initial weights.")
@engine_option("--grow", type=UNCHECKED_PATH, metavar="FILE", help="Initial weights of a smaller RRDBNet.")
@engine_option("--size", type=click.Choice(list(UNET_SIZES)), help="The size of the U-Net of fast-cfa.")
@engine_option("--stem", metavar="NAME|FILE", help=f"The frozen stem's ResNet.  [default: {DEFAULT_STEM}]")
@engine_option("--compile", is_flag=True, help="Use torch.compile: faster steps. Requires a C++ compiler.")
@device_option
@create_path_option("FILE", "Weight file to write.", type=UNCHECKED_PATH, required=True)
@output_option("--resume", is_flag=True, help="Resume from the checkpoint of the output file.")
@output_option(
    "--save-every",
    type=POSITIVE_FLOAT,
    default=60,
    metavar="SECONDS",
    help="Validation and checkpoint interval.",
)
@overwrite_option
@optimization_option("--minutes", type=POSITIVE_FLOAT, help="Duration.  [default: 10, without --steps]")
@optimization_option("--steps", type=POSITIVE_INT, help="Number of optimizer steps.")
@optimization_option(
    "--loss", type=click.Choice(["rmse", "log-rmse", "l1", "l2"]), help="Loss.  [default: by model]"
)
@optimization_option(
    "--optimizer", type=click.Choice(["soap", "muon", "adam", "amsgrad"]), help="Optimizer.  [default: soap]"
)
@optimization_option("--learning-rate", type=POSITIVE_FLOAT, help="Peak rate; it decays linearly to zero.")
@optimization_option("--batch", type=POSITIVE_INT, help="Patches per step.")
@optimization_option("--patch", type=click.IntRange(min=16), help="Patch size in pixels.")
@optimization_option("--distil", is_flag=True, default=None, help="Use best's output as the target.")
@optimization_option("--teacher", metavar="FILE", help="Use the output of these weights as the target.")
@optimization_option("--seed", type=click.IntRange(0, 2**32), default=0, help="Random seed.")
@data_option(
    "--validation",
    type=UNCHECKED_PATH,
    multiple=True,
    metavar="DIR",
    help="Validation images.  [default: 5% of DATA, held out]",
)
@data_option("--symmetries/--no-symmetries", default=None, help="The 8 flips and rotations.  [default: on]")
@data_option("--augment/--no-augment", default=None, help="Camera and color augmentation.  [default: on]")
@data_option("--recolour/--no-recolour", default=None, help="Color augmentation only.  [default: on]")
@data_option("--scales", type=click.IntRange(1, 4), help="Number of scales at which large photos are used.")
@data_option("--generated", type=FRACTION, help="Ratio of synthetic tiles (gratings, text) to photo tiles.")
@data_option("--windows", type=POSITIVE_INT, help="Number of frame sequences to prepare for a video model.")
@data_option(
    "--nudged", type=FRACTION, help="Fraction of sequences with about one pixel of synthetic motion."
)
@data_option("--real", type=FRACTION, help="Fraction of the other sequences that are real footage.")
@create_shape_option("groups", "M: groups of dense blocks.")
@create_shape_option("blocks", "N: dense blocks per group.")
@create_shape_option("depth", "K: layers per dense block.")
@create_shape_option("outer", "Channels between blocks.")
@create_shape_option("inner", "Channels within a block.")
@quiet_option
def train(data: tuple[Path, ...], output: Path, quiet: bool, **options: Any) -> None:
    """Train a network on directories of RGB photos and clips."""
    from demosaic_cli.train.job import TrainingJob, train_network

    recipe, shape = _pop_overrides(options, RECIPE_OPTIONS), _pop_overrides(options, RRDBShape._fields)
    job = TrainingJob(data, output, recipe=recipe, shape=shape, **options)
    log = create_logger(quiet)
    train_network(job, log, lambda progress: log(_format_progress(progress)))
    log(f"Wrote {output}")


def _pop_overrides(options: dict[str, Any], names: tuple[str, ...]) -> dict[str, Any]:
    """Remove `names` from `options`, and return those that the user specified."""
    return {name: value for name in names if (value := options.pop(name)) is not None}


def _format_progress(report: TrainingProgress) -> str:
    return (
        f"{report.progress:4.0%}  step {report.step}  {report.seconds / 60:.1f} min"
        f"  validation {report.validation_psnr:.2f} dB"
    )
