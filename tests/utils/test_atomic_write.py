"""Publication of a file: synced first, exclusive, and never partial."""

import errno
import os
from contextlib import suppress
from pathlib import Path

import pytest

from demosaic_cli.errors import FileError
from demosaic_cli.utils.atomic_write import OutputExistsError, open_atomically
from tests.helpers import limit_file_size


@pytest.fixture(params=["hard links", "no hard links"])
def path(request, tmp_path, monkeypatch):
    def reject_link(*arguments):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "no hard links":
        monkeypatch.setattr(Path, "hardlink_to", reject_link)
    return tmp_path / "a.bin"


@pytest.mark.parametrize("overwrite", [False, True])
def test_file_is_complete_and_synced_before_it_has_its_name(path, monkeypatch, overwrite):
    states = []
    monkeypatch.setattr(os, "fsync", lambda file: states.append((file.read(), path.exists())))
    with open_atomically(path, overwrite) as file:
        file.write(b"data")
    assert states == [(b"data", False)]
    assert [(entry, entry.read_bytes()) for entry in path.parent.iterdir()] == [(path, b"data")]


def test_file_that_appears_during_the_write_is_kept(path, monkeypatch):
    monkeypatch.setattr(os, "fsync", lambda file: path.write_bytes(b"other process"))
    with pytest.raises(OutputExistsError), open_atomically(path, overwrite=False) as file:
        file.write(b"data")
    assert [entry.read_bytes() for entry in path.parent.iterdir()] == [b"other process"]


def test_write_error_that_a_library_suppresses_is_still_an_error(tmp_path):
    with (
        pytest.raises(FileError, match="File too large"),
        limit_file_size(1000),
        open_atomically(tmp_path / "a.bin", overwrite=False) as file,
        suppress(OSError),
    ):
        file.write(bytes(2**20))
    assert not list(tmp_path.iterdir())
