"""Training batches, sampled on the device that holds the data."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from demosaic_cli.color.curves import ROOT_TOE, SRGB, create_root_curve
from demosaic_cli.methods.packing import sample_rggb
from demosaic_cli.methods.spec import Recipe
from demosaic_cli.train.data.camera_simulation import CameraSimulator, apply_color_matrices
from demosaic_cli.train.data.image_pool import TilePool

OVERSHOOT_WEIGHT = 0.25
BLURRED_FRACTION = 0.1


@dataclass(frozen=True)
class Batch:
    """Model inputs and their ground truth (B, 3, H, W) in encoded sRGB.

    The first `len(camera_to_srgb)` inputs are root-encoded camera RGB; the others are encoded sRGB.
    """

    inputs: tuple[Tensor, ...]
    ground_truth: Tensor
    camera_to_srgb: Tensor
    toe: Tensor | float = ROOT_TOE

    def convert_to_srgb(self, output: Tensor) -> Tensor:
        """Convert a network's `output` (B, 3, H, W) to encoded sRGB, like `ground_truth`."""
        camera, encoded = output.tensor_split([len(self.camera_to_srgb)])
        return torch.cat(
            [
                SRGB.encode(
                    apply_color_matrices(self.camera_to_srgb, create_root_curve(self.toe).decode(camera))
                ),
                encoded,
            ]
        )

    def compute_error(self, output: Tensor) -> Tensor:
        """Return the signed sRGB error of `output`, discounted where it overshoots clipped ground truth."""
        srgb = self.convert_to_srgb(output)
        overshoots = ((self.ground_truth <= 0) & (srgb < 0)) | ((self.ground_truth >= 1) & (srgb > 1))
        return (srgb - self.ground_truth) * (1 - (1 - OVERSHOOT_WEIGHT) * overshoots)


class BatchSource(CameraSimulator):
    cfa_families: tuple[str, ...] = ("bayer",)
    """As in `ExecutionMode`."""

    def sample_batch(self, count: int) -> Batch:
        raise NotImplementedError

    def compute_sampling_cdf(self, difficulty: Tensor) -> Tensor:
        """Return a CDF over tiles, proportional to `difficulty`, capped because the hardest are noise."""
        weights = difficulty.clamp(1e-4, 0.04).double()
        return (weights.cumsum(0) / weights.sum()).float().to(self.device)

    def sample_indices(self, sampling_cdf: Tensor, count: int) -> Tensor:
        return torch.searchsorted(sampling_cdf, self.sample_uniform(0, 1, count))

    def sample_offsets(self, offset_count: int, count: int) -> Tensor:
        """Sample row and column offsets (2, count), each less than `offset_count`."""
        return torch.randint(offset_count, (2, count), generator=self.generator, device=self.device)


