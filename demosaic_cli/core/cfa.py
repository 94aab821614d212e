"""Periodic color filter arrays (CFAs). Importing this module does not import NumPy."""

import math
from functools import cache
from itertools import product

from demosaic_cli.errors import SettingError

BAYER_PATTERNS = ("RGGB", "GRBG", "GBRG", "BGGR")
BAYER_SITES = ((0, 0), (0, 1), (1, 0), (1, 1))


class CfaPattern(str):
    """One period of a CFA, as its filter colors in reading order: `RGGB`, or 36 letters for X-Trans.

    The rows of a period that is not square are separated by `/`. `NO_CFA` stands for RGB samples.
    """

    __slots__ = ()

    @classmethod
    def from_rows(cls, rows: list[str] | tuple[str, ...]) -> CfaPattern:
        return cls(("" if len(rows) == len(rows[0]) else "/").join(rows))

    @property
    def rows(self) -> tuple[str, ...]:
        return _split_rows(self)

    @property
    def period(self) -> tuple[int, int]:
        """The height and width of the period, in pixels."""
        return (1, 1) if self == NO_CFA else (len(self.rows), len(self.rows[0]))

    @property
    def color_indices(self) -> list[list[int]]:
        """The filter color of each site of the period: 0 for red, 1 for green and 2 for blue."""
        return [["RGB".index(color) for color in row] for row in self.rows]

    @property
    def family(self) -> str | None:
        """The key in `CANONICAL_PATTERNS` of which this pattern is a shift, if there is one."""
        return _find_family_and_phase(self)[0]

    @property
    def phase(self) -> tuple[int, int]:
        """The row and column at which a window has the canonical pattern of `family`."""
        return _find_family_and_phase(self)[1]

    def shift_origin(self, top: int, left: int) -> CfaPattern:
        """Return the pattern of a window whose top-left pixel is at row `top` and column `left`."""
        height, width = self.period
        return _shift_origin(self, top % height, left % width)

    def swap_red_blue(self) -> CfaPattern:
        return CfaPattern(self.translate(str.maketrans("RB", "BR")))


@cache
def _split_rows(pattern: str) -> tuple[str, ...]:
    if "/" in pattern:
        return tuple(pattern.split("/"))
    width = len(pattern) // math.isqrt(len(pattern))
    return tuple(pattern[start : start + width] for start in range(0, len(pattern), width))


@cache
def _shift_origin(pattern: CfaPattern, top: int, left: int) -> CfaPattern:
    return pattern.from_rows([row[left:] + row[:left] for row in pattern.rows[top:] + pattern.rows[:top]])


NO_CFA = CfaPattern("RGB")
CANONICAL_PATTERNS = {
    "bayer": CfaPattern("RGGB"),
    "xtrans": CfaPattern.from_rows(["GGRGGB", "GGBGGR", "BRGRBG", "GGBGGR", "GGRGGB", "RBGBRG"]),
    "quad": CfaPattern.from_rows(["RRGG", "RRGG", "GGBB", "GGBB"]),
}
"""For each family of CFAs, the phase in which methods receive it."""
FAMILY_TITLES = {"bayer": "Bayer", "xtrans": "X-Trans", "quad": "Quad Bayer"}
NAMED_PATTERNS = {
    "xtrans": CANONICAL_PATTERNS["xtrans"],
    **{
        f"quad-{name.lower()}": CANONICAL_PATTERNS["quad"].shift_origin(2 * top, 2 * left)
        for name, (top, left) in zip(BAYER_PATTERNS, BAYER_SITES, strict=True)
    },
}


def parse_pattern(text: str) -> CfaPattern:
    """Return the pattern that `text` names or spells out, in either case. Rows may be separated by `/`."""
    pattern = NAMED_PATTERNS.get(text.lower()) or CfaPattern(text.upper().replace("/", ""))
    if not pattern.family:
        raise SettingError(
            f"`pattern` must be one of {', '.join([*BAYER_PATTERNS, *NAMED_PATTERNS])}, or the letters"
            f" of an X-Trans or Quad Bayer period, got '{text}'"
        )
    return pattern


def get_pattern_name(pattern: str) -> str:
    """Return the shortest text that `parse_pattern` maps to `pattern`."""
    return next((name for name, letters in NAMED_PATTERNS.items() if letters == pattern), pattern)


@cache
def _find_family_and_phase(pattern: CfaPattern) -> tuple[str | None, tuple[int, int]]:
    for family, canonical in CANONICAL_PATTERNS.items():
        for top, left in product(*map(range, canonical.period)):
            if len(pattern) == len(canonical) and pattern.shift_origin(top, left) == canonical:
                return family, (top, left)
    return None, (0, 0)
