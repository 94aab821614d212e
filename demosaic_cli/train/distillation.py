"""Distillation: training on a teacher network's output instead of the ground truth."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from demosaic_cli.engine.device import move_to_device, resolve_dtype
from demosaic_cli.engine.weights import load_method, resolve_method_spec
from demosaic_cli.methods.base import ExecutionMode
from demosaic_cli.methods.spec import MethodSpec, Recipe
from demosaic_cli.train.data.batches import Batch, PhotoBatches
from demosaic_cli.train.data.image_pool import TilePool

DEFAULT_TEACHER = "best"
LINE_PROBABILITY = 0.06


def resolve_teacher(recipe: Recipe) -> tuple[MethodSpec, Path | None]:
    """Return the spec and the weights path (None for shipped weights) of `recipe.teacher`."""
    weights = Path(recipe.teacher) if recipe.teacher else None
    return resolve_method_spec(None, weights, DEFAULT_TEACHER), weights


class DistillationBatches(PhotoBatches):
    """Batches labeled by the teacher, which omits unpredictable detail that only adds gradient noise."""

    def __init__(self, pool: TilePool, recipe: Recipe, device: torch.device, seed: int) -> None:
        super().__init__(pool, recipe, device, seed)
        self.teacher = move_to_device(load_method(*resolve_teacher(recipe)), device)
        self.mode = ExecutionMode(resolve_dtype("auto", device))

    def augment_patches(self, patches: Tensor) -> Tensor:
        """Also draw one-pixel lines, which are too rare in photos for the student to learn."""
        patches = super().augment_patches(patches)
        count, _, size, _ = patches.shape
        for _ in range(2):
            line_mask = self.sample_bernoulli(LINE_PROBABILITY, count, 1, 1, 1) & self.sample_bernoulli(
                2 / size, count, 1, size, 1
            )
            tint = self.sample_uniform(-0.5, 0.5, count, 3, 1, 1) * self.sample_bernoulli(0.3, count, 1, 1, 1)
            line_color = self.sample_uniform(-0.6, 1.3, count, 1, 1, 1) + tint
            patches = torch.where(line_mask, line_color.clamp(0, 1), patches).mT
        return patches

    def sample_batch(self, count: int) -> Batch:
        batch = super().sample_batch(count)
        with torch.inference_mode():
            teacher_output = batch.convert_to_srgb(self.teacher(*batch.inputs, self.mode))
        return replace(batch, ground_truth=teacher_output.clamp(0, 1))
