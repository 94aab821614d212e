"""Clips of unknown length."""

import weakref
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest

from demosaic_cli import CameraProfile, Clip, DemosaicError, Mosaic
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.bench.synthetic import generate_clip
from demosaic_cli.engine.alignment import get_context_indices
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.pipeline.frame_windows import read_windows


def create_mosaics(length):
    return [Mosaic(sample_cfa(frame, "RGGB"), "RGGB") for frame in generate_clip(length, 16, 24)]


@pytest.mark.parametrize("context_count", [1, 3, 4])
@pytest.mark.parametrize("targets", [range(20), range(1, 20, 7), [5]])
@pytest.mark.parametrize("length", [1, 2, 5, 6, 9])
def test_stream_has_the_windows_of_a_known_length(length, targets, context_count):
    mosaics = create_mosaics(length)
    expected = [
        [(index, mosaics[index]) for index in (target, *get_context_indices(target, length, context_count))]
        for target in targets
        if target < length
    ]
    assert list(read_windows(Clip.from_iterable(mosaics), targets, context_count)) == expected


@pytest.mark.parametrize(
    "model", ["bilinear", *(name for name, spec in METHODS.items() if spec.context and not spec.denoises)]
)
def test_iterator_equals_clip(model, load_demosaicer):
    mosaics = create_mosaics(4)
    actual, expected = (
        [image.pixels for image in load_demosaicer(model).video(clip)]
        for clip in (iter(mosaics), Clip.of(mosaics))
    )
    assert np.array_equal(actual, expected)


@pytest.mark.parametrize("model", ["bilinear", "motion"])
def test_endless_stream_has_bounded_delay_and_memory(model, load_demosaicer):
    (mosaic,), references = create_mosaics(1), []

    def generate_frames():
        while True:
            references.append(weakref.ref(frame := replace(mosaic)))
            yield frame

    images = load_demosaicer(model).video(generate_frames(), frames=count())
    for index, _ in enumerate(islice(images, 30)):
        assert len(references) <= max(5, index + 4)
        assert sum(reference() is not None for reference in references) <= 12
    assert index == 29


def test_descending_indices_of_a_stream_are_an_error(load_demosaicer):
    with pytest.raises(DemosaicError, match="at least 3, got 1"):
        list(load_demosaicer("bilinear").video(iter(create_mosaics(4)), frames=iter([2, 1])))


@pytest.mark.parametrize("model", ["bilinear", "motion"])
def test_each_frame_has_its_own_orientation(model, load_demosaicer):
    (mosaic,) = create_mosaics(1)
    upright, rotated = load_demosaicer(model).video(
        [mosaic, replace(mosaic, profile=CameraProfile(orientation=6))]
    )
    assert np.array_equal(rotated.pixels, np.rot90(upright.pixels, -1))
