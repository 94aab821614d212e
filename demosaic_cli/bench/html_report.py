"""A bench report as one self-contained web page."""

import base64
import math
from html import escape

import cv2
import numpy as np

from demosaic_cli.bench.tables import Report, build_summary_table, describe_conditions, format_label
from demosaic_cli.bench.worst_patches import WorstPatches

DIFFERENCE_GAIN = 4
_STYLE = """
body { font: 15px/1.4 system-ui, sans-serif; margin: 2em; color: #222; background: #fff }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .25em .8em; text-align: right; border-bottom: 1px solid #ddd }
th:first-child, td:first-child { text-align: left }
svg { max-width: 720px; font-size: 12px; text-anchor: middle } path { stroke: #ddd }
circle { fill: #1565c0 } circle + text { text-anchor: start }
h3 { margin-bottom: .4em; overflow-wrap: anywhere } small { font-weight: normal; color: #666 }
.patches { display: flex; flex-wrap: wrap; gap: 8px }
figure { margin: 0; width: 160px; overflow-wrap: anywhere }
img { display: block; width: 160px; margin-bottom: 4px; image-rendering: pixelated }
"""


def render_html_report(report: Report, patches: dict[str, WorstPatches]) -> str:
    heading, *rows = ([escape(cell) for cell in row] for row in build_summary_table(report))
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Demosaicing bench</title>',
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>',
        f"<h1>Demosaicing bench</h1><p>{escape(' '.join(describe_conditions(report)))}</p>",
        *(f"<p>Skipped {escape(reason)}</p>" for reason in report["left_out"]),
        f"<table><tr><th>{'<th>'.join(heading)}",
        *(f"<tr><td>{'<td>'.join(row)}" for row in rows),
        "</table>",
        _render_plot(report),
        f"<h2>Worst patches</h2><p>Below each is its difference from the reference, times {DIFFERENCE_GAIN}. "
        "The PSNR is the whole image's.</p>",
        *(
            _render_comparison(report, index, name, patch)
            for index, (name, patch) in enumerate(patches.items())
        ),
    ]
    return "\n".join(parts) + "\n</html>\n"


def _render_plot(report: Report) -> str:
    points = [
        (math.log10(r["megapixels_per_second"]), r["psnr"], format_label(r))
        for r in report["results"]
        if r["megapixels_per_second"]
    ]
    if not points:
        return ""
    speeds, scores, _ = zip(*points, strict=True)
    min_decade, max_decade = math.floor(min(speeds)), math.floor(max(speeds)) + 1
    min_psnr, max_psnr = math.floor(min(scores) - 0.5), math.ceil(max(scores) + 0.5)

    def project_point(speed: float, psnr: float) -> tuple[int, int]:
        return round(60 + 540 * (speed - min_decade) / (max_decade - min_decade)), round(
            310 - 300 * (psnr - min_psnr) / (max_psnr - min_psnr)
        )

    marks = []
    for decade in range(min_decade, max_decade + 1):
        x, _ = project_point(decade, min_psnr)
        marks.append(f'<path d="M{x} 10V310" /><text x="{x}" y="328">{10**decade:g}</text>')
    for psnr in range(min_psnr, max_psnr + 1, math.ceil((max_psnr - min_psnr) / 8)):
        _, y = project_point(min_decade, psnr)
        marks.append(f'<path d="M60 {y}H600" /><text x="46" y="{y + 4}">{psnr}</text>')
    labels: list[tuple[int, int]] = []
    for speed, psnr, name in sorted(points, key=lambda point: -point[1]):
        x, y = project_point(speed, psnr)
        # Move the label below any that it would overlap.
        label_y = max([y + 4, *(other_y + 13 for other_x, other_y in labels if abs(other_x - x) < 100)])
        labels.append((x, label_y))
        marks.append(
            f'<circle cx="{x}" cy="{y}" r="4"/><text x="{x + 8}" y="{label_y}">{escape(name)}</text>'
        )
    return (
        '<h2>Quality against speed</h2><svg viewBox="0 0 720 355" role="img" aria-label="PSNR against speed">'
        f'{"".join(marks)}<text x="330" y="348">megapixels per second</text>'
        '<text transform="translate(18 160) rotate(-90)">PSNR in dB</text></svg>'
    )


def _render_comparison(report: Report, index: int, name: str, patches: WorstPatches) -> str:
    reference = _render_image(patches.ground_truth, "reference")
    figures = [f"<figure>{reference}<figcaption>reference</figcaption></figure>"]
    for result, patch in zip(report["results"], patches.results, strict=True):
        difference = cv2.convertScaleAbs(cv2.absdiff(patch, patches.ground_truth), alpha=DIFFERENCE_GAIN)
        images = _render_image(patch, "result") + _render_image(difference, "difference")
        caption = f"{escape(format_label(result))}<br>{result['images'][index]['psnr']:.2f} dB"
        figures.append(f"<figure>{images}<figcaption>{caption}</figcaption></figure>")
    box = patches.box.translate_by(report["border"], report["border"])
    title = f"<h3>{escape(name)} <small>at x {box.left}, y {box.top}</small></h3>"
    return f'{title}<div class="patches">{"".join(figures)}</div>'


def _render_image(rgb: np.ndarray, description: str) -> str:
    data = base64.b64encode(cv2.imencode(".png", rgb[..., ::-1])[1].tobytes()).decode()
    return f'<img alt="{description}" src="data:image/png;base64,{data}">'
