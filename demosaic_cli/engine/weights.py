"""Weight files: float16 safetensors, with the model name and training history as metadata."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from demosaic_cli.errors import FileError, SettingError
from demosaic_cli.methods.registry import DEFAULT_METHOD, DENOISERS, FORMAT_VERSION, METHODS, get_method_spec
from demosaic_cli.methods.spec import MethodSpec, Shape, parse_shape
from demosaic_cli.utils.atomic_write import open_atomically
from demosaic_cli.utils.resources import get_resource_path

if TYPE_CHECKING:
    from torch.nn import Module

    from demosaic_cli.methods.base import Method


@dataclass(frozen=True)
class WeightsMetadata:
    model: str
    runs: list[dict[str, Any]]
    """One record for each training run that led to these weights, oldest first."""
    shape: Shape | None = None
    weight_format: int = 1


def read_weights_metadata(path: Path) -> WeightsMetadata:
    """Read and validate the metadata of the weight file `path`, without loading its tensors."""
    try:
        path.open("rb").close()
        with safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {})["demosaic"])
        version, model, runs = int(metadata["format"]), str(metadata["model"]), list(metadata["runs"])
        shape = parse_shape(metadata["shape"]) if "shape" in metadata else None
        if version < 1:
            raise ValueError(version)
    except OSError as error:
        raise FileError(path, error) from error
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise FileError(path, "damaged, or not a weight file made by `demosaic train`") from error
    if version > FORMAT_VERSION or model not in METHODS:
        raise FileError(path, f"needs a newer demosaic (model '{model}', format {version})")
    return WeightsMetadata(model, runs, shape, version)


def resolve_method_spec(
    model: str | None, weights: Path | None, default: str = DEFAULT_METHOD, denoise: bool = False
) -> MethodSpec:
    """Return the spec of `model`, else of the model in `weights`, else of `default`.

    With `denoise` it is that model's denoising variant. `weights` must be able to run the result.
    """
    metadata = read_weights_metadata(weights) if weights else None
    spec = get_method_spec(model or (metadata.model if metadata else default))
    if denoise and not spec.denoises:
        if spec.name not in DENOISERS:
            raise SettingError(f"'{spec.name}' cannot denoise; these can: {', '.join(DENOISERS)}")
        spec = DENOISERS[spec.name]
    if not metadata:
        return spec
    spec, stored = (get_method_spec(name, metadata.weight_format) for name in (spec.name, metadata.model))
    if spec.weights_name == stored.weights_name:
        return spec.replace_shape(metadata.shape)
    if spec.denoises and not stored.denoises:
        raise SettingError(f"{weights} cannot denoise; train '{spec.name}' for that")
    raise SettingError(f"{weights} holds weights for '{metadata.model}', not '{spec.name}'")


def load_method(spec: MethodSpec, weights: Path | None = None) -> Method:
    """Build `spec` in evaluation mode and load `weights`, or its shipped weights."""
    from safetensors.torch import load_file

    if not spec.learned:
        return spec.build()
    path = weights or get_resource_path(f"{spec.weights_name}.safetensors")
    read_weights_metadata(path)
    # Check before building the network: a corrupt shape could exhaust memory.
    if spec.shape and path.stat().st_size < spec.parameters:
        raise FileError(path, f"is too small to hold a network of shape {spec.shape}")
    method = spec.build().eval()
    tensors, expected_tensors = load_file(path), method.state_dict()
    for name in sorted(tensors.keys() | expected_tensors.keys()):
        actual_shape, expected_shape = (
            tuple(state[name].shape) if name in state else "absent" for state in (tensors, expected_tensors)
        )
        if actual_shape != expected_shape:
            raise FileError(
                path, f"does not fit '{spec.name}': {name} is {actual_shape}, expected {expected_shape}"
            )
        if not tensors[name].isfinite().all():
            raise FileError(path, f"{name} holds values that are not finite")
    method.load_state_dict(tensors)
    return method


def save_weights(method: Module, metadata: WeightsMetadata, path: Path) -> None:
    """Write the state of `method` in float16, with `metadata`, atomically to `path`."""
    from safetensors.torch import save

    tensors = {name: value.cpu().half().contiguous() for name, value in method.state_dict().items()}
    shape = {"shape": metadata.shape._asdict()} if metadata.shape else {}
    text = json.dumps(
        {"format": metadata.weight_format, "model": metadata.model, "runs": metadata.runs} | shape
    )
    with open_atomically(path, overwrite=True) as file:
        file.write(save(tensors, {"demosaic": text}))
