import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from demosaic_cli import Box, DemosaicError, Mosaic
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.core.cfa import BAYER_PATTERNS, CANONICAL_PATTERNS

sizes = st.integers(2, 90)
patterns = st.sampled_from(BAYER_PATTERNS)


@given(patterns, sizes, sizes, st.builds(Box, st.integers(-99, 99), st.integers(-99, 99), sizes, sizes))
def test_window_shifts_pattern_and_black_levels(pattern, height, width, box):
    site_indices = np.tile(np.arange(4, dtype=np.uint8).reshape(2, 2), (45, 45))[:height, :width]
    window = Mosaic(site_indices, pattern, black=(0, 1, 2, 3)).extract_window(box)
    cell = window.samples[:2, :2]
    assert np.array_equal(window.samples, np.tile(cell, (45, 45))[: box.height, : box.width])
    assert window.black == tuple(cell.ravel())
    assert window.pattern == "".join(pattern[index] for index in cell.ravel())


@pytest.mark.parametrize(
    ("samples", "options", "expected_message"),
    [
        (np.zeros((4, 4, 3)), {}, "one channel"),
        (np.zeros((1, 8)), {}, "2×2"),
        (np.full((4, 4), np.nan), {}, "finite"),
        (np.zeros((4, 4), np.int64), {}, "white level"),
        (np.full((4, 4), 4000.0), {}, "pass `white`"),
        (np.zeros((4, 4)), {"black": 2}, "not above black"),
        (np.zeros((4, 4)), {"pattern": "RGBG"}, "`pattern` must be one of"),
    ],
)
def test_invalid_arrays_are_rejected(samples, options, expected_message):
    with pytest.raises(DemosaicError, match=expected_message):
        Mosaic(samples, **{"pattern": "RGGB"} | options)


@given(sizes, sizes, st.integers(-99, 99), st.integers(-99, 99), sizes, sizes)
def test_out_of_bounds_window_uses_reflection_padding(height, width, top, left, box_height, box_width):
    samples = np.arange(height * width, dtype=np.uint16).reshape(height, width)
    expected = np.pad(samples, 200, "reflect")[200 + top :, 200 + left :][:box_height, :box_width]
    assert np.array_equal(
        Mosaic(samples, "RGGB").extract_window(Box(top, left, box_height, box_width)).samples, expected
    )


@pytest.mark.parametrize("family", ["xtrans", "quad"])
@pytest.mark.parametrize("shape", [(2, 2), (3, 2), (3, 3), (5, 7), (2, 40)])
def test_flat_field_smaller_than_one_period_stays_flat(family, shape):
    rgb, box = np.full((64, 64, 3), (100, 200, 300), np.uint16), Box(-12, -12, 64, 64)
    for shift in np.ndindex(6, 6):
        pattern = CANONICAL_PATTERNS[family].shift_origin(*shift)
        expected = sample_cfa(rgb, pattern)
        samples = expected[: shape[0], : shape[1]]
        is_sampled = np.isin(expected, samples)
        assert np.array_equal(Mosaic(samples, pattern).extract_samples(box)[is_sampled], expected[is_sampled])


def test_floats_from_0_to_255_are_read_like_uint8(scene):
    mosaic = Mosaic(sample_cfa(scene, "RGGB").astype(np.float32), "RGGB")
    assert (mosaic.white, mosaic.transfer) == (255, "srgb")


def test_normalized_floats_may_have_highlights_above_1(scene):
    samples = sample_cfa(scene, "RGGB") / 255
    samples[:20, :20] = 900
    mosaic = Mosaic(samples, "RGGB")
    assert (mosaic.white, mosaic.transfer) == (1, "linear")
