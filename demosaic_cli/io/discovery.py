"""Resolving file names, directories and globs to input files."""

import glob
import re
from collections import Counter, deque
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from natsort import natsorted, ns

from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.base import is_pipe
from demosaic_cli.io.readers.registry import PREVIEW_WEIGHT, SENSOR_WEIGHT, FormatFamily, get_format_family
from demosaic_cli.io.suffixes import IMAGE_SUFFIXES
from demosaic_cli.io.writers.formats import FORMATS

_DECIMAL_FRACTION = re.compile(r"(?<=\d\.)\d+$|(?<=\d\.)\d+(?=[^\d.])")
_SHELL_SORT_KEYS = (str, str.casefold, lambda name: re.sub(r"[\W_]", "", name).casefold())
"""The collations in which shells expand a glob."""


def sort_naturally(paths: Iterable[Path]) -> list[Path]:
    """Sort `paths` case-insensitively, comparing integers and decimal fractions as numbers."""
    paths = list(paths)
    width = _get_fraction_width(paths)

    def get_key(path: Path) -> tuple[str, str, str]:
        stem = _DECIMAL_FRACTION.sub(lambda match: match[0].ljust(width, "0"), path.stem)
        return str(path.parent), stem, path.suffix

    return natsorted(paths, key=get_key, alg=ns.IGNORECASE)


def _get_fraction_width(paths: Sequence[Path]) -> int:
    """Return the most digits of a decimal fraction in the stems of `paths`, or 0 if they are counters.

    A counter (`take2.9`, `take2.10`) reaches a trailing zero, which a fraction has only at a fixed width.
    """
    fractions = {digits for path in paths for digits in _DECIMAL_FRACTION.findall(path.stem)}
    is_counter = any(digits.endswith("0") for digits in fractions - {"0"})
    widths = set(map(len, fractions))
    return 0 if is_counter or len(widths) < 2 else max(widths)


def list_files(
    source: Path, recursive: bool = False, on_error: Callable[[FileError], None] | None = None
) -> list[Path] | None:
    """List the non-hidden files of the directory or glob `source`. Return None if it is neither.

    `recursive` visits each subdirectory once, also through links. An unreadable one is passed to `on_error`,
    and is raised by default.
    """
    if is_pipe(source):
        return None
    if not source.is_dir():
        is_glob = not source.exists() and glob.has_magic(str(source))
        entries = [Path(name) for name in glob.glob(str(source))] if is_glob else []  # noqa: PTH207
        return [path for path in entries if not path.is_dir()] if entries else None
    # A link to a parent would add files from outside `source`.
    files, pending, visited = [], deque([source]), set(source.resolve().parents)
    while pending:
        directory = pending.popleft()
        if (target := directory.resolve()) in visited:
            continue
        visited.add(target)
        try:
            entries = sorted(path for path in directory.iterdir() if not path.name.startswith("."))
        except OSError as error:
            if on_error is None or directory == source:
                raise FileError(directory, error) from error
            on_error(FileError(directory, error))
            continue
        for path in entries:
            if not path.info.is_dir():
                files.append(path)
            elif recursive:
                # Links come last, so that a directory is listed under its own name.
                (pending.append if path.info.is_symlink() else pending.appendleft)(path)
    return files


def resolve_frame_files(
    sources: Sequence[Path], headerless: bool, name_suffixes: Sequence[str], notes: list[str] | None = None
) -> list[Path]:
    """Expand `sources` to the files of one clip, and append to `notes` which input formats were ignored.

    The order of `sources` is kept, unless it is alphabetical, as from a shell's glob: then it is natural.
    `headerless` and `name_suffixes` are as for `select_photo_files`.
    """
    names = [str(source) for source in sources]
    if any(names == sorted(names, key=key) for key in _SHELL_SORT_KEYS):
        sources = sort_naturally(sources)
    paths: list[Path] = []
    ignored: list[Path] = []
    for source in sources:
        if (files := list_files(source)) is None:
            paths.append(source)
            continue
        if not (frames := _select_frames(sort_naturally(files), headerless, name_suffixes, ignored)):
            raise FileError(source, "contains no RAW files, mosaics or videos")
        paths += _select_sequence(frames, ignored)
    if len(sources) > 1 and not any(map(is_pipe, paths)):
        # A glob expanded by the shell includes sidecars, but a missing file must still be an error.
        if missing := [path for path in paths if not path.exists()]:
            return missing
        paths = _select_frames(paths, headerless, name_suffixes, ignored) or paths
    if ignored and notes is not None:
        others = f" and {len(ignored) - 1} more" if len(ignored) > 1 else ""
        notes.append(f"ignored {ignored[0].name}{others}, in a different format than {paths[0].name}")
    return paths


