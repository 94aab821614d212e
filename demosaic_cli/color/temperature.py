"""Conversion between color temperatures and white points."""

import numpy as np

MIN_KELVIN, MAX_KELVIN = 1000.0, 25000.0
# Between these temperatures, illuminants change from black bodies to daylight.
_DAYLIGHT_TRANSITION = (3500.0, 5000.0)


def convert_xy_to_xyz(x: float, y: float) -> np.ndarray:
    """Return the XYZ color with chromaticity (`x`, `y`) and luminance 1."""
    return np.array([x, y, 1 - x - y]) / y


def compute_white_point(kelvin: float) -> np.ndarray:
    """Return the XYZ color of a black body at a low `kelvin`, or of CIE daylight at a high one."""
    u, v = _compute_planckian_uv(np.array(kelvin))
    black_body = convert_xy_to_xyz(*np.array([3 * u, 2 * v]) / (2 * u - 8 * v + 4))
    terms = (-4.607, 2.9678, 0.09911, 0.244063) if kelvin <= 7000 else (-2.0064, 1.9018, 0.24748, 0.23704)
    x = float(np.polyval(terms, 1000 / max(kelvin, _DAYLIGHT_TRANSITION[0])))
    daylight = convert_xy_to_xyz(x, -3 * x * x + 2.87 * x - 0.275)
    return black_body + np.interp(kelvin, _DAYLIGHT_TRANSITION, (0, 1)) * (daylight - black_body)


def estimate_temperature(white: np.ndarray) -> float:
    """Return the correlated color temperature in kelvin of the XYZ color `white`."""
    uv = np.array([4 * white[0], 6 * white[1]]) / (white @ (1, 15, 3))
    kelvins = 1 / np.linspace(1 / MAX_KELVIN, 1 / MIN_KELVIN, 2000)
    return float(kelvins[np.square(_compute_planckian_uv(kelvins).T - uv).sum(axis=1).argmin()])


def _compute_planckian_uv(kelvin: np.ndarray) -> np.ndarray:
    """Return the CIE 1960 chromaticity (2, ...) of a black body, by Krystek's (1985) approximation."""
    u = np.polyval((1.28641212e-7, 1.54118254e-4, 0.860117757), kelvin)
    v = np.polyval((4.20481691e-8, 4.22806245e-5, 0.317398726), kelvin)
    u_divisor = np.polyval((7.08145163e-7, 8.42420235e-4, 1), kelvin)
    v_divisor = np.polyval((1.61456053e-7, -2.89741816e-5, 1), kelvin)
    return np.array([u / u_divisor, v / v_divisor])
