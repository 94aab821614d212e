"""Access to the packaged weight files and model cards."""

import tomllib
from importlib import resources
from pathlib import Path
from typing import Any


def get_resource_path(name: str) -> Path:
    return Path(str(resources.files("demosaic_weights") / name))


def read_model_card(model: str) -> dict[str, Any]:
    """Read the card of `model`: its scores and, for a network, its training details."""
    return tomllib.loads(get_resource_path(f"{model}.toml").read_text(encoding="utf-8"))


def get_score_table_name(cfa_family: str) -> str:
    """Return the key of a card's PSNR for mosaics of `cfa_family`, by protocol and then by test set."""
    return "psnr" if cfa_family == "bayer" else f"psnr_{cfa_family}"
