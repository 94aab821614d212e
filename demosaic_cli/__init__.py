"""Neural demosaicing of RAW photos and video. Public names are imported on first use."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from demosaic_cli.api import demosaic as demosaic
    from demosaic_cli.core.box import Box as Box
    from demosaic_cli.core.clip import Clip as Clip
    from demosaic_cli.core.image import RgbImage as RgbImage
    from demosaic_cli.core.mosaic import Mosaic as Mosaic
    from demosaic_cli.core.profile import CameraProfile as CameraProfile
    from demosaic_cli.core.profile import Noise as Noise
    from demosaic_cli.engine.module import load_module as load_module
    from demosaic_cli.errors import DemosaicError as DemosaicError
    from demosaic_cli.io.input_options import InputOptions as InputOptions
    from demosaic_cli.io.readers.raw.reader import read_raw as read_raw
    from demosaic_cli.io.writers.image import write_image as write_image
    from demosaic_cli.io.writers.video import write_video as write_video
    from demosaic_cli.pipeline.demosaicer import Demosaicer as Demosaicer
    from demosaic_cli.pipeline.input import open_clip as open_clip
    from demosaic_cli.settings import Settings as Settings
    from demosaic_cli.utils.allocator import configure_allocator as configure_allocator

_EXPORT_MODULES = {
    "Box": "core.box",
    "CameraProfile": "core.profile",
    "Clip": "core.clip",
    "DemosaicError": "errors",
    "Demosaicer": "pipeline.demosaicer",
    "InputOptions": "io.input_options",
    "Mosaic": "core.mosaic",
    "Noise": "core.profile",
    "RgbImage": "core.image",
    "Settings": "settings",
    "configure_allocator": "utils.allocator",
    "demosaic": "api",
    "load_module": "engine.module",
    "open_clip": "pipeline.input",
    "read_raw": "io.readers.raw.reader",
    "write_image": "io.writers.image",
    "write_video": "io.writers.video",
}
__all__ = list(_EXPORT_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _EXPORT_MODULES:
        raise AttributeError(f"module '{__name__}' has no attribute '{name}'")
    return resolve_name(f"{__name__}.{_EXPORT_MODULES[name]}:{name}")
