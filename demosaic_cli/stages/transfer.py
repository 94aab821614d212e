"""Transfer functions: from the input's encoding, to and from the model's, and to the output's."""

from dataclasses import dataclass

from torch import Tensor

from demosaic_cli.color.curves import SRGB, TransferFunction, create_transfer_function
from demosaic_cli.color.noise import encode_with_noise_std
from demosaic_cli.color.spaces import LINEAR_CURVE, SPACES
from demosaic_cli.core.box import Box
from demosaic_cli.stages.analysis import ClipAnalysis
from demosaic_cli.stages.base import Stage, TileData


@dataclass(frozen=True)
class Decode(Stage):
    curve: TransferFunction

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        return self.curve.decode(tile.values)


@dataclass(frozen=True)
class Encode(Stage):
    curve: TransferFunction

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        return self.curve.encode(tile.values)


@dataclass(frozen=True)
class EncodeWithNoise(Stage):
    """Encodes the samples with the root curve of `toe`, and scales their noise channel to match."""

    toe: Tensor

    def process_tile(self, tile: TileData, box: Box) -> Tensor:
        linear, noise_std = tile.values[:, None, None]
        return encode_with_noise_std(linear, noise_std, self.toe)[0]


def plan_input_decoding(analysis: ClipAnalysis) -> list[Stage]:
    return [Decode(SRGB)] if analysis.is_encoded else []


def plan_model_encoding(analysis: ClipAnalysis) -> list[Stage]:
    return [EncodeWithNoise(analysis.curve_toe) if analysis.noise else Encode(analysis.model_curve)]


def plan_model_decoding(analysis: ClipAnalysis) -> list[Stage]:
    return [Decode(analysis.model_curve)]


def plan_output_encoding(analysis: ClipAnalysis) -> list[Stage]:
    space = SPACES.get(analysis.settings.color)
    if space is None or space.curve == LINEAR_CURVE:
        return []
    return [Encode(create_transfer_function(space.curve))]
