"""The options for reading input files. Importing this module does not import NumPy."""

from dataclasses import dataclass
from pathlib import Path

from demosaic_cli.core.cfa import parse_pattern
from demosaic_cli.errors import SettingError, check_choice

INPUT_SPACES = ("auto", "srgb", "linear")
PACKINGS = ("none", "mipi10", "mipi12", "10p", "12p", "10packed", "12packed")
BYTE_ORDERS = ("auto", "little", "big")


@dataclass(frozen=True)
class InputOptions:
    """Overrides for missing or incorrect file metadata. None and `auto` use the file's own values."""

    pattern: str = "auto"
    """A name or the letters of one period, as for `parse_pattern`. Stored as letters."""
    space: str = "auto"
    bits: int | None = None
    black: float | None = None
    white: float | None = None
    size: tuple[int, int] | None = None
    """Width and height. Setting it selects the headerless reader."""
    packing: str = "none"
    stride: int | None = None
    """The offset in bytes between rows of a headerless file."""
    hot_pixels: bool = False
    """Replace isolated bright samples."""
    byte_order: str = "auto"
    """Of the 16-bit samples of a headerless or SER file."""
    dark: Path | None = None
    """A dark frame to subtract: a file, or a directory whose frames are averaged."""
    flat: Path | None = None
    """A flat field to divide by, likewise."""
    batch_bits: int | None = None
    """The bit depth inferred for a whole batch. Unlike `bits`, it applies only to files that record none."""

    def __post_init__(self) -> None:
        pattern = "auto" if self.pattern.lower() == "auto" else parse_pattern(self.pattern)
        object.__setattr__(self, "pattern", pattern)
        for name in ("dark", "flat"):
            object.__setattr__(self, name, getattr(self, name) and Path(getattr(self, name)))
        check_choice("byte order", self.byte_order, BYTE_ORDERS)
        check_choice("input space", self.space, INPUT_SPACES)
        check_choice("packing", self.packing, PACKINGS)
        if self.size is None and (self.packing != "none" or self.stride):
            raise SettingError("--packing and --stride apply to headerless files, and require --size")
        if self.size and min(self.size) < 2:
            raise SettingError(f"`size` must be at least 2x2, got {self.size[0]}x{self.size[1]}")
