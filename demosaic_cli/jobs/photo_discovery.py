"""Discovery of the photos on a memory card, or in any directory of mixed files."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from demosaic_cli.errors import FileError
from demosaic_cli.io.discovery import is_pipe, list_files, select_photo_files
from demosaic_cli.jobs.protection import is_own_output
from demosaic_cli.pipeline.input import OUTPUT_NAME_SUFFIXES


class DiscoveryResult(NamedTuple):
    directories: dict[Path, Path]
    """Maps each photo to its directory, relative to the input directory."""
    ignored_count: int
    errors: list[FileError]


def find_photos(
    inputs: Iterable[Path], recursive: bool, headerless: bool, is_sharded: bool
) -> DiscoveryResult:
    """List the photos in `inputs`. Earlier outputs are excluded, so the list is stable while jobs write.

    In a directory with RAW files, only those are included. Explicitly named files always are, except that
    with `is_sharded`, outputs among other files are excluded: a shell's glob may match other shards' outputs.
    """
    directories, ignored_count, errors = {}, 0, list[FileError]()
    for source in inputs:
        try:
            if is_pipe(source):
                raise FileError(source, "is a pipe, which only `demosaic video` reads")
            files = list_files(source, recursive, errors.append)
        except FileError as error:
            errors.append(error)
            continue
        if files is None:
            directories[source] = Path()
            continue
        candidates = [path for path in files if not is_own_output(path)]
        photos = select_photo_files(candidates, headerless, OUTPUT_NAME_SUFFIXES)
        if not photos:
            hint = "" if recursive else "; for its subdirectories, use --recursive"
            errors.append(FileError(source, f"contains no RAW files or mosaics{hint}"))
        directories |= {
            path: path.parent.relative_to(source) if source.is_dir() else Path() for path in photos
        }
        ignored_count += len(files) - len(photos)
    if is_sharded and (
        originals := {path: name for path, name in directories.items() if not is_own_output(path)}
    ):
        directories, ignored_count = originals, ignored_count + len(directories) - len(originals)
    return DiscoveryResult(directories, ignored_count, errors)
