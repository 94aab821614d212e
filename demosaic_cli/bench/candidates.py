"""The candidates of a benchmark: registered methods, LibRaw's, and other programs' saved output."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np

from demosaic_cli.bench.external_module import ExternalDemosaicer
from demosaic_cli.bench.protocols import LIBRAW_ALGORITHMS, LIBRAW_XTRANS_NAME
from demosaic_cli.core.cfa import FAMILY_TITLES
from demosaic_cli.core.clip import Clip
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.engine.weights import resolve_method_spec
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.estimation.cfa import estimate_cfa_pattern
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image
from demosaic_cli.methods.layers.quantized import QuantizedConv2d
from demosaic_cli.methods.registry import DENOISERS, METHODS, select_cfa_spec
from demosaic_cli.pipeline.demosaicer import Demosaicer
from demosaic_cli.settings import Settings

# LibRaw interpolates borders crudely, so it gets the same reflection padding as the registered methods.
LIBRAW_PADDING = 16
# LibRaw rejects an X-Trans image that is smaller than its tile.
LIBRAW_MIN_XTRANS_SIZE = 512
# Scores measure demosaicing alone. At this depth and exposure, highlights are clipped, not reconstructed.
SETTINGS = Settings(depth=8, tone="none", chromatic_aberration="off")


class CandidateOutput(NamedTuple):
    images: list[np.ndarray]
    seconds: float | None


class Candidate(Protocol):
    @property
    def properties(self) -> dict[str, Any]:
        """The report's fields for this candidate, including `model`."""

    def reconstruct_frames(self, mosaics: Sequence[Mosaic], names: Sequence[Path]) -> CandidateOutput:
        """Reconstruct sRGB images from the `mosaics` of one clip, whose sources have the paths `names`."""


class ModelCandidate:
    def __init__(self, demosaicer: Demosaicer, family: str) -> None:
        self.demosaicer, self.warmed_up = demosaicer, False
        self.properties = {
            "model": demosaicer.spec.name,
            "weights": demosaicer.weights and str(demosaicer.weights),
            "device": demosaicer.runner.device.type,
            "precision": str(demosaicer.runner.mode.dtype).removeprefix("torch."),
            "int8": demosaicer.runner.mode.use_int8
            and any(isinstance(m, QuantizedConv2d) for m in demosaicer.runner.network.modules()),
            "parameters": demosaicer.spec.parameters,
            "macs_per_pixel": demosaicer.spec.align_to_cfa(family).macs
            * (8 if demosaicer.runner.ensemble else 1),
            "denoise": demosaicer.denoise,
            "ensemble": demosaicer.runner.ensemble,
        }

    def reconstruct_frames(self, mosaics: Sequence[Mosaic], names: Sequence[Path]) -> CandidateOutput:
        if not self.warmed_up:
            self.demosaicer(mosaics[0], SETTINGS)  # Exclude kernel initialization from the timing.
            self.warmed_up = True
        start_time = time.perf_counter()
        if self.demosaicer.spec.blind:
            mosaics = [_apply_estimated_pattern(mosaic) for mosaic in mosaics]
        images = [image.pixels for image in self.demosaicer.video(Clip.of(mosaics), SETTINGS)]
        return CandidateOutput(images, time.perf_counter() - start_time)


def _apply_estimated_pattern(mosaic: Mosaic) -> Mosaic:
    """Estimate the pattern as for a file without metadata: a blind method needs the red rows' phase."""
    return replace(mosaic, pattern=estimate_cfa_pattern([mosaic]))


@dataclass(frozen=True)
class LibRawCandidate:
    name: str

    @property
    def properties(self) -> dict[str, Any]:
        return {"model": self.name, "device": "cpu"}

    def reconstruct_frames(self, mosaics: Sequence[Mosaic], names: Sequence[Path]) -> CandidateOutput:
        images, seconds = zip(*map(self._process_mosaic, mosaics), strict=True)
        return CandidateOutput(list(images), sum(seconds))

    def _process_mosaic(self, mosaic: Mosaic) -> tuple[np.ndarray, float]:
        import rawpy

        from demosaic_cli.io.readers.raw.profile import LINEAR_POSTPROCESS_OPTIONS
        from demosaic_cli.io.writers.dng import write_mosaic_dng

        box = mosaic.bounds.expand_by(LIBRAW_PADDING)
        min_size = LIBRAW_MIN_XTRANS_SIZE if self.name == LIBRAW_XTRANS_NAME else 0
        padded = mosaic.extract_window(
            box._replace(height=max(box.height, min_size), width=max(box.width, min_size))
        )
        options: dict[str, Any] = LINEAR_POSTPROCESS_OPTIONS | {
            "demosaic_algorithm": rawpy.DemosaicAlgorithm[LIBRAW_ALGORITHMS[self.name]]
        }
        if mosaic.transfer == "srgb":
            options |= {"user_wb": [1, 1, 1, 1], "output_color": rawpy.ColorSpace.raw}
        else:
            options |= {
                "use_camera_wb": True,
                "gamma": (2.4, 12.92),
                "bright": 2**mosaic.profile.baseline_exposure,
            }
        with tempfile.TemporaryDirectory() as directory:
            write_mosaic_dng(
                replace(padded, samples=padded.samples.astype(np.uint16)), path := Path(directory, "a.dng")
            )
            with rawpy.imread(str(path)) as raw:
                raw.unpack()
                start_time = time.perf_counter()
                pixels = raw.postprocess(**options)
                seconds = time.perf_counter() - start_time
        return pixels[mosaic.bounds.translate_by(LIBRAW_PADDING, LIBRAW_PADDING).slices], seconds


