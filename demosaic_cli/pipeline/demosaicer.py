"""The pipeline from mosaics to images, which the CLI, the API and `bench` share."""

from collections.abc import Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from functools import partial
from itertools import chain, count, pairwise
from os import PathLike
from pathlib import Path

from demosaic_cli.core.clip import Clip
from demosaic_cli.core.image import RgbImage
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.engine.device import resolve_device
from demosaic_cli.engine.options import resolve_denoise_strength
from demosaic_cli.engine.runner import ModelRunner, load_runner
from demosaic_cli.engine.tiling import Progress, Tiler
from demosaic_cli.engine.weights import resolve_method_spec
from demosaic_cli.errors import SettingError
from demosaic_cli.methods.registry import get_method_spec, select_cfa_spec
from demosaic_cli.pipeline.frame_sources import FrameSource
from demosaic_cli.pipeline.renderer import FrameRenderer
from demosaic_cli.settings import Settings
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.plan import create_processing_plan


class Demosaicer:
    """A model that is loaded once, for any number of mosaics."""

    def __init__(
        self,
        model: str | None = None,
        *,
        weights: str | PathLike[str] | None = None,
        device: str = "auto",
        precision: str = "auto",
        tile: int | None = None,
        denoise: str | float | None = None,
        ensemble: bool = False,
    ) -> None:
        self.weights = None if weights is None else Path(weights)
        strength = resolve_denoise_strength(denoise)
        self.spec = resolve_method_spec(model, self.weights, denoise=bool(strength))
        if self.spec.denoises and denoise == 0:
            raise SettingError(f"'{self.spec.name}' always denoises, so `denoise` cannot be 0")
        if ensemble and self.spec.blind:
            raise SettingError(
                f"'{self.spec.name}' has no ensemble: reflecting a mosaic requires its pattern"
            )
        self.denoise = strength or float(self.spec.denoises)
        self.tiler = Tiler(tile)
        self._load_runner = partial(
            load_runner, device=resolve_device(device), precision=precision, ensemble=ensemble
        )
        self.runner = self._load_runner(self.spec, self.weights)
        self._runners = {self.spec.name: self.runner}

    def __call__(
        self, mosaic: Mosaic, settings: Settings | None = None, progress: Progress | None = None
    ) -> RgbImage:
        if not isinstance(mosaic, Mosaic):
            raise SettingError(f"`mosaic` must be a Mosaic(samples, 'RGGB'), got {type(mosaic).__name__}")
        (image,) = self.video(Clip.of([mosaic]), settings, progress=progress)
        return image

    def video(
        self,
        clip: Clip | Iterable[Mosaic],
        settings: Settings | None = None,
        frames: Iterable[int] | None = None,
        progress: Progress | None = None,
    ) -> Iterator[RgbImage]:
        """Yield the images of `clip`, which may be endless, or of its indices `frames` in ascending order.

        Each image is exactly as in a run over all frames.
        """
        return map(FrameRenderer.render_image, self.create_renderers(clip, settings, frames, progress))

    def create_renderers(
        self,
        clip: Clip | Iterable[Mosaic],
        settings: Settings | None,
        frames: Iterable[int] | None,
        progress: Progress | None,
    ) -> Iterator[FrameRenderer]:
        """Plan the processing of `clip`, and yield a renderer for each image that `video` would yield.

        For a clip of unknown length, `progress` receives the completed fraction of the current frame.
        """
        if not isinstance(clip, Clip):
            clip = Clip.of(clip) if isinstance(clip, Sequence) else Clip.from_iterable(clip)
        indices = _resolve_indices(frames, clip.length)
        analysis = ClipAnalysis(clip.probes, settings or Settings(), self.spec.learned, self.denoise)
        plan, runner = create_processing_plan(analysis), self._select_runner(analysis)
        if analysis.reference.is_rgb:
            suffix = ", nor any noise removed" if self.denoise else ""
            note = f"it holds no Bayer, X-Trans or Quad Bayer mosaic, so no network was used{suffix}"
            plan = replace(plan, notes=(*plan.notes, note))
        if runner.spec.context:
            from demosaic_cli.pipeline.temporal_sources import SlidingWindow

            sources = SlidingWindow(clip, plan, runner, self.tiler).create_sources(indices)
        else:
            sources = (FrameSource(frame, plan, runner) for frame in clip.read(indices))
        frame_count = len(indices) if clip.length is not None and isinstance(indices, Sized) else None
        return (
            FrameRenderer(source, self.tiler, partial(_report_progress, progress, position, frame_count))
            for position, source in enumerate(sources)
        )

    def _select_runner(self, analysis: ClipAnalysis) -> ModelRunner:
        if analysis.reference.is_rgb:
            return self.runner.create_passthrough()
        family = analysis.reference.cfa.family
        assert family
        spec = select_cfa_spec(self.spec, family, has_own_weights=self.weights is not None)
        if spec.denoises and not analysis.noise and not spec.shares_weights_with:
            # A dedicated denoiser leaves noise-free input to the model that it is a variant of.
            spec = get_method_spec(spec.name.removesuffix("-denoise"))
        if spec.name not in self._runners:
            self._runners[spec.name] = self._load_runner(spec, None)
        return self._runners[spec.name].select_cfa(family)


def _resolve_indices(frames: Iterable[int] | None, length: int | None) -> Iterable[int]:
    """Return `frames` in ascending order. If `length` is None, a range or an iterator stays lazy."""
    if length is None and (frames is None or isinstance(frames, range | Iterator)):
        return count() if frames is None else _check_ascending(frames)
    indices = sorted(set(range(length or 0) if frames is None else frames))
    if length is None:
        return _check_ascending(indices)
    if indices and not 0 <= indices[0] <= indices[-1] < length:
        raise SettingError(f"`frames` must be from 0 to {length - 1}, got {indices[0]} to {indices[-1]}")
    return indices


def _check_ascending(indices: Iterable[int]) -> Iterator[int]:
    for previous, index in pairwise(chain([-1], indices)):
        if index <= previous:
            raise SettingError(
                f"`frames` of a stream must ascend, expected at least {previous + 1}, got {index}"
            )
        yield index


def _report_progress(
    progress: Progress | None, position: int, frame_count: int | None, fraction: float
) -> None:
    if progress:
        progress(fraction if frame_count is None else (position + fraction) / frame_count)
