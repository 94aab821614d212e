"""Vendors' formats, as minimal files that reach the corresponding code in LibRaw."""

import struct
import time

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from demosaic_cli import Box, DemosaicError, read_raw
from demosaic_cli.core.cfa import NAMED_PATTERNS
from demosaic_cli.io.readers.raw.exif import read_exif_directories
from tests.io.readers.raw.dng_files import render_linear

SAMPLES = np.full((64, 96), 1500, "<u2")


def encode_tiff(tags):
    exif = Image.Exif()
    exif.endian = "<"
    exif.update(tags)
    return exif.tobytes()[6:]


def encode_ifd(entries, offset):
    """Encode `entries`, tuples of tag, type, count and bytes, as an IFD at the file position `offset`."""
    table, values = struct.pack("<H", len(entries)), b""
    for tag, data_type, count, data in entries:
        position = offset + 6 + 12 * len(entries) + len(values)
        table += struct.pack(
            "<HHI4s", tag, data_type, count, struct.pack("<I", position) if len(data) > 4 else data
        )
        values += data
    return table + bytes(4) + values


def write_raw(path, make, model, data=None, maker_notes=(), bits=16, compression=1):
    """Write a TIFF-based RAW file of 96×64 pixels."""
    data = data or SAMPLES.tobytes()
    tags = {Base.Make: make, Base.Model: model, Base.ImageWidth: 96, Base.ImageLength: 64}
    tags |= {Base.BitsPerSample: bits, Base.Compression: compression, Base.PhotometricInterpretation: 32803}
    tags |= {Base.SamplesPerPixel: 1, Base.StripOffsets: 0, Base.StripByteCounts: len(data)}
    notes = encode_ifd(maker_notes, 8)
    if make.startswith("NIKON"):
        header = encode_tiff(tags | {IFD.Exif: {Base.MakerNote: b"Nikon\0\2\x10\0\0II*\0\x08\0\0\0" + notes}})
    else:
        header = encode_tiff(tags | ({IFD.Exif: {Base.MakerNote: notes}} if maker_notes else {}))
        header = (
            header.replace(notes, encode_ifd(maker_notes, header.index(notes))) if maker_notes else header
        )
    path.write_bytes(header + data)
    return path


def encode_nikon_balance(red, blue):
    return 0x000C, 5, 4, struct.pack("<8I", round(red * 100), 100, round(blue * 100), 100, 1, 1, 1, 1)


