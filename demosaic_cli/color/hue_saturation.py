"""The linear approximation of a DNG profile's hue and saturation table."""

import colorsys

import numpy as np

from demosaic_cli.color.spaces import SPACES

# In ProPhoto RGB, few surfaces are more saturated than this.
_MAX_SATURATION = 0.5


def fit_table_matrix(table: np.ndarray) -> np.ndarray:
    """Fit a white-preserving matrix (3, 3), from and to XYZ under D50, to a ProfileHueSatMap.

    A profile's ForwardMatrix is desaturated so that no color clips, and relies on `table` to undo that.

    Args:
        table: Hue shifts in degrees, saturation scales and value scales (values, hues, saturations, 3).
    """
    layer = table[len(table) // 2]
    inputs, outputs = [], []
    for hue, entries in zip(np.arange(len(layer)) / len(layer), layer, strict=True):
        for saturation in np.linspace(0.1, _MAX_SATURATION, 3):
            hue_shift, saturation_scale, value_scale = (
                np.interp(saturation, np.linspace(0, 1, len(entries)), column) for column in entries.T
            )
            inputs.append(colorsys.hsv_to_rgb(hue, saturation, 1))
            outputs.append(
                colorsys.hsv_to_rgb(
                    (hue + hue_shift / 360) % 1, min(1, saturation * saturation_scale), value_scale
                )
            )
    # The change is a function of the differences from green, so it is zero for white.
    to_chroma = np.array([[1, -1, 0], [0, -1, 1]])
    change = np.linalg.lstsq(np.array(inputs) @ to_chroma.T, np.subtract(outputs, inputs))[0]
    to_xyz = SPACES["prophoto"].to_xyz_d50
    return to_xyz @ (np.eye(3) + change.T @ to_chroma) @ np.linalg.inv(to_xyz)
