"""The declaration of a method, as the CLI, tiler, trainer and benchmark read it."""

import math
from dataclasses import dataclass, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from demosaic_cli.core.cfa import CANONICAL_PATTERNS
from demosaic_cli.errors import SettingError
from demosaic_cli.methods.rrdb_shape import RRDBShape
from demosaic_cli.methods.unet_shape import UNetShape

if TYPE_CHECKING:
    from demosaic_cli.methods.base import Method

Shape = RRDBShape | UNetShape
"""The size of an architecture that has several. It is stored in the weight file."""
_SHAPE_FACTORIES = {RRDBShape: "spatial.rrdbnet:RRDBNet", UNetShape: "spatial.cfa_unet:CfaUNet"}


def parse_shape(fields: dict[str, Any]) -> Shape:
    """Return the shape whose `_asdict` is `fields`. Raises `TypeError` or `ValueError` for a damaged one."""
    is_unet = "widths" in fields
    shape = (
        UNetShape(**{name: tuple(row) for name, row in fields.items()}) if is_unet else RRDBShape(**fields)
    )
    if not shape.is_valid:
        raise ValueError(shape)
    return shape


@dataclass(frozen=True)
class Recipe:
    """Training hyperparameters. Field names are also CLI flags and weight metadata keys."""

    learning_rate: float
    batch: int
    patch: int = 48
    loss: str = "rmse"
    optimizer: str = "soap"
    symmetries: bool = True
    augment: bool = True
    recolour: bool = True
    """Whether augmentation also changes colors, which favors saturated scenes."""
    distil: bool = False
    """Whether the output of `best` replaces the ground truth."""
    teacher: str | None = None
    """A weight file whose output replaces the ground truth."""
    scales: int = 1
    """The number of scales at which each large photo is sampled."""
    generated: float = 0.0
    """The number of synthetic tiles, as a fraction of the photo tile count."""
    windows: int = 0
    """For a temporal method, the number of frame sequences from which patches are sampled."""
    nudged: float = 0.0
    """The fraction of those sequences that are still images translated by about one pixel."""
    real: float = 0.4
    """The fraction of the other sequences that are real video, given both clips and still images."""
    stem: str | None = None
    """For a network with a frozen ResNet stem, the Hugging Face model or the file that it comes from."""


@dataclass(frozen=True)
class MethodSpec:
    """One method, classical or learned. Reading it does not import torch."""

    name: str
    summary: str
    citation: str
    factory: str
    """The `Method` subclass, as `module:Class` within this package."""
    arguments: tuple[Any, ...] = ()
    """Positional arguments of the factory."""
    recommended: bool = False
    halo: int = 0
    """Pixels of context that a tile needs on each side. A multiple of `alignment`."""
    macs: int = 0
    """Multiply-accumulates per output pixel."""
    parameters: int = 0
    alignment: int = 2
    """The height and width of a tile must be multiples of this."""
    tile: int = 512
    """The tile size on a CPU with bfloat16, excluding the halo."""
    keeps_samples: bool = True
    """Whether measured samples are unchanged in the output."""
    denoises: bool = False
    """Whether it denoises, given each sample's noise standard deviation in a second channel."""
    blind: bool = False
    """Whether it infers the green sites. Its tiles start on a red row, at any column."""
    context: int = 0
    """The number of context frames."""
    first_pass: str | None = None
    """The method whose per-frame outputs it fuses."""
    recipe: Recipe | None = None
    cfa_families: tuple[str, ...] = ("bayer",)
    """The keys of `CANONICAL_PATTERNS` that it can demosaic."""
    cfa_variant: str | None = None
    """The model that its name selects for the other CFA families."""
    shares_weights_with: str | None = None
    """The model whose weight files it runs, if it has none of its own."""
    weight_format: int = 1
    """The weight format that introduced this architecture."""

    @property
    def learned(self) -> bool:
        return self.recipe is not None

    @property
    def weights_name(self) -> str:
        return self.shares_weights_with or self.name

    @property
    def shape(self) -> Shape | None:
        return next((value for value in self.arguments if isinstance(value, Shape)), None)

    def align_to_cfa(self, family: str) -> MethodSpec:
        """Return this spec for the CFA `family`, with `alignment` and `halo` rounded up to whole periods."""
        alignment = math.lcm(self.alignment, *CANONICAL_PATTERNS[family].period)
        macs = (
            self.shape.count_macs(family, self.denoises) if isinstance(self.shape, UNetShape) else self.macs
        )
        return replace(self, macs=macs, alignment=alignment, halo=self.halo + -self.halo % alignment)

    def replace_shape(self, shape: Shape | None) -> MethodSpec:
        """Return the spec of this architecture at `shape`, or this spec if `shape` is None."""
        if shape is None:
            return self
        if self.factory != _SHAPE_FACTORIES[type(shape)]:
            architecture = _SHAPE_FACTORIES[type(shape)].partition(":")[2]
            raise SettingError(f"`shape` applies only to {architecture} models, got model '{self.name}'")
        costs: dict[str, Any] = shape.costs
        return replace(self, arguments=(shape,), **costs)

    def build(self) -> Method:
        """Create an instance, with initial weights if the method is learned."""
        return resolve_name(f"demosaic_cli.methods.{self.factory}")(*self.arguments)
