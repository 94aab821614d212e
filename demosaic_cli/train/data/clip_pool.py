"""Tile pools for temporal methods, aligned once by the same code as in inference."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from torch import Tensor

from demosaic_cli.core.box import Box
from demosaic_cli.engine.alignment import CachedFrame, align_frames, get_context_indices
from demosaic_cli.engine.device import resolve_dtype
from demosaic_cli.engine.workers import map_parallel
from demosaic_cli.methods.base import ExecutionMode
from demosaic_cli.methods.classical.linear import Malvar
from demosaic_cli.methods.packing import sample_rggb
from demosaic_cli.methods.spec import MethodSpec, Recipe
from demosaic_cli.methods.temporal.base import AligningMethod, TemporalMethod
from demosaic_cli.train.data.batches import ClipPool
from demosaic_cli.train.data.camera_simulation import CameraSimulator
from demosaic_cli.train.data.footage import Footage
from demosaic_cli.train.data.synthetic_motion import synthesize_layered_motion, synthesize_small_motion

# The border of a window outside its tiles, as context for the first pass and the flow.
HALO = 8
TILES_PER_AXIS = 2
SCENE_CUT_PROBABILITY = 0.08
CPU = torch.device("cpu")


def get_window_size(patch: int) -> int:
    return TILES_PER_AXIS * (patch + 16) + 2 * HALO


@dataclass(frozen=True)
class ClipPoolBuilder:
    """A generator of tiles for `method`, which must be on the CPU."""

    method: TemporalMethod
    spec: MethodSpec
    footage: Footage
    recipe: Recipe
    seed: int

    def build_pool(self, window_count: int) -> ClipPool:
        """Build a pool of `window_count` frame windows, each determined by `seed` and its index."""
        tile_size = (get_window_size(self.recipe.patch) - 2 * HALO) // TILES_PER_AXIS
        frame_channels, mask_channels = self.method.channel_count, 3 * isinstance(self.method, AligningMethod)
        channel_count = 3 + frame_channels + self.spec.context * (frame_channels + mask_channels)
        tile_count = window_count * TILES_PER_AXIS**2
        pool = ClipPool(
            torch.empty(tile_count, channel_count, tile_size, tile_size, dtype=torch.float16),
            torch.empty(tile_count),
            torch.zeros(tile_count, 3, 3),
            torch.zeros(tile_count, 1, 1, 1),
            frame_channels,
        )
        list(map_parallel(partial(self._write_window, pool), range(window_count), CPU))
        return pool

    def _write_window(self, pool: ClipPool, window_index: int) -> None:
        spec, recipe, size = self.spec, self.recipe, get_window_size(self.recipe.patch)
        rng = np.random.default_rng([self.seed, window_index])
        simulator = CameraSimulator(recipe, CPU, int(rng.integers(2**62)))
        frame_offsets = _sample_frame_offsets(spec.context, rng)
        frames = torch.from_numpy(_sample_frames(self.footage, frame_offsets, size, recipe, rng)).permute(
            3, 0, 1, 2
        )
        # Stack the frames vertically, so that all get the same color augmentation and camera.
        ground_truth = frames.flatten(1, 2)[None].contiguous() / 255
        ground_truth = simulator.augment_colors(ground_truth) if recipe.augment else ground_truth
        tile_slice = slice(window_index * TILES_PER_AXIS**2, (window_index + 1) * TILES_PER_AXIS**2)
        if spec.denoises or (recipe.augment and window_index % 2):
            mosaics, pool.camera_to_srgb[tile_slice], pool.toe[tile_slice] = simulator.simulate_capture(
                ground_truth, spec.denoises
            )
        else:
            mosaics = sample_rggb(ground_truth)
        ground_truth = ground_truth[:, :, :size]
        inner = Box(0, 0, size, size).expand_by(-HALO)
        frame_mosaics = mosaics[0].unflatten(1, (-1, size)).transpose(0, 1).contiguous()
        target, neighbors = _build_method_inputs(self.method, frame_mosaics, frame_offsets.tolist(), inner)
        pool.tiles[tile_slice] = _split_tiles(
            torch.cat([ground_truth[0, :, *inner.slices], target, neighbors.flatten(0, 1)])
        )
        error = (Malvar()(sample_rggb(ground_truth)) - ground_truth)[0, :, *inner.slices]
        # The root flattens the distribution, so that smooth real footage is not undersampled.
        pool.difficulty[tile_slice] = _split_tiles(error).square().mean(dim=(1, 2, 3)).pow(0.25) * 0.15


def _build_method_inputs(
    method: TemporalMethod, mosaics: Tensor, frame_offsets: list[int], window: Box
) -> tuple[Tensor, Tensor]:
    """Return the target and aligned context inputs within `window`, for `mosaics` (1 + N, C, H, W)."""
    mode = ExecutionMode(resolve_dtype("auto", CPU))
    channels = method.first_pass(mosaics, mode) if isinstance(method, AligningMethod) else mosaics
    frames = (CachedFrame(planes, method, mode) for planes in channels.contiguous())
    return align_frames(dict(zip(frame_offsets, frames, strict=True)), frame_offsets).build_inputs(window)


def _split_tiles(channels: Tensor) -> Tensor:
    """Split `channels` (C, H, W) into tiles (TILES_PER_AXIS ** 2, C, h, w)."""
    grid = channels.unflatten(1, (TILES_PER_AXIS, -1)).unflatten(3, (TILES_PER_AXIS, -1))
    return grid.permute(1, 3, 0, 2, 4).flatten(0, 1)


def _sample_frame_offsets(context_count: int, rng: np.random.Generator) -> np.ndarray:
    """Sample the offsets of a target and its context from the target, sometimes at a clip's start."""
    position = context_count if rng.random() < 0.8 else int(rng.integers(max(1, context_count // 2)))
    return (
        np.array([position, *get_context_indices(position, 2 * context_count + 1, context_count)]) - position
    )


def _sample_frames(
    footage: Footage, frame_offsets: np.ndarray, size: int, recipe: Recipe, rng: np.random.Generator
) -> np.ndarray:
    """Sample a frame (size, size, 3) for each of `frame_offsets`, sometimes across a scene cut."""
    if footage.stills and rng.random() < recipe.nudged:
        return synthesize_small_motion(footage.stills, frame_offsets.tolist(), size, rng)
    frames = _sample_shot(footage, frame_offsets, size, recipe.real, rng)
    if rng.random() < SCENE_CUT_PROBABILITY:
        after_cut = frame_offsets * rng.choice([-1, 1]) >= rng.integers(1, 3)
        frames[after_cut] = _sample_shot(footage, frame_offsets[:1], size, recipe.real, rng)
    if rng.random() < 0.03:
        frames[rng.integers(1, len(frames)) :] = frames[0]
    return frames


def _sample_shot(
    footage: Footage, frame_offsets: np.ndarray, size: int, real_probability: float, rng: np.random.Generator
) -> np.ndarray:
    """Sample one frame per offset, from a real clip with `real_probability` and else from stills."""
    if footage.stills and (not footage.clips or rng.random() > real_probability):
        return synthesize_layered_motion(footage.stills, frame_offsets.tolist(), size, rng)
    clip = footage.clips[rng.integers(len(footage.clips))]
    # A random stride simulates faster motion.
    indices = rng.integers(len(clip)) + frame_offsets * rng.choice([-1, 1]) * rng.choice([1, 1, 1, 2, 3, 5])
    top, left = (rng.integers(length - size + 1) for length in clip[0].shape[:2])
    return np.stack(
        [clip[index][top : top + size, left : left + size] for index in indices.clip(0, len(clip) - 1)]
    )
