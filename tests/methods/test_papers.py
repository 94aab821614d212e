"""Comparisons of the methods with their papers and reference implementations."""

import json
import warnings
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest

from demosaic_cli import Mosaic, Settings
from demosaic_cli.bench.metrics import compute_psnr
from demosaic_cli.bench.simulate import sample_cfa
from demosaic_cli.core.cfa import BAYER_PATTERNS
from demosaic_cli.methods.registry import METHODS
from demosaic_cli.utils.resources import read_model_card
from tests.methods.card_scores import CARD_TOLERANCE_DB, measure_scene_psnr

UINT8_SETTINGS = Settings(depth=8)


@pytest.fixture
def read_verified_scores(load_demosaicer):
    """Return a reader of a card's Kodak and McMaster PSNR, which first runs the model against the card."""

    def read_scores(model):
        scores = read_model_card(model)["psnr"]["srgb"]
        psnr = measure_scene_psnr(load_demosaicer(model), "srgb")
        assert psnr == pytest.approx(scores["generated"], abs=CARD_TOLERANCE_DB), model
        return np.array([scores["kodak"], scores["mcmaster"]])

    return read_scores


@pytest.mark.parametrize("pattern", BAYER_PATTERNS)
@pytest.mark.parametrize(("model", "reference_name"), [("bilinear", "bilinear"), ("malvar", "Malvar2004")])
def test_linear_filters_agree_with_colour_demosaicing(model, reference_name, pattern, load_demosaicer, scene):
    with warnings.catch_warnings(action="ignore"):
        import colour_demosaicing

    samples = sample_cfa(scene, pattern)
    expected = getattr(colour_demosaicing, f"demosaicing_CFA_Bayer_{reference_name}")(
        samples / 255, pattern
    ).clip(0, 1)
    actual = load_demosaicer(model)(Mosaic(samples, pattern)).pixels / 65535
    assert np.abs(actual - expected)[2:-2, 2:-2].max() < 2e-5


@pytest.mark.parametrize(
    ("model", "parameters", "tolerance"),
    [
        ("rrdbnet", 419_852, 0),
        ("rrdbnet-large", 2_167_564, 0),
        ("identity-bypass", 493_071, 0),
        ("bilinear-bypass", 493_071, 0),
        ("excite-squeeze-0", 498, 0),
        ("excite-squeeze-1", 4_908, 0),
        ("resnet-squeeze", 27_635, 0),
        ("autoencoder-resnet-squeeze", 28_637, 0),
        ("dbpn", 494_919, 0.05),
        ("rbpn2", 1_195_531, 0.05),
        ("rbpn4", 413_563, 0.05),
    ],
)
def test_parameter_counts_match_papers(model, parameters, tolerance):
    parameter_count = sum(parameter.numel() for parameter in METHODS[model].build().parameters())
    assert parameter_count == pytest.approx(parameters, rel=tolerance)


@pytest.mark.parametrize(
    ("model", "published"),
    [
        ("rrdbnet", (41.569, 38.991)),
        ("rrdbnet-large", (41.250, 39.029)),
        ("dbpn", (40.583, 38.613)),
        ("identity-bypass", (38.139, 36.096)),
        ("bilinear-bypass", (40.320, 38.054)),
    ],
)
def test_psnr_is_at_least_fischers(model, published, read_verified_scores):
    assert all(read_verified_scores(model) >= published)


@pytest.mark.parametrize(
    ("model", "gain"),
    [
        ("excite-squeeze-0", -0.06),
        ("excite-squeeze-1", 1.93),
        ("excite-squeeze-2", 1.61),
        ("resnet-squeeze", 0.75),
        ("autoencoder-resnet-squeeze", 0.06),
    ],
)
def test_gain_is_at_least_nkansah_and_archilas(model, gain, read_verified_scores):
    assert (read_verified_scores(model) - read_verified_scores("bilinear"))[0] >= gain


def test_large_rrdbnet_dominates_rrdbnet(read_verified_scores):
    gains = read_verified_scores("rrdbnet-large") - read_verified_scores("rrdbnet")
    assert gains.max() > 0 <= gains.min()


@pytest.mark.parametrize(("pattern", "wrong_pattern"), [("RGGB", "GRBG"), ("GBRG", "BGGR")])
def test_pattern_blind_depends_only_on_red_row_parity(pattern, wrong_pattern, load_demosaicer, scene):
    mosaic = Mosaic(sample_cfa(scene, pattern), pattern)
    correct_pattern_output, wrong_pattern_output = (
        load_demosaicer("pattern-blind")(variant, UINT8_SETTINGS).pixels
        for variant in (mosaic, replace(mosaic, pattern=wrong_pattern))
    )
    assert np.array_equal(correct_pattern_output, wrong_pattern_output)
    assert (
        compute_psnr(correct_pattern_output, scene).psnr
        > compute_psnr(load_demosaicer("malvar")(mosaic, UINT8_SETTINGS).pixels, scene).psnr + 2
    )


def test_bench_withholds_the_pattern_from_pattern_blind(run_cli, scene):
    """The inferred pattern must be wrong for either an image or its copy with red and blue swapped."""
    Path("set").mkdir()
    cv2.imwrite("set/a.png", scene)
    cv2.imwrite("set/b.png", scene[..., ::-1])
    run_cli("bench", "set", "-m", "pattern-blind", "--json", "scores.json")
    min_psnr, max_psnr = sorted(
        image["psnr"] for image in json.loads(Path("scores.json").read_text())["results"][0]["images"]
    )
    assert max_psnr > min_psnr + 4
