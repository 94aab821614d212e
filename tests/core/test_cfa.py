"""CFA patterns of any period."""

from itertools import product

import numpy as np
import pytest

from demosaic_cli.core.cfa import CANONICAL_PATTERNS, NO_CFA, CfaPattern, parse_pattern
from demosaic_cli.errors import SettingError


@pytest.mark.parametrize(
    ("text", "phase"), [("RGGB", (0, 0)), ("GRBG", (0, 1)), ("GBRG", (1, 0)), ("BGGR", (1, 1))]
)
def test_bayer_phase_is_the_red_site(text, phase):
    pattern = parse_pattern(text.lower())
    assert (pattern, pattern.family, pattern.period, pattern.phase) == (text, "bayer", (2, 2), phase)


@pytest.mark.parametrize(("family", "size"), [("bayer", 2), ("quad", 4), ("xtrans", 6)])
def test_every_shift_matches_a_cropped_sensor_and_keeps_its_family(family, size):
    canonical = CANONICAL_PATTERNS[family]
    sensor = np.tile(canonical.color_indices, (3, 3))
    for top, left in product(range(size), repeat=2):
        shifted = canonical.shift_origin(top, left)
        assert shifted.color_indices == sensor[top : top + size, left : left + size].tolist()
        assert (shifted.family, shifted.period) == (family, (size, size))
        assert shifted.shift_origin(*shifted.phase) == canonical
        assert shifted.shift_origin(-top, -left) == canonical
        assert parse_pattern(shifted) == shifted


def test_non_square_pattern_has_row_separators_and_no_family():
    pattern = CfaPattern.from_rows(["RGB", "GBR"])
    assert (pattern, pattern.period, pattern.family) == ("RGB/GBR", (2, 3), None)
    assert pattern.shift_origin(1, 1) == "BRG/GBR"


def test_rgb_samples_have_period_one():
    assert (NO_CFA.period, NO_CFA.family) == ((1, 1), None)


def test_swap_red_blue_keeps_green_sites():
    assert CfaPattern("GRBG").swap_red_blue() == "GBRG"


def test_parser_accepts_row_separators():
    assert parse_pattern("gr/bg") == "GRBG"


@pytest.mark.parametrize("text", ["", "/", "R", "RGB", "RGBG", "RGGX", "RGGBR", "RG/G", "G" * 36])
def test_parser_rejects_invalid_patterns(text):
    with pytest.raises(SettingError, match="`pattern` must be"):
        parse_pattern(text)
