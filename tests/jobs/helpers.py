"""Helpers for the tests of jobs."""

import sys
from pathlib import Path

COMMAND = (sys.executable, "-m", "demosaic_cli")
MALVAR_OPTIONS = ("-m", "malvar", "--pattern", "RGGB")


def read_files(directory="."):
    """Return the content of each file below `directory`, by relative path in sorted order."""
    paths = {path.relative_to(directory).as_posix(): path for path in Path(directory).rglob("*")}
    return {name: path.read_bytes() for name, path in sorted(paths.items()) if path.is_file()}


def list_files(directory="."):
    return list(read_files(directory))
