"""Batches that mix CFA families and noise levels, for `CfaUNet`."""

import math

import torch
from torch import Tensor
from torch.nn.functional import pad

from demosaic_cli.methods.layers.cfa_stem import create_cfa_mask
from demosaic_cli.methods.spec import Recipe
from demosaic_cli.train.data.batches import Batch, PhotoBatches
from demosaic_cli.train.data.image_pool import TilePool

# The relative number of patches of each CFA family.
FAMILY_WEIGHTS = {"bayer": 3, "xtrans": 2, "quad": 1}


class MixedBatches(PhotoBatches):
    """A third of the patches are noisy camera samples, a third clean camera samples and a third sRGB."""

    def __init__(
        self, pool: TilePool, recipe: Recipe, device: torch.device, seed: int, families: tuple[str, ...]
    ) -> None:
        super().__init__(pool, recipe, device, seed)
        self.cfa_families = tuple(family for family in families for _ in range(FAMILY_WEIGHTS[family]))
        periods = map(create_cfa_mask, self.cfa_families)
        self.masks = torch.cat([mask.tile(2 * [recipe.patch // mask.shape[2]]) for mask in periods]).to(
            device
        )

    def sample_cfa(self, rgb: Tensor) -> Tensor:
        return (rgb.unflatten(0, (-1, len(self.masks))) * self.masks).sum(2, keepdim=True).flatten(0, 1)

    def sample_batch(self, count: int) -> Batch:
        """Sample `count` patches, rounded up so that each third holds whole cycles of `cfa_families`."""
        third = math.ceil(count / 3 / len(self.masks)) * len(self.masks)
        patches = self.augment_patches(self.sample_patches(3 * third))
        patches = patches[torch.randperm(len(patches), generator=self.generator, device=self.device)]
        patches[third:] = self.add_film_grain(patches[third:])
        for_noisy, for_clean, encoded = patches.split(third)
        noisy, clean = self.simulate_capture(for_noisy, noisy=True), self.simulate_capture(for_clean)
        noise_free = pad(torch.cat([clean.mosaics, self.sample_cfa(encoded)]), (0, 0, 0, 0, 0, 1))
        matrices, toes = (
            torch.cat([noisy.camera_to_srgb, clean.camera_to_srgb]),
            torch.cat([noisy.toe, clean.toe]),
        )
        return Batch((torch.cat([noisy.mosaics, noise_free]),), patches, matrices, toes)
