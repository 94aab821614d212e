"""Measure the shipped methods and rewrite the scores on their cards in weights/.

    python benchmarks/update_cards.py DATA [MODEL...]

DATA holds the test sets kodak, mcmaster, vid4-half and vimeo, in test/.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import cv2

from demosaic_cli.bench.synthetic import generate_clip, generate_scene
from demosaic_cli.core.cfa import CANONICAL_PATTERNS
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.utils.resources import get_score_table_name

CARD_DIRECTORY = Path(__file__).parent.parent / "weights"
PHOTO_SETS, CLIP_SETS = ("kodak", "mcmaster"), ("vid4-half", "vimeo")
HEADING = "# Mean PSNR in dB from `demosaic bench`, written by benchmarks/update_cards.py.\n"


def measure_psnr(directory: Path, model: str, protocol: str, pattern: str, temp_directory: Path) -> float:
    report = temp_directory / "report.json"
    options = ["-m", model, "--protocol", protocol, "--pattern", pattern]
    options += ["--json", str(report), "--overwrite"]
    command = [sys.executable, "-m", "demosaic_cli", "bench", str(directory), *options]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return json.loads(report.read_text())["results"][0]["psnr"]


def select_datasets(model: str) -> tuple[str, ...]:
    """Return the test sets of `model`. Only video models and their baselines are scored on clips."""
    if METHODS[model].context:
        return (*CLIP_SETS, "generated", "generated-clip")
    baselines = {spec.first_pass or "rrdbnet" for spec in METHODS.values() if spec.context}
    return (*PHOTO_SETS, *CLIP_SETS * (model in baselines), "generated")


def update_cards(data_directory: Path, models: list[str], temp_directory: Path) -> None:
    datasets = {name: data_directory / "test" / name for name in (*PHOTO_SETS, *CLIP_SETS)}
    for name, frames in {"generated": [generate_scene()], "generated-clip": generate_clip()}.items():
        datasets[name] = temp_directory / name
        datasets[name].mkdir()
        for index, frame in enumerate(frames):
            cv2.imwrite(str(datasets[name] / f"{index}.png"), frame[..., ::-1])
    for model in models:
        spec, tables = METHODS[model], []
        selected = {name: datasets[name] for name in select_datasets(model)}
        for family in spec.cfa_families:
            table, pattern = f"[{get_score_table_name(family)}]\n", CANONICAL_PATTERNS[family]
            for protocol in ("srgb", "sensor", "noisy")[: 2 + spec.recommended]:
                scores = (
                    f"{name} = {measure_psnr(path, model, protocol, pattern, temp_directory):.2f}"
                    for name, path in selected.items()
                )
                table += f"{protocol} = {{ {', '.join(scores)} }}\n"
            tables.append(table)
        lines = "\n".join(tables)
        card = CARD_DIRECTORY / f"{model}.toml"
        provenance = card.read_text(encoding="utf-8").partition(HEADING)[0] if card.exists() else ""
        card.write_text(provenance + HEADING + lines, encoding="utf-8")
        print(f"{model}\n{lines}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        update_cards(Path(sys.argv[1]), sys.argv[2:] or list(METHODS), Path(directory))
