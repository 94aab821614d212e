"""The options that `photo` and `video` jobs share."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from demosaic_cli.io.discovery import list_files
from demosaic_cli.io.input_options import InputOptions
from demosaic_cli.io.writers.formats import WriteOptions
from demosaic_cli.jobs.fingerprint import hash_file, hash_values
from demosaic_cli.settings import Settings


@dataclass(frozen=True)
class JobConfig:
    input_options: InputOptions
    engine: dict[str, Any]
    """Arguments for `Demosaicer`."""
    write_options: WriteOptions
    overwrite: bool
    skip_existing: bool

    @cached_property
    def auxiliary_files(self) -> dict[Path, str]:
        """The weight and calibration files that the job reads, each with the name of its option."""
        options = self.input_options
        sources = {"weights": self.engine["weights"], "dark": options.dark, "flat": options.flat}
        return {
            path: name
            for name, source in sources.items()
            if source
            for path in list_files(Path(source)) or [Path(source)]
            if path.is_file()
        }

    def hash_settings(self, settings: Settings) -> str:
        """Return the digest of `settings` and of the options that determine an output's content.

        Device, precision and tile size are excluded, so that another machine can resume a run.
        """
        return hash_values(
            settings,
            replace(self.input_options, dark=None, flat=None),
            self.write_options,
            [self.engine[name] for name in ("model", "denoise", "ensemble")],
            sorted((name, hash_file(path)) for path, name in self.auxiliary_files.items()),
        )
