"""A camera's color response by illuminant, as chapter 6 of the DNG specification defines it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from demosaic_cli.color.matrices import compute_camera_to_srgb
from demosaic_cli.color.spaces import D50, D65, SPACES, compute_d50_adaptation
from demosaic_cli.color.temperature import compute_white_point, estimate_temperature
from demosaic_cli.core.profile import Gains

D65_KELVIN = 6500.0
_WHITE_POINT_ITERATIONS = 8


@dataclass(frozen=True, eq=False)
class IlluminantMatrices:
    """The matrices (3, 3) that were measured under one illuminant."""

    kelvin: float
    color: np.ndarray
    """From XYZ to the RGB of the camera model's reference unit."""
    forward: np.ndarray | None = None
    """From the reference unit's white-balanced RGB to XYZ under D50."""
    reference_to_camera: np.ndarray = field(default_factory=lambda: np.eye(3))
    """From the reference unit's RGB to the stored samples: AnalogBalance times CameraCalibration."""
    correction: np.ndarray = field(default_factory=lambda: np.eye(3))
    """Applied last, to XYZ under D50."""


@dataclass(frozen=True, eq=False)
class Calibration:
    """Interpolates the matrices of `illuminants` linearly in inverse color temperature."""

    illuminants: Sequence[IlluminantMatrices]

    @classmethod
    def from_matrix(cls, xyz_to_camera: np.ndarray) -> Self:
        """Create a calibration whose matrix for white-balanced RGB is the same under every illuminant."""
        forward = SPACES["srgb"].to_xyz_d50 @ compute_camera_to_srgb(xyz_to_camera)
        return cls([IlluminantMatrices(D65_KELVIN, xyz_to_camera, forward)])

    @property
    def daylight_gains(self) -> Gains:
        return self.compute_white_gains(D65)

    def compute_gains(self, kelvin: float) -> Gains:
        """Return the white balance gains, with green at 1, for the color temperature `kelvin`."""
        return self.compute_white_gains(compute_white_point(kelvin))

    def compute_white_gains(self, white: np.ndarray) -> Gains:
        """Return the white balance gains, with green at 1, that make the XYZ color `white` neutral."""
        neutral = self._interpolate_xyz_to_camera(estimate_temperature(white)) @ white
        red, green, blue = neutral.clip(1e-3 * abs(neutral).max()).tolist()
        return green / red, 1.0, green / blue

    def compute_camera_to_srgb(self, gains: Gains) -> np.ndarray:
        """Return the matrix (3, 3) from camera RGB, white-balanced by `gains`, to linear sRGB."""
        neutral, kelvin = 1 / np.array(gains, np.float64), D65_KELVIN
        # The matrices depend on the white point, and the white point on the matrices.
        for _ in range(_WHITE_POINT_ITERATIONS if len(self.illuminants) > 1 else 0):
            kelvin = estimate_temperature(np.linalg.solve(self._interpolate_xyz_to_camera(kelvin), neutral))
        if all(illuminant.forward is not None for illuminant in self.illuminants):
            to_reference = np.linalg.inv(self._interpolate_matrix("reference_to_camera", kelvin)) * neutral
            to_xyz = self._interpolate_matrix("forward", kelvin) @ _scale_rows(to_reference, np.ones(3))
        else:
            unadapted = np.linalg.inv(self._interpolate_xyz_to_camera(kelvin)) * neutral
            to_xyz = compute_d50_adaptation(unadapted.sum(axis=1)) @ unadapted
        corrected = self._interpolate_matrix("correction", kelvin) @ _scale_rows(to_xyz, D50)
        return np.linalg.solve(SPACES["srgb"].to_xyz_d50, corrected)

    def _interpolate_xyz_to_camera(self, kelvin: float) -> np.ndarray:
        to_reference = self._interpolate_matrix("color", kelvin)
        return self._interpolate_matrix("reference_to_camera", kelvin) @ to_reference

    def _interpolate_matrix(self, name: str, kelvin: float) -> np.ndarray:
        illuminants = sorted(self.illuminants, key=lambda illuminant: -illuminant.kelvin)
        positions = [1 / illuminant.kelvin for illuminant in illuminants]
        weights = [np.interp(1 / kelvin, positions, basis) for basis in np.eye(len(illuminants))]
        return np.tensordot(weights, [getattr(illuminant, name) for illuminant in illuminants], 1)


def _scale_rows(matrix: np.ndarray, white: np.ndarray) -> np.ndarray:
    """Scale the rows of `matrix` so that it maps (1, 1, 1) to `white`."""
    return matrix * (white / matrix.sum(axis=1))[:, None]
