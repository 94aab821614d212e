"""Estimation of a mosaic's CFA pattern from its samples."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import product

import cv2
import numpy as np

from demosaic_cli.core.cfa import BAYER_SITES, CANONICAL_PATTERNS, CfaPattern
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.estimation.red_blue import score_red_blue

BLOCK_SIZE = 12
"""The least common multiple of the periods of all families."""
MAX_BLOCKS_PER_AXIS = 48
AVERAGED_BLOCK_COUNT = 7
# The contrast of a layout must exceed the first term, plus the second over the root of the block count.
MIN_CONTRAST, CHANCE_CONTRAST = 0.06, 0.4
_LAYOUTS = [
    CANONICAL_PATTERNS[family].shift_origin(*shift)
    for family, shift_count in (("quad", 2), ("xtrans", 3))
    for shift in product(range(shift_count), repeat=2)
]
"""One pattern for each arrangement of adjacent sites of equal color. Bayer has no such sites."""


def estimate_cfa_pattern(probes: Sequence[Mosaic], frames: Iterable[Mosaic] | None = None) -> CfaPattern:
    """Estimate the pattern of a clip, ignoring the `pattern` of its mosaics.

    The family and the green sites are measured in `probes`. Red and blue are assigned by a classifier, which
    is less reliable, and is therefore pooled over `frames`, by default `probes`.
    """
    pattern = _detect_layout(probes)
    if pattern.family != "xtrans":
        group_size = pattern.period[0] // 2
        top, left = (offset % group_size for offset in pattern.phase)
        score = sum(_score_green_diagonal(probe.samples[top:, left:], group_size) for probe in probes)
        canonical = CANONICAL_PATTERNS[pattern.family or ""]
        pattern = canonical.shift_origin(-top, -left if score >= 0 else group_size - left)
    order_score = sum(
        score_red_blue(replace(frame, pattern=pattern, black=frame.site_blacks.mean()))
        for frame in frames or probes
    )
    return pattern if order_score >= 0 else pattern.swap_red_blue()


def _detect_layout(frames: Sequence[Mosaic]) -> CfaPattern:
    """Return the layout whose adjacent sites of equal color differ least in `frames`, or RGGB."""
    blocks = np.concatenate([_sample_blocks(frame.samples) for frame in frames])
    if not len(blocks):
        return CANONICAL_PATTERNS["bayer"]
    # Averaging nearby blocks suppresses noise and texture more than color.
    blocks = cv2.blur(blocks.reshape(len(blocks), -1), (1, AVERAGED_BLOCK_COUNT)).reshape(blocks.shape)
    # The root keeps a few strong edges from dominating.
    differences = [np.sqrt(abs(np.diff(blocks, axis=axis))).mean(axis=0) for axis in (1, 2)]
    contrasts = [_compute_contrast(layout, differences) for layout in _LAYOUTS]
    is_significant = max(contrasts) > MIN_CONTRAST + CHANCE_CONTRAST / len(blocks) ** 0.5
    return _LAYOUTS[np.argmax(contrasts)] if is_significant else CANONICAL_PATTERNS["bayer"]


def _sample_blocks(samples: np.ndarray) -> np.ndarray:
    """Return evenly spaced blocks (count, `BLOCK_SIZE` + 1, `BLOCK_SIZE` + 1) of `samples`, of one phase."""
    shape = (BLOCK_SIZE + 1,) * 2
    if min(samples.shape) <= BLOCK_SIZE:
        return np.empty((0, *shape), np.float32)
    y, x = (BLOCK_SIZE * (1 + size // (BLOCK_SIZE * MAX_BLOCKS_PER_AXIS)) for size in samples.shape)
    blocks = np.lib.stride_tricks.sliding_window_view(samples, shape)[::y, ::x]
    return blocks.astype(np.float32).reshape(-1, *shape)


def _compute_contrast(layout: CfaPattern, differences: Sequence[np.ndarray]) -> float:
    """Return by what fraction the `differences` along each axis are smaller within a color of `layout`.

    Takes the lesser of the two fractions, since stripes in the scene affect only one direction.
    """
    colors = np.pad(layout.color_indices, (0, BLOCK_SIZE + 1 - layout.period[0]), "wrap")
    contrasts = []
    for axis, values in enumerate(differences):
        is_equal = np.diff(colors, axis=axis) == 0
        within, between = values[is_equal].mean(), values[~is_equal].mean()
        contrasts.append(float(1 - within / between) if between else 0.0)
    return min(contrasts)


def _score_green_diagonal(samples: np.ndarray, group_size: int) -> float:
    """Return a score that is positive if the groups at (0, 1) and (1, 0) of `samples` are green.

    A group is a square of `group_size` sites of one color. Compares local means, since texture can separate
    two greens more than a dark red from a dark blue.
    """
    period = 2 * group_size
    height, width = (size // period for size in samples.shape)
    cells = samples[: height * period, : width * period].reshape(height, 2, group_size, width, 2, group_size)
    size = max(1, width * period // BLOCK_SIZE), max(1, height * period // BLOCK_SIZE)
    top_left, top_right, bottom_left, bottom_right = (
        cv2.resize(
            cells[:, y, :, :, x].sum(axis=(1, 3), dtype=np.float32), size, interpolation=cv2.INTER_AREA
        )
        for y, x in BAYER_SITES
    )
    # If red equals blue, both diagonals are uniform, and the brighter one is likelier to be green.
    brightness = 0.05 * (top_right + bottom_left - top_left - bottom_right)
    return float((abs(top_left - bottom_right) - abs(top_right - bottom_left) + brightness).sum())
