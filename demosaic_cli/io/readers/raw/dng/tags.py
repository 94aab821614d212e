"""Typed access to the tags of a DNG."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import tifffile

from demosaic_cli.core.box import Box
from demosaic_cli.io.readers.raw.tiff_tags import read_numbers, read_tag_bytes

_BYTE_TYPES = (tifffile.DATATYPE.BYTE, tifffile.DATATYPE.UNDEFINED, tifffile.DATATYPE.ASCII)


@dataclass(frozen=True, eq=False)
class DngTags:
    """The tags of the raw IFD `raw_page`, and of IFD0, `first_page`, for those that it lacks."""

    first_page: tifffile.TiffPage
    raw_page: tifffile.TiffPage

    @property
    def active_area(self) -> Box:
        bounds = Box(0, 0, self.raw_page.imagelength, self.raw_page.imagewidth)
        top, left, bottom, right = self.get_integers("ActiveArea", bounds, 4)
        area = Box(top, left, bottom - top, right - left).intersect_with(bounds)
        if min(area.height, area.width) < 2:
            raise ValueError(
                f"ActiveArea must contain at least 2x2 pixels, got {top} {left} {bottom} {right}"
            )
        return area

    @property
    def pixel_aspect(self) -> float:
        horizontal, vertical = self.get_numbers("DefaultScale", (1, 1), 2)
        return float(horizontal / vertical) if 0 < horizontal / 8 <= vertical <= horizontal * 8 else 1.0

    def get_numbers(
        self, name: str | int, default: Sequence[float] = (), count: int | None = None
    ) -> np.ndarray:
        """Return the finite values of the tag `name`, or `default`. A given `count` is required to match."""
        values = np.array(read_numbers(self._find_page(name), name), np.float64)
        if not values.size or not np.isfinite(values).all():
            values = np.array(default, np.float64)
        if count not in (None, len(values)):
            raise ValueError(f"tag {name} must have {count} values, got {len(values)}")
        return values

    def get_integers(
        self, name: str | int, default: Sequence[int] = (), count: int | None = None
    ) -> list[int]:
        return [round(value) for value in self.get_numbers(name, default, count)]

    def get_bytes(self, name: str | int) -> bytes:
        """Return the stored bytes of the tag `name`, which are empty if it is absent."""
        tag = self._find_page(name).tags.get(name)
        return b"" if tag is None else read_tag_bytes(tag)

    def get_text(self, name: str | int) -> str:
        return self.get_bytes(name).partition(b"\0")[0].decode(errors="replace").strip()

    def export_tag(self, name: str | int) -> tuple[int, int, int, Any] | None:
        """Return the tag `name` as one of tifffile's `extratags`, for any byte order, or None if absent."""
        if (tag := self._find_page(name).tags.get(name)) is None or not tag.count:
            return None
        data = read_tag_bytes(tag)
        if tag.dtype in _BYTE_TYPES:
            return tag.code, int(tag.dtype), tag.count, data
        values = np.frombuffer(data, self.raw_page.parent.byteorder + tag.dataformat[-1])
        return tag.code, int(tag.dtype), tag.count, tuple(values.tolist())

    def _find_page(self, name: str | int) -> tifffile.TiffPage:
        return self.raw_page if name in self.raw_page.tags else self.first_page
