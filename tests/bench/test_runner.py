import csv
import json
from html.parser import HTMLParser
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from demosaic_cli.bench.metrics import compute_psnr, compute_ssim
from demosaic_cli.utils.resources import read_model_card


def read_report():
    return json.loads(Path("scores.json").read_text())


def test_metrics_agree_with_scikit_image(scene):
    noise = np.random.default_rng(0).normal(0, (1, 3, 6), scene.shape)
    result = (scene + noise).clip(0, 255).astype(np.uint8)
    channels = [peak_signal_noise_ratio(scene[..., channel], result[..., channel]) for channel in range(3)]
    pooled = peak_signal_noise_ratio(scene, result)
    assert compute_psnr(result, scene) == pytest.approx((np.mean(channels), pooled, *channels))
    ssim_options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    assert compute_ssim(result, scene) == pytest.approx(
        structural_similarity(scene, result, **ssim_options), abs=1e-6
    )


def test_default_run_evaluates_the_main_methods_and_reports_skipped_images(run_cli, scene):
    Path("set/deep").mkdir(parents=True)
    cv2.imwrite("set/10.png", scene[:99, :121])
    cv2.imwrite("set/deep/2.TIF", scene[:99, :121].astype(np.uint16) * 257)
    cv2.imwrite("set/gray.png", scene[..., 0])
    for junk in ("set/broken.png", "set/._10.png", "set/notes.txt"):
        Path(junk).write_text("junk")
    result = run_cli("bench", "set", "--json", "scores.json")
    assert "Protocol srgb" in result.stdout
    assert [Path(line.split(":")[0]).name for line in result.stderr.splitlines()] == [
        "broken.png",
        "gray.png",
    ]
    assert read_report()["protocol"] == "srgb"
    results = {entry["model"]: entry for entry in read_report()["results"]}
    assert results["fast"]["psnr"] > results["malvar"]["psnr"] > results["bilinear"]["psnr"]
    image_8_bit, image_16_bit = results["rrdbnet"]["images"]
    assert (image_8_bit["name"], image_16_bit["name"]) == ("10.png", "deep/2.TIF")
    assert image_8_bit["cpsnr"] == pytest.approx(image_16_bit["cpsnr"], abs=0.02)
    assert "already exists" in run_cli("bench", "set", "--json", "scores.json", status=1).stderr


@pytest.mark.parametrize(("protocol", "published"), [("srgb", 34.88), ("sensor", 33.41)])
def test_malvar_psnr_matches_colour_demosaicing(run_cli, data_directory, protocol, published):
    run_cli(
        "bench",
        data_directory / "test/mcmaster",
        "-m",
        "malvar",
        "--protocol",
        protocol,
        "--json",
        "scores.json",
    )
    assert read_report()["results"][0]["psnr"] == pytest.approx(published, abs=0.05)


@pytest.mark.parametrize(
    ("model", "protocol", "name"),
    [*product(["fast"], ["srgb", "sensor"], ["kodak", "mcmaster"]), ("rrdbnet", "srgb", "mcmaster")],
)
def test_model_cards_match_the_test_set_scores(run_cli, data_directory, model, protocol, name):
    run_cli(
        "bench", data_directory / "test" / name, "-m", model, "--protocol", protocol, "--json", "scores.json"
    )
    assert read_report()["results"][0]["psnr"] == pytest.approx(
        read_model_card(model)["psnr"][protocol][name], abs=0.05
    )


@pytest.mark.parametrize(("protocol", "published"), [("srgb", 35.65), ("sensor", 32.54), ("noisy", 23.64)])
def test_libraw_psnr_matches_standalone_libraw(run_cli, data_directory, protocol, published):
    run_cli(
        "bench",
        data_directory / "test/mcmaster",
        "-m",
        "libraw-ahd",
        "--protocol",
        protocol,
        "--json",
        "scores.json",
    )
    assert read_report()["results"][0]["psnr"] == pytest.approx(published, abs=0.1)


def test_saved_results_and_borders(run_cli, scene):
    degraded = scene ^ 1
    degraded[:3] = 0
    for name, image in {
        "set/a/1.png": scene,
        "theirs/a/1.tif": degraded,
        "small/a/1.png": scene[1:],
    }.items():
        Path(name).parent.mkdir(parents=True)
        cv2.imwrite(name, image)
    run_cli(
        "bench", "set", "--results", "mine=theirs", "-m", "libraw-vng", "--border", 3, "--json", "scores.json"
    )
    libraw, saved = read_report()["results"]
    assert libraw["psnr"] > 30
    assert (saved["model"], saved["megapixels_per_second"]) == ("mine", None)
    assert saved["psnr"] == pytest.approx(20 * np.log10(255))
    assert "is 256x191, but" in run_cli("bench", "set", "--results", "x=small", status=1).stderr
    assert "found 0" in run_cli("bench", "set", "--results", "x=theirs/a", status=1).stderr


def test_names_are_escaped_in_every_format(run_cli, scene):
    name = '=1+1 <script>"a|b" *c*.png'
    Path("set").mkdir()
    cv2.imwrite(f"set/{name}", scene)
    files = ("--json", "scores.json", "--csv", "a.csv", "--markdown", "a.md", "--report", "a.html")
    assert name in run_cli("bench", "set", "-m", "hue", "--results", "<b>=set", "--per-image", *files).stdout
    assert read_report()["results"][0]["images"][0]["name"] == name
    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert [row["image"] for row in rows] == ["", f"'{name}"] * 2
    assert r'| =1+1 \<script\>"a\|b" \*c\*.png | hue |' in Path("a.md").read_text()
    page, tags, text = HTMLParser(), [], []
    page.handle_starttag, page.handle_data = lambda tag, attributes: tags.append(tag), text.append
    page.feed(Path("a.html").read_text())
    assert (tags.count("img"), tags.count("circle"), tags.count("script"), tags.count("b")) == (5, 1, 0, 0)
    assert name in "".join(text)
