"""Loading of a pretrained ResNet's first layer, for the models that have a `Stem`."""

from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from demosaic_cli.errors import DemosaicError
from demosaic_cli.methods.base import Method
from demosaic_cli.methods.spatial.squeeze import Stem

# Convolution key to normalization prefix, in timm and torchvision, and in transformers.
LAYER_NAMES = {
    "conv1.weight": "bn1",
    "resnet.embedder.embedder.convolution.weight": "resnet.embedder.embedder.normalization",
}


def _resolve_stem_path(source: str) -> Path:
    if source.endswith(".safetensors"):
        return Path(source)
    try:
        from huggingface_hub import hf_hub_download
    except ImportError as error:
        raise DemosaicError(
            f"downloading the stem {source} needs huggingface-hub: pip install '.[train]'"
        ) from error
    return Path(hf_hub_download(source, "model.safetensors"))


@torch.no_grad()
def load_resnet_stem(network: Method, source: str) -> None:
    """Load the stem of `network` from `source`: a safetensors path, or a Hugging Face model name."""
    try:
        tensors = load_file(_resolve_stem_path(source))
    except (OSError, ValueError, SafetensorError) as error:
        raise DemosaicError(f"cannot load the stem of {source}: {str(error).splitlines()[0]}") from error
    stem = next(module for module in network.modules() if isinstance(module, Stem))
    kernel, scale, shift = stem.parameters()
    name = next((name for name in LAYER_NAMES if name in tensors), None)
    if name is None or tensors[name].shape != kernel.shape:
        raise DemosaicError(f"{source} has no ResNet stem: a 7×7 convolution from 3 channels to 64")
    weight, bias, mean, variance = (
        tensors[f"{LAYER_NAMES[name]}.{suffix}"]
        for suffix in ("weight", "bias", "running_mean", "running_var")
    )
    # The statistics are folded in, since some variances are too small for half precision.
    std = (variance + 1e-5).sqrt()
    kernel.copy_(tensors[name] / std.view(-1, 1, 1, 1))
    scale.copy_(weight)
    shift.copy_(bias - weight * mean / std)
