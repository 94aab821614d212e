"""Resolution of the `wb` setting to RGB gains."""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from demosaic_cli.core.mosaic import Mosaic

CLIPPING_LEVEL = 0.98
HIGHLIGHT_FRACTION = 0.02


class GainRange(NamedTuple):
    """Bounds on the natural logarithms of the red and blue gains, relative to the green one."""

    temperature: tuple[float, float]
    """Of half of red minus blue, which is negative under warm light."""
    tint: tuple[float, float]
    """Of the mean of red and blue, which is positive if green is the strongest channel."""

    def contains_gains(self, gains: np.ndarray) -> bool:
        red, _, blue = np.log(gains / gains[1])
        values = (red - blue) / 2, (red + blue) / 2
        return all(low <= value <= high for value, (low, high) in zip(values, self, strict=True))


ILLUMINANT_RANGE = GainRange((-0.75, 0.45), (-0.3, 0.35))
"""From candlelight to shade, relative to the gains for daylight."""
SENSOR_RANGE = GainRange((-0.7, 0.5), (0.25, 1.1))
"""The same illuminants on any sensor, whose green is always the most sensitive channel."""
HIGHLIGHT_RANGE = SENSOR_RANGE._replace(tint=(0.38, 1.1))
"""Narrower, since a few highlights are weak evidence: they may be ivory, or pale green."""
BALANCED_RANGE = GainRange((-0.35, 0.35), (-0.15, 0.25))
"""Samples that the camera has already balanced, or a sensor without an infrared filter."""


def resolve_gains(
    mosaic: Mosaic, wb: str | tuple[float, ...], get_cells: Callable[[], np.ndarray]
) -> tuple[np.ndarray, list[str]]:
    """Return the RGB gains that `wb` selects for `mosaic`, and notes for the user.

    The smallest gain is 1, so that no channel saturates below white. `get_cells` returns linear RGB
    (3, count), and is called only if the gains must be estimated.
    """
    notes, profile = [], mosaic.profile
    if not isinstance(wb, str):
        gains = np.array(wb, dtype=np.float64)
    elif recorded := {"camera": profile.as_shot, "daylight": profile.daylight}.get(wb):
        gains = np.array(recorded)
    elif wb == "none" or (mosaic.transfer == "srgb" and wb != "auto"):
        gains = np.ones(3)
    else:
        gains = estimate_gains(get_cells(), profile.daylight or profile.as_shot, is_requested=wb == "auto")
        if wb != "auto":
            estimate = ",".join(f"{gain / gains[1]:.3f}" for gain in gains)
            notes.append(f"no {wb} white balance is recorded, so it was estimated as {estimate}")
    return gains / gains.min(), notes


def estimate_gains(cells: np.ndarray, daylight: Sequence[float] | None, is_requested: bool) -> np.ndarray:
    """Return RGB gains for the linear `cells` (3, count) that correspond to a plausible illuminant.

    They neutralize the mean; or, if no illuminant has that color, the highlights; or else are `daylight`.

    Args:
        daylight: The camera's gains for daylight, if known.
        is_requested: Whether the user asked for a correction, which suggests a cast even in balanced samples.
    """
    reference = np.array(daylight or (1.0, 1.0, 1.0))
    ranges = [
        ILLUMINANT_RANGE if daylight else SENSOR_RANGE,
        ILLUMINANT_RANGE if is_requested else BALANCED_RANGE,
    ]
    cells = cells[:, cells.max(axis=0) < CLIPPING_LEVEL]
    gains = _neutralize_mean(cells)
    # Some cameras balance their samples, although they record gains for daylight.
    if _is_plausible(gains, reference, ranges) or np.allclose(gains, 1, atol=0.05):
        return gains
    # A colored surface is dark in at least one channel. Highlights of a balanced frame call for no change.
    highlight_count = math.ceil(HIGHLIGHT_FRACTION * cells.shape[1])
    brightest = np.argsort(-(cells * reference[:, None]).min(axis=0))[:highlight_count]
    gains = _neutralize_mean(cells[:, brightest])
    return (
        gains
        if _is_plausible(gains, reference, [ILLUMINANT_RANGE if daylight else HIGHLIGHT_RANGE])
        else reference
    )


def _neutralize_mean(cells: np.ndarray) -> np.ndarray:
    """Return the gains that make the mean of `cells` (3, count) neutral, or zeros if there are none."""
    sums = cells.sum(axis=1, dtype=np.float64)
    return sums.max() / sums if sums.min() > 0 else np.zeros(3)


def _is_plausible(gains: np.ndarray, reference: np.ndarray, ranges: Sequence[GainRange]) -> bool:
    return bool(gains.all()) and any(bounds.contains_gains(gains / reference) for bounds in ranges)
