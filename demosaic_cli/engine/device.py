"""The device and numeric types that a method runs in."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any

import torch
from torch import nn

from demosaic_cli.engine.options import PRECISIONS, check_device_name
from demosaic_cli.errors import SettingError, check_choice
from demosaic_cli.methods.layers import onednn

_precision_lock = Lock()
_precision_restorers: list[ExitStack] = []


def resolve_device(name: str) -> torch.device:
    """Return the device `name`, one of `DEVICES` or `cuda:N`. `auto` is the first available accelerator."""
    check_device_name(name)
    availability: dict[str, Callable[[], bool]] = {
        "cuda": torch.cuda.is_available,
        "mps": torch.backends.mps.is_available,
        "cpu": lambda: True,
    }
    if name == "auto":
        name = next(device_type for device_type, is_available in availability.items() if is_available())
    device = torch.device(name)
    if not availability[device.type]():
        raise SettingError(f"device '{name}' is not available to PyTorch {torch.__version__}")
    if device.type != "cuda":
        return device
    # The current card is a property of the thread, so the workers need its index.
    index = torch.cuda.current_device() if device.index is None else device.index
    if index >= (card_count := torch.cuda.device_count()):
        raise SettingError(f"`device` must be from cuda:0 to cuda:{card_count - 1}, got '{name}'")
    return torch.device("cuda", index)


def resolve_dtype(precision: str, device: torch.device) -> torch.dtype:
    """Return the type of hidden layers. `auto` is bfloat16 only where it is native: emulation is slow."""
    check_choice("precision", precision, PRECISIONS)
    if precision != "auto":
        return getattr(torch, precision)
    if device.type == "cuda":
        with torch.cuda.device(device):
            is_native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        is_native = device.type == "cpu" and onednn.has_native_bfloat16()
    return torch.bfloat16 if is_native else torch.float32


def supports_int8(device: torch.device) -> bool:
    return device.type == "cpu" and onednn.has_int8_convolution()


def move_to_device[Network: nn.Module](network: Network, device: torch.device) -> Network:
    """Move `network` to `device`, with its kernels in channels-last layout."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


@contextmanager
def disable_tf32(device: torch.device) -> Iterator[None]:
    """Keep all bits of float32 in convolutions and matrix products: fewer would band smooth gradients.

    Torch's `fp32_precision` settings are process-wide, so they are restored when the last thread leaves.
    """
    backends: Any = torch.backends
    is_cuda = device.type == "cuda"
    operators = (
        (backends.cudnn.conv, backends.cuda.matmul)
        if is_cuda
        else (backends.mkldnn.conv, backends.mkldnn.matmul)
    )
    with _precision_lock:
        _precision_restorers.append(ExitStack())
        for operator in operators:
            if operator.fp32_precision not in ("ieee", "none"):
                _precision_restorers[0].callback(_restore_precision, operator, operator.fp32_precision)
                operator.fp32_precision = "ieee"
    try:
        yield
    finally:
        with _precision_lock:
            _precision_restorers.pop().close()


def _restore_precision(operator: Any, precision: str) -> None:
    """Set the `fp32_precision` of `operator`, by inheritance from the global setting if that gives it."""
    operator.fp32_precision = "none"
    if operator.fp32_precision != precision:
        operator.fp32_precision = precision
