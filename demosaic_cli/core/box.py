"""Rectangles in pixel coordinates."""

from typing import NamedTuple


class Box(NamedTuple):
    top: int
    left: int
    height: int
    width: int

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.top + self.height), slice(self.left, self.left + self.width)

    def translate_by(self, rows: int, columns: int) -> Box:
        return self._replace(top=self.top + rows, left=self.left + columns)

    def relative_to(self, outer: Box) -> Box:
        """Return this box in coordinates whose origin is the top-left pixel of `outer`."""
        return self.translate_by(-outer.top, -outer.left)

    def expand_by(self, margin: int) -> Box:
        return Box(self.top - margin, self.left - margin, self.height + 2 * margin, self.width + 2 * margin)

    def intersect_with(self, other: Box) -> Box:
        """Return the intersection. Its height or width is zero or negative if it is empty."""
        top, left = max(self.top, other.top), max(self.left, other.left)
        bottom = min(self.top + self.height, other.top + other.height)
        right = min(self.left + self.width, other.left + other.width)
        return Box(top, left, bottom - top, right - left)

    def contains_box(self, other: Box) -> bool:
        return self.intersect_with(other) == other

    def align_to_grid(self, origin: tuple[int, int], spacing: int) -> Box:
        """Return the smallest enclosing box whose edges are multiples of `spacing` from `origin`."""
        above, before = (self.top - origin[0]) % spacing, (self.left - origin[1]) % spacing
        height, width = self.height + above, self.width + before
        return Box(self.top - above, self.left - before, height + -height % spacing, width + -width % spacing)
