"""Removal of isolated hot pixels, which demosaicing would spread into colored crosses."""

from dataclasses import replace

import cv2
import numpy as np

from demosaic_cli.core.mosaic import Mosaic

# A hot sample exceeds this multiple of its brightest same-color neighbor, plus this fraction of full scale.
MIN_RATIO, MIN_EXCESS = 1.5, 0.02


def remove_hot_pixels(mosaic: Mosaic) -> Mosaic:
    """Replace each isolated bright sample of `mosaic` with the median of its same-color neighbors.

    Adjacent bright samples are kept, since a real point of light covers more than one.
    """
    if mosaic.is_rgb:
        return mosaic
    signal = mosaic.samples.astype(np.float32) - mosaic.tile_sites(mosaic.site_blacks.astype(np.float32))
    colors = mosaic.tile_sites(np.array(mosaic.cfa.color_indices, np.uint8))
    excess = np.float32(MIN_EXCESS * (mosaic.white - mosaic.site_blacks.mean()))
    neighborhood = _create_neighborhood(_get_radius(mosaic))
    is_outlier, contrast = np.zeros(signal.shape, np.uint8), np.empty_like(signal)
    for color in range(3):
        is_color = colors == color
        channel = signal * is_color
        is_outlier |= channel > MIN_RATIO * cv2.dilate(channel, neighborhood).clip(0) + excess
        np.subtract(
            signal, cv2.erode(np.where(is_color, signal, np.inf), neighborhood), contrast, where=is_color
        )
    adjacent = _create_neighborhood(1)
    is_isolated = (is_outlier > cv2.dilate(is_outlier, adjacent)) & (
        cv2.dilate(contrast, adjacent) < signal / 2
    )
    return interpolate_samples(mosaic, is_isolated)


def interpolate_samples(mosaic: Mosaic, is_defective: np.ndarray) -> Mosaic:
    """Replace the samples of `mosaic` where `is_defective` with the median of their same-color neighbors."""
    if mosaic.is_rgb or not is_defective.any():
        return mosaic
    radius, (rows, columns) = _get_radius(mosaic), np.nonzero(is_defective)
    padded = mosaic.extract_samples(mosaic.bounds.expand_by(radius))
    colors, (period_height, period_width) = np.array(mosaic.cfa.color_indices), mosaic.cfa.period
    samples = mosaic.samples.copy()
    offsets = np.argwhere(_create_neighborhood(radius)) - radius
    for site, color in np.ndenumerate(colors):
        y, x = offsets[colors[*((offsets + site) % colors.shape).T] == color].T + radius
        is_at_site = (rows % period_height == site[0]) & (columns % period_width == site[1])
        site_rows, site_columns = rows[is_at_site], columns[is_at_site]
        neighbors = padded[site_rows[:, None] + y, site_columns[:, None] + x]
        samples[site_rows, site_columns] = np.median(neighbors, axis=1)
    return replace(mosaic, samples=samples)


def _get_radius(mosaic: Mosaic) -> int:
    """Return the distance within which each site of `mosaic` has same-color neighbors on several sides."""
    return 3 if mosaic.cfa.family == "quad" else 2


def _create_neighborhood(radius: int) -> np.ndarray:
    """Return a square structuring element of `radius`, without its center."""
    neighborhood = np.ones((2 * radius + 1, 2 * radius + 1), np.uint8)
    neighborhood[radius, radius] = 0
    return neighborhood
