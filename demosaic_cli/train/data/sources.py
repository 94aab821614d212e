"""Construction of the training and validation batch sources from input files."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch

from demosaic_cli.engine.device import move_to_device
from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.methods.base import Method
from demosaic_cli.methods.temporal.base import TemporalMethod
from demosaic_cli.methods.unet_shape import UNetShape
from demosaic_cli.train.checkpoint import RunState
from demosaic_cli.train.data.batches import BatchSource, BlindBatches, ClipBatches, NoisyBatches, PhotoBatches
from demosaic_cli.train.data.clip_pool import CPU, ClipPoolBuilder, get_window_size
from demosaic_cli.train.data.footage import load_footage
from demosaic_cli.train.data.image_pool import add_generated_tiles, load_tile_pool
from demosaic_cli.train.data.mixed_batches import MixedBatches
from demosaic_cli.train.distillation import DistillationBatches

VALIDATION_WINDOWS = 128


def create_batch_sources(
    network: Method,
    state: RunState,
    files: list[Path],
    validation_files: list[Path],
    device: torch.device,
    on_note: Callable[[str], None],
) -> tuple[BatchSource, BatchSource]:
    """Return the training and validation sources. Without `validation_files`, hold out 5% of `files`."""
    recipe = state.recipe
    on_skip = partial(_report_skipped_file, on_note)
    if not isinstance(network, TemporalMethod):
        size = recipe.patch * 3 // 2
        pools = _load_splits(
            partial(load_tile_pool, size=size, on_skip=on_skip, scale_count=recipe.scales),
            files,
            validation_files,
            files[1::20],
            on_note,
        )
        pools = add_generated_tiles(pools[0], recipe.generated, state.seed), pools[1]
        on_note(f"Training {state.model} on {len(pools[0].tiles)} tiles, on {device.type}")
        if isinstance(shape := state.spec.shape, UNetShape):
            create_source = partial(MixedBatches, recipe=recipe, device=device, families=shape.cfa_families)
            return create_source(pools[0], seed=state.seed), create_source(pools[1], seed=0)
        source_class = (
            BlindBatches if state.spec.blind else NoisyBatches if state.spec.denoises else PhotoBatches
        )
        training_class = DistillationBatches if recipe.distil else source_class
        return training_class(pools[0], recipe, device, state.seed), source_class(pools[1], recipe, device, 0)

    # Hold out consecutive files: scattered frames form no clip, and resemble their neighbors.
    holdout = files[-max(1, len(files) // 20) :] if len(files) > 1 else []
    size, context_count = get_window_size(recipe.patch), state.spec.context
    training, validation = _load_splits(
        partial(load_footage, size=size, on_skip=on_skip), files, validation_files, holdout, on_note
    )
    on_note(
        f"Training {state.model} on {recipe.windows} windows from {len(training.clips)} clips"
        f" and {len(training.stills)} stills, on {device.type}"
    )
    move_to_device(network, CPU)
    sources = [
        ClipBatches(
            ClipPoolBuilder(network, state.spec, footage, recipe, seed).build_pool(window_count),
            context_count,
            recipe,
            device,
            seed,
        )
        for footage, window_count, seed in (
            (training, recipe.windows, state.seed + 1),
            (validation, min(VALIDATION_WINDOWS, recipe.windows), 0),
        )
    ]
    return sources[0], sources[1]


def _report_skipped_file(on_note: Callable[[str], None], error: FileError) -> None:
    on_note(f"Skipped {error}")


def _load_splits[Data](
    load_data: Callable[[list[Path]], Data | None],
    files: list[Path],
    validation_files: list[Path],
    default_holdout: list[Path],
    on_note: Callable[[str], None],
) -> tuple[Data, Data]:
    """Load the training and validation data. `default_holdout` replaces empty `validation_files`."""
    holdout = validation_files or default_holdout
    excluded = {path.resolve() for path in holdout}
    training_files = [path for path in files if path.resolve() not in excluded]
    training, validation = (load_data(paths) if paths else None for paths in (training_files, holdout))
    if training and validation:
        return training, validation
    data = training or validation
    if data is None or validation_files:
        raise SettingError(f"none of the {'validation' if training else 'training'} photos can be used")
    on_note("Too few files to hold any out: validation uses the training data")
    return data, data
