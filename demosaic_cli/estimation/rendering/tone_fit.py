"""Fitting a tone curve and a color adjustment to the colors of a preview."""

import numpy as np
import torch

from demosaic_cli.color.curves import SRGB
from demosaic_cli.color.tone import CURVE_GRID, Rendering, convert_to_lab
from demosaic_cli.estimation.rendering.preview_alignment import ColorPairs

# The parameters, in order:
# - the logarithm of the curve's slope at each knot, so that it is smooth and monotonic;
# - for red and for blue, a gain, and a tint of the midtones and of the shadows against the highlights;
# - for the matrices before and after the curve, the six coefficients that leave neutral colors unchanged.
_KNOT_COUNT, _TINT_COUNT, _MIXING_COUNT = _GROUP_SIZES = 12, 6, 12
_LIMITS = np.repeat([7, 0.25, 0.4], _GROUP_SIZES)
_KNOT_WEIGHTS = np.stack(
    [np.interp(CURVE_GRID[1:] ** (2 / 3), np.linspace(0, 1, _KNOT_COUNT), row) for row in np.eye(_KNOT_COUNT)]
)
_UNIT = np.eye(3)
_MIXING_BASIS = np.array(
    [np.outer(_UNIT[row], _UNIT[column] - _UNIT[row]) for row, column in np.argwhere(_UNIT == 0)]
)

# Penalties, in units of the mean CIE76 difference, on the squares of these quantities.
_CURVATURE_PENALTY, _SLOPE_CHANGE_PENALTY, _TINT_PENALTY, _MIXING_PENALTY = 0.1, 0.01, 3.0, 1.5
_ITERATION_COUNT = 6
_MAX_PAIR_COUNT = 800
# The color variation that a preview must have to count as color, and that we keep, as fractions of ours.
_MIN_PREVIEW_COLOR, _MIN_KEPT_COLOR = 0.35, 0.75


def fit_rendering(pairs: ColorPairs, white_level: float) -> Rendering:
    """Return the rendering that minimizes the mean CIE76 difference of `pairs`, with white at `white_level`.

    A monochrome or toned preview gives only the curve.
    """
    subset = np.random.default_rng(0).permutation(len(pairs.scene))[:_MAX_PAIR_COUNT]
    scene, display, weights = (values[subset].astype(np.float64) for values in pairs)
    scene, target, weights = scene / white_level, convert_to_lab(display), weights / weights.sum()
    parameters = _optimize_parameters(_guess_parameters(scene, display), scene, target[:, :1], weights)
    plain = _render_lab(parameters[None], scene)[0]
    if _measure_color_variation(target) > _MIN_PREVIEW_COLOR * _measure_color_variation(plain):
        parameters = _optimize_parameters(parameters, scene, target, weights)
        # A muted preview is followed only as far as it leaves most of the color.
        candidates = np.tile(parameters, (11, 1))
        candidates[:, -_MIXING_COUNT:] *= np.linspace(1, 0, 11)[:, None]
        variations = np.array([_measure_color_variation(lab) for lab in _render_lab(candidates, scene)])
        parameters = candidates[np.argmax(variations >= _MIN_KEPT_COLOR * variations[-1])]
    curves, input_matrix, output_matrix = (values[0] for values in _decode_parameters(parameters[None]))
    return Rendering(curves, white_level, input_matrix, output_matrix)


