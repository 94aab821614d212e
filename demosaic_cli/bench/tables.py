"""A bench report as tables of text, CSV and Markdown. Names are escaped in each format."""

import csv
import io
import re
from typing import Any

from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.core.cfa import get_pattern_name

Report = dict[str, Any]
Table = list[list[str]]
"""The first row is the heading."""

# Each score's heading and decimal places.
_SCORES = {
    "psnr": ("PSNR", 2),
    "cpsnr": ("CPSNR", 2),
    "psnr_r": ("R", 2),
    "psnr_g": ("G", 2),
    "psnr_b": ("B", 2),
    "ssim": ("SSIM", 4),
}
_HEADINGS = [heading for heading, _ in _SCORES.values()]
_COSTS = ("megapixels_per_second", "parameters", "macs_per_pixel")


def format_label(result: dict[str, Any]) -> str:
    strength = None if result.get("denoise") in (None, 0, 1) else f"strength {result['denoise']:g}"
    qualifiers = ", ".join(filter(None, [result["weights"], strength, result.get("ensemble") and "ensemble"]))
    return result["model"] + (f" ({qualifiers})" if qualifiers else "")


def describe_conditions(report: Report) -> list[str]:
    extent = f"without a border of {report['border']}" if report["border"] else "whole"
    pattern = get_pattern_name(report["pattern"])
    backends = sorted({f"{r['precision']} on {r['device']}" for r in report["results"] if r["parameters"]})
    int8_models = ", ".join(r["model"] for r in report["results"] if r.get("int8"))
    return [
        f"Protocol {report['protocol']}: {PROTOCOLS[report['protocol']].description}.",
        f"{len(report['results'][0]['images'])} images, {pattern}, scored {extent} at 8 bits."
        + "".join(f" Networks ran in {backend}." for backend in backends)
        + (f" With layers in 8-bit integers: {int8_models}." if int8_models else ""),
    ]


def _format_scores(entry: dict[str, Any]) -> list[str]:
    return [f"{entry[key]:.{decimals}f}" for key, (_, decimals) in _SCORES.items()]


def build_summary_table(report: Report) -> Table:
    table = [["Model", *_HEADINGS, "MP/s", "Parameters", "MAC/px"]]
    for result in report["results"]:
        costs = (
            "-" if result[key] is None else f"{result[key]:,.{int(key == _COSTS[0])}f}" for key in _COSTS
        )
        table.append([format_label(result), *_format_scores(result), *costs])
    return table


def build_image_table(report: Report) -> Table:
    rows = (
        [image["name"], format_label(result), *_format_scores(image)]
        for result in report["results"]
        for image in result["images"]
    )
    return [["Image", "Model", *_HEADINGS], *rows]


def format_markdown(report: Report, per_image: bool) -> str:
    def format_table(table: Table) -> str:
        heading, *rows = (
            [re.sub(r"[\\`*_\[\]<>|&~$]", r"\\\g<0>", " ".join(cell.splitlines())) for cell in row]
            for row in table
        )
        return "\n".join(f"| {' | '.join(row)} |" for row in (heading, ["---"] * len(heading), *rows))

    tables = [build_summary_table(report), build_image_table(report)][: 1 + per_image]
    return "\n\n".join([" ".join(describe_conditions(report)), *map(format_table, tables)]) + "\n"


def format_csv(report: Report, per_image: bool) -> str:
    """Format one row of means per model, with an empty image name; `per_image` adds a row per image."""

    def escape_formula(cell: str) -> str:
        # A spreadsheet would evaluate such a cell as a formula.
        return f"'{cell}" if cell.startswith(("=", "+", "-", "@", "\t", "\r")) else cell

    output = io.StringIO()
    writer = csv.writer(output)
    writer.writerow(["protocol", "model", "image", *_SCORES, *_COSTS])
    for result in report["results"]:
        for entry in (result, *result["images"] * per_image):
            names = (
                report["protocol"],
                escape_formula(format_label(result)),
                escape_formula(entry.get("name", "")),
            )
            writer.writerow([*names, *(entry.get(key) for key in (*_SCORES, *_COSTS))])
    return output.getvalue()
