"""Initialization of a large RRDBNet from a trained smaller one."""

import torch

from demosaic_cli.errors import SettingError
from demosaic_cli.methods.base import Method
from demosaic_cli.methods.spatial.rrdbnet import RESIDUAL_WEIGHT, DenseBlock, RRDBNet


def _copy_convolution(source: torch.nn.Module, target: torch.nn.Module, input_indices: torch.Tensor) -> None:
    """Copy `source` into the first outputs of `target`, at its input channels `input_indices`."""
    weight, bias = source.parameters()
    new_weight, new_bias = (parameter[: len(bias)].zero_() for parameter in target.parameters())
    new_weight[:, input_indices] = weight
    new_bias += bias


@torch.no_grad()
def expand_rrdbnet(small: Method, large: Method) -> None:
    """Initialize `large` to compute the same function as `small`.

    Added channels keep their random input weights and get zero output weights.
    """
    if not (isinstance(small, RRDBNet) and isinstance(large, RRDBNet)):
        raise SettingError(
            f"--grow needs two RRDBNets, got {type(small).__name__} and {type(large).__name__}"
        )
    old_shape, new_shape = small.shape, large.shape
    if any(old_size > new_size for old_size, new_size in zip(old_shape, new_shape, strict=True)):
        raise SettingError(f"an RRDBNet of shape {old_shape} cannot grow into one of {new_shape}")
    outer_indices = torch.arange(old_shape.outer)

    for block in (module for module in large.modules() if isinstance(module, DenseBlock)):
        block.layers[-1].get_parameter("weight").zero_()
    _copy_convolution(small.head, large.head, torch.arange(4))
    for name, source in small.named_modules():
        if isinstance(source, DenseBlock):
            *hidden, last = large.get_submodule(f"{name}.layers").children()
            input_indices = outer_indices
            for depth, layer in enumerate(source.layers[:-1]):
                _copy_convolution(layer, hidden[depth], input_indices)
                input_indices = torch.cat(
                    [input_indices, new_shape.outer + depth * new_shape.inner + torch.arange(old_shape.inner)]
                )
            _copy_convolution(source.layers[-1], last, input_indices)
    _copy_convolution(small.tail, large.tail, outer_indices)
    # A group whose blocks output zero still scales its input by 1 + RESIDUAL_WEIGHT.
    large.tail.weight /= (1 + RESIDUAL_WEIGHT) ** (new_shape.groups - old_shape.groups)
