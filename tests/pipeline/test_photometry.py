"""The flux of stars, from a FITS mosaic to linear output."""

import numpy as np
import pytest
import tifffile
from astropy.io import fits

from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.core.cfa import parse_pattern

CELL_SIZE, GRID_SIZE = 32, 4
SENSITIVITY = np.array([0.5, 1, 0.65])


def measure_flux(image):
    """Return the flux (stars, 3) in an aperture at the center of each cell of `image`, less the sky."""
    cells = image.reshape(GRID_SIZE, CELL_SIZE, GRID_SIZE, CELL_SIZE, 3).swapaxes(1, 2)
    cells = cells.reshape(-1, CELL_SIZE, CELL_SIZE, 3)
    aperture = np.hypot(*(np.indices((CELL_SIZE, CELL_SIZE)) - CELL_SIZE / 2)) < 14
    return (cells[:, aperture] - cells[:, ~aperture].mean(axis=1, keepdims=True)).sum(axis=1)


def generate_stars(fwhm):
    """Return linear RGB with one Gaussian star of random position and color in each cell."""
    rng, size = np.random.default_rng(1), GRID_SIZE * CELL_SIZE
    rows, columns = np.indices((size, size))
    image = np.full((size, size, 3), 0.02 * SENSITIVITY)
    for cell, peak in zip(
        np.ndindex(GRID_SIZE, GRID_SIZE), np.geomspace(0.02, 0.6, GRID_SIZE**2), strict=True
    ):
        y, x = (np.array(cell) + 0.5) * CELL_SIZE + rng.uniform(-3, 3, 2)
        color = SENSITIVITY * np.exp(rng.uniform(-0.3, 0.3) * np.array([1, 0, -1]))
        profile = 2 ** (-4 * ((rows - y) ** 2 + (columns - x) ** 2) / fwhm**2)
        image += peak * profile[..., None] * color
    return image


@pytest.mark.parametrize(("pattern", "color"), [("RGGB", "camera"), ("GBRG", "linear"), ("xtrans", "camera")])
@pytest.mark.parametrize("fwhm", [2.5, 3, 4, 6])
def test_star_flux_is_kept_within_2_percent(run_cli, pattern, color, fwhm):
    stars = generate_stars(fwhm)
    header = fits.Header({"BAYERPAT": parse_pattern(pattern), "ROWORDER": "TOP-DOWN"})
    fits.writeto("stars.fits", np.rint(sample_cfa(stars, pattern) * 65535).astype(np.uint16), header)
    run_cli("photo", "stars.fits", "-o", "stars.tif", "--color", color, "--depth", 32)
    actual = measure_flux(tifffile.imread("stars.tif"))
    if color == "linear":
        gains = tifffile.imread("stars.tif")[0, 0] / stars[0, 0]
        assert np.allclose(gains, 1 / SENSITIVITY, rtol=0.05)
        actual /= gains
    expected = measure_flux(stars)
    assert np.allclose(actual.sum(axis=1), expected.sum(axis=1), rtol=0.02)
    assert np.allclose(actual[:, 1], expected[:, 1], rtol=0.02)
    # The width from which docs/input.md states the bound for red and blue alone.
    if fwhm >= 4:
        assert np.allclose(actual, expected, rtol=0.02)
