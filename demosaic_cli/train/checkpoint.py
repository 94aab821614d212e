"""Checkpoints, from which a training run resumes."""

import pickle
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from demosaic_cli.errors import FileError
from demosaic_cli.methods.registry import get_method_spec
from demosaic_cli.methods.spec import MethodSpec, Recipe, parse_shape
from demosaic_cli.utils.atomic_write import open_atomically


@dataclass
class RunState:
    """The configuration and progress of a run. The field names are keys in checkpoint files."""

    model: str
    weight_format: int
    recipe: Recipe
    seed: int
    steps: int | None
    minutes: float | None
    earlier_runs: list[dict[str, Any]] = field(default_factory=list)
    shape: dict[str, Any] = field(default_factory=dict)
    """The fields of a `Shape`; empty for other architectures."""
    step: int = 0
    seconds: float = 0.0

    @property
    def spec(self) -> MethodSpec:
        spec = get_method_spec(self.model, self.weight_format)
        return spec.replace_shape(parse_shape(self.shape) if self.shape else None)

    @property
    def progress(self) -> float:
        """The completed fraction, from 0 to 1, of the step limit or the time limit, whichever is higher."""
        step_fraction = self.step / self.steps if self.steps else 0
        time_fraction = self.seconds / 60 / self.minutes if self.minutes else 0
        return min(1.0, max(step_fraction, time_fraction))


def get_checkpoint_path(weights_path: Path) -> Path:
    return weights_path.with_name(weights_path.name + ".checkpoint")


def save_checkpoint(path: Path, state: RunState, tensors: dict[str, Any]) -> None:
    with open_atomically(path, overwrite=True) as file:
        torch.save({"state": asdict(state), "tensors": tensors}, file)


def load_checkpoint(path: Path) -> tuple[RunState, dict[str, Any]]:
    """Return the state and the tensors that `save_checkpoint` wrote to `path`."""
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        return RunState(
            **checkpoint["state"] | {"recipe": Recipe(**checkpoint["state"]["recipe"])}
        ), checkpoint["tensors"]
    except FileNotFoundError as error:
        raise FileError(
            path, "no checkpoint to resume; --weights starts a new run from a weight file"
        ) from error
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError, KeyError, TypeError) as error:
        raise FileError(path, "damaged, or not a checkpoint of this version") from error
