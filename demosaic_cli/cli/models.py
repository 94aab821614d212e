"""`demosaic models`"""

from pathlib import Path

import click

from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.cli.display import print_table
from demosaic_cli.cli.help import GroupedCommand
from demosaic_cli.cli.options.common import UNCHECKED_PATH
from demosaic_cli.cli.options.engine import engine_option
from demosaic_cli.cli.options.output import output_option
from demosaic_cli.core.cfa import FAMILY_TITLES
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.methods.spec import MethodSpec

PHOTO_DATASETS, CLIP_DATASETS = ("kodak", "mcmaster"), ("vid4-half", "vimeo")
SECTION_TITLES = (
    "Recommended for photos",
    "Recommended for video",
    "The papers' networks",
    "The papers' networks for video",
    "Classical methods",
)


@click.command(cls=GroupedCommand)
@engine_option("--weights", type=UNCHECKED_PATH, metavar="FILE", help="Describe this weight file instead.")
@output_option("--sources", is_flag=True, help="Show each method's citation instead of its summary.")
def models(weights: Path | None, sources: bool) -> None:
    """List the methods with their size, cost and scores."""
    if weights:
        _describe_weights(weights)
        return
    for section_index, title in enumerate(SECTION_TITLES):
        specs = [spec for spec in METHODS.values() if _get_section_index(spec) == section_index]
        datasets = CLIP_DATASETS if specs[0].context else PHOTO_DATASETS
        protocols = list(PROTOCOLS) if specs[0].recommended else ["srgb", "sensor"]
        rows = [
            (
                *_format_statistics(spec, family, protocols, datasets),
                spec.citation if sources else spec.summary,
            )
            for spec in specs
            for family in spec.cfa_families
        ]
        click.echo(f"{title}, with PSNR in dB on {' / '.join(datasets)}:\n")
        heading = "Model", "Parameters", "kMAC/px", *protocols, ""
        print_table([heading, *rows], text_columns={0, len(heading) - 1})
        click.echo()


def _get_section_index(spec: MethodSpec) -> int:
    return 2 * (not spec.recommended) + bool(spec.context) if spec.learned else len(SECTION_TITLES) - 1


def _format_statistics(
    spec: MethodSpec, family: str, protocols: list[str], datasets: tuple[str, ...]
) -> tuple[str, ...]:
    from demosaic_cli.utils.resources import get_score_table_name, read_model_card

    scores = read_model_card(spec.name)[get_score_table_name(family)]
    pairs = (" / ".join(f"{scores[protocol][name]:.2f}" for name in datasets) for protocol in protocols)
    label = spec.name if family == "bayer" else f"{spec.name} ({FAMILY_TITLES[family]})"
    return label, f"{spec.parameters:,}", f"{spec.align_to_cfa(family).macs / 1000:.1f}", *pairs


def _describe_weights(weights: Path) -> None:
    from demosaic_cli.engine.weights import read_weights_metadata, resolve_method_spec

    spec = resolve_method_spec(None, weights)
    shape = "".join(f", {name} {size}" for name, size in spec.shape._asdict().items()) if spec.shape else ""
    click.echo(f"{weights}: {spec.name}{shape}, {spec.parameters:,} parameters")
    for number, run in enumerate(read_weights_metadata(weights).runs, start=1):
        click.echo(f"Run {number}: " + ", ".join(f"{name} {value}" for name, value in run.items()))
