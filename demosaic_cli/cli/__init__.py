"""The `demosaic` command. Heavy libraries are imported inside the commands, so that `--help` is instant."""

import sys
from typing import Any

import click

from demosaic_cli.cli.bench import bench
from demosaic_cli.cli.display import show_error
from demosaic_cli.cli.info import info
from demosaic_cli.cli.models import models
from demosaic_cli.cli.mosaic import mosaic
from demosaic_cli.cli.photo import photo
from demosaic_cli.cli.startup import configure_process, skip_interpreter_teardown
from demosaic_cli.cli.train import train
from demosaic_cli.cli.video import video
from demosaic_cli.errors import DemosaicError


class ErrorReportingGroup(click.Group):
    """A command group that prints a `DemosaicError` as one line and exits with status 1."""

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except DemosaicError as error:
            show_error(error)
            ctx.exit(1)


@click.group(
    cls=ErrorReportingGroup,
    commands=[photo, video, info, mosaic, models, train, bench],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100, "show_default": True},
)
@click.version_option(package_name="demosaic-cli")
def cli() -> None:
    """Demosaic camera RAW photos and mosaiced video with neural networks."""


def main() -> None:
    configure_process(sys.argv[1:])
    with skip_interpreter_teardown():
        cli(prog_name="demosaic")
