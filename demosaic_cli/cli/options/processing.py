"""The options that make up `Settings`."""

import click

from demosaic_cli.cli.help import create_option_group
from demosaic_cli.cli.options.common import bundle_options
from demosaic_cli.settings import (
    CHROMATIC_ABERRATION_MODES,
    COLOR_SPACES,
    DEPTHS,
    MAX_SHARPEN_AMOUNT,
    TONE_MODES,
    WHITE_BALANCE_MODES,
    parse_temperature,
)

processing_option = create_option_group("Processing")


def parse_white_balance(text: str) -> str | tuple[float, ...]:
    try:
        is_named = text in WHITE_BALANCE_MODES or parse_temperature(text) is not None
        return text if is_named else tuple(map(float, text.split(",")))
    except ValueError:
        raise ValueError(
            f"expected {', '.join(WHITE_BALANCE_MODES)}, a temperature such as 5600K, or R,G,B gains,"
            f" got '{text}'"
        ) from None


def parse_exposure(text: str) -> str | float:
    return text if text == "auto" else float(text)


processing_options = bundle_options(
    "processing",
    dict,
    processing_option(
        "--depth", type=click.Choice(DEPTHS), help="Bits per sample; 32 is float.  [default: 16, jpg 8]"
    ),
    processing_option(
        "--color",
        type=click.Choice(COLOR_SPACES),
        help="Color space; linear is linear sRGB.  [default: srgb]",
    ),
    processing_option(
        "--wb",
        type=parse_white_balance,
        default="camera",
        metavar="|".join([*WHITE_BALANCE_MODES, "5600K", "R,G,B"]),
        help="White balance.",
    ),
    processing_option(
        "--exposure", type=parse_exposure, default="0", metavar="EV|auto", help="Exposure gain in stops."
    ),
    processing_option(
        "--tone",
        type=click.Choice(TONE_MODES),
        help="Match the embedded preview, apply a fixed filmic curve, or neither."
        "  [default: camera, if there is a preview and the output is for display]",
    ),
    processing_option(
        "--chromatic-aberration",
        type=click.Choice(CHROMATIC_ABERRATION_MODES),
        default="off",
        help="Estimate and correct lateral color fringes.",
    ),
    processing_option(
        "--sharpen",
        type=float,
        default=0.0,
        metavar="AMOUNT",
        help=f"Capture sharpening, from 0 (off) to {MAX_SHARPEN_AMOUNT}; 1 is moderate.",
    ),
    processing_option(
        "--resize", metavar="PIXELS|WxH|N%", help="Downscale to this longer side, bounding box or percentage."
    ),
)
