"""Training of MFD-Net's flow network on photos warped by known flow fields.

python -m demosaic_cli.train.auxiliary.flow OUTPUT STEPS PHOTOS...
"""

import sys
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import interpolate

from demosaic_cli.engine.device import move_to_device, resolve_device, resolve_dtype
from demosaic_cli.engine.weights import WeightsMetadata, save_weights
from demosaic_cli.io.readers.rgb import find_images
from demosaic_cli.methods.base import ExecutionMode
from demosaic_cli.methods.classical.linear import Bilinear
from demosaic_cli.methods.flow.pyramid import PyramidFlow, warp_tensor
from demosaic_cli.methods.packing import sample_rggb
from demosaic_cli.methods.spec import Recipe
from demosaic_cli.methods.temporal.base import LUMA_WEIGHTS
from demosaic_cli.train.data.batches import PhotoBatches
from demosaic_cli.train.data.image_pool import load_tile_pool
from demosaic_cli.train.optimizers import Optimizer, compute_lr_scale
from demosaic_cli.utils.atomic_write import check_writable

RECIPE = Recipe(learning_rate=3e-3, batch=8, patch=80, optimizer="muon")
# Cropped from each side of a patch, so that pixels which move into the frame are not padding.
BORDER = 12


class FlowPairSource(PhotoBatches):
    def sample_field(self, grid_size: int, low: float, high: float) -> Tensor:
        """Sample smooth fields (B, 2, H, W) whose log2 amplitude is between `low` and `high`."""
        count = self.recipe.batch
        amplitude = self.sample_uniform(low, high, count, 1, 1, 1).exp2()
        coarse = self.sample_uniform(-1, 1, count, 2, grid_size, grid_size) * amplitude
        return interpolate(coarse, self.recipe.patch, mode="bicubic")

    def sample_pair(self) -> tuple[Tensor, Tensor, Tensor]:
        """Sample the luma (B, 1, H, W) of a target and a neighbor, and their flow (B, 2, H, W)."""
        count, sample_field = self.recipe.batch, self.sample_field
        foreground = (sample_field(4, 0, 0)[:, :1] > 0.3) & self.sample_bernoulli(0.4, count, 1, 1, 1)
        flow = (
            sample_field(1, -1, 3.2)
            + sample_field(2, -4, 1)
            + sample_field(6, -6, -0.5)
            + foreground * sample_field(1, -1, 2.5)
        )
        neighbor = self.sample_patches(count)
        frames = torch.cat([warp_tensor(neighbor, flow), neighbor]) * self.sample_uniform(
            0.98, 1.02, 2 * count, 1, 1, 1
        )
        frames += self.sample_uniform(-1, 1, *frames.shape) * self.sample_uniform(
            -10, -6, count, 1, 1, 1
        ).exp2().repeat(2, 1, 1, 1)
        # Simulate first passes of any quality between the ground truth and bilinear interpolation.
        bilinear = Bilinear().to(self.device)(sample_rggb(frames))
        frames = frames.lerp(
            bilinear, self.sample_uniform(0, 1.3, count, 1, 1, 1).clamp(max=1).repeat(2, 1, 1, 1)
        )
        inner = (..., slice(BORDER, -BORDER), slice(BORDER, -BORDER))
        target, neighbor = torch.einsum("bchw,c->bhw", frames[inner], frames.new_tensor(LUMA_WEIGHTS))[
            :, None
        ].chunk(2)
        return target, neighbor, flow[inner]


def train_flow(output_path: Path, step_count: int, photo_paths: list[Path]) -> None:
    """Train for `step_count` steps on `photo_paths`, and save the weights to `output_path`."""
    check_writable(output_path, overwrite=False)
    torch.manual_seed(0)
    device = resolve_device("auto")
    pool = load_tile_pool(find_images(photo_paths), RECIPE.patch + 16, print)
    assert pool, "no usable photos"
    source = FlowPairSource(pool._replace(difficulty=pool.difficulty.sqrt() / 8), RECIPE, device, seed=0)
    network, mode = move_to_device(PyramidFlow(), device), ExecutionMode(resolve_dtype("auto", device))
    optimizer, errors = Optimizer(network, RECIPE.optimizer), []
    for step in range(step_count):
        target, neighbor, ground_truth = source.sample_pair()
        losses = []
        for flow in network(target, neighbor, mode):
            expected = interpolate(ground_truth, flow.shape[2:], mode="area") * (
                flow.shape[3] / ground_truth.shape[3]
            )
            endpoint_error = (flow - expected).square().sum(dim=1).add(1e-4).sqrt()
            # The square root emphasizes subpixel errors and discounts regions that cannot be matched.
            losses.append((endpoint_error + 0.02).sqrt().mean())
        optimizer.compute_gradients(losses[-1] + 0.4 * sum(losses[:-1]))
        optimizer.step(RECIPE.learning_rate * compute_lr_scale(step, step / step_count))
        errors.append(endpoint_error.detach().median())
        if (step + 1) % 500 == 0:
            print(f"step {step + 1}: median error {torch.stack(errors[-500:]).mean():.3f} pixels", flush=True)
    save_weights(network, WeightsMetadata("flow", [{"steps": step_count}]), output_path)


if __name__ == "__main__":
    train_flow(Path(sys.argv[1]), int(sys.argv[2]), [Path(name) for name in sys.argv[3:]])
