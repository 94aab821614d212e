"""`demosaic bench`"""

import json
import sys
from pathlib import Path
from typing import Any

import click

from demosaic_cli.bench import tables
from demosaic_cli.bench.protocols import LIBRAW_ALGORITHMS, PROTOCOLS
from demosaic_cli.cli.display import print_message, print_table, show_progress, suppress_native_stderr
from demosaic_cli.cli.help import GroupedCommand, create_option_group
from demosaic_cli.cli.options.common import (
    PATTERN_HELP,
    UNCHECKED_PATH,
    Decorator,
    bundle_options,
    quiet_option,
)
from demosaic_cli.cli.options.engine import create_model_option, engine_option, engine_options
from demosaic_cli.cli.options.output import output_option, overwrite_option, reject_standard_output
from demosaic_cli.core.cfa import CfaPattern, parse_pattern
from demosaic_cli.errors import SettingError
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.utils.atomic_write import check_writable, get_file_ids, open_atomically

CANDIDATE_NAMES = (*METHODS, *LIBRAW_ALGORITHMS)

evaluation_option = create_option_group("Evaluation")


class CandidateChoice(click.Choice[str]):
    """A model name, or the `package.module:factory` of another project's `nn.Module`."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        return value if ":" in value else super().convert(value, param, ctx)


def parse_named_directory(text: str) -> tuple[str, Path]:
    name, _, directory = text.partition("=")
    if not (name and directory):
        raise ValueError(f"expected NAME=DIR, got '{text}'")
    return name, Path(directory).expanduser()


def create_report_option(flag: str, help_text: str) -> Decorator:
    return output_option(
        flag, type=UNCHECKED_PATH, metavar="FILE", help=help_text, callback=reject_standard_output
    )


@click.command(cls=GroupedCommand)
@click.argument("directory", metavar="DIR", type=UNCHECKED_PATH)
@create_model_option(
    CANDIDATE_NAMES,
    f"Also {', '.join(LIBRAW_ALGORITHMS)}; or package.module:factory, a function that returns an nn.Module."
    " Repeatable.  [default: the main models]",
    type=CandidateChoice(CANDIDATE_NAMES),
    multiple=True,
)
@engine_option(
    "--weights",
    type=UNCHECKED_PATH,
    multiple=True,
    metavar="FILE",
    help="Evaluate this file instead of its model's shipped weights. Repeatable.",
)
@engine_options
@evaluation_option(
    "--results",
    type=parse_named_directory,
    multiple=True,
    metavar="NAME=DIR",
    help="Evaluate another program's output. Repeatable.",
)
@evaluation_option(
    "--protocol", type=click.Choice(list(PROTOCOLS)), default="srgb", help="How mosaics are simulated."
)
@evaluation_option("--pattern", type=parse_pattern, default="RGGB", metavar="PATTERN", help=PATTERN_HELP)
@evaluation_option(
    "--border", type=click.IntRange(min=0), default=0, metavar="N", help="Exclude N pixels on each side."
)
@output_option("--per-image", is_flag=True, help="Also list the scores of each image.")
@bundle_options(
    "reports",
    dict,
    create_report_option("--json", "Write all scores as JSON."),
    create_report_option("--csv", "Write the table as CSV."),
    create_report_option("--markdown", "Write the table as Markdown."),
    create_report_option("--report", "Write an HTML report with a plot and the worst patches."),
)
@overwrite_option
@quiet_option
def bench(
    directory: Path,
    model: tuple[str, ...],
    weights: tuple[Path, ...],
    results: tuple[tuple[str, Path], ...],
    protocol: str,
    pattern: CfaPattern,
    border: int,
    per_image: bool,
    reports: dict[str, Path | None],
    engine: dict[str, Any],
    overwrite: bool,
    quiet: bool,
) -> None:
    """Evaluate methods on a directory of RGB images, or of clips stored as directories of frames."""
    from demosaic_cli.bench.candidates import create_candidates
    from demosaic_cli.bench.html_report import render_html_report
    from demosaic_cli.bench.runner import BenchmarkRunner, select_default_methods
    from demosaic_cli.io.readers.rgb import find_images

    paths, report_paths = find_images([directory]), {kind: path for kind, path in reports.items() if path}
    if len({path.resolve() for path in report_paths.values()}) < len(report_paths):
        raise SettingError("--json, --csv, --markdown and --report must name different files")
    protected = get_file_ids([*paths, *weights, *find_images(path for _, path in results)])
    for path in report_paths.values():
        check_writable(path, overwrite, protected)
    assert pattern.family
    names = model if model or weights or results else select_default_methods(paths, pattern.family)
    if any(":" in name for name in names):
        sys.path.append(str(Path.cwd()))  # Unlike `python -m`, a console script does not search there.
    candidates = create_candidates(names, weights, results, engine, pattern.family)
    root = directory if directory.is_dir() else directory.parent
    runner = BenchmarkRunner(
        root, PROTOCOLS[protocol], pattern, border, lambda error: print_message(f"Skipped {error}")
    )
    with suppress_native_stderr(), show_progress("Evaluating", quiet) as report_progress:
        report = runner.evaluate_candidates(paths, candidates, report_progress, "report" in report_paths)

    click.echo("\n".join(tables.describe_conditions(report)) + "\n")
    if per_image:
        print_table(tables.build_image_table(report), text_columns={0, 1})
        click.echo()
    print_table(tables.build_summary_table(report), text_columns={0})
    formatters = {
        "json": lambda: json.dumps(report, indent=2) + "\n",
        "csv": lambda: tables.format_csv(report, per_image),
        "markdown": lambda: tables.format_markdown(report, per_image),
        "report": lambda: render_html_report(report, runner.patches),
    }
    for kind, path in report_paths.items():
        with open_atomically(path, overwrite) as file:
            file.write(formatters[kind]().encode(errors="backslashreplace"))
