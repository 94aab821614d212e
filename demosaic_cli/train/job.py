"""Validation of training options, and construction of the trainer."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file

from demosaic_cli.engine.device import resolve_device
from demosaic_cli.engine.weights import load_method, read_weights_metadata, resolve_method_spec
from demosaic_cli.errors import SettingError
from demosaic_cli.io.readers.rgb import find_images
from demosaic_cli.io.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from demosaic_cli.methods.base import Method
from demosaic_cli.methods.registry import get_method_spec
from demosaic_cli.methods.rrdb_shape import RRDBShape
from demosaic_cli.methods.spec import MethodSpec, Recipe, Shape
from demosaic_cli.methods.unet_shape import UNET_SIZES, UNetShape
from demosaic_cli.train.checkpoint import RunState, get_checkpoint_path, load_checkpoint
from demosaic_cli.train.data.sources import create_batch_sources
from demosaic_cli.train.distillation import resolve_teacher
from demosaic_cli.train.expansion import expand_rrdbnet
from demosaic_cli.train.stem import load_resnet_stem
from demosaic_cli.train.trainer import Trainer, TrainingProgress
from demosaic_cli.utils.atomic_write import check_writable, get_file_ids
from demosaic_cli.utils.resources import get_resource_path

DEFAULT_MINUTES = 10
# Recipes are sized for a CPU's cache. A GPU needs larger batches for full utilization.
GPU_BATCH_FACTOR = 16


@dataclass(frozen=True)
class TrainingJob:
    data: Sequence[Path]
    output: Path
    model: str | None = None
    weights: Path | None = None
    shape: dict[str, int] = field(default_factory=dict)
    """Overrides of `RRDBShape` fields."""
    size: str | None = None
    """A key of `UNET_SIZES`."""
    grow: Path | None = None
    """The weights of a smaller RRDBNet to initialize from."""
    validation: Sequence[Path] = ()
    recipe: dict[str, Any] = field(default_factory=dict)
    """Overrides of `Recipe` fields."""
    steps: int | None = None
    minutes: float | None = None
    seed: int = 0
    save_every: float = 60
    device: str = "auto"
    compile: bool = False
    resume: bool = False
    overwrite: bool = False


def train_network(
    job: TrainingJob, on_note: Callable[[str], None], on_report: Callable[[TrainingProgress], None]
) -> None:
    """Run `job`. `on_note` receives status messages, and `on_report` the progress at each checkpoint."""
    device = resolve_device(job.device)
    training_files, validation_files = (
        find_images(paths, IMAGE_SUFFIXES | VIDEO_SUFFIXES) for paths in (job.data, job.validation)
    )
    for path in (job.output, get_checkpoint_path(job.output)):
        check_writable(path, job.overwrite or job.resume, get_file_ids([*training_files, *validation_files]))
    state, checkpoint = _load_run_state(job) if job.resume else (_create_run_state(job, device), None)
    network = _initialize_network(job, state, checkpoint)
    trainer = Trainer(
        network,
        state,
        *create_batch_sources(network, state, training_files, validation_files, device, on_note),
    )
    if job.compile:
        trainer.compile()
    if checkpoint:
        trainer.restore_checkpoint(checkpoint)
    trainer.run(job.output, job.save_every, on_report)


def _initialize_network(job: TrainingJob, state: RunState, checkpoint: dict[str, Any] | None) -> Method:
    """Build the network, initialized from `checkpoint`, `job.weights`, `job.grow` or the seed."""
    torch.manual_seed(state.seed)
    network = load_method(state.spec, job.weights) if job.weights and not checkpoint else state.spec.build()
    for name, source_model in network.frozen_submodules.items():
        submodule = network.get_submodule(name).requires_grad_(False)
        # A legacy weight format is incompatible with the shipped submodule, so it keeps its own.
        if get_method_spec(state.model).weight_format == state.weight_format:
            tensors = load_file(get_resource_path(f"{source_model}.safetensors"))
            prefix = f"{name}." if source_model == state.model else ""
            submodule.load_state_dict({key: tensors[prefix + key] for key in submodule.state_dict()})
    if checkpoint:
        network.load_state_dict(checkpoint["network"])
    elif job.grow:
        expand_rrdbnet(load_method(resolve_method_spec(None, job.grow), job.grow), network)
    elif state.recipe.stem and (not job.weights or "stem" in job.recipe):
        load_resnet_stem(network, state.recipe.stem)
    return network


def _create_run_state(job: TrainingJob, device: torch.device) -> RunState:
    spec = resolve_method_spec(job.model, job.weights or (None if job.model else job.grow))
    if job.size and not job.weights:
        spec = spec.replace_shape(UNET_SIZES[job.size])
    minutes = job.minutes if job.minutes or job.steps else DEFAULT_MINUTES
    recipe, shape = _resolve_recipe(job, spec, minutes, device), _resolve_shape(job, spec)
    initial_weights = job.weights or job.grow
    earlier_runs = read_weights_metadata(initial_weights).runs if initial_weights else []
    if job.weights and earlier_runs and recipe.stem and "stem" not in job.recipe:
        recipe = replace(recipe, stem=earlier_runs[-1].get("stem", recipe.stem))
    return RunState(
        spec.name,
        spec.weight_format,
        recipe,
        job.seed,
        job.steps,
        minutes,
        earlier_runs,
        shape._asdict() if shape else {},
    )


def _resolve_recipe(
    job: TrainingJob, spec: MethodSpec, minutes: float | None, device: torch.device
) -> Recipe:
    """Scale `spec.recipe` to `device` and the run's length, apply `job.recipe` and validate it."""
    if spec.recipe is None:
        raise SettingError(f"'{spec.name}' is not a network, so it cannot be trained")
    if "stem" in job.recipe and not spec.recipe.stem:
        raise SettingError(f"'{spec.name}' has no ResNet stem")
    batch_factor = 1 if device.type == "cpu" else GPU_BATCH_FACTOR
    # Limit the window count, so that preprocessing does not dominate a short run.
    max_window_count = math.ceil(job.steps or (minutes or 0) * 500 * batch_factor)
    scaled_recipe = replace(
        spec.recipe,
        batch=spec.recipe.batch * batch_factor,
        windows=min(spec.recipe.windows, max_window_count),
    )
    recipe = replace(scaled_recipe, **job.recipe)
    if (spec.denoises or isinstance(spec.shape, UNetShape)) and not recipe.augment:
        raise SettingError(f"'{spec.name}' gets its noise from simulated cameras, so it needs --augment")
    recipe = replace(recipe, distil=True) if recipe.teacher else recipe
    distillation_specs = [spec, resolve_teacher(recipe)[0]] if recipe.distil else []
    for model in distillation_specs:
        if model.context or model.denoises or model.blind:
            raise SettingError(
                f"'{model.name}' is temporal, denoising or pattern-blind, so it cannot be distilled"
            )
    if recipe.distil and any("bayer" not in model.cfa_families for model in distillation_specs):
        raise SettingError("distillation requires a student and a teacher for Bayer sensors")
    if recipe.distil and isinstance(spec.shape, UNetShape):
        raise SettingError(f"'{spec.name}' also learns to denoise, so it cannot be distilled")
    alignments = [spec.align_to_cfa(family).alignment for family in spec.cfa_families]
    alignment = math.lcm(*alignments, *(model.alignment for model in distillation_specs))
    if recipe.patch % alignment:
        raise SettingError(f"--patch must be a multiple of {alignment} for '{spec.name}', got {recipe.patch}")
    return recipe


