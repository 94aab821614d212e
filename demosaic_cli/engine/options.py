"""The options for running a model. Importing this module does not import torch."""

import re

from demosaic_cli.errors import SettingError

DEVICES = ("auto", "cpu", "cuda", "mps")

PRECISIONS = ("auto", "float32", "bfloat16")

MIN_TILE_SIZE = 16

MAX_DENOISE_STRENGTH = 4


def check_device_name(name: str) -> str:
    """Return `name` if it is one of `DEVICES`, or `cuda:N` with the index of a card."""
    if name not in DEVICES and not re.fullmatch(r"cuda:(0|[1-9][0-9]?)", str(name)):
        raise SettingError(f"`device` must be one of {', '.join(DEVICES)} or cuda:N, got '{name}'")
    return name


def resolve_denoise_strength(denoise: str | float | None) -> float:
    """Convert `denoise` to a multiple of the noise standard deviation: 1 for `auto`, and 0 for None."""
    strength = 1.0 if denoise == "auto" else denoise or 0.0
    if isinstance(strength, str) or not 0 <= strength <= MAX_DENOISE_STRENGTH:
        raise SettingError(f"`denoise` must be 'auto' or from 0 to {MAX_DENOISE_STRENGTH}, got {denoise}")
    return float(strength)
