"""The levels and patterns of clips and batches: each frame's own tags, and one inference for all frames."""

import json
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
import tifffile
from click.testing import CliRunner

from demosaic_cli import InputOptions, Settings, open_clip
from demosaic_cli.bench.protocols import PROTOCOLS
from demosaic_cli.bench.simulate import sample_cfa, simulate_mosaic
from demosaic_cli.cli import cli
from demosaic_cli.core.cfa import parse_pattern
from demosaic_cli.pipeline.input_inference import settle_batch_options


@pytest.fixture
def signal(scene):
    """An RGGB mosaic from 0 to 1."""
    samples = sample_cfa(scene[:64, :96], "RGGB") + np.random.default_rng(0).random((64, 96))
    return ((samples - samples.min()) / np.ptp(samples)) ** 2


def write_png(path, samples):
    cv2.imwrite(str(path), np.rint(samples).astype(np.uint16))
    return path


def test_each_frame_is_developed_with_its_own_tags(tmp_path, make_dng, scene, load_demosaicer):
    base = simulate_mosaic(scene[:48, :64], PROTOCOLS["sensor"])
    signal = base.samples - int(base.black)
    paths = [
        make_dng("0.dng", base),
        make_dng("1.dng", replace(base, samples=signal + 2048, black=2048, white=base.white + 1536)),
        make_dng(
            "2.dng", replace(base, samples=base.samples * 4, black=base.black * 4, white=base.white * 4)
        ),
        make_dng("3.dng", replace(base, samples=signal // 2 + 512), baseline_exposure=1),
        make_dng("4.dng", base, orientation=3),
    ]
    images = load_demosaicer("bilinear").video(open_clip(*paths), Settings(depth=8))
    first, *others, rotated = (image.pixels.astype(int) for image in images)
    assert np.abs(np.array([*others, rotated[::-1, ::-1]]) - first).max() <= 1


def test_one_bright_frame_sets_the_bit_depth_of_the_clip(tmp_path, signal):
    for index in range(20):
        write_png(tmp_path / f"{index}.png", signal * (4000 if index == 1 else 900))
    clip = open_clip(tmp_path, options=InputOptions("RGGB"))
    assert {frame.white for frame in clip.read(range(20))} == {4095}


def test_batch_shares_one_bit_depth_among_files_that_record_none(tmp_path, signal):
    paths = [write_png(tmp_path / f"{peak}.png", signal * peak) for peak in (1000, 4000, 9000)]
    cv2.imwrite(str(tmp_path / "8-bit.png"), (signal * 255).astype(np.uint8))
    tifffile.imwrite(tmp_path / "normalized.tif", signal.astype(np.float32))
    (tmp_path / "corrupt.png").write_text("junk")
    paths += [tmp_path / "8-bit.png", tmp_path / "normalized.tif"]
    options = settle_batch_options([tmp_path / "corrupt.png", *paths], InputOptions("RGGB"))
    assert [open_clip(path, options=options).probes[0].white for path in paths] == [16383] * 3 + [255, 1]


def test_batch_does_not_decode_camera_files(make_dng, monkeypatch):
    paths, opened = [make_dng("a.dng"), make_dng("b.dng")], []
    monkeypatch.setattr(
        "demosaic_cli.pipeline.input_inference.open_reader", lambda *args: opened.append(args)
    )
    assert settle_batch_options(paths, InputOptions()) == InputOptions()
    assert not opened


@pytest.mark.parametrize("bits", [10, 12, 14])
@pytest.mark.parametrize("exposure", [0.24, 0.1, 0.01])
@pytest.mark.parametrize("is_scaled", [False, True])
def test_samples_at_the_top_of_16_bits_are_recognized(tmp_path, signal, bits, exposure, is_scaled):
    factor = 65535 / (2**bits - 1) if is_scaled else 2 ** (16 - bits)
    peak = max(exposure * 2**bits, 40)
    path = write_png(tmp_path / "a.png", np.rint(signal * peak) * factor)
    is_ambiguous = (bits, exposure) == (14, 0.01)  # These equal 8 bits that are shifted to 10.
    assert open_clip(path).probes[0].white == (1023 if is_ambiguous else 65535)


def test_top_alignment_is_recognized_when_the_significant_bits_are_given(tmp_path, signal):
    (np.rint(signal * 3000).astype("<u2") << 4).tofile(tmp_path / "a.raw")
    assert (
        open_clip(tmp_path / "a.raw", options=InputOptions(bits=12, size=(96, 64))).probes[0].white == 65535
    )


@pytest.mark.parametrize(("peak", "expected"), [(1.5, 1), (250, 255), (4000, 4095), (70000, 65535)])
def test_white_level_of_floats_is_inferred(tmp_path, signal, peak, expected):
    tifffile.imwrite(tmp_path / "a.tif", (signal * peak).astype(np.float32))
    assert open_clip(tmp_path / "a.tif").probes[0].white == expected


@pytest.mark.parametrize(
    ("pedestal", "black", "is_reported"), [(256, None, True), (256, 256, False), (0, None, False)]
)
def test_black_pedestal_is_reported(tmp_path, signal, pedestal, black, is_reported):
    signal[:16, :16] = 0
    path = write_png(tmp_path / "a.png", pedestal + signal * 3000)
    notes = [note for note in open_clip(path, options=InputOptions(black=black)).notes if "--black" in note]
    assert ["use --black 256" in note for note in notes] == [True] * is_reported


@pytest.mark.parametrize("text", ["xtrans", "Quad-GBRG", "RGGR/GBBG/GBBG/RGGR", "bggr"])
def test_info_accepts_and_detects_every_family(run_cli, scene, text):
    pattern = parse_pattern(text)
    write_png("a.png", simulate_mosaic(scene, PROTOCOLS["sensor"], pattern).samples - 512)
    given, inferred = (
        json.loads(run_cli("info", "a.png", "--json", *flags).stdout) for flags in (["--pattern", text], [])
    )
    assert given["pattern"] == pattern
    assert inferred["pattern"] in (pattern, pattern.swap_red_blue())
    assert np.allclose(given["white_balance"], (2, 1, 1.54), rtol=0.05)


def test_headerless_clip_that_fades_in_is_probed_over_its_length(tmp_path, signal):
    np.array([signal * 100 * index for index in range(30)], "<u2").tofile(tmp_path / "a.raw")
    clip = open_clip(tmp_path / "a.raw", options=InputOptions("RGGB", bits=12, size=(96, 64)))
    assert clip.probes[-1].samples.max() == 2900


def test_piped_frames_equal_the_same_frames_from_a_file(run_cli, signal):
    rng = np.random.default_rng(0)
    frames = [signal * np.tile(rng.uniform(2000, 4000, (2, 2)), (32, 48)) for _ in range(12)]
    np.array(frames, "<u2").tofile("frames.raw")
    flags = [
        "--size",
        "96x64",
        "--bits",
        "12",
        "--pattern",
        "RGGB",
        "-m",
        "malvar",
        "--depth",
        "8",
        "-o",
        "-",
    ]
    piped = CliRunner().invoke(cli, ["video", "-", *flags], input=Path("frames.raw").read_bytes())
    assert len(piped.stdout_bytes) == 12 * 64 * 96 * 3
    assert piped.stdout_bytes == run_cli("video", "frames.raw", *flags).stdout_bytes
