"""Automatic exposure."""

import math

import numpy as np

from demosaic_cli.color.matrices import SRGB_TO_XYZ
from demosaic_cli.color.tone import Rendering
from demosaic_cli.settings import MAX_EXPOSURE_STOPS

MIDDLE_GRAY = 0.18
_HIGHLIGHT_PERCENTILE = 99


def estimate_exposure_stops(colors: np.ndarray, rendering: Rendering | None) -> float:
    """Return the stops that bring the highlights of the linear `colors` (3, count) to white.

    Brightening ends once the median reaches middle gray under `rendering`, so that a scene without
    highlights keeps its tones.
    """
    white, gray = (
        (rendering.white_level, rendering.invert_curve(MIDDLE_GRAY)) if rendering else (1, MIDDLE_GRAY)
    )
    highlight = float(np.percentile(colors.max(axis=0), _HIGHLIGHT_PERCENTILE))
    if highlight <= 0:
        return 0.0
    median = max(float(np.median(SRGB_TO_XYZ[1] @ colors)), 1e-30)
    stops = math.log2(min(white / highlight, max(1, gray / median)))
    return round(min(stops, MAX_EXPOSURE_STOPS), 2)
