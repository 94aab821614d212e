"""The size parameters of a `CfaUNet` and their costs. Importing this module does not import torch."""

from itertools import pairwise
from typing import NamedTuple

from demosaic_cli.core.cfa import CANONICAL_PATTERNS


class UNetShape(NamedTuple):
    """Channel and block counts at 1/2, 1/4 and 1/8 resolution, and the CFA families that have a stem."""

    widths: tuple[int, ...]
    encoder_depths: tuple[int, ...]
    decoder_depths: tuple[int, ...]
    cfa_families: tuple[str, ...]

    @property
    def is_valid(self) -> bool:
        counts = self.widths, self.encoder_depths, self.decoder_depths
        return (
            all(len(row) == 3 and all(type(n) is int and 0 <= n <= 1024 for n in row) for row in counts)
            and all(width > 0 and width % 2 == 0 for width in self.widths)
            and self.decoder_depths[0] > 0
            and 0 < len(self.cfa_families) == len(CANONICAL_PATTERNS.keys() & self.cfa_families)
        )

    @property
    def costs(self) -> dict[str, object]:
        """The fields of a `MethodSpec` that follow from the shape. `macs` is for the first CFA family."""
        width, level_weights = self.widths[0], self._count_level_weights()
        depths = [sum(pair) for pair in zip(self.encoder_depths, self.decoder_depths, strict=True)]
        bias_count = sum(
            3 * depth * channels // 2 for depth, channels in zip(depths, self.widths, strict=True)
        )
        # The stem and the head have a radius of 16 pixels, and each block of 2 pixels of its level.
        radius = 16 + sum(2 * depth * 2**level for level, depth in enumerate(depths, 1))
        site_counts = [len(CANONICAL_PATTERNS[family]) for family in self.cfa_families]
        stem_parameters = sum(sites // 4 * (9 * sites * (width + 16) + width // 2) for sites in site_counts)
        return {
            "parameters": sum(level_weights) + bias_count + stem_parameters,
            "macs": self.count_macs(self.cfa_families[0], denoises=False),
            "halo": radius + -radius % 8,
            "cfa_families": self.cfa_families,
        }

    def count_macs(self, family: str, denoises: bool) -> int:
        """Return the multiply-accumulates per pixel on mosaics of the CFA `family`."""
        stem_macs = 9 * len(CANONICAL_PATTERNS[family]) * ((self.widths[0] + 16) // 4 + 3 + 3 * denoises)
        return stem_macs + sum(
            count // 4**level for level, count in enumerate(self._count_level_weights(), 1)
        )

    def _count_level_weights(self) -> list[int]:
        """Return the number of weights that are applied once per pixel of each level, without the stem."""
        width = self.widths[0]
        # The input and output layers, less the context update that the last block lacks.
        counts = [(72 + 16 + 8 + 144) * width - 3 * width**2, 0, 0]
        for level, channels in enumerate(self.widths):
            counts[level] += (self.encoder_depths[level] + self.decoder_depths[level]) * 29 * channels**2 // 2
        for level, (outer, inner) in enumerate(pairwise(self.widths), start=1):
            counts[level] += 10 * outer * inner + 72 * inner
        return counts


UNET_SIZES = {
    "small": UNetShape((32, 64, 96), (1, 1, 2), (1, 1, 0), ("xtrans", "quad")),
    "medium": UNetShape((48, 96, 128), (1, 2, 3), (2, 2, 0), ("bayer", "xtrans", "quad")),
    "large": UNetShape((64, 128, 192), (2, 3, 4), (3, 3, 0), ("bayer", "xtrans", "quad")),
}