def select_photo_files(paths: Sequence[Path], headerless: bool, name_suffixes: Sequence[str]) -> list[Path]:
    """Return the `paths` in sensor formats or, without any, in the most common family, in natural order.

    Hidden files are excluded, and so are earlier outputs: files named after another of `paths` plus one of
    `name_suffixes`. `headerless` selects among headerless files only.
    """
    families = _group_by_family(paths, headerless, name_suffixes)
    selected = [family for family in families if family.weight == SENSOR_WEIGHT]
    if families and not selected:
        selected = [_select_family(families)]
    return sort_naturally(path for family in selected for path in families[family])


def _group_by_family(
    paths: Sequence[Path], headerless: bool, name_suffixes: Sequence[str]
) -> dict[FormatFamily, list[Path]]:
    """Group the `paths` that have an input format, in their order, except hidden files and outputs."""
    families: dict[FormatFamily, list[Path]] = {}
    stems = {(path.parent, stem) for path in paths for stem in (path.stem, f"{path.stem}-{path.suffix[1:]}")}
    for path in paths:
        family = get_format_family(path, headerless)
        if family and not (path.name.startswith(".") or _is_output(path, stems, name_suffixes)):
            families.setdefault(family, []).append(path)
    return families


def _select_family(families: dict[FormatFamily, list[Path]]) -> FormatFamily:
    return max(sorted(families), key=lambda family: family.weight * len(families[family]))


def _select_frames(
    paths: Sequence[Path], headerless: bool, name_suffixes: Sequence[str], ignored: list[Path]
) -> list[Path]:
    """Return the `paths` of the preferred family, in one format per stem. Append the rest to `ignored`."""
    if not (families := _group_by_family(paths, headerless, name_suffixes)):
        return []
    candidates = families.pop(_select_family(families))
    ignored += [path for family in families if family.weight != PREVIEW_WEIGHT for path in families[family]]
    suffix = _get_main_suffix(candidates)
    stems = {path.with_suffix("") for path in candidates if path.suffix.lower() == suffix}
    copies = {path for path in candidates if path.suffix.lower() != suffix and path.with_suffix("") in stems}
    ignored += sorted(copies)
    return [path for path in candidates if path not in copies]


def _select_sequence(paths: list[Path], ignored: list[Path]) -> list[Path]:
    """Return `paths` without images, such as a poster, that differ from the frames in format and naming."""
    suffix = _get_main_suffix(paths)
    if suffix not in IMAGE_SUFFIXES:
        return paths
    templates = {path: re.sub(r"\d+", "0", path.stem) for path in paths}
    frame_templates = {templates[path] for path in paths if path.suffix.lower() == suffix}
    ignored += [path for path in paths if templates[path] not in frame_templates]
    return [path for path in paths if templates[path] in frame_templates]


def _get_main_suffix(paths: Sequence[Path]) -> str:
    return Counter(path.suffix.lower() for path in paths).most_common(1)[0][0]


def _is_output(path: Path, stems: set[tuple[Path, str]], name_suffixes: Sequence[str]) -> bool:
    """Return whether `path` has an output format, and a (directory, stem) of `stems` plus a name suffix."""
    input_stems = (path.stem.removesuffix(suffix) for suffix in name_suffixes if path.stem.endswith(suffix))
    is_writable = any(path.suffix in entry.suffixes for entry in FORMATS.values())
    return is_writable and any((path.parent, stem) in stems for stem in input_stems)


def find_numbering_gaps(paths: Sequence[Path]) -> list[str]:
    """Return missing numbers (`7`, `12-15`) between adjacent `paths` whose stems differ in one integer."""
    if _get_fraction_width(paths):
        return []
    gaps = []
    for pair in pairwise(re.split(r"(\d+)", path.stem) for path in paths):
        changed = [parts for parts in zip(*pair, strict=False) if parts[0] != parts[1]]
        if len(changed) == 1 and all(map(str.isdecimal, changed[0])):
            first, last = int(changed[0][0]) + 1, int(changed[0][1]) - 1
            if first <= last:
                gaps.append(str(first) if first == last else f"{first}-{last}")
    return gaps
