"""Derivation of output paths from input paths."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from demosaic_cli.errors import SettingError

STANDARD_STREAM = "-"
RGB_LABEL = "rgb"
"""Replaces the model's name in the default output name of an input that holds no mosaic."""


def is_file_name(output: str) -> bool:
    """Return True for `out.png`; False for `out`, `2027.01.02`, `out.png/` and existing directories."""
    return bool(re.search(r"[^/\\]\.[A-Za-z][A-Za-z0-9]{1,3}$", output)) and not Path(output).is_dir()


def format_frame_name(index: int) -> str:
    return f"{index:06}"


def append_frame_number(target: Path, index: int) -> Path:
    """Return the output path of frame `index` of a multi-frame source."""
    return target.with_stem(f"{target.stem}-{format_frame_name(index)}")


def normalize_name(name: str) -> str:
    """Fold case and Unicode composition, as the file systems of macOS, Windows and memory cards may."""
    return unicodedata.normalize("NFC", name).casefold()


def normalize_path(path: Path) -> str:
    """Return a key that is equal for all paths that may name the same directory entry."""
    return normalize_name(os.path.realpath(path))


def assign_output_paths(
    directories: Mapping[Path, Path], output: str | None, label: str, suffix: str
) -> dict[Path, Path]:
    """Map each source to its preferred output path. Sources with the same stem keep their suffix in the name.

    `directories` maps each source to its subdirectory of `output`. Without `output`, the path is beside the
    source and ends in `label`. Sources with the same name in different directories may share a path.
    """
    sources = list({os.path.realpath(source): source for source in directories}.values())
    if output and is_file_name(output):
        if len(sources) > 1:
            raise SettingError(
                f"--output must be a directory for {len(sources)} inputs, got the file {output}"
            )
        return dict.fromkeys(sources, Path(output))

    def build_path(source: Path, stem: str) -> Path:
        return (
            Path(output, directories[source], stem + suffix)
            if output
            else source.parent / f"{stem}-{label}{suffix}"
        )

    keys = {source: normalize_path(build_path(source, source.stem)) for source in sources}
    suffix_counts = Counter(key for key, _ in {(keys[source], source.suffix.lower()) for source in sources})
    return {
        source: build_path(
            source, f"{source.stem}-{source.suffix[1:]}" if suffix_counts[key] > 1 else source.stem
        )
        for source, key in keys.items()
    }
