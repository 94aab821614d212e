"""The networks of Nkansah and Archila's report: figures 5 to 9."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, batch_norm, interpolate, max_pool2d

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.layers.highpass import BilinearBase
from demosaic_cli.methods.packing import expand_to_sparse_rgb, pack_bayer, unshuffle_pixels

STEM_WIDTH = 64


class DirectNet(Method):
    """A float32 network whose `layers` and a sigmoid predict RGB directly, instead of a correction.

    The mosaic is divided by its local peak, because a sigmoid's range is fixed and a RAW file's is not.
    """

    bias_lr_scale = 1.0

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.base = BilinearBase(min_contrast=0.012)
        self.layers = nn.Sequential(*layers)

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        peak, bilinear = _compute_local_peak(mosaic), self.base(mosaic)
        values = expand_to_sparse_rgb(mosaic / peak).contiguous(memory_format=torch.channels_last)
        rgb = (self.layers(values).sigmoid() - 0.5) * (4 * peak)
        return self.base.apply_correction(bilinear, rgb - bilinear, pack_bayer(mosaic))


def _compute_local_peak(mosaic: Tensor) -> Tensor:
    """Return a smooth upper bound of the magnitude of `mosaic` (B, 1, H, W)."""
    peak = max_pool2d(unshuffle_pixels(mosaic).abs().amax(dim=1, keepdim=True), 7, 1, 3)
    peak = avg_pool2d(peak, 7, 1, 3, count_include_pad=False)
    return interpolate(peak, scale_factor=2, mode="bilinear") + 1e-4


def _create_conv_layers(widths: list[int], activation: type[nn.Module]) -> list[nn.Module]:
    """Create 3×3 convolutions through `widths`, with `activation` between consecutive ones."""
    layers: list[nn.Module] = []
    for in_channels, out_channels in pairwise(widths):
        layers += [conv := nn.Conv2d(in_channels, out_channels, 3, padding=1), activation()]
        nn.init.kaiming_normal_(conv.weight, nonlinearity="linear")
    return layers[:-1]


class ExciteSqueeze(DirectNet):
    def __init__(self, hidden_count: int) -> None:
        widths = [3 ** (level + 1) for level in range(hidden_count + 2)]
        super().__init__(*_create_conv_layers(widths + widths[-2::-1], nn.SELU))


class BatchNorm(nn.Module):
    """Batch normalization without `num_batches_tracked`, which float16 weight files cannot represent."""

    mean: Tensor
    variance: Tensor

    def __init__(self, width: int, scale: float = 1.0) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.full([width], scale)), nn.Parameter(torch.zeros(width))
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("variance", torch.ones(width))

    def forward(self, features: Tensor) -> Tensor:
        update_statistics = self.training and self.weight.requires_grad
        return batch_norm(features, self.mean, self.variance, self.weight, self.bias, update_statistics)


class Stem(nn.Sequential):
    """The first layer of a ResNet. Training loads pretrained weights into it and keeps them frozen."""

    def __init__(self) -> None:
        super().__init__(nn.Conv2d(3, STEM_WIDTH, 7, 2, 3, bias=False), BatchNorm(STEM_WIDTH), nn.ReLU())
        self.requires_grad_(False)


class ResNetSqueeze(DirectNet):
    def __init__(self, autoencoder: bool = False) -> None:
        encoder = [*_create_conv_layers([3, 9, 3, 9, 3], nn.ReLU), BatchNorm(3)] if autoencoder else []
        for conv in encoder[:-1:2]:
            # The report pretrains these layers as an identity; here they are initialized as one.
            assert isinstance(conv, nn.Conv2d) and conv.bias is not None
            conv.weight.data.mul_(0.1).add_(nn.init.dirac_(torch.empty_like(conv.weight)))
            nn.init.constant_(conv.bias, 0.1)
        super().__init__(
            *encoder,
            Stem(),
            *(nn.ConvTranspose2d(STEM_WIDTH, 27, 3, 2, 1, output_padding=1), BatchNorm(27), nn.ReLU()),
            *(nn.ConvTranspose2d(27, 9, 3, padding=1), BatchNorm(9), nn.ReLU()),
            *(nn.ConvTranspose2d(9, 3, 3, padding=1), BatchNorm(3, scale=0.3)),
        )
