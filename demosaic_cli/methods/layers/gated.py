"""The blocks of `best` and its denoiser."""

import torch
from torch import Tensor, nn

from demosaic_cli.methods.layers.conv import Conv

SCENE_WIDTH = 16


def _multiply_in_place(values: Tensor, factor: Tensor) -> Tensor:
    """Multiply `values` by `factor`, in place unless gradients are enabled."""
    return values * factor if torch.is_grad_enabled() else values.mul_(factor)


class GatedBlock(nn.Module):
    """Linear estimates, each gated by the magnitudes of all estimates relative to their mean.

    This generalizes directional interpolation. The gates are contrast-invariant, and hue and brightness
    affect the output only through them.
    """

    def __init__(self, width: int) -> None:
        super().__init__()
        hidden = width + 16
        self.estimate, self.merge = Conv(width, hidden), Conv(hidden, width, 1)
        self.gate, self.scene = Conv(hidden, hidden, 1, bias=True), Conv(SCENE_WIDTH, hidden, 1)
        self.merge.weight.data *= 0.3
        self.scene.weight.data *= 0.5

    def forward(self, features: Tensor, scene: Tensor, floor: Tensor | float) -> Tensor:
        """Update `features`, in place during inference. `floor` is added to the normalizing magnitude."""
        estimates = self.estimate(features)
        magnitudes = estimates.abs()
        # `mean` would first copy all of it to float32.
        mean_magnitude = magnitudes.sum(1, keepdim=True).div_(magnitudes.shape[1]).add_(floor)
        gates = self.scene(
            scene, residual=self.gate(_multiply_in_place(magnitudes, mean_magnitude.reciprocal()))
        ).sigmoid_()
        return self.merge(_multiply_in_place(gates, estimates), residual=features)


class GatedBlocks(nn.ModuleList):
    def __init__(self, width: int, count: int) -> None:
        super().__init__(GatedBlock(width) for _ in range(count))

    def forward(self, features: Tensor, scene: Tensor, floor: Tensor | float = 3e-3) -> Tensor:
        for block in self:
            features = block(features, scene, floor)
        return features