def _resolve_shape(job: TrainingJob, spec: MethodSpec) -> Shape | None:
    default = spec.shape if isinstance(spec.shape, RRDBShape) else RRDBShape()
    shape = spec.replace_shape(default._replace(**job.shape)).shape if job.shape else spec.shape
    if job.weights and (job.grow or UNET_SIZES.get(job.size or "", shape) != spec.shape):
        raise SettingError("--weights keeps the file's shape; to start a larger RRDBNet from it, use --grow")
    return shape


def _load_run_state(job: TrainingJob) -> tuple[RunState, dict[str, Any]]:
    """Load the checkpoint of `job.output`. Only the step and time limits may differ from it."""
    state, checkpoint = load_checkpoint(get_checkpoint_path(job.output))
    if job.model not in (None, state.model):
        raise SettingError(f"the run to resume trains '{state.model}', not '{job.model}'")
    if replace(state.recipe, **job.recipe) != state.recipe:
        raise SettingError("a resumed run keeps its recipe; to change it, start a new run with --weights")
    if any(getattr(state.spec.shape, name, None) != size for name, size in job.shape.items()):
        raise SettingError(f"a resumed run keeps its shape ({state.spec.shape}), got {job.shape}")
    if job.steps or job.minutes:
        state.steps, state.minutes = job.steps, job.minutes
    return state, checkpoint
