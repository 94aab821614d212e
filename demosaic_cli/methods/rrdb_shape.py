"""The size parameters of an RRDBNet and their costs. Importing this module does not import torch."""

from typing import NamedTuple


class RRDBShape(NamedTuple):
    """M, N and K of Fischer's thesis, then the channel counts between and inside dense blocks."""

    groups: int = 1
    blocks: int = 3
    depth: int = 5
    outer: int = 32
    inner: int = 32

    @property
    def is_valid(self) -> bool:
        return all(
            type(size) is int and 0 < size <= limit for size, limit in zip(self, MAX_SHAPE, strict=True)
        )

    @property
    def dense_layers(self) -> list[tuple[int, int]]:
        """The (in_channels, out_channels) of each convolution in a dense block."""
        out_channels = [self.inner] * (self.depth - 1) + [self.outer]
        return [(self.outer + i * self.inner, width) for i, width in enumerate(out_channels)]

    @property
    def costs(self) -> dict[str, object]:
        """The `parameters`, `macs` and `halo` fields of a `MethodSpec`."""
        layers = [(4, self.outer), *self.dense_layers * (self.groups * self.blocks), (self.outer, 12)]
        weights = sum(9 * in_channels * out_channels for in_channels, out_channels in layers)
        return {
            "parameters": weights + sum(out_channels for _, out_channels in layers),
            # The bilinear base and `clamp_residual` add 120 per pixel.
            "macs": weights // 4 + 120,
            "halo": 2 * len(layers),
        }

    def __str__(self) -> str:
        return ",".join(map(str, self))


MAX_SHAPE = RRDBShape(32, 16, 16, 512, 512)
