"""A U-Net that demosaics and denoises any periodic CFA. Only its linear stem depends on the CFA."""

from itertools import groupby

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad, pixel_unshuffle, silu

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.layers.cfa_stem import CfaStem, StemOutput
from demosaic_cli.methods.layers.conv import DETAIL_GAIN, Conv, apply_box_blur
from demosaic_cli.methods.packing import crop_border, crop_center, shuffle_pixels
from demosaic_cli.methods.unet_shape import UNetShape

# A measured sample moves by at most this many noise standard deviations, so it is exact without noise.
MAX_SAMPLE_CHANGE = 8


def _convert_to_features(maps: list[Tensor], channel_count: int, dtype: torch.dtype) -> Tensor:
    """Concatenate `maps` into channels-last features of `dtype`, zero-padded to `channel_count`."""
    joined = torch.cat(maps, 1)
    padded = pad(joined, (0, 0, 0, 0, 0, channel_count - joined.shape[1]))
    return padded.to(dtype).contiguous(memory_format=torch.channels_last)


class ContextGatedBlock(nn.Module):
    """A residual block with two streams.

    `features` is proportional to image contrast and has no biases. `context` is contrast-invariant: it
    accumulates the gates' evidence across blocks and space, and affects `features` only through the gates.
    """

    def __init__(self, width: int, is_last: bool = False) -> None:
        """Create a block of `width` features. Nothing reads the context after the block that `is_last`."""
        super().__init__()
        self.split_sizes = [width, 0 if is_last else width // 2]
        self.estimate = Conv(width, width)
        self.gate = Conv(width + width // 2, sum(self.split_sizes), 1, bias=True)
        self.merge = Conv(width, width, 1, init_gain=0.3)
        self.context_update = None if is_last else Conv(width // 2, width // 2, init_gain=0.3)

    def forward(self, features: Tensor, context: Tensor, noise_floor: Tensor) -> tuple[Tensor, Tensor]:
        """Return both streams, updated. During inference this may overwrite `features` and `context`."""
        estimates = self.estimate(features)
        magnitude = estimates.abs()
        scale = (magnitude.sum(1, keepdim=True) / magnitude.shape[1] + noise_floor).reciprocal()
        gates, evidence = self.gate.convolve_concatenated([magnitude * scale, context]).split(
            self.split_sizes, 1
        )
        if self.context_update:
            context = self.context_update(silu(evidence), residual=context)
        return self.merge(gates.sigmoid() * estimates, residual=features), context


class UNetLevel(nn.Module):
    """Resolution level `index` of the U-Net, containing all coarser levels."""

    def __init__(self, shape: UNetShape, index: int = 0) -> None:
        super().__init__()
        width = shape.widths[index]
        self.encoder = nn.ModuleList(ContextGatedBlock(width) for _ in range(shape.encoder_depths[index]))
        remaining_counts = reversed(range(shape.decoder_depths[index]))
        self.decoder = nn.ModuleList(
            ContextGatedBlock(width, index == count == 0) for count in remaining_counts
        )
        self.inner = UNetLevel(shape, index + 1) if index + 1 < len(shape.widths) else None
        if self.inner:
            inner_width = shape.widths[index + 1]
            self.down = Conv(width, inner_width, 2, stride=2)
            self.band = Conv(8, inner_width, init_gain=0.5)
            self.up = Conv(inner_width, 4 * width, 1, init_gain=0.3)
            self.context_down = Conv(width // 2, inner_width // 2, 2, stride=2)
            self.context_up = Conv(inner_width // 2, 2 * width, 1, init_gain=0.3)

    def forward(
        self, features: Tensor, context: Tensor, noise_floor: Tensor, mean: Tensor, margin: int
    ) -> tuple[Tensor, Tensor]:
        """Return both streams, without up to `margin` pixels on each side, which the caller discards."""
        for block in self.encoder:
            features, context = block(features, context, noise_floor)
        if self.inner:
            # Moiré and chroma noise are low-frequency, so each level also gets its own band-pass of the mean.
            mean = avg_pool2d(mean, 2)
            band_pass = _convert_to_features([DETAIL_GAIN * (mean - apply_box_blur(mean))], 8, features.dtype)
            # Each decoder block has a radius of 2, so the decoder can omit the rest of the margin.
            inner_margin = max(0, margin // 2 - len(self.decoder))
            coarse_streams = self.inner(
                self.band(band_pass, residual=self.down(features)),
                self.context_down(context),
                avg_pool2d(noise_floor, 2),
                mean,
                inner_margin,
            )
            inner_size = [size - 2 * inner_margin for size in mean.shape[2:]]
            coarse, coarse_context = (crop_center(stream, *inner_size) for stream in coarse_streams)
            features, context, noise_floor = (
                crop_border(values, 2 * inner_margin) for values in (features, context, noise_floor)
            )
            features = shuffle_pixels(self.up(coarse)).add_(features)
            context = shuffle_pixels(self.context_up(coarse_context)).add_(context)
        for block in self.decoder:
            features, context = block(features, context, noise_floor)
        return features, context


class CfaUNet(Method):
    """Denoises if a second input channel holds each sample's noise standard deviation."""

    bias_lr_scale = 0.2

    def __init__(self, shape: UNetShape) -> None:
        super().__init__()
        width = shape.widths[0]
        self.stems = nn.ModuleDict({family: CfaStem(family, width) for family in shape.cfa_families})
        self.context = Conv(16, width // 2, bias=True)
        self.modulation = Conv(16, width, 1, init_gain=0.3)
        self.noise = Conv(8, width, 1, init_gain=0.3)
        self.body = UNetLevel(shape)
        self.head = Conv(width, 16, init_gain=0.0)

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        stem, samples, has_noise = self._run_stems(mosaic, mode), mosaic[:, :1], mosaic.shape[1] > 1
        half_size = avg_pool2d(stem.local_means, 2)
        mean = half_size[:, :3]
        noise_std = DETAIL_GAIN * half_size[:, 3:] if has_noise else torch.zeros_like(mean)
        level = mean.abs() + noise_std / 2
        total_level = level.sum(1, keepdim=True) + 1e-4
        descriptors = [
            6 * level / total_level - 2,
            (2 * mean - 1).clamp(-1, 1.5),
            4 * noise_std / total_level,
            pixel_unshuffle((2 * samples - 1).clamp(-1, 1.5), 2),
        ]
        conditioning = _convert_to_features(descriptors, 16, mode.dtype)
        features = self.modulation(conditioning).add_(1) * stem.features
        if has_noise:
            noise_maps = _convert_to_features(
                [noise_std, torch.minimum(2 * mean.abs(), noise_std)], 8, mode.dtype
            )
            features = self.noise(noise_maps, residual=features)
        context = silu(self.context(conditioning)) + stem.phase_embedding
        noise_floor = (noise_std.mean(1, keepdim=True) / 2 + 2e-3).to(mode.dtype)
        features, _ = self.body(features, context, noise_floor, mean, mode.halo // 2 - 1)
        return self._reconstruct_rgb(features, stem, mosaic)

    def _reconstruct_rgb(self, features: Tensor, stem: StemOutput, mosaic: Tensor) -> Tensor:
        """Return the RGB image of the region that `features` cover, at the center of `mosaic`."""
        border = stem.features.shape[2] - features.shape[2]
        linear_residual = crop_border(stem.linear_residual, border // 2)
        residual = (self.head(features).float() + linear_residual.float())[:, :12] / DETAIL_GAIN
        means, mask, detail, mosaic = (crop_border(values, border) for values in (*stem[:3], mosaic))
        # Bounding the residual by the local detail keeps flat regions flat next to strong edges.
        bound = 4 * avg_pool2d(detail.abs(), 4, 2, 1)
        rgb, samples = means[:, :3] + shuffle_pixels(residual.clamp(-bound, bound)), mosaic[:, :1]
        if mosaic.shape[1] > 1:
            limit = MAX_SAMPLE_CHANGE * mosaic[:, 1:]
            samples = samples + (rgb - samples).clamp(-limit, limit)
        return torch.where(mask > 0, samples, rgb)

    def _run_stems(self, mosaic: Tensor, mode: ExecutionMode) -> StemOutput:
        """Give each mosaic of the batch to the stem of its family in `mode.cfa_families`."""
        if len(mode.cfa_families) == 1:
            return self.stems[mode.cfa_families[0]](mosaic, mode.dtype)
        runs = [(family, len(list(run))) for family, run in groupby(mode.cfa_families)]
        cycles = mosaic.unflatten(0, (-1, len(mode.cfa_families)))
        groups = cycles.split([length for _, length in runs], 1)
        outputs = [
            self.stems[run[0]](group.flatten(0, 1), mode.dtype)
            for run, group in zip(runs, groups, strict=True)
        ]
        return StemOutput(*(_interleave_batches(parts, len(cycles)) for parts in zip(*outputs, strict=True)))


def _interleave_batches(batches: tuple[Tensor, ...], cycle_count: int) -> Tensor:
    """Merge `batches` in channels-last layout, taking 1 / `cycle_count` of each in turn."""
    cycles = [batch.permute(0, 2, 3, 1).unflatten(0, (cycle_count, -1)) for batch in batches]
    return torch.cat(cycles, 1).flatten(0, 1).permute(0, 3, 1, 2)
