"""Reading the mosaics of a video file, as stored and in the file's own bit depth."""

from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from fractions import Fraction
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

import numpy as np

from demosaic_cli.core.clip import PROBE_COUNT, get_probe_indices
from demosaic_cli.core.profile import CameraProfile
from demosaic_cli.errors import FileError
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.readers.base import FrameReader, StoredClip, StoredFrame
from demosaic_cli.io.readers.limits import translate_read_errors
from demosaic_cli.io.readers.samples import COLOR_IMAGE_CAUSE, extract_mosaic_channel
from demosaic_cli.io.readers.video import VideoFile, open_video
from demosaic_cli.io.readers.video_packets import PacketIndex, format_range_test, index_packets

_LIMITED_BLACK, _LIMITED_WHITE, _NEUTRAL_CHROMA, _CHROMA_TOLERANCE = 16, 235, 128, 2
"""In 8-bit units."""
_MAX_RANGES = 64
"""The most frame ranges in one ffmpeg expression, whose parser limits their number."""


class VideoReader(FrameReader):
    """The reader of a mosaic video."""

    def __init__(self, paths: Sequence[Path], options: InputOptions) -> None:
        super().__init__(paths, options)
        if len(paths) > 1:
            raise FileError(paths[1], f"is a second video after {paths[0].name}; expected one video")
        self._fps: Fraction | None = None

    def scan_clip(self) -> StoredClip:
        if self._packets.is_seekable:
            frame_count = self._packets.count
            probes = list(self.read_frames(self._select_probe_indices()))
        else:
            frame_count, probes = self._count_frames()
        self._fps = self._measure_fps(frame_count)
        return StoredClip(frame_count, [replace(frame, fps=self._fps) for frame in probes], tuple(self.notes))

    def read_frames(self, indices: Iterable[int]) -> Iterator[StoredFrame]:
        if self._packets.is_seekable and isinstance(indices, Sequence) and 0 < len(indices) <= _MAX_RANGES:
            return self._decode_ranges([range(index, index + 1) for index in indices])
        return self._read_sequentially(iter(indices))

    def _read_sequentially(self, indices: Iterator[int]) -> Iterator[StoredFrame]:
        if (position := next(indices, None)) is None:
            return
        if self._packets.is_seekable:
            frames = self._decode_ranges([range(position, self._packets.count)])
        else:
            frames = self._decode_frames([], [f"trim=start_frame={position}"])
        with closing(frames):
            for index in chain([position], indices):
                frame, position = next(islice(frames, index - position, None), None), index + 1
                if frame is None:
                    raise FileError(self.paths[0], f"ends before frame {index}")
                yield frame

    @cached_property
    def _video(self) -> VideoFile:
        return open_video(self.paths[0])

    @cached_property
    def _packets(self) -> PacketIndex:
        with translate_read_errors(self._video.path):
            return index_packets(self._video.path)

    def _select_probe_indices(self) -> list[int]:
        """Return evenly spaced indices, moved to keyframes if enough of those are distinct."""
        indices = get_probe_indices(self._packets.count)
        keyframes = sorted(set(map(self._packets.find_keyframe, indices)))
        return keyframes if len(keyframes) > PROBE_COUNT // 2 else indices

    def _count_frames(self) -> tuple[int, list[StoredFrame]]:
        """Decode the whole video, and return its frame count and evenly spaced probes."""
        probes, stride, frame_count = [], 1, 0
        for frame_count, frame in enumerate(self._decode_frames([], []), start=1):
            if (frame_count - 1) % stride == 0:
                probes.append(frame)
            if len(probes) > PROBE_COUNT:
                probes, stride = probes[::2], stride * 2
        return frame_count, probes

    def _measure_fps(self, frame_count: int) -> Fraction | None:
        """Return the nominal frame rate, or the mean rate if only that preserves the duration."""
        fps, span = self._video.fps, self._packets.span
        if frame_count < 2 or not span or (fps and abs(span * fps - (frame_count - 1)) < 1):
            return fps
        mean_fps = frame_count / (span + 1 / fps) if fps else (frame_count - 1) / span
        self.notes.append(f"the frame rate varies, so its mean of {float(mean_fps):.3f} fps is used")
        return mean_fps.limit_denominator(10**5)

    def _decode_ranges(self, ranges: list[range]) -> Generator[StoredFrame]:
        """Yield the frames in the ascending `ranges`, decoding only those and the ones they depend on."""
        if ranges[-1].start >= self._packets.count:
            raise FileError(self.paths[0], f"ends before frame {ranges[-1].start}")
        packet_ranges, output_ranges, skipped_count, end = [], [], 0, 0
        for indices in ranges:
            start = max(self._packets.find_keyframe(indices.start), end)
            skipped_count, end = skipped_count + start - end, indices.stop
            packet_ranges.append(range(start, end))
            output_ranges.append(range(indices.start - skipped_count, end - skipped_count))
        packet_filter = ["-bsf:v", f"noise=amount=0:drop=not({format_range_test(packet_ranges)})"]
        missing_count = sum(map(len, ranges))
        filters = [f"select={format_range_test(output_ranges)}"]
        with closing(self._decode_frames(packet_filter if skipped_count else [], filters)) as frames:
            for frame in frames:
                missing_count -= 1
                yield frame
        if missing_count:
            raise FileError(self.paths[0], f"corrupt: not all of its {self._packets.count} frames decode")

    def _decode_frames(self, input_arguments: list[str], filters: list[str]) -> Generator[StoredFrame]:
        video = self._video
        height, width = video.stored_size
        # This fails if the frame size changes, where ffmpeg would rescale the mosaic.
        filters = [rf"crop=iw*eq(iw\,{width})*eq(ih\,{height}):ih:exact=1", *filters]
        pixel_format, shape = _select_output_format(video)
        is_luma = pixel_format.startswith(("gray", "yuv"))
        if is_luma:
            filters.append("scale=in_range=pc:out_range=pc:flags=neighbor")
        # Untagged YUV has limited range, and untagged gray has full range.
        limited_ranges = ("tv", "unknown") if pixel_format.startswith("yuv") else ("tv",)
        is_limited = is_luma and video.color_range in limited_ranges
        range_table = _create_range_table(video.bits) if is_limited else None
        bayer_pattern = pixel_format[6:10].upper() if pixel_format.startswith("bayer_") else None
        arrays = video.decode_frames(pixel_format, shape, ["-noautorotate", *input_arguments], filters)
        with translate_read_errors(video.path), _translate_size_error(video), closing(arrays):
            for pixels in arrays:
                if pixel_format.startswith("gbrp"):
                    pixels = np.moveaxis(pixels[[2, 0, 1]], 0, -1)
                elif pixel_format.startswith("yuv"):
                    pixels = _extract_luma(video, pixels)
                samples, pattern = extract_mosaic_channel(video.path, pixels)
                yield StoredFrame(
                    video.path,
                    samples if range_table is None else range_table.take(samples, mode="clip"),
                    bayer_pattern or pattern,
                    video.transfer,
                    white=2**video.bits - 1 if video.bits < 16 or is_limited else None,
                    profile=CameraProfile(orientation=video.orientation),
                    fps=self._fps,
                )


