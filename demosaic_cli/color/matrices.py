"""Color matrices, named by direction. They multiply column vectors."""

import numpy as np

SRGB_TO_XYZ = np.array(
    [
        [0.4124564, 0.3575761, 0.1804375],
        [0.2126729, 0.7151522, 0.0721750],
        [0.0193339, 0.1191920, 0.9503041],
    ]
)

# White-balanced camera RGB to linear sRGB, for the camera that `bench` simulates.
TYPICAL_CAMERA_TO_SRGB = np.array([[1.75, -0.65, -0.10], [-0.18, 1.60, -0.42], [0.04, -0.52, 1.48]])


def compute_camera_to_srgb(xyz_to_camera: np.ndarray) -> np.ndarray:
    """Derive from `xyz_to_camera` the matrix from white-balanced camera RGB to linear sRGB."""
    srgb_to_camera = xyz_to_camera @ SRGB_TO_XYZ
    return np.linalg.inv(srgb_to_camera / srgb_to_camera.sum(axis=1, keepdims=True))
