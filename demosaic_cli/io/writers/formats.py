"""The output image formats and video codecs, and their capabilities."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from demosaic_cli.errors import SettingError, check_choice
from demosaic_cli.settings import Settings

METADATA_CHOICES = ("safe", "all", "none")
DNG_COMPRESSIONS = ("lossless", "jxl", "none")
DEFAULT_QUALITY = 95


@dataclass(frozen=True)
class WriteOptions:
    """The options that affect how an image is stored. None selects the format's default."""

    metadata: str = "safe"
    """One of `METADATA_CHOICES`."""
    quality: int | None = None
    """From 1 to 100, for JPEG. It also makes a JPEG XL DNG lossy."""
    compression: str | None = None
    """One of `DNG_COMPRESSIONS`."""

    def __post_init__(self) -> None:
        check_choice("metadata", self.metadata, METADATA_CHOICES)
        check_choice("compression", self.compression or DNG_COMPRESSIONS[0], DNG_COMPRESSIONS)
        if self.quality is not None and self.quality not in range(1, 101):
            raise SettingError(f"`quality` must be an integer from 1 to 100, got {self.quality}")


@dataclass(frozen=True)
class ImageFormat:
    name: str
    suffixes: tuple[str, ...]
    depths: tuple[int, ...]
    """The supported values of `Settings.depth`, with the default first."""
    writer: str
    """A function of (file, image, options), as `module:name` in this package. It is imported on first use."""
    default_color: str = "srgb"

    def resolve_depth(self, depth: int | None) -> int:
        """Validate `depth`, or return this format's default if it is None."""
        if depth is not None and depth not in self.depths:
            supported = " or ".join(map(str, sorted(self.depths)))
            raise SettingError(f"`depth` must be {supported} for {self.name}, got {depth}")
        return depth or self.depths[0]

    def check_color(self, color: str) -> None:
        """Raise `SettingError` unless this format can store the color space `color`."""
        if self.name == "dng" and color != "camera":
            raise SettingError(f"`color` must be 'camera' for a DNG, got '{color}'")
        if self.name == "exr" and color == "acescct":
            raise SettingError("`color` must be linear for EXR, got the log space 'acescct'; use acescg")

    def check_options(self, options: WriteOptions) -> None:
        """Raise `SettingError` for each of `options` that does not apply to this format."""
        if options.compression and self.name != "dng":
            raise SettingError(f"`compression` applies to dng only, got the format {self.name}")
        if options.quality and self.name != "jpg" and options.compression != "jxl":
            raise SettingError(
                f"`quality` applies to jpg, and to dng with `compression` jxl, got the format {self.name}"
            )

    def create_settings(self, depth: int | None, color: str | None, **options: Any) -> Settings:
        """Create `Settings` from `options`, with this format's defaults where `depth` or `color` is None."""
        color = color or self.default_color
        self.check_color(color)
        return Settings(color, self.resolve_depth(depth), for_dng=self.name == "dng", **options)


FORMATS = {
    entry.name: entry
    for entry in (
        ImageFormat("tiff", (".tiff", ".tif"), (16, 8, 32), "tiff:write_rgb_tiff"),
        ImageFormat("png", (".png",), (16, 8), "png:write_png"),
        ImageFormat("jpg", (".jpg", ".jpeg"), (8,), "jpeg:write_jpeg"),
        ImageFormat("dng", (".dng",), (16,), "dng:write_linear_dng", "camera"),
        ImageFormat("exr", (".exr",), (32,), "exr:write_exr", "linear"),
        ImageFormat("fits", (".fits", ".fit", ".fts"), (32, 16), "fits:write_fits", "linear"),
    )
}


def resolve_format(name: str | None, path: Path | None) -> ImageFormat:
    """Return the format for the suffix of `path`, which `name` must match; else for `name`, else TIFF."""
    if path is None:
        return FORMATS[name or "tiff"]
    match = next((entry for entry in FORMATS.values() if path.suffix.lower() in entry.suffixes), None)
    if match is None:
        raise SettingError(
            f"{path}: cannot write '{path.suffix}'; use {', '.join(FORMATS)}, or end a directory with /"
        )
    if name not in (None, match.name):
        raise SettingError(f"{path}: the suffix contradicts --format {name}")
    return match


@dataclass(frozen=True)
class Codec:
    suffixes: tuple[str, ...]
    depth: int
    """The bits per sample of the input frames."""
    pixel_format: str
    alignment: tuple[int, int]
    """Height and width must be multiples of these."""
    arguments: str
    has_crf: bool = False


VIDEO_CONTAINERS = {".mp4": "h264", ".mov": "prores", ".mkv": "ffv1"}
"""The default codec for each container suffix."""

_X265_ARGUMENTS = "-c:v libx265 -tag:v hvc1 -x265-params log-level=error:ctu={block}"
CODECS = {
    "h264": Codec(tuple(VIDEO_CONTAINERS), 8, "yuv420p", (2, 2), "-c:v libx264 -preset medium", has_crf=True),
    "h265": Codec(tuple(VIDEO_CONTAINERS), 16, "yuv420p10le", (2, 2), _X265_ARGUMENTS, has_crf=True),
    "prores": Codec((".mov",), 16, "yuv422p10le", (1, 2), "-c:v prores_ks -profile:v hq -vendor apl0"),
    "prores4444": Codec((".mov",), 16, "yuv444p10le", (1, 1), "-c:v prores_ks -profile:v 4444 -vendor apl0"),
    "ffv1": Codec((".mkv",), 16, "gbrp16le", (1, 1), "-c:v ffv1 -level 3 -g 1"),
}


def resolve_codec(name: str | None, path: Path, crf: int | None) -> Codec:
    """Return the codec `name`, or the default for `path`, after validating the container and `crf`."""
    suffix = path.suffix.lower()
    if suffix not in VIDEO_CONTAINERS:
        raise SettingError(
            f"{path}: video suffix must be one of {', '.join(VIDEO_CONTAINERS)}; for frames, use a directory"
        )
    name = name or VIDEO_CONTAINERS[suffix]
    check_choice("codec", name, tuple(CODECS))
    if suffix not in CODECS[name].suffixes:
        raise SettingError(f"{path}: {name} requires the suffix {' or '.join(CODECS[name].suffixes)}")
    if crf is not None and not CODECS[name].has_crf:
        raise SettingError(f"--crf is for h264 and h265, not {name}")
    return CODECS[name]


class VideoColorTags(NamedTuple):
    primaries: str
    transfer: str
    yuv_matrix: str = "bt709"


# ffmpeg's names. Video containers have no code for the ACES primaries, nor for the ACEScct curve.
VIDEO_COLOR_TAGS = {
    "srgb": VideoColorTags("bt709", "iec61966-2-1"),
    "linear": VideoColorTags("bt709", "linear"),
    "camera": VideoColorTags("unknown", "linear"),
    "display-p3": VideoColorTags("smpte432", "iec61966-2-1"),
    "rec709": VideoColorTags("bt709", "bt709"),
    "rec2020": VideoColorTags("bt2020", "bt2020-10", "bt2020nc"),
    "acescg": VideoColorTags("unknown", "linear"),
    "acescct": VideoColorTags("unknown", "unknown"),
}


def check_video_color(color: str) -> None:
    """Raise `SettingError` unless a video file can be in the color space `color`."""
    if color not in VIDEO_COLOR_TAGS:
        raise SettingError(f"`color` must be one of {', '.join(VIDEO_COLOR_TAGS)} for video, got {color}")