@contextmanager
def _translate_size_error(video: VideoFile) -> Iterator[None]:
    """Replace the error of the crop filter, which rejects a change of size, with one that names the cause."""
    try:
        yield
    except FileError as error:
        if "size for width '0'" not in error.cause:
            raise
        raise FileError(video.path, f"the frame size changes from {video.width}x{video.height}") from error


def _select_output_format(video: VideoFile) -> tuple[str, tuple[int, ...]]:
    """Return the pixel format to which ffmpeg converts `video` exactly, and the shape of one frame in it."""
    height, width = video.stored_size
    depth = "" if video.bits == 8 else f"{video.bits}le"
    if video.pixel_format.startswith("bayer_"):
        return video.pixel_format, (height, width)
    if video.pixel_format.startswith(("gray", "ya", "mono")):
        return f"gray{depth}", (height, width)
    if not any(name in video.pixel_format for name in ("rgb", "bgr", "gbr", "pal")):
        return f"yuv420p{depth}", (height * width + 2 * -(-height // 2) * -(-width // 2),)
    if video.bits in (8, 16):
        return "rgb24" if video.bits == 8 else "rgb48le", (height, width, 3)
    return f"gbrp{depth}", (3, height, width)


def _extract_luma(video: VideoFile, planes: np.ndarray) -> np.ndarray:
    """Return the luma (H, W) of the flat YUV `planes` of `video`, whose chroma must be neutral."""
    height, width = video.stored_size
    chroma, scale = planes[height * width :], 2 ** (video.bits - 8)
    deviation = max(abs(int(value) / scale - _NEUTRAL_CHROMA) for value in (chroma.min(), chroma.max()))
    if deviation > _CHROMA_TOLERANCE:
        raise FileError(video.path, COLOR_IMAGE_CAUSE)
    return planes[: height * width].reshape(height, width)


def _create_range_table(bits: int) -> np.ndarray:
    """Return the lookup table from limited-range to full-range samples of `bits`."""
    levels = (np.arange(2**bits) / 2 ** (bits - 8) - _LIMITED_BLACK) / (_LIMITED_WHITE - _LIMITED_BLACK)
    return np.rint(levels.clip(0, 1) * (2**bits - 1)).astype(np.uint8 if bits == 8 else np.uint16)
