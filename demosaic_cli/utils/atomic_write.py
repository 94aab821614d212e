"""The write path of every output: checked, synced, and published under its name only when complete."""

import io
import os
import secrets
from collections.abc import Buffer, Iterable, Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from demosaic_cli.errors import FileError

FileIds = Set[tuple[int, int]]

_EXISTS_MESSAGE = "already exists; use --overwrite to replace it"


class OutputExistsError(FileError):
    """An output path that is taken, possibly by another process since it was checked."""


class _CheckedFile(io.FileIO):
    """A file that records a failed write, and hides its descriptor.

    Given a descriptor, Pillow and NumPy write to it directly, and can miss a short write.
    """

    error: OSError | None = None

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            self.error = error
            raise


def get_file_ids(paths: Iterable[Path]) -> FileIds:
    """Return the (device, inode) pairs of the existing `paths`, which identify files across links."""
    return {
        (stat_result.st_dev, stat_result.st_ino)
        for stat_result in map(os.stat, filter(os.path.exists, paths))
    }


def check_writable(path: Path, overwrite: bool, inputs: FileIds = frozenset()) -> None:
    """Raise `FileError` if `path` is not writable, is one of `inputs`, or exists without `overwrite`."""
    if not os.path.lexists(path):
        directory = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
        if not (directory.is_dir() and os.access(directory, os.W_OK)):
            raise FileError(path, f"cannot be written: {directory} is not a writable directory")
    elif path.is_dir():
        raise FileError(path, "is a directory")
    elif get_file_ids([path]) & inputs:
        raise FileError(path, "is an input, and inputs are never replaced")
    elif not overwrite:
        raise OutputExistsError(path, _EXISTS_MESSAGE)


@contextmanager
def open_atomically(path: Path, overwrite: bool) -> Iterator[BinaryIO]:
    """Yield a seekable binary file, which becomes `path` on success.

    A failed write raises `FileError` and leaves no file, even if the writer suppresses or wraps the error.
    """
    with write_atomically(path, overwrite) as temporary_path:
        checked_file = _CheckedFile(os.fspath(temporary_path), "x+")
        try:
            with io.BufferedRandom(checked_file) as file:
                yield file
        finally:
            if checked_file.error:
                raise checked_file.error


@contextmanager
def write_atomically(path: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a temporary path, which is synced and renamed to `path` on success, and deleted on failure.

    This is for writers that need a path and check their own writes. Others use `open_atomically`.
    """
    temporary_path = path.with_name(f".demosaic-{secrets.token_hex(6)}.partial")
    try:
        check_writable(path, overwrite)
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield temporary_path
            # Windows syncs only a descriptor that is open for writing, and renames only a closed file.
            with temporary_path.open("r+b") as file:
                os.fsync(file)
            if overwrite:
                temporary_path.replace(path)
            else:
                _rename_exclusively(temporary_path, path)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise FileError(path, f"cannot be written: {error.strerror or error}") from error


def _rename_exclusively(source: Path, target: Path) -> None:
    """Give `source` the name `target`, or raise `OutputExistsError`. Only one process can succeed."""
    try:
        target.hardlink_to(source)
    except OSError:
        # FAT, exFAT and many network shares have no hard links. An exclusive creation reserves the name.
        try:
            target.touch(exist_ok=False)
        except FileExistsError:
            raise OutputExistsError(target, _EXISTS_MESSAGE) from None
        try:
            source.replace(target)
        except BaseException:
            target.unlink()
            raise
