"""Selection of readers, and extension of the registry."""

import sys
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from PIL import Image

from demosaic_cli import DemosaicError, InputOptions, open_clip
from demosaic_cli.io.readers import registry
from demosaic_cli.io.readers.base import IndexedReader, StoredFrame

SAMPLES = np.arange(64, dtype=np.uint8).reshape(8, 8)


class NpyReader(IndexedReader):
    def read_frame_sizes(self, path):
        return [frame.shape for frame in np.load(path)]

    def read_frame(self, path, index):
        return StoredFrame(path, np.load(path)[index], "GRBG")


def test_one_entry_adds_a_format_to_discovery_and_opening(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "demosaic_cli.io.readers.npy", SimpleNamespace(NpyReader=NpyReader))
    monkeypatch.setattr(
        registry, "READERS", (registry.ReaderSpec("npy:NpyReader", {".npy"}), *registry.READERS)
    )
    for index in range(2):
        np.save(tmp_path / f"{index}.npy", np.stack([SAMPLES + 2 * index, SAMPLES + 2 * index + 1]))
    clip = open_clip(tmp_path)
    assert [mosaic.samples[0, 0] for mosaic in clip.read(range(clip.length))] == [0, 1, 2, 3]


def test_raw_reader_opens_raw_tiffs_and_unknown_suffixes(tmp_path, make_dng):
    tifffile.imwrite(tmp_path / "plain.tif", SAMPLES)
    paths = [tmp_path / "plain.tif", make_dng("camera.tif"), make_dng("camera.unknown")]
    names = [type(registry.open_reader([path], InputOptions())).__name__ for path in paths]
    assert names == ["ImageReader", "RawReader", "RawReader"]


@pytest.mark.parametrize("suffix", ["png", "pgm", "bmp", "tif"])
def test_pillow_pixel_limit_does_not_apply_to_lossless_mosaics(tmp_path, monkeypatch, suffix):
    Image.fromarray(SAMPLES).save(tmp_path / f"a.{suffix}")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4)
    assert np.array_equal(open_clip(tmp_path, options=InputOptions("RGGB")).probes[0].samples, SAMPLES)


def test_jpeg_over_the_pillow_pixel_limit_names_the_limit(tmp_path, monkeypatch):
    Image.fromarray(SAMPLES).save(tmp_path / "a.jpg")
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 4)
    with pytest.raises(DemosaicError, match="MAX_IMAGE_PIXELS"):
        open_clip(tmp_path)
