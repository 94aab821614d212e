"""Evaluation of candidates on a set of images."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from demosaic_cli.bench.candidates import Candidate
from demosaic_cli.bench.metrics import compute_psnr, compute_ssim, convert_to_uint8
from demosaic_cli.bench.protocols import EvaluationProtocol
from demosaic_cli.bench.simulate import simulate_mosaic
from demosaic_cli.bench.worst_patches import WorstPatches, find_worst_patches
from demosaic_cli.errors import DemosaicError, FileError
from demosaic_cli.io.readers.rgb import is_frame_sequence, read_rgb_image
from demosaic_cli.methods.registry import DEFAULT_VIDEO_METHOD, METHODS

MAIN_METHODS = ("fast", "rrdbnet", "malvar", "bilinear")


def select_default_methods(paths: list[Path], family: str) -> list[str]:
    """Return the `MAIN_METHODS` that serve the CFA `family`, and the video default for a frame sequence."""
    first_images = [image for _, image in _read_images(paths[:4], 0, lambda error: None)]
    names = [DEFAULT_VIDEO_METHOD] * is_frame_sequence(first_images) + list(MAIN_METHODS)
    return [name for name in names if family in METHODS[name].cfa_families or METHODS[name].cfa_variant]


@dataclass
class ScoreAccumulator:
    candidate: Candidate
    images: dict[str, dict[str, float]] = field(default_factory=dict)
    megapixels: float = 0.0
    seconds: float = 0.0

    def summarize_scores(self) -> dict[str, Any]:
        scores = list(self.images.values())
        defaults = dict.fromkeys(("model", "weights", "device", "precision", "parameters", "macs_per_pixel"))
        return {
            **defaults | self.candidate.properties,
            **{key: fmean(image[key] for image in scores) for key in scores[0]},
            "megapixels_per_second": self.megapixels / self.seconds if self.seconds else None,
            "images": [{"name": name, **image} for name, image in self.images.items()],
        }


@dataclass
class BenchmarkRunner:
    root: Path
    """The directory that image names are relative to."""
    protocol: EvaluationProtocol
    pattern: str
    border: int
    """Pixels on each side that are not scored."""
    on_skip: Callable[[FileError], None]
    """Called for each image that cannot be evaluated."""
    patches: dict[str, WorstPatches] = field(default_factory=dict, init=False)
    errors: list[str] = field(default_factory=list, init=False)

    def evaluate_candidates(
        self,
        paths: list[Path],
        candidates: list[Candidate],
        report_progress: Callable[[float], None],
        collect_patches: bool,
    ) -> dict[str, Any]:
        """Return the report that `--json` writes. With `collect_patches`, also fill `patches`."""
        accumulators, image_count = [ScoreAccumulator(candidate) for candidate in candidates], 0
        specs = (METHODS.get(candidate.properties["model"]) for candidate in candidates)
        temporal = any(spec and spec.context for spec in specs)
        for clip in _read_clips(paths, temporal, self.border, self._record_error):
            self._score_clip(clip, accumulators, image_count, collect_patches)
            image_count += len(clip)
            report_progress(image_count / len(paths))
        if not image_count:
            raise DemosaicError(f"none of the {len(paths)} images can be evaluated")
        conditions = {"protocol": self.protocol.name, "pattern": self.pattern, "border": self.border}
        return conditions | {
            "results": [accumulator.summarize_scores() for accumulator in accumulators],
            "left_out": self.errors,
        }

    def _record_error(self, error: FileError) -> None:
        self.errors.append(str(error))
        self.on_skip(error)

    def _score_clip(
        self,
        clip: dict[Path, np.ndarray],
        accumulators: list[ScoreAccumulator],
        first_seed: int,
        collect_patches: bool,
    ) -> None:
        names = [path.relative_to(self.root) for path in clip]
        mosaics = [
            simulate_mosaic(ground_truth, self.protocol, self.pattern, seed)
            for seed, ground_truth in enumerate(clip.values(), first_seed)
        ]
        outputs = [accumulator.candidate.reconstruct_frames(mosaics, names) for accumulator in accumulators]
        for accumulator, output in zip(accumulators, outputs, strict=True):
            accumulator.megapixels += len(mosaics) * mosaics[0].samples.size / 1e6
            accumulator.seconds += output.seconds or 0
        region = mosaics[0].bounds.expand_by(-self.border).slices
        for name, *images in zip(
            map(Path.as_posix, names), clip.values(), *(output.images for output in outputs), strict=True
        ):
            ground_truth, *results = (convert_to_uint8(image[region]) for image in images)
            for accumulator, result in zip(accumulators, results, strict=True):
                accumulator.images[name] = compute_psnr(result, ground_truth)._asdict() | {
                    "ssim": compute_ssim(result, ground_truth)
                }
            if collect_patches:
                self.patches[name] = find_worst_patches(ground_truth, results)


def _read_clips(
    paths: list[Path], temporal: bool, border: int, on_skip: Callable[[FileError], None]
) -> Iterator[dict[Path, np.ndarray]]:
    """Yield one clip per image or, if `temporal`, per directory of images with one shape and dtype."""
    for _, group in groupby(paths, key=lambda path: path.parent if temporal else path):
        images = dict(_read_images(group, border, on_skip))
        if len({(image.shape, image.dtype) for image in images.values()}) == 1:
            yield images
        else:
            yield from ({path: image} for path, image in images.items())


def _read_images(
    paths: Iterable[Path], border: int, on_skip: Callable[[FileError], None]
) -> Iterator[tuple[Path, np.ndarray]]:
    for path in paths:
        try:
            image = read_rgb_image(path)
            if min(image.shape[:2]) <= 2 * border:
                raise FileError(path, f"has no pixels inside --border {border}")
            yield path, image
        except FileError as error:
            on_skip(error)
