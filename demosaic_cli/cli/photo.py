"""`demosaic photo`"""

from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from demosaic_cli.cli.display import create_logger, show_error, show_progress, suppress_native_stderr
from demosaic_cli.cli.help import GroupedCommand
from demosaic_cli.cli.options.common import inputs_argument, quiet_option, shard_option
from demosaic_cli.cli.options.engine import create_model_option, engine_options, weights_option
from demosaic_cli.cli.options.input import input_option, input_options
from demosaic_cli.cli.options.output import (
    create_format_option,
    create_path_option,
    overwrite_option,
    reject_standard_output,
    skip_existing_option,
    write_options,
)
from demosaic_cli.cli.options.processing import processing_options
from demosaic_cli.cli.startup import disable_pillow_pixel_limit
from demosaic_cli.errors import FileError
from demosaic_cli.io.writers.formats import FORMATS, resolve_format
from demosaic_cli.jobs.shard import Shard
from demosaic_cli.methods.registry import DEFAULT_METHOD, METHODS

if TYPE_CHECKING:
    from demosaic_cli.jobs.photo import Outcome


@click.command(cls=GroupedCommand)
@inputs_argument
@create_model_option(METHODS, f"[default: {DEFAULT_METHOD}]")
@weights_option
@engine_options
@create_path_option(
    "FILE|DIR", "Output path.  [default: IMG-MODEL.tiff beside the input]", callback=reject_standard_output
)
@create_format_option(FORMATS, "Image format.  [default: from -o, else tiff]")
@write_options
@skip_existing_option
@overwrite_option
@processing_options
@input_option("-r", "--recursive", is_flag=True, help="Search subdirectories, and mirror them in DIR.")
@shard_option
@input_options
@quiet_option
def photo(
    inputs: tuple[Path, ...],
    model: str | None,
    weights: Path | None,
    output: str | None,
    format_name: str | None,
    processing: dict[str, Any],
    engine: dict[str, Any],
    recursive: bool,
    shard: Shard,
    quiet: bool,
    **job_options: Any,
) -> None:
    """Demosaic RAW photos, or other mosaics, into RGB images."""
    from demosaic_cli.engine.weights import resolve_method_spec
    from demosaic_cli.jobs.config import JobConfig
    from demosaic_cli.jobs.output_paths import is_file_name
    from demosaic_cli.jobs.photo import PhotoJob
    from demosaic_cli.jobs.photo_discovery import find_photos
    from demosaic_cli.jobs.photo_plan import BatchPlan

    disable_pillow_pixel_limit()
    model = resolve_method_spec(model, weights, denoise=bool(engine["denoise"])).name
    config = JobConfig(engine=engine | {"model": model, "weights": weights}, **job_options)
    file_format = resolve_format(format_name, Path(output) if output and is_file_name(output) else None)
    file_format.check_options(config.write_options)
    settings = file_format.create_settings(**processing)
    printer = OutcomePrinter(create_logger(quiet))
    with suppress_native_stderr():
        discovery = find_photos(inputs, recursive, bool(config.input_options.size), shard.total > 1)
        plan = BatchPlan(discovery.directories, output, file_format.suffixes[0], settings, config)
        for error in discovery.errors:
            printer.print_outcome(error)
        sources = shard.select_files(plan.sources)
        with show_progress(model, quiet, log_lines=len(sources) > 1) as report_progress:
            PhotoJob(plan, printer.print_outcome, report_progress).process_files(sources)
    counts = printer.counts
    if counts.total() != 1 or counts["skipped"] or discovery.ignored_count:
        printer.log(
            f"{counts['written']} written, {counts['skipped']} skipped, {counts['failed']} failed, "
            f"{discovery.ignored_count} other files ignored"
        )
    if counts["failed"]:
        raise SystemExit(1)


class OutcomePrinter:
    """Prints and counts the outcomes of a batch. Each note is printed once per source file."""

    def __init__(self, log: Callable[[str], None]) -> None:
        self.log, self.counts, self._previous_notes = log, Counter[str](), list[str]()

    def print_outcome(self, outcome: Outcome) -> None:
        from demosaic_cli.jobs.photo import WrittenOutput

        if isinstance(outcome, FileError):
            show_error(outcome)
            self.counts["failed"] += 1
        elif isinstance(outcome, WrittenOutput):
            notes = [f"{outcome.source}: {note}" for note in outcome.notes]
            for note in (note for note in notes if note not in self._previous_notes):
                self.log(note)
            self._previous_notes = notes
            self.log(f"{outcome.source} -> {outcome.target} ({outcome.width}x{outcome.height})")
            self.counts["written"] += 1
        else:
            self.counts["skipped"] += 1
