"""Classical methods that use the correlation between color channels."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.classical.linear import Bilinear, LinearFilter, Malvar
from demosaic_cli.methods.layers.conv import apply_box_blur
from demosaic_cli.methods.packing import create_missing_mask

BT601_LUMA = (0.299, 0.587, 0.114)
# Added to both terms of the hue ratio, which noise would otherwise dominate near black.
HUE_OFFSET = 0.25
EDGE_THRESHOLD = 0.03


class SmoothChroma(Method):
    """A linear filter, then a low-pass on Cb and Cr. It changes the measured samples too."""

    luma_weights: Tensor

    def __init__(self, linear_filter: LinearFilter) -> None:
        super().__init__()
        self.linear_filter = linear_filter
        self.register_buffer("luma_weights", torch.tensor(BT601_LUMA).view(3, 1, 1), persistent=False)

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        rgb = self.linear_filter(mosaic)
        luma = (rgb * self.luma_weights).sum(dim=1, keepdim=True)
        # Each color minus luma is a linear combination of Cb and Cr, so this filters both.
        return luma + apply_box_blur(rgb - luma)


class BilinearYCbCr(SmoothChroma):
    def __init__(self) -> None:
        super().__init__(Bilinear())


class MalvarYCbCr(SmoothChroma):
    def __init__(self) -> None:
        super().__init__(Malvar())


class Hue(Method):
    """Cok's method: interpolate green, then the ratios of red and blue to it."""

    def __init__(self) -> None:
        super().__init__()
        self.bilinear = Bilinear()

    def interpolate_green(self, mosaic: Tensor) -> Tensor:
        return self.bilinear(mosaic)[:, 1:2]

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        guide = self.interpolate_green(mosaic)
        denominator = guide.abs() + HUE_OFFSET
        return guide + denominator * self.bilinear((mosaic - guide) / denominator)


class Edge(Hue):
    """Adams's method: as Cok's, but green is interpolated along an edge where there is one."""

    def interpolate_green(self, mosaic: Tensor) -> Tensor:
        padded = pad(mosaic, (1, 1, 1, 1), mode="reflect")
        left, right = padded[..., 1:-1, :-2], padded[..., 1:-1, 2:]
        above, below = padded[..., :-2, 1:-1], padded[..., 2:, 1:-1]
        gradient_difference = (above - below).abs() - (left - right).abs()
        horizontal_weight = 0.5 + 0.5 * gradient_difference.sign() * (
            gradient_difference.abs() > EDGE_THRESHOLD
        )
        estimate = torch.lerp((above + below) / 2, (left + right) / 2, horizontal_weight)
        return torch.lerp(mosaic, estimate, create_missing_mask(mosaic)[1])
