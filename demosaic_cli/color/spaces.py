"""The output color spaces."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from demosaic_cli.color.matrices import SRGB_TO_XYZ

D50 = np.array([0.9642, 1.0, 0.8249])
D65 = SRGB_TO_XYZ.sum(axis=1)
_ACES_WHITE = np.array([0.32168, 0.33767, 0.34065]) / 0.33767
_XYZ_TO_BRADFORD = np.array([[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]])


def compute_d50_adaptation(white: np.ndarray) -> np.ndarray:
    """Return the Bradford adaptation matrix from the XYZ white point `white` to D50."""
    scale = (_XYZ_TO_BRADFORD @ D50) / (_XYZ_TO_BRADFORD @ white)
    return np.linalg.inv(_XYZ_TO_BRADFORD) @ np.diag(scale) @ _XYZ_TO_BRADFORD


class PowerCurve(NamedTuple):
    """Encodes linear x as `slope` x below `toe`, else as (1 + `offset`) x ** (1 / `gamma`) - `offset`."""

    gamma: float
    offset: float = 0.0
    slope: float = 0.0
    toe: float = 0.0


class LogCurve(NamedTuple):
    """Encodes linear x as (log2(x) + `offset`) / `stops` above `toe`, and along the tangent below."""

    stops: float
    offset: float
    toe: float


LINEAR_CURVE = PowerCurve(1.0)
SRGB_CURVE = PowerCurve(2.4, 0.055, 12.92, 0.0031308)
# BT.709 and BT.2020 share this curve. These are BT.2020's exact constants, with which it is continuous.
_BT709_CURVE = PowerCurve(1 / 0.45, 0.09929682680944, 4.5, 0.018053968510807)
_ACESCCT_CURVE = LogCurve(17.52, 9.72, 2**-7)


@dataclass(frozen=True, eq=False)
class ColorSpace:
    description: str
    primaries: tuple[tuple[float, float], ...]
    """The chromaticities (x, y) of red, green and blue."""
    white: np.ndarray
    curve: PowerCurve | LogCurve

    @cached_property
    def to_xyz_d50(self) -> np.ndarray:
        columns = np.array([(x, y, 1 - x - y) for x, y in self.primaries]).T
        return compute_d50_adaptation(self.white) @ (columns * np.linalg.solve(columns, self.white))

    @cached_property
    def from_srgb(self) -> np.ndarray:
        """The matrix from linear sRGB to this space's linear RGB."""
        return np.linalg.solve(self.to_xyz_d50, SPACES["srgb"].to_xyz_d50)


_SRGB_PRIMARIES = ((0.64, 0.33), (0.30, 0.60), (0.15, 0.06))
_ADOBE_PRIMARIES = ((0.64, 0.33), (0.21, 0.71), (0.15, 0.06))
_PROPHOTO_PRIMARIES = ((0.7347, 0.2653), (0.1596, 0.8404), (0.0366, 0.0001))
_AP1_PRIMARIES = ((0.713, 0.293), (0.165, 0.830), (0.128, 0.044))
SPACES = {
    "srgb": ColorSpace("sRGB", _SRGB_PRIMARIES, D65, SRGB_CURVE),
    "linear": ColorSpace("Linear sRGB", _SRGB_PRIMARIES, D65, LINEAR_CURVE),
    "display-p3": ColorSpace("Display P3", ((0.68, 0.32), (0.265, 0.69), (0.15, 0.06)), D65, SRGB_CURVE),
    "adobe-rgb": ColorSpace("Compatible with Adobe RGB (1998)", _ADOBE_PRIMARIES, D65, PowerCurve(563 / 256)),
    "prophoto": ColorSpace("ProPhoto RGB", _PROPHOTO_PRIMARIES, D50, PowerCurve(1.8)),
    "rec709": ColorSpace("Rec. 709", _SRGB_PRIMARIES, D65, _BT709_CURVE),
    "rec2020": ColorSpace("Rec. 2020", ((0.708, 0.292), (0.170, 0.797), (0.131, 0.046)), D65, _BT709_CURVE),
    "acescg": ColorSpace("ACEScg", _AP1_PRIMARIES, _ACES_WHITE, LINEAR_CURVE),
    "acescct": ColorSpace("ACEScct", _AP1_PRIMARIES, _ACES_WHITE, _ACESCCT_CURVE),
}
