"""Clips in memory, and streams of unknown length."""

from itertools import count

import numpy as np
import pytest

from demosaic_cli import Clip, DemosaicError, Mosaic
from demosaic_cli.core.clip import STREAM_PROBE_COUNT


def create_frame(value, size=4):
    return Mosaic(np.full((size, size), value, np.uint16), "RGGB")


def get_values(frames):
    return [frame.samples[0, 0] for frame in frames]


def test_endless_stream_is_consumed_no_further_than_the_requested_frame():
    values = count()
    clip = Clip.from_iterable(map(create_frame, values))
    assert (clip.length, get_values(clip.probes)) == (None, list(range(STREAM_PROBE_COUNT)))
    assert get_values(clip.read([1, 2, 7])) == [1, 2, 7]
    assert next(values) == 8
    with pytest.raises(DemosaicError, match="only once"):
        clip.read([9])


@pytest.mark.parametrize("length", [1, 5])
def test_reading_stops_at_the_end_of_a_stream(length):
    assert get_values(Clip.from_iterable(map(create_frame, range(length))).read(count())) == list(
        range(length)
    )


@pytest.mark.parametrize("create_clip", [Clip.of, Clip.from_iterable])
@pytest.mark.parametrize(
    ("frames", "expected_message"),
    [
        ([], "at least one"),
        ([np.zeros((4, 4))], "got ndarray"),
        ([create_frame(0)] * 4 + [create_frame(0, 6)], "one size"),
    ],
)
def test_invalid_frames_are_rejected(create_clip, frames, expected_message):
    with pytest.raises(DemosaicError, match=expected_message):
        list(create_clip(frames).read(range(len(frames))))