class PrecomputedCandidate:
    """Saved images, in any format, with the relative paths of the ground-truth images."""

    def __init__(self, name: str, directory: Path) -> None:
        self.properties, self.directory = {"model": name}, directory
        self.files: dict[Path, list[Path]] = {}
        for path in find_images([directory]):
            self.files.setdefault(
                path.relative_to(directory if directory.is_dir() else directory.parent).with_suffix(""), []
            ).append(path)

    def reconstruct_frames(self, mosaics: Sequence[Mosaic], names: Sequence[Path]) -> CandidateOutput:
        return CandidateOutput([self._read_result(*pair) for pair in zip(names, mosaics, strict=True)], None)

    def _read_result(self, name: Path, mosaic: Mosaic) -> np.ndarray:
        matches = self.files.get(name.with_suffix(""), [])
        matches = [path for path in matches if path.name == name.name] or matches
        if len(matches) != 1:
            raise FileError(self.directory, f"expected 1 result for {name}, found {len(matches)}")
        image = read_rgb_image(matches[0], allow_gray=True)
        if image.shape[:2] != mosaic.samples.shape:
            sizes = (f"{width}x{height}" for height, width in (image.shape[:2], mosaic.samples.shape))
            raise FileError(matches[0], "is {}, but its reference image is {}".format(*sizes))
        return image


def create_candidates(
    models: Sequence[str],
    weights: Sequence[Path],
    results: Sequence[tuple[str, Path]],
    engine: dict[str, Any],
    family: str,
) -> list[Candidate]:
    """Create a candidate per weight file, per model that no weight file overrides, and per named result.

    Each model is replaced by the network that its name selects for the CFA `family`.
    """
    candidates: list[Candidate] = [_load_model_candidate(None, path, engine, family) for path in weights]
    overridden = {candidate.properties["model"] for candidate in candidates}
    names = (DENOISERS[name].name if engine["denoise"] and name in DENOISERS else name for name in models)
    names = (select_cfa_spec(METHODS[name], family).name if name in METHODS else name for name in names)
    candidates += [
        _create_named_candidate(name, engine, family)
        for name in dict.fromkeys(names)
        if name not in overridden
    ]
    if engine["denoise"] and not any(candidate.properties.get("denoise") for candidate in candidates):
        raise SettingError(f"none of the selected models can denoise; these can: {', '.join(DENOISERS)}")
    return [*candidates, *(PrecomputedCandidate(name, directory) for name, directory in results)]


def _create_named_candidate(name: str, engine: dict[str, Any], family: str) -> Candidate:
    if name in METHODS:
        return _load_model_candidate(name, None, engine, family)
    if name not in LIBRAW_ALGORITHMS:
        return ModelCandidate(ExternalDemosaicer(name, family, **engine | {"denoise": None}), family)
    if family != ("xtrans" if name == LIBRAW_XTRANS_NAME else "bayer"):
        raise SettingError(
            f"'{name}' cannot demosaic {FAMILY_TITLES[family]}; LibRaw has {LIBRAW_XTRANS_NAME} for X-Trans,"
            " and its other algorithms are for Bayer"
        )
    return LibRawCandidate(name)


def _load_model_candidate(
    name: str | None, weights: Path | None, engine: dict[str, Any], family: str
) -> ModelCandidate:
    """Load a model with the `Demosaicer` arguments `engine`, ignoring `denoise` if it is unsupported."""
    spec = select_cfa_spec(resolve_method_spec(name, weights), family, has_own_weights=weights is not None)
    if not any(denoiser.weights_name == spec.weights_name for denoiser in DENOISERS.values()):
        engine = engine | {"denoise": None}
    return ModelCandidate(Demosaicer(name, weights=weights, **engine), family)
