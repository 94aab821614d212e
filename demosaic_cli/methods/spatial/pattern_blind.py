"""`pattern-blind`: a network that infers which sites are green."""

from typing import ClassVar

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, interpolate

from demosaic_cli.methods.base import DEFAULT_MODE, ExecutionMode, Method
from demosaic_cli.methods.layers.conv import apply_box_blur
from demosaic_cli.methods.legacy.fast import LegacyFastNet

CLASSIFIER_WIDTH = 16


class PatternBlind(Method):
    """Demosaics as both RGGB and GRBG, and blends the outputs by their local probability.

    The first output channel is the non-green color of the even rows, and the last that of the odd rows.
    """

    frozen_submodules: ClassVar = {"reader": "pattern-blind"}

    def __init__(self, weight_format: int) -> None:
        super().__init__()
        # The legacy network's artifacts under the wrong pattern are easier to classify than those of `fast`.
        self.reader = LegacyFastNet(weight_format)
        # With no biases and odd activations, swapping the two patterns only negates the logits.
        self.judge = nn.Sequential(
            *(nn.Conv2d(12, CLASSIFIER_WIDTH, 3, padding=1, bias=False), nn.Tanh()),
            *(nn.Conv2d(CLASSIFIER_WIDTH, CLASSIFIER_WIDTH, 3, padding=2, dilation=2, bias=False), nn.Tanh()),
            nn.Conv2d(CLASSIFIER_WIDTH, 1, 3, padding=2, dilation=2, bias=False),
        )

    def forward(self, mosaic: Tensor, mode: ExecutionMode = DEFAULT_MODE) -> Tensor:
        # A horizontal flip converts GRBG to RGGB.
        mirrored = mosaic.flip(3)
        rggb_output, mirrored_output = (
            self.reader(samples, ExecutionMode(mode.dtype)) for samples in (mosaic, mirrored)
        )
        score_difference = _compute_artifact_scores(mirrored, mirrored_output).flip(
            3
        ) - _compute_artifact_scores(mosaic, rggb_output)
        logits = 4 * (self.judge(score_difference) + score_difference[:, 8:9])
        return torch.lerp(mirrored_output.flip(3), rggb_output, interpolate(logits, scale_factor=4).sigmoid())


def _compute_artifact_scores(mosaic: Tensor, rgb: Tensor) -> Tensor:
    """Return log scores (B, 12, H/4, W/4) that `mosaic` is not RGGB: four measures at three radii."""
    green_difference = (mosaic[..., ::2, 1::2] - mosaic[..., 1::2, ::2]).abs()
    chroma = rgb[:, ::2] - rgb[:, 1:2]
    magenta = chroma.sum(dim=1, keepdim=True)
    roughness = torch.cat([chroma - apply_box_blur(chroma), magenta], dim=1).abs()
    artifacts = torch.cat([avg_pool2d(green_difference, 2), avg_pool2d(roughness, 4)], dim=1)
    floor = 1e-3 * avg_pool2d(mosaic.abs(), 4) + 1e-6
    log_artifacts = artifacts.add(floor).log()
    return torch.cat(
        [log_artifacts, apply_box_blur(artifacts).add(floor).log(), avg_pool2d(log_artifacts, 13, 1, 6)],
        dim=1,
    )
