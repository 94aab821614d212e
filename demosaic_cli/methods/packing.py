"""Conversions between mosaics, RGB images and the packed half-resolution layout."""

import torch
from torch import Tensor, nn
from torch.nn.functional import channel_shuffle

# For each type of the CPU's fast paths, one of twice its size.
_PAIR_DTYPES = {torch.uint8: torch.int16, torch.bfloat16: torch.float32, torch.float32: torch.int64}


def is_cpu_inference(values: Tensor) -> bool:
    """Return whether `values` may use fast CPU operators that lack a gradient, an MPS kernel or export."""
    return (
        not torch.compiler.is_compiling()
        and values.is_cpu
        and torch.is_inference_mode_enabled()
        and not torch.is_grad_enabled()
        and values.dtype in _PAIR_DTYPES
    )


def pack_bayer(mosaic: Tensor) -> Tensor:
    """Pack `mosaic` (B, 1, H, W) into R, G, G, B channels, padded by one: (B, 4, H/2 + 2, W/2 + 2)."""
    return nn.functional.pad(unshuffle_pixels(mosaic), (1, 1, 1, 1), mode="replicate")


def unshuffle_pixels(values: Tensor) -> Tensor:
    """Apply `pixel_unshuffle` to `values` (B, C, H, W), into channels-last memory."""
    batch, channels, height, width = values.shape
    if not is_cpu_inference(values):
        cells = values.reshape(batch, channels, height // 2, 2, width // 2, 2).permute(0, 2, 4, 1, 3, 5)
        return cells.contiguous().view(batch, height // 2, width // 2, 4 * channels).permute(0, 3, 1, 2)
    # Horizontal pairs stay adjacent, so each is moved as one element, which is three times as fast.
    pairs = values.flatten().view(_PAIR_DTYPES[values.dtype])
    rows = (
        pairs.view(batch, channels, height // 2, width).transpose(1, 2).reshape(-1, 2 * channels, width // 2)
    )
    packed = _transpose_matrices(rows).flatten().view(values.dtype)
    return packed.view(batch, height // 2, width // 2, 4 * channels).permute(0, 3, 1, 2)


def convert_to_channels_last(values: Tensor) -> Tensor:
    """Copy `values` (B, C, H, W) to channels-last memory; for uint8, four times as fast as torch."""
    if not is_cpu_inference(values):
        return values.contiguous(memory_format=torch.channels_last)
    batch, channels, height, width = values.shape
    pixels = _transpose_matrices(values.transpose(1, 2).reshape(-1, channels, width))
    return pixels.view(batch, height, width, channels).permute(0, 3, 1, 2)


def _transpose_matrices(matrices: Tensor) -> Tensor:
    """Transpose `matrices` (N, R, C) to (N, C, R) with `channel_shuffle`, the fastest for small ones."""
    count, rows, columns = matrices.shape
    flat = matrices.reshape(count, 1, 1, -1).permute(0, 3, 1, 2)
    return channel_shuffle(flat, rows).view(count, columns, rows)


def shuffle_pixels(packed: Tensor, factor: int = 2) -> Tensor:
    """Unpack `packed` (B, C * factor², h, w), ordered by row, column and feature, to C channels."""
    batch, channels, height, width = packed.shape
    block_rows = packed.permute(0, 2, 3, 1).reshape(batch, height, width, factor, channels // factor)
    if channels <= 12 and is_cpu_inference(packed):
        # With so few channels, `index_select` is three times as fast as a strided copy.
        order = torch.arange(factor * width).view(width, factor).T.flatten()
        rows = block_rows.reshape(batch * height, factor * width, -1).index_select(1, order)
    else:
        rows = block_rows.transpose(2, 3)
    return rows.reshape(batch, factor * height, factor * width, -1).permute(0, 3, 1, 2)


def create_missing_mask(reference: Tensor) -> Tensor:
    """Return a mask (3, H, W) for `reference` (..., H, W): 0 where RGGB measures a color, else 1."""
    index = torch.arange(3, device=reference.device)
    period_mask = (index[:2, None] + index[:2] != index[:, None, None]).to(reference.dtype)
    return period_mask.repeat(1, reference.shape[-2] // 2, reference.shape[-1] // 2)


def create_packed_missing_mask() -> Tensor:
    """Return `create_missing_mask` for the 12 input channels of `shuffle_pixels`."""
    return create_missing_mask(torch.empty(2, 2)).permute(1, 2, 0).flatten()


def expand_to_sparse_rgb(mosaic: Tensor) -> Tensor:
    """Expand `mosaic` (B, 1, H, W) to (B, 3, H, W), with zeros for the missing colors."""
    return mosaic * (1 - create_missing_mask(mosaic))


def crop_border(values: Tensor, border: int) -> Tensor:
    return values[..., border : values.shape[-2] - border, border : values.shape[-1] - border]


def crop_center(values: Tensor, height: int, width: int) -> Tensor:
    top, left = (values.shape[-2] - height) // 2, (values.shape[-1] - width) // 2
    return values[..., top : top + height, left : left + width]


def sample_rggb(rgb: Tensor) -> Tensor:
    """Return the RGGB mosaic (B, 1, H, W) of `rgb` (B, 3, H, W)."""
    mosaic = rgb[:, 1:2].clone(memory_format=torch.contiguous_format)
    mosaic[:, 0, ::2, ::2] = rgb[:, 0, ::2, ::2]
    mosaic[:, 0, 1::2, 1::2] = rgb[:, 2, 1::2, 1::2]
    return mosaic
