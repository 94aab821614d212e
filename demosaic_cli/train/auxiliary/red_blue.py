"""Training of the classifier that distinguishes a mosaic's red sites from its blue sites.

python -m demosaic_cli.train.auxiliary.red_blue OUTPUT VALIDATION_PHOTOS PHOTOS...
"""

import sys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from demosaic_cli.color.matrices import TYPICAL_CAMERA_TO_SRGB
from demosaic_cli.core.cfa import BAYER_PATTERNS, BAYER_SITES
from demosaic_cli.engine.weights import WeightsMetadata, save_weights
from demosaic_cli.estimation.red_blue import GRID_SIZE, compute_logits, extract_features
from demosaic_cli.io.readers.rgb import find_images, read_rgb_image
from demosaic_cli.train.optimizers import compute_lr_scale
from demosaic_cli.utils.atomic_write import check_writable

MAX_CROPS_PER_PHOTO = 24
MIN_CROP_SIZE, MAX_MOSAIC_SIZE = 80, 144
STORED_POSITION_COUNT, BATCH_POSITION_COUNT = 96, 32
STEP_COUNT, BATCH_SIZE = 9000, 96
HIDDEN_WIDTH = 64


def _sample_crop(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a random crop of `image`, from close to whole, downscaled to at most `MAX_MOSAIC_SIZE`."""
    shape = np.array(image.shape[:2])
    size = MIN_CROP_SIZE * (shape.max() / MIN_CROP_SIZE) ** rng.random()
    height, width = np.minimum(shape, (size * rng.uniform(1, 1.4, 2)).astype(int))
    top, left = rng.integers(shape - (height, width) + 1)
    stride = max(1, min(height, width) // MAX_MOSAIC_SIZE)
    crop = image[top : top + height : stride, left : left + width : stride]
    target = np.minimum(crop.shape[1::-1], MAX_MOSAIC_SIZE) // 2 * 2
    return cv2.resize(crop, target.tolist()).astype(np.float32) / np.iinfo(image.dtype).max


def _simulate_sensor(crop: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return the sRGB `crop` as the linear RGB of a random camera, usually without white balance."""
    crosstalk = rng.uniform(0.7, 1.3) if rng.random() < 0.7 else 0
    matrix = np.linalg.inv(np.eye(3) + crosstalk * (TYPICAL_CAMERA_TO_SRGB - np.eye(3)))
    if rng.random() < 0.8:
        # Under daylight a sensor's red is weaker than its blue. Tungsten reverses that.
        warmth = rng.uniform(0, 0.5) if rng.random() < 0.15 else 0
        sensitivity = np.array([0.5, 1, 0.64]) * np.exp(rng.normal([warmth, 0, -warmth], [0.11, 0.08, 0.11]))
        matrix *= sensitivity[:, None]
    pedestal = rng.choice([0, 0, 0, 0, 1 / 32, 1 / 16])
    linear = cv2.transform(crop**2.2, matrix * 2 ** rng.uniform(-2, 0))
    return linear * np.float32(1 - pedestal) + np.float32(pedestal)


def _sample_features(directories: Sequence[Path], rng: np.random.Generator, position_count: int) -> Tensor:
    """Return the features (crops, `position_count`, C) of random mosaics of the images in `directories`."""
    features = []
    for path in find_images(directories):
        image = read_rgb_image(path, allow_gray=True)
        for index in range(min(MAX_CROPS_PER_PHOTO, image.size // 12_000)):
            crop, is_encoded = _sample_crop(image, rng), index % 2 == 0
            rgb = crop * np.float32(rng.normal(1, 0.008, 3)) if is_encoded else _simulate_sensor(crop, rng)
            sites = [BAYER_SITES[site] for site in map(str(rng.choice(BAYER_PATTERNS)).index, "RGB")]
            cells = np.stack([rgb[y::2, x::2, channel] for channel, (y, x) in enumerate(sites)])
            positions = rng.permutation(GRID_SIZE**2)[:position_count]
            features.append(extract_features(cells, is_encoded)[positions].astype(np.float16))
    return torch.from_numpy(np.stack(features))


def _fit_network(features: Tensor) -> nn.Module:
    """Return the classifier's layers, trained on `features` (crops, positions, C), none of them swapped."""
    layers = {"first": nn.Linear(features.shape[-1], HIDDEN_WIDTH)}
    layers |= {name: nn.Linear(HIDDEN_WIDTH, HIDDEN_WIDTH) for name in ("second", "third")}
    network = nn.ModuleDict(layers | {"score": nn.Linear(HIDDEN_WIDTH, 1, bias=False)})
    weights = dict(network.named_parameters())
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    for step in range(STEP_COUNT):
        # Subsampling the positions reduces overfitting.
        start = int(torch.randint(features.shape[1] - BATCH_POSITION_COUNT + 1, ()))
        batch = features[torch.randint(len(features), [BATCH_SIZE]), start : start + BATCH_POSITION_COUNT]
        optimizer.param_groups[0]["lr"] = 6e-3 * compute_lr_scale(step, step / STEP_COUNT)
        nn.functional.softplus(-compute_logits(batch.float(), weights)).mean().backward()
        optimizer.step()
        optimizer.zero_grad()
    return network


def train_red_blue(output_path: Path, validation_path: Path, *photo_paths: Path) -> None:
    """Train on `photo_paths`, evaluate on `validation_path` and save the weights to `output_path`."""
    check_writable(output_path, overwrite=False)
    torch.manual_seed(0)
    rng = np.random.default_rng(0)
    network = _fit_network(_sample_features(photo_paths, rng, STORED_POSITION_COUNT))
    validation = _sample_features([validation_path], rng, GRID_SIZE**2).float()
    accuracy = (compute_logits(validation, network.state_dict()) > 0).float().mean().item()
    print(f"validation accuracy: {accuracy:.1%}")
    runs = [{"steps": STEP_COUNT, "validation_accuracy": accuracy}]
    save_weights(network, WeightsMetadata("red-blue", runs), output_path)


if __name__ == "__main__":
    train_red_blue(*map(Path, sys.argv[1:]))
