"""The rendering that a camera's files record, in their previews or as a DNG's tone curve."""

from collections.abc import Iterable

import cv2
import numpy as np

from demosaic_cli.color.tone import Rendering
from demosaic_cli.core.mosaic import Mosaic
from demosaic_cli.estimation.rendering.preview_alignment import ColorPairs, match_preview
from demosaic_cli.estimation.rendering.thumbnail import Thumbnail
from demosaic_cli.estimation.rendering.tone_fit import fit_rendering
from demosaic_cli.estimation.white_balance import resolve_gains


def estimate_camera_rendering(frames: Iterable[tuple[Mosaic, Thumbnail, float]]) -> Rendering | None:
    """Return one rendering for all `frames`, or None if they record none.

    Args:
        frames: Each frame, with its thumbnail and its saturation level.
    """
    matches, white_levels, tone_curve = [], [], None
    for frame, thumbnail, saturation_level in frames:
        profile = frame.profile
        tone_curve = profile.tone_curve if tone_curve is None else tone_curve
        if (preview := profile.preview and profile.preview()) is None:
            continue
        aspect = frame.image_area.width * profile.pixel_aspect / frame.image_area.height
        if pairs := match_preview(_develop_thumbnail(frame, thumbnail, saturation_level), aspect, preview):
            matches.append(pairs)
            white_levels.append(saturation_level * 2**profile.baseline_exposure)
    if matches:
        return fit_rendering(ColorPairs(*map(np.concatenate, zip(*matches, strict=True))), max(white_levels))
    return None if tone_curve is None else Rendering.from_points(*tone_curve.T)


def _develop_thumbnail(frame: Mosaic, thumbnail: Thumbnail, saturation_level: float) -> np.ndarray:
    """Return `thumbnail` as linear sRGB (h, w, 3), with the white balance and exposure of `frame` as shot."""
    gains = resolve_gains(frame, "camera", lambda: thumbnail.cells.reshape(3, -1))[0]
    balanced = thumbnail.apply_gains(gains, saturation_level)
    matrix = np.eye(3) if frame.profile.camera_to_srgb is None else frame.profile.camera_to_srgb
    return cv2.transform(cv2.merge(list(balanced)), matrix * 2**frame.profile.baseline_exposure)
