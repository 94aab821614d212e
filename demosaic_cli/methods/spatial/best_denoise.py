"""`best-denoise`: `fast-denoise`'s three scales, with the gated blocks of `best`."""

import torch
from torch import Tensor

from demosaic_cli.methods.layers.conv import Conv
from demosaic_cli.methods.layers.gated import SCENE_WIDTH, GatedBlocks
from demosaic_cli.methods.layers.highpass import sum_channels
from demosaic_cli.methods.spatial.fast_denoise import JointMethod, PyramidLevel

WIDTH, LEVELS = 48, ((80, 4), (112, 3))


class BestDenoiser(JointMethod):
    """A denoiser whose gates compare each estimate with the noise level, as a Wiener filter does."""

    bias_lr_scale = 0.2

    def __init__(self) -> None:
        super().__init__(WIDTH)
        self.scene = Conv(8, SCENE_WIDTH, 1, bias=True, negative_slope=0)
        self.before, self.after = GatedBlocks(WIDTH, 1), GatedBlocks(WIDTH, 3)
        self.octave = PyramidLevel(WIDTH, LEVELS, GatedBlocks)

    def run_backbone(
        self, features: Tensor, samples: Tensor, offset_mean: Tensor, noise_std: Tensor
    ) -> Tensor:
        ratios = torch.cat([2 * offset_mean, noise_std], dim=1) / sum_channels(offset_mean.abs(), 8).add_(
            1e-4
        )
        maps = self.scene(4 * ratios.clamp(-1, 1) - 1), sum_channels(noise_std, 1) / 4 + 1e-3
        return self.after(self.octave(self.before(features, *maps), samples, *maps), *maps)
