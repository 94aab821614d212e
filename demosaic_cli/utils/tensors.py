"""Transfers between arrays and device tensors. CUDA transfers use pinned memory and the narrower dtype."""

import numpy as np
import torch
from torch import Tensor


def convert_to_tensor(device: torch.device, values: np.ndarray) -> Tensor:
    """Copy `values` to a contiguous float32 tensor on `device`, without waiting for a CUDA stream."""
    if device.type != "cuda":
        return torch.from_numpy(values.astype(np.float32, order="C")).to(device)
    transfer_dtype = {"uint8": torch.uint8, "uint16": torch.uint16}.get(values.dtype.name, torch.float32)
    pinned = torch.empty(values.shape, dtype=transfer_dtype, pin_memory=True)
    pinned.numpy()[...] = values
    return pinned.to(device, non_blocking=True).float()


def convert_to_numpy(values: Tensor, dtype: type) -> np.ndarray:
    if not values.is_cuda:
        return values.cpu().numpy().astype(dtype, copy=False)
    converted = values.to(getattr(torch, np.dtype(dtype).name))
    return torch.empty(converted.shape, dtype=converted.dtype, pin_memory=True).copy_(converted).numpy()
