"""Measure the mean CIE76 difference from each RAW file's preview at 48×32, for us and for RawTherapee.

python benchmarks/rendering.py OUTPUT_DIRECTORY FILE...

Both write their default JPEG to OUTPUT_DIRECTORY, under `demosaic` and `rawtherapee`.
Files that already exist there are reused.
"""

import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np

from demosaic_cli.errors import DemosaicError
from demosaic_cli.io.readers.raw.reader import read_raw
from demosaic_cli.pipeline.orientation import ORIENTATION_TRANSFORMS

COMPARISON_SIZE = 48, 32
MIN_COLOR_CHROMA = 0.5


def convert_thumbnail_to_lab(rgb: np.ndarray) -> np.ndarray:
    """Downscale the uint8 sRGB image `rgb` to `COMPARISON_SIZE`, and convert it to L*a*b*."""
    return cv2.cvtColor(
        cv2.resize(rgb, COMPARISON_SIZE, interpolation=cv2.INTER_AREA) / np.float32(255), cv2.COLOR_RGB2Lab
    )


def read_upright_preview(path: Path) -> np.ndarray | None:
    profile = read_raw(path).profile
    if (preview := profile.preview and profile.preview()) is None:
        return None
    is_transposed, flip_rows, flip_columns = ORIENTATION_TRANSFORMS[profile.orientation]
    preview = preview[:: -1 if flip_rows else 1, :: -1 if flip_columns else 1]
    return np.ascontiguousarray(preview.swapaxes(0, 1) if is_transposed else preview)


def measure_difference(command: list[str | Path], output: Path, preview_lab: np.ndarray) -> float:
    """Return the mean difference of `output`, which `command` writes, from `preview_lab`; NaN if it fails."""
    output.parent.mkdir(parents=True, exist_ok=True)
    if not output.exists() and subprocess.run(command, capture_output=True, check=False).returncode:
        return np.nan
    lab = convert_thumbnail_to_lab(cv2.imread(str(output), cv2.IMREAD_COLOR_RGB))
    return float(np.linalg.norm(lab - preview_lab, axis=2).mean())


if __name__ == "__main__":
    output_directory, *paths = map(Path, sys.argv[1:])
    print("| File | demosaic | RawTherapee | Ratio |\n|---|---|---|---|")
    for path in paths:
        try:
            preview = read_upright_preview(path)
        except DemosaicError as error:
            print(error, file=sys.stderr)
            continue
        if (
            preview is None
            or np.abs((lab := convert_thumbnail_to_lab(preview))[..., 1:]).mean() < MIN_COLOR_CHROMA
        ):
            print(f"{path.name} has no color preview", file=sys.stderr)
            continue
        own_output, peer_output = (
            output_directory / name / f"{path.name}.jpg" for name in ("demosaic", "rawtherapee")
        )
        own = measure_difference(
            [sys.executable, "-m", "demosaic_cli", "photo", path, "-o", own_output], own_output, lab
        )
        peer = measure_difference(["rawtherapee-cli", "-o", peer_output, "-d", "-c", path], peer_output, lab)
        print(f"| {path.name} | {own:.2f} | {peer:.2f} | {own / peer:.2f} |", flush=True)