class PhotoBatches(BatchSource):
    def __init__(self, pool: TilePool, recipe: Recipe, device: torch.device, seed: int) -> None:
        super().__init__(recipe, device, seed)
        self.patch_views = pool.tiles.to(device).unfold(1, recipe.patch, 1).unfold(2, recipe.patch, 1)
        self.sampling_cdf = self.compute_sampling_cdf(pool.difficulty)

    def sample_batch(self, count: int) -> Batch:
        ground_truth = self.sample_patches(count)
        if not self.recipe.augment:
            return Batch((sample_rggb(ground_truth),), ground_truth, self.identity.expand(0, 3, 3))
        ground_truth = self.add_film_grain(self.augment_patches(ground_truth))
        camera_patches, encoded = ground_truth.tensor_split(2)
        mosaics, camera_to_srgb, _ = self.simulate_capture(camera_patches)
        return Batch((torch.cat([mosaics, sample_rggb(encoded)]),), ground_truth, camera_to_srgb)

    def augment_patches(self, patches: Tensor) -> Tensor:
        blurred, sharp = self.augment_colors(patches).tensor_split([round(len(patches) * BLURRED_FRACTION)])
        return torch.cat([self.apply_lens_blur(blurred), sharp])

    def sample_patches(self, count: int) -> Tensor:
        """Sample encoded sRGB patches (count, 3, H, W), from 0 to 1."""
        tile_indices = self.sample_indices(self.sampling_cdf, count)
        patches = self.patch_views[
            tile_indices, *self.sample_offsets(self.patch_views.shape[1], count)
        ].contiguous()
        if self.recipe.symmetries:
            # Apply each transform to a random half of the batch, which gives all 8 dihedral transforms.
            for transform in (
                lambda images: images.flip(2),
                lambda images: images.flip(3),
                lambda images: images.mT,
            ):
                order = torch.randperm(count, generator=self.generator, device=self.device)
                unchanged, transformed = patches[order].tensor_split([(count + 1) // 2])
                patches = torch.cat([transform(transformed), unchanged])
            patches = patches[torch.randperm(count, generator=self.generator, device=self.device)]
        return patches / 255


class BlindBatches(PhotoBatches):
    """Batches in which every second patch is flipped horizontally, from RGGB to GRBG."""

    def sample_batch(self, count: int) -> Batch:
        batch = super().sample_batch(count)
        for tensor in (*batch.inputs, batch.ground_truth):
            tensor[::2] = tensor[::2].flip(3)
        return batch


class NoisyBatches(PhotoBatches):
    def sample_batch(self, count: int) -> Batch:
        ground_truth = self.augment_patches(self.sample_patches(count))
        mosaics, camera_to_srgb, toe = self.simulate_capture(ground_truth, noisy=True)
        return Batch((mosaics,), ground_truth, camera_to_srgb, toe)


class ClipPool(NamedTuple):
    """Tiles in RGGB phase, each with the inputs of a temporal method."""

    tiles: Tensor
    """float16 (count, channels, size, size): the ground truth, the target, then each context frame."""
    difficulty: Tensor
    camera_to_srgb: Tensor
    """(count, 3, 3); zero for a tile of encoded sRGB."""
    toe: Tensor
    target_channel_count: int


class ClipBatches(BatchSource):
    def __init__(
        self, pool: ClipPool, context_count: int, recipe: Recipe, device: torch.device, seed: int
    ) -> None:
        super().__init__(recipe, device, seed)
        self.tiles, self.matrices = pool.tiles.to(device), pool.camera_to_srgb.to(device)
        self.context_count, self.toes, self.target_channel_count = (
            context_count,
            pool.toe.to(device),
            pool.target_channel_count,
        )
        has_camera = pool.camera_to_srgb.flatten(1).any(dim=1)
        self.groups = [
            (mask.nonzero()[:, 0].to(device), self.compute_sampling_cdf(pool.difficulty[mask]))
            for mask in (has_camera, ~has_camera)
        ]

    def sample_batch(self, count: int) -> Batch:
        camera_tile_count, srgb_tile_count = (len(indices) for indices, _ in self.groups)
        camera_count = (
            count // 2 if camera_tile_count and srgb_tile_count else count * bool(camera_tile_count)
        )
        group_counts = zip(self.groups, (camera_count, count - camera_count), strict=True)
        tile_indices = torch.cat(
            [
                indices[self.sample_indices(sampling_cdf, group_count)]
                for (indices, sampling_cdf), group_count in group_counts
            ]
        )
        # A patch of odd size has a red site in every corner, so each dihedral transform is RGGB.
        size = self.recipe.patch + 1
        patch_views = self.tiles.unfold(2, size, 2).unfold(3, size, 2).permute(0, 2, 3, 1, 4, 5)
        patches = patch_views[tile_indices, *self.sample_offsets(patch_views.shape[1], count)]
        if self.recipe.symmetries:
            flip_rows, flip_columns, transpose = self.sample_bernoulli(0.5, 3).tolist()
            patches = patches.flip([2] * flip_rows + [3] * flip_columns)
            patches = patches.mT if transpose else patches
        patches = patches[..., :-1, :-1].to(torch.float32, memory_format=torch.contiguous_format)
        ground_truth, target, context = patches.tensor_split([3, 3 + self.target_channel_count], dim=1)
        inputs, camera_indices = (
            (target, context.unflatten(1, (self.context_count, -1))),
            tile_indices[:camera_count],
        )
        return Batch(inputs, ground_truth, self.matrices[camera_indices], self.toes[camera_indices])
