"""The single-call API, from a file or a `Mosaic` to an RGB image."""

from dataclasses import replace
from functools import lru_cache, partial
from os import PathLike

from demosaic_cli.core.image import RgbImage
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.errors import SettingError
from demosaic_cli.pipeline.demosaicer import Demosaicer
from demosaic_cli.settings import Settings

_load_cached_demosaicer = lru_cache(maxsize=1, typed=True)(Demosaicer)


def demosaic(
    source: str | PathLike[str] | Mosaic,
    model: str | None = None,
    *,
    color: str = "srgb",
    depth: int = 16,
    wb: str | tuple[float, ...] = "camera",
    exposure: float | str = 0.0,
    for_dng: bool = False,
    tone: str | None = None,
    chromatic_aberration: str = "off",
    sharpen: float = 0.0,
    resize: int | str | None = None,
    weights: str | PathLike[str] | None = None,
    device: str = "auto",
    precision: str = "auto",
    tile: int | None = None,
    denoise: str | float | None = None,
    ensemble: bool = False,
) -> RgbImage:
    """Demosaic `source`, the path of one frame or a `Mosaic`, with `model`.

    The options match `demosaic photo`. The last shipped model stays loaded for the next call.
    """
    settings = Settings(color, depth, wb, exposure, for_dng, tone, chromatic_aberration, sharpen, resize)
    input_notes: tuple[str, ...] = ()
    if isinstance(source, str | PathLike):
        from demosaic_cli.pipeline.input import open_clip

        clip = open_clip(source)
        if clip.length != 1:
            raise SettingError(f"`source` must have one frame, got {clip.length}; use `Demosaicer.video`")
        source, input_notes = clip.probes[0], clip.notes
    # A weight file may change between calls.
    load_demosaicer = _load_cached_demosaicer if weights is None else partial(Demosaicer, weights=weights)
    demosaicer = load_demosaicer(
        model,
        device=device,
        precision=precision,
        tile=tile,
        denoise=denoise,
        ensemble=ensemble,
    )
    image = demosaicer(source, settings)
    return replace(image, notes=(*input_notes, *image.notes))
