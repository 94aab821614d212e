"""`demosaic video`"""

import re
from fractions import Fraction
from pathlib import Path
from typing import Any

import click

from demosaic_cli.cli.display import (
    create_logger,
    discard_standard_output,
    show_progress,
    suppress_native_stderr,
)
from demosaic_cli.cli.help import GroupedCommand
from demosaic_cli.cli.options.common import UNCHECKED_PATH, inputs_argument, quiet_option, shard_option
from demosaic_cli.cli.options.engine import create_model_option, engine_options, weights_option
from demosaic_cli.cli.options.input import input_option, input_options
from demosaic_cli.cli.options.output import (
    create_format_option,
    create_path_option,
    output_option,
    overwrite_option,
    skip_existing_option,
    write_options,
)
from demosaic_cli.cli.options.processing import processing_options
from demosaic_cli.cli.startup import disable_pillow_pixel_limit
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.writers.formats import CODECS, FORMATS, WriteOptions
from demosaic_cli.jobs.output_paths import RGB_LABEL
from demosaic_cli.jobs.shard import Shard
from demosaic_cli.methods.registry import DEFAULT_METHOD, DEFAULT_VIDEO_METHOD, METHODS


def parse_frame_rate(text: str) -> Fraction:
    """Parse a decimal or a fraction. Rounded NTSC rates, such as 23.976, become exact: 24000/1001."""
    rate = Fraction(text) if re.fullmatch(r"\d+(\.\d+|/0*[1-9]\d*)?", text) else Fraction(0)
    if not 0 < rate <= 1000:
        raise ValueError(f"expected a frame rate up to 1000, such as 25 or 24000/1001, got '{text}'")
    ntsc_rate = Fraction(round(rate) * 1000, 1001)
    return ntsc_rate if "." in text and rate.denominator > 1 and abs(rate - ntsc_rate) < 0.005 else rate


def parse_frame_range(text: str) -> slice:
    if not (bounds := re.fullmatch(r"(\d*):(\d*)", text)):
        raise ValueError(f"expected a range such as 100:200, 100: or :200, got '{text}'")
    return slice(*(int(bound) if bound else None for bound in bounds.groups()))


@click.command(cls=GroupedCommand)
@inputs_argument
@create_model_option(
    METHODS, f"[default: {DEFAULT_VIDEO_METHOD}; {DEFAULT_METHOD} for other patterns than Bayer]"
)
@weights_option
@engine_options
@create_path_option(
    "FILE|DIR|-",
    "Video file, directory, or - to pipe bare RGB frames.  [default: INPUT-MODEL.mp4 beside the input]",
)
@output_option(
    "--codec", type=click.Choice(list(CODECS)), help="Codec.  [default: h264, prores or ffv1, by suffix]"
)
@output_option(
    "--crf", type=click.IntRange(0, 51), help="h264 and h265 quality; lower is better.  [default: 16]"
)
@output_option(
    "--fps", type=parse_frame_rate, metavar="RATE", help="Frame rate.  [default: the input's, else 24]"
)
@output_option(
    "--audio",
    type=UNCHECKED_PATH,
    metavar="FILE",
    help="Audio file.  [default: the clip's own, or a WAV in its directory]",
)
@output_option("--no-audio", is_flag=True, help="Omit the clip's audio.")
@create_format_option(FORMATS, "Image format in an output directory.  [default: tiff]")
@write_options
@skip_existing_option
@overwrite_option
@processing_options
@input_option(
    "--frames",
    type=parse_frame_range,
    default=":",
    show_default=False,
    metavar="A:B",
    help="Zero-based frames A to B-1.",
)
@shard_option
@input_options
@quiet_option
def video(
    inputs: tuple[Path, ...],
    model: str | None,
    weights: Path | None,
    engine: dict[str, Any],
    input_options: InputOptions,
    write_options: WriteOptions,
    overwrite: bool,
    skip_existing: bool,
    frames: slice,
    shard: Shard,
    quiet: bool,
    **output_options: Any,
) -> None:
    """Demosaic a frame sequence, a mosaiced video, or frames from standard input (-), into a color video."""
    from demosaic_cli.io.discovery import is_pipe
    from demosaic_cli.jobs.config import JobConfig
    from demosaic_cli.jobs.video import VideoJob
    from demosaic_cli.jobs.video_options import VideoOutputOptions
    from demosaic_cli.jobs.video_output import StreamClosedError

    disable_pillow_pixel_limit()
    log = create_logger(quiet)
    engine |= {"model": model, "weights": weights}
    config = JobConfig(input_options, engine, write_options, overwrite, skip_existing)
    progress = show_progress(model or "video", quiet or is_pipe(inputs[0]), log_lines=True)
    with suppress_native_stderr(), progress as report_progress:
        job = VideoJob(
            inputs, frames, shard, config, VideoOutputOptions(**output_options), log, report_progress
        )
        try:
            summary = job.write_frames()
        except StreamClosedError:
            discard_standard_output()
            return
    model_text = "" if summary.label == RGB_LABEL else f" with {summary.label}"
    skipped_text = f"; skipped {summary.skipped_count} existing" if summary.skipped_count else ""
    log(f"Wrote {summary.written_count} frames to {summary.path}{model_text}{skipped_text}")