def test_samples_that_the_camera_has_balanced_are_not_scaled_again(tmp_path):
    # Nikon's sRAW packs two luma and two chroma samples of 12 bits into 6 bytes.
    gray = (1200 | 1200 << 12 | 2048 << 24 | 2048 << 36).to_bytes(6, "little") * (SAMPLES.size // 2)
    balanced, unit = (
        write_raw(
            tmp_path / f"{red}.nef",
            "NIKON CORPORATION",
            "NIKON D810",
            gray,
            [encode_nikon_balance(red, blue)],
            12,
            34713,
        )
        for red, blue in ((2, 1.5), (1, 1))
    )
    pixels = render_linear(balanced)
    assert pixels.min() > 0.1 and np.ptp(pixels) < 1e-3
    np.testing.assert_allclose(pixels, render_linear(unit), atol=1e-3)
    expected_daylight = np.divide(read_raw(unit).profile.daylight, (2, 1, 1.5))
    np.testing.assert_allclose(read_raw(balanced).profile.daylight, expected_daylight, rtol=1e-4)


@pytest.mark.parametrize(("mode", "gains"), [(0, (2, 1, 1.5)), (1, (1, 1, 1))])
def test_multiple_exposure_is_already_balanced(tmp_path, mode, gains):
    notes = [encode_nikon_balance(2, 1.5), (0x00B0, 7, 16, b"0100" + struct.pack(">3I", mode, 2, 1))]
    assert (
        read_raw(
            write_raw(tmp_path / "a.nef", "NIKON CORPORATION", "NIKON D810", None, notes)
        ).profile.as_shot
        == gains
    )


def test_phase_one_black_is_subtracted(tmp_path):
    signal = np.random.default_rng(0).integers(0, 9000, SAMPLES.shape)
    data = (signal + 1024).astype("<u2").tobytes()
    # The sensor's width and height, the image's, the format, the data offset and the black level.
    tags = {0x108: 96, 0x109: 64, 0x10C: 96, 0x10D: 64, 0x10E: 0, 0x10F: 12, 0x21D: 1024}
    entries = b"".join(struct.pack("<4I", tag, 4, 4, value) for tag, value in tags.items())
    content = (
        b"IIIICwaR" + struct.pack("<I", 12 + len(data)) + data + struct.pack("<2I", len(tags), 0) + entries
    )
    (tmp_path / "a.iiq").write_bytes(content + bytes(64))
    mosaic = read_raw(tmp_path / "a.iiq")
    assert np.array_equal(mosaic.samples - mosaic.site_blacks.max(), signal)


@pytest.mark.parametrize(
    ("make", "model", "expected"), [("Panasonic", "DMC-FZ50", 1500), ("SONY", "NEX-5", 0)]
)
def test_zero_is_a_dead_pixel_only_for_panasonic(tmp_path, make, model, expected):
    samples = SAMPLES.copy()
    samples[31, 32] = 0
    assert read_raw(write_raw(tmp_path / "a.rw2", make, model, samples.tobytes())).samples[31, 32] == expected


def test_crop_without_an_origin_is_centered(tmp_path):
    notes = [(0xB02B, 4, 2, struct.pack("<2I", 54, 96))]
    assert read_raw(write_raw(tmp_path / "a.arw", "SONY", "NEX-5", None, notes, 14)).profile.crop == Box(
        5, 0, 54, 96
    )


def test_nikon_high_efficiency_is_named(tmp_path):
    data = b"\xff\x10\xff\x50" + bytes(4000)
    with pytest.raises(DemosaicError, match="unsupported: Nikon's High Efficiency"):
        read_raw(write_raw(tmp_path / "a.nef", "NIKON CORPORATION", "NIKON Z 9", data, (), 14, 34713))


def test_raf_is_an_xtrans_mosaic_with_the_camera_crop(tmp_path):
    cfa, samples = NAMED_PATTERNS["xtrans"], np.random.default_rng(0).integers(0, 4000, (60, 96), np.uint16)
    records = {
        0x100: struct.pack(">2H", 60, 96),
        0x110: struct.pack(">2H", 7, 9),
        0x111: struct.pack(">2H", 48, 72),
        0x121: struct.pack(">2H", 60, 96),
        0x131: np.uint8(cfa.color_indices).tobytes()[::-1],
    }
    table = struct.pack(">I", len(records)) + b"".join(
        struct.pack(">2H", t, len(d)) + d for t, d in records.items()
    )
    jpeg = b"\xff\xd8\xff\xe1\0\0Exif\0\0" + encode_tiff({Base.Make: "FUJIFILM", Base.Model: "X-Test"})
    offsets = np.cumsum([160, len(jpeg), len(table)])
    pointers = struct.pack(">6I", offsets[0], len(jpeg), offsets[1], len(table), offsets[2], samples.nbytes)
    header = (b"FUJIFILMCCD-RAW 0201FF000000X-Test".ljust(84, b"\0") + pointers).ljust(160, b"\0")
    (tmp_path / "a.raf").write_bytes(header + jpeg + table + samples.astype("<u2").tobytes())
    mosaic = read_raw(tmp_path / "a.raf")
    window = mosaic.extract_window(mosaic.image_area)
    assert window.pattern == cfa.shift_origin(7, 9)
    assert np.array_equal(window.samples, samples[7:55, 9:81])


def test_owner_name_is_not_the_artist(tmp_path):
    notes = [(0x0009, 2, 32, b"Owner".ljust(32, b"\0"))]
    metadata = read_raw(
        write_raw(tmp_path / "a.cr2", "Canon", "Canon EOS Test", None, notes)
    ).profile.metadata
    assert metadata.owner_name == "Owner"
    assert "Owner" not in [*metadata.ifd0.values(), *metadata.exif.values()]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda tiff: b"IIRO" + tiff[4:],
        lambda tiff: b"FUJIFILMCCD-RAW " + b"Exif\0\0" + tiff,
        lambda tiff: b"\0\0\0\x18ftypcrx " + b"\0\0\0\0CMT1" + tiff,
    ],
)
def test_exif_is_found_in_each_container(tmp_path, wrap):
    (tmp_path / "file").write_bytes(wrap(encode_tiff({Base.Model: "X"})))
    assert read_exif_directories(tmp_path / "file").ifd0 == {Base.Model: "X"}


def test_canon_lens_name_comes_from_the_maker_notes(data_directory):
    metadata = read_raw(data_directory / "raw/canon_30d.CR2").profile.metadata
    assert metadata.exif[Base.LensModel] == "EF-S18-55mm f/3.5-5.6"


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="the time zone cannot be changed")
@pytest.mark.parametrize("zone", ["UTC0", "JST-9"])
def test_crw_capture_time_is_independent_of_the_time_zone(data_directory, zone):
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("TZ", zone)
            time.tzset()
            metadata = read_raw(data_directory / "raw/canon_s40_glare.CRW").profile.metadata
    finally:
        time.tzset()
    assert metadata.exif[Base.DateTimeOriginal] == "2021:03:26 21:18:06"
