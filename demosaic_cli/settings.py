"""Output settings. This module imports no heavy library, so that the CLI can list the choices."""

import math
import re
from dataclasses import dataclass

from demosaic_cli.errors import SettingError, check_choice

DISPLAY_COLOR_SPACES = ("srgb", "display-p3", "adobe-rgb", "prophoto", "rec709", "rec2020")
COLOR_SPACES = (*DISPLAY_COLOR_SPACES, "linear", "camera", "acescg", "acescct")

DEPTHS = (8, 16, 32)

WHITE_BALANCE_MODES = ("camera", "daylight", "auto", "none")
MIN_TEMPERATURE, MAX_TEMPERATURE = 2000, 25000

TONE_MODES = ("camera", "standard", "none")
CHROMATIC_ABERRATION_MODES = ("auto", "off")

MAX_EXPOSURE_STOPS = 24
MAX_SHARPEN_AMOUNT = 4


@dataclass(frozen=True)
class Settings:
    color: str = "srgb"
    depth: int = 16
    wb: str | tuple[float, ...] = "camera"
    """One of `WHITE_BALANCE_MODES`, a color temperature such as `5600K`, or gains for red, green and blue."""
    exposure: float | str = 0.0
    """Stops, or `auto`."""
    for_dng: bool = False
    """Output unrotated camera RGB, with white balance, exposure and orientation as metadata only."""
    tone: str | None = None
    """One of `TONE_MODES`. None is `camera` for display-referred output of a file that has a rendering."""
    chromatic_aberration: str = "off"
    """One of `CHROMATIC_ABERRATION_MODES`."""
    sharpen: float = 0.0
    """The amount of capture sharpening, from 0 (off) to `MAX_SHARPEN_AMOUNT`."""
    resize: int | str | None = None
    """The output's maximum size: pixels on the longer side, `WIDTHxHEIGHT`, or a percentage such as `50%`."""

    def __post_init__(self) -> None:
        check_choice("color", self.color, COLOR_SPACES)
        check_choice("depth", self.depth, DEPTHS)
        check_choice("tone", self.tone or "none", TONE_MODES)
        check_choice("chromatic_aberration", self.chromatic_aberration, CHROMATIC_ABERRATION_MODES)
        check_white_balance(self.wb)
        compute_resize_scale(self.resize, 1, 1)
        if self.exposure != "auto" and (
            isinstance(self.exposure, str) or not abs(self.exposure) <= MAX_EXPOSURE_STOPS
        ):
            raise SettingError(
                f"`exposure` must be 'auto' or within ±{MAX_EXPOSURE_STOPS} stops, got {self.exposure}"
            )
        if isinstance(self.sharpen, str) or not 0 <= self.sharpen <= MAX_SHARPEN_AMOUNT:
            raise SettingError(f"`sharpen` must be from 0 to {MAX_SHARPEN_AMOUNT}, got {self.sharpen}")
        if self.for_dng and self.color != "camera":
            raise SettingError(f"`color` must be 'camera' for a DNG, got '{self.color}'")
        if self.color == "camera" and self.tone not in (None, "none"):
            raise SettingError(f"`tone` must be 'none' for camera color and for a DNG, got '{self.tone}'")
        if self.for_dng and self.resize is not None:
            raise SettingError(f"a DNG keeps the sensor's size, got `resize` {self.resize}")
        if (
            self.color == "camera"
            and not self.for_dng
            and not (isinstance(self.wb, str) and self.wb in ("camera", "none"))
        ):
            raise SettingError(f"camera color has no white balance, got `wb` {self.wb}; use srgb or linear")

    @property
    def is_display_referred(self) -> bool:
        """Whether the output is integers in a color space for viewing, which end at white."""
        return self.color in DISPLAY_COLOR_SPACES and self.depth < 32

    @property
    def is_bounded(self) -> bool:
        """Whether the output clips at white. Floats and ACEScct hold higher levels."""
        return self.depth < 32 and self.color != "acescct"


def parse_temperature(wb: str | tuple[float, ...]) -> float | None:
    """Return the kelvins of a `wb` such as `5600K`, or None if it has another form."""
    match = isinstance(wb, str) and re.fullmatch(r"(\d+(?:\.\d+)?) ?[Kk]", wb)
    return float(match[1]) if match else None


def check_white_balance(wb: str | tuple[float, ...]) -> None:
    """Raise `SettingError` unless `wb` is a valid `Settings.wb`."""
    if (temperature := parse_temperature(wb)) is not None:
        if not MIN_TEMPERATURE <= temperature <= MAX_TEMPERATURE:
            raise SettingError(f"`wb` must be from {MIN_TEMPERATURE}K to {MAX_TEMPERATURE}K, got {wb}")
    elif isinstance(wb, str):
        if wb not in WHITE_BALANCE_MODES:
            raise SettingError(
                f"`wb` must be one of {', '.join(WHITE_BALANCE_MODES)}, a temperature such as 5600K,"
                f" or gains R,G,B, got '{wb}'"
            )
    elif len(wb) != 3 or not all(0 < gain < math.inf for gain in wb):
        raise SettingError(
            f"`wb` must be three positive gains (R,G,B) or a temperature such as 5600K, got {wb}"
        )


def compute_resize_scale(resize: int | str | None, height: int, width: int) -> float:
    """Return the factor, at most 1, by which `resize` scales an upright image of `height` and `width`."""
    if resize is None:
        return 1.0
    scale = 0.0
    if match := re.fullmatch(r"(\d+)(?:[xX×](\d+))?", str(resize)):
        scale = min(1, int(match[1]) / width, int(match[2] or match[1]) / height)
    elif match := re.fullmatch(r"(\d+(?:\.\d+)?)%", str(resize)):
        scale = float(match[1]) / 100
    if not 0 < scale <= 1:
        raise SettingError(
            "`resize` must be the pixels on the longer side, WIDTHxHEIGHT, or a percentage up to 100%,"
            f" got '{resize}'"
        )
    return scale