def _decode_parameters(parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the curves and the input and output matrices of each row of `parameters`."""
    log_slopes, tints, mixing = np.split(parameters, np.cumsum(_GROUP_SIZES[:2]), axis=1)
    curve = np.pad(np.exp(log_slopes[:, None] @ _KNOT_WEIGHTS).cumsum(axis=2), ((0, 0), (0, 0), (1, 0)))
    curve /= curve[..., -1:]
    gain, midtone, shadow = np.insert(tints.reshape(-1, 3, 2), 1, 0, axis=2).swapaxes(0, 1)[..., None]
    before, after = (_UNIT + np.tensordot(mixing.reshape(-1, 2, 6), _MIXING_BASIS, 1)).swapaxes(0, 1)
    return curve + curve * (1 - curve) * (midtone + shadow * (1 - 2 * curve)), (1 + gain) * before, after


def _render_lab(parameters: np.ndarray, scene: np.ndarray) -> np.ndarray:
    """Return the L*a*b* colors (batch, count, 3) that each row of `parameters` gives `scene` (count, 3)."""
    curves, input_matrices, output_matrices = _decode_parameters(parameters)
    positions = np.sqrt((input_matrices @ scene.T).clip(0, 1 - 1e-9)) * (len(CURVE_GRID) - 1)
    positions += np.arange(0, curves.size, len(CURVE_GRID)).reshape(-1, 3, 1)
    indices = positions.astype(np.intp)
    lower = curves.take(indices)
    linear = (lower + (curves.take(indices + 1) - lower) * (positions - indices)) ** 2
    encoded = output_matrices @ SRGB.encode(torch.from_numpy(linear)).numpy()
    return convert_to_lab(SRGB.decode(torch.from_numpy(encoded.clip(0, 1))).numpy().mT)


def _guess_parameters(scene: np.ndarray, display: np.ndarray) -> np.ndarray:
    """Return the parameters of a hyperbolic curve that maps the mean of `scene` to that of `display`."""
    source, target = (np.sqrt(colors.clip(0, 1)).mean().clip(0.01, 0.95) for colors in (scene, display))
    gain = target * (1 - source) / (source * (1 - target))
    slopes = gain / (1 + (gain - 1) * np.linspace(0, 1, _KNOT_COUNT) ** 1.5) ** 2
    return np.pad(np.log(slopes), (0, _TINT_COUNT + _MIXING_COUNT))


def _optimize_parameters(
    parameters: np.ndarray, scene: np.ndarray, target: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Refine `parameters` by reweighted Gauss-Newton steps, so that they map `scene` to `target`.

    Args:
        target: L*a*b* (count, 3), or L* (count, 1) in order to refine only the curve.
    """
    count, delta = _KNOT_COUNT if target.shape[1] == 1 else len(parameters), 1e-4
    penalty, limits = _create_penalty_matrix()[:count, :count], _LIMITS[:count]
    parameters, perturbations = (
        parameters.copy(),
        np.pad(delta * np.eye(count, len(parameters)), ((0, 1), (0, 0))),
    )
    free = parameters[:count]
    for _ in range(_ITERATION_COUNT):
        colors = _render_lab(parameters + perturbations, scene)[..., : target.shape[1]]
        residuals = colors[-1] - target
        # These weights turn the sum of squares into a sum of distances, which outliers affect less.
        scale = np.sqrt(weights / np.hypot(np.linalg.norm(residuals, axis=1), 1))[:, None]
        jacobian = ((colors[:-1] - colors[-1]) * (scale / delta)).reshape(count, -1)
        # `einsum` stays on this thread, where products of this size would start BLAS's.
        gradient = np.einsum("in,n", jacobian, (residuals * scale).ravel()) + penalty @ free
        damping = np.where((np.abs(free) >= limits) & (gradient * free < 0), 1e9, 0.02)
        step = np.linalg.solve(np.einsum("in,jn", jacobian, jacobian) + penalty + np.diag(damping), gradient)
        largest = np.abs(step).max()
        free[:] = (free - step / max(1, largest)).clip(-limits, limits)
        if largest < 0.05:
            break
    return parameters


def _create_penalty_matrix() -> np.ndarray:
    first, second = (np.diff(np.eye(_KNOT_COUNT), order, axis=0) for order in (1, 2))
    penalty = np.diag(np.repeat([0, _TINT_PENALTY, _MIXING_PENALTY], _GROUP_SIZES))
    penalty[:_KNOT_COUNT, :_KNOT_COUNT] = (
        _SLOPE_CHANGE_PENALTY * first.T @ first + _CURVATURE_PENALTY * second.T @ second
    )
    return penalty


def _measure_color_variation(lab: np.ndarray) -> float:
    """Return the RMS chroma of `lab` (count, 3) that is not a function of lightness, as a toning would be."""
    basis = np.vander(lab[:, 0] / 100, 4)
    return float((lab[:, 1:] - basis @ np.linalg.lstsq(basis, lab[:, 1:])[0]).std())
