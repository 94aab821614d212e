"""Tone curves and the renderings that they are part of, in NumPy."""

from dataclasses import dataclass, field, replace

import numpy as np

from demosaic_cli.color.matrices import SRGB_TO_XYZ

CURVE_GRID = np.linspace(0, 1, 1025)
"""The square roots of the inputs at which a curve is tabulated, with white at 1."""
_XYZ_TO_LAB = np.array([[0, 116, 0], [500, -500, 0], [0, 200, -200]])


@dataclass(frozen=True, eq=False)
class Rendering:
    """A mapping from scene-linear sRGB to displayed sRGB: `input_matrix`, `curves`, then `output_matrix`."""

    curves: np.ndarray
    """The square root (3, points) of each channel's output on `CURVE_GRID`. It rises from 0 to 1."""
    white_level: float = 1.0
    """The curves' input at which their output reaches 1."""
    input_matrix: np.ndarray = field(default_factory=lambda: np.eye(3))
    output_matrix: np.ndarray = field(default_factory=lambda: np.eye(3))
    """Applies to sRGB-encoded values, as a camera's saturation does. Each row sums to 1."""

    @classmethod
    def from_points(cls, inputs: np.ndarray, outputs: np.ndarray) -> Rendering:
        """Interpolate a cubic curve for all channels from linear `inputs` and `outputs`, from 0 to 1."""
        inputs, unique = np.unique(inputs, return_index=True)
        outputs, positions = outputs[unique], np.interp(CURVE_GRID**2, inputs, np.arange(len(inputs)))
        index = positions.astype(int).clip(max=len(inputs) - 2)
        t, width, rise = positions - index, np.diff(inputs)[index], np.diff(outputs)[index]
        start, end = np.gradient(outputs, inputs)[[index, index + 1]] * width - rise
        curve = np.sqrt((outputs[index] + t * (rise + (1 - t) * ((1 - t) * start - t * end))).clip(0, 1))
        return cls(np.tile(np.maximum.accumulate(curve), (3, 1)))

    @property
    def neutral_white_level(self) -> float:
        """The lowest neutral input whose output is white in all channels."""
        return float(self.white_level / self.input_matrix.sum(axis=1).min())

    def remove_tint(self) -> Rendering:
        """Return a similar rendering that keeps neutral colors neutral."""
        input_matrix = self.input_matrix / self.input_matrix.sum(axis=1, keepdims=True)
        return replace(self, curves=self.curves[[1, 1, 1]], input_matrix=input_matrix)

    def invert_curve(self, output: float) -> float:
        """Return the input for which green has the linear value `output`."""
        return float(np.interp(output**0.5, self.curves[1], CURVE_GRID) ** 2 * self.white_level)


def _create_filmic_rendering(contrast: float, half_saturation: float) -> Rendering:
    """Return a Naka-Rushton curve with the exponent `contrast`, normalized to reach 1 at white."""
    power = CURVE_GRID ** (2 * contrast)
    return Rendering.from_points(CURVE_GRID**2, (1 + half_saturation) * power / (power + half_saturation))


STANDARD_RENDERING = _create_filmic_rendering(1.3, 0.26)
"""Maps 10% of the sensor's white, where cameras meter middle gray, to 20%."""


def convert_to_lab(linear_srgb: np.ndarray) -> np.ndarray:
    """Convert `linear_srgb` (..., 3) to CIE L*a*b* under D65."""
    xyz = linear_srgb @ (SRGB_TO_XYZ.T / SRGB_TO_XYZ.sum(axis=1))
    roots = np.where(xyz > (6 / 29) ** 3, np.cbrt(xyz), xyz * (841 / 108) + 4 / 29)
    return (roots - 4 / 29) @ _XYZ_TO_LAB.T
