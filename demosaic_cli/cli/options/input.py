"""The options that make up `InputOptions`."""

import re

import click

from demosaic_cli.cli.help import create_option_group
from demosaic_cli.cli.options.common import PATTERN_HELP, POSITIVE_FLOAT, UNCHECKED_PATH, bundle_options
from demosaic_cli.core.cfa import parse_pattern
from demosaic_cli.io.input_options import BYTE_ORDERS, INPUT_SPACES, PACKINGS, InputOptions

input_option = create_option_group("Input")


def parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[xX×](\d+)", text)):
        raise ValueError(f"expected WIDTHxHEIGHT, such as 1920x1080, got '{text}'")
    return int(match[1]), int(match[2])


input_options = bundle_options(
    "input_options",
    InputOptions,
    input_option(
        "--pattern",
        type=lambda text: "auto" if text.lower() == "auto" else parse_pattern(text),
        metavar="PATTERN",
        default="auto",
        help=f"{PATTERN_HELP} auto reads the metadata, else estimates it from the samples.",
    ),
    input_option(
        "--input-space",
        "space",
        type=click.Choice(INPUT_SPACES),
        default="auto",
        help="Transfer function. auto reads the metadata, else is srgb for 8 bits and linear for more.",
    ),
    input_option("--bits", type=click.IntRange(1, 16), metavar="N", help="Significant bits per sample."),
    input_option("--black", type=float, metavar="LEVEL", help="Black level, in the file's own units."),
    input_option(
        "--white", type=POSITIVE_FLOAT, metavar="LEVEL", help="White level, in the file's own units."
    ),
    input_option("--size", type=parse_size, metavar="WxH", help="Read headerless files of this frame size."),
    input_option(
        "--packing",
        type=click.Choice(PACKINGS, case_sensitive=False),
        metavar="PACKING",
        default="none",
        help=f"Headerless bit packing: {', '.join(PACKINGS)}.",
    ),
    input_option(
        "--byte-order",
        type=click.Choice(BYTE_ORDERS),
        default="auto",
        help="Byte order of 16-bit headerless and SER samples.",
    ),
    input_option("--stride", type=click.IntRange(min=1), metavar="BYTES", help="Headerless row stride."),
    input_option(
        "--dark",
        type=UNCHECKED_PATH,
        metavar="PATH",
        help="Dark frame to subtract, or a directory to average.",
    ),
    input_option(
        "--flat",
        type=UNCHECKED_PATH,
        metavar="PATH",
        help="Flat field to divide by, or a directory to average.",
    ),
    input_option("--hot-pixels", is_flag=True, help="Remove isolated bright samples, including stars."),
)
