"""Encoding frames to a video file, with tags that match their color space."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from os import PathLike
from pathlib import Path

from demosaic_cli.color.spaces import SPACES
from demosaic_cli.core.image import RgbImage
from demosaic_cli.errors import FileError, SettingError, check_choice
from demosaic_cli.io import ffmpeg
from demosaic_cli.io.exif import select_metadata
from demosaic_cli.io.writers.bare import write_bare_frames
from demosaic_cli.io.writers.formats import (
    METADATA_CHOICES,
    VIDEO_COLOR_TAGS,
    Codec,
    check_video_color,
    resolve_codec,
)
from demosaic_cli.utils.atomic_write import write_atomically

DEFAULT_FPS = Fraction(24)
DEFAULT_CRF = 16
# The muxer and the audio codec. Unlike FLAC, PCM takes any number and layout of channels.
_CONTAINERS = {".mp4": ("mp4", "aac"), ".mov": ("mov", "pcm_s24le"), ".mkv": ("matroska", "pcm_s24le")}


@dataclass(frozen=True)
class Audio:
    """A segment of the audio in `path`. `start` and `duration` are in seconds; None ends with the frames."""

    path: Path
    start: float
    duration: float | None = None


def check_audio(path: Path) -> None:
    """Raise `FileError` unless `path` has an audio stream that ffmpeg can decode."""
    arguments = ["-i", ffmpeg.format_file_url(path), "-map", "0:a:0", "-t", "0.1", "-f", "null", "-"]
    try:
        with ffmpeg.open_pipe(arguments, path, "") as pipe:
            pipe.read()
    except FileError as error:
        cause = "has no audio stream that ffmpeg can decode" if path.exists() else "no such file"
        raise FileError(path, cause) from error


def write_video(
    frames: Iterable[RgbImage],
    path: str | PathLike[str],
    fps: Fraction | int | None = None,
    *,
    codec: str | None = None,
    crf: int | None = None,
    audio: Audio | None = None,
    overwrite: bool = False,
    metadata: str = "safe",
) -> None:
    """Encode 8- or 16-bit `frames` atomically, in the container given by the suffix of `path`.

    Args:
        fps: By default the first frame's recorded rate, else 24.
        codec: By default the container's.
        crf: The quality of h264 and h265.
        audio: The sound to mux in.
        overwrite: Replace an existing file, which is otherwise an error.
        metadata: `safe` copies the first frame's timecode and reel name, and `all` also the tags and
            chapters of `audio`. `none` copies nothing.
    """
    path, frames = Path(path), iter(frames)
    selected_codec = resolve_codec(codec, path, crf)
    check_choice("metadata", metadata, METADATA_CHOICES)
    container, audio_codec = _CONTAINERS[path.suffix.lower()]
    with write_atomically(path, overwrite) as temporary_path:
        first = next(frames, None)
        if first is None or first.pixels.dtype.kind != "u":
            raise SettingError("`frames` must contain at least one frame, of 8 or 16 bits")
        check_video_color(first.color)
        height, width = first.pixels.shape[:2]
        fps = fps or first.profile.metadata.frame_rate or DEFAULT_FPS
        arguments = [
            *("-f", "rawvideo", "-pix_fmt", "rgb24" if first.pixels.itemsize == 1 else "rgb48le"),
            *("-video_size", f"{width}x{height}", "-framerate", str(fps), "-i", "-"),
            *(_build_audio_arguments(audio, audio_codec, metadata) if audio else ()),
            *_build_encoder_arguments(selected_codec, first, crf),
            *_build_tag_arguments(first, fps, metadata),
            *("-f", container, ffmpeg.format_file_url(temporary_path)),
        ]
        with ffmpeg.open_pipe(arguments, path, "cannot be written", writing=True) as pipe:
            write_bare_frames(chain([first], frames), pipe)


def _build_audio_arguments(audio: Audio, codec: str, metadata: str) -> list[str]:
    """Return the arguments that add `audio` as the second input. Only `metadata` all copies its tags."""
    is_bounded, tag_source = audio.duration is not None, "1" if metadata == "all" else "-1"
    return [
        *("-ss", f"{audio.start:f}", *(("-t", f"{audio.duration:f}") if is_bounded else ())),
        *("-i", ffmpeg.format_file_url(audio.path), "-map", "0:v", "-map", "1:a:0", "-c:a", codec),
        # `-shortest` cuts between blocks of samples, so the blocks are made short.
        *(() if is_bounded else ("-af", "apad,asetnsamples=64", "-shortest")),
        *("-map_metadata", tag_source, "-map_chapters", tag_source),
    ]


def _build_tag_arguments(frame: RgbImage, fps: Fraction | int, metadata: str) -> list[str]:
    """Return the arguments that store the timecode and reel name of `frame`, and name an untagged space."""
    tags, arguments = select_metadata(frame.profile.metadata, metadata), []
    if tags.timecode:
        # Drop-frame counting exists only at multiples of 29.97 frames per second.
        arguments += ["-timecode", tags.timecode.replace(";", ":") if round(fps) % 30 else tags.timecode]
    if tags.reel_name:
        arguments += ["-metadata:s:v:0", f"reel_name={tags.reel_name}"]
    if frame.color in SPACES and VIDEO_COLOR_TAGS[frame.color].primaries == "unknown":
        arguments += ["-metadata", f"comment=Color space: {SPACES[frame.color].description}"]
    return arguments


def _build_encoder_arguments(codec: Codec, frame: RgbImage, crf: int | None) -> list[str]:
    height, width = frame.pixels.shape[:2]
    pad_bottom, pad_right = -height % codec.alignment[0], -width % codec.alignment[1]
    filters = []
    if pad_bottom or pad_right:
        # Repeating the last row and column keeps a black edge out of the subsampled chroma.
        filters += [
            f"pad={width + pad_right}:{height + pad_bottom}",
            f"fillborders=0:{pad_right}:0:{pad_bottom}:smear",
        ]
    primaries, transfer, yuv_matrix = VIDEO_COLOR_TAGS[frame.color]
    matrix, value_range = (yuv_matrix, "tv") if codec.pixel_format.startswith("yuv") else ("gbr", "pc")
    if matrix == yuv_matrix:
        # Unlike `scale`, `zscale` maps 16-bit white to the nominal 10-bit level of 940.
        filters.append(f"zscale=matrix={matrix}:range=tv:chromal=left:filter=bicubic")
    filters += [
        f"format={codec.pixel_format}",
        f"setparams=color_primaries={primaries}:color_trc={transfer}:colorspace={matrix}:range={value_range}",
    ]
    quality = ["-crf", str(DEFAULT_CRF if crf is None else crf)] if codec.has_crf else []
    # x265 corrupts its memory on frames no larger than its default 64-pixel block.
    arguments = codec.arguments.format(block=16 if min(height, width) <= 64 else 64).split()
    return ["-vf", ",".join(filters), "-fps_mode", "passthrough", *arguments, *quality]
