"""Fingerprints, which record in each output image the source and the settings that produced it."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from demosaic_cli.core.profile import CameraProfile
from demosaic_cli.errors import FileError
from demosaic_cli.io.writers.fingerprint import read_fingerprint

DIGEST_LENGTH = 16
BLOCK_BYTES, MAX_BLOCK_COUNT = 2**20, 256


class Fingerprint(NamedTuple):
    """Two digests of `DIGEST_LENGTH` hexadecimal digits."""

    source: str
    settings: str

    @classmethod
    def read_from(cls, path: Path) -> Fingerprint | None:
        """Return the fingerprint that is stored in the file `path`, if it has one."""
        text = read_fingerprint(path)
        return cls(text[:DIGEST_LENGTH], text[DIGEST_LENGTH:]) if text else None

    def store_in(self, profile: CameraProfile, **metadata: Any) -> CameraProfile:
        """Return `profile` with this fingerprint and the further `ExifMetadata` fields `metadata`."""
        return replace(profile, metadata=profile.metadata._replace(fingerprint="".join(self), **metadata))

    def derive_for_frame(self, *identifiers: object) -> Fingerprint:
        """Return the fingerprint of one frame of a multi-frame source."""
        return self._replace(settings=hash_values(self.settings, *identifiers))


def hash_values(*values: object) -> str:
    """Return the digest of `values`, whose `repr` must not vary between processes."""
    return hashlib.sha256(ascii(values).encode()).hexdigest()[:DIGEST_LENGTH]


def hash_file(path: Path) -> str:
    """Return the digest of the content of `path`, which is independent of its name and location.

    A file of more than `MAX_BLOCK_COUNT` blocks is represented by its size and that many evenly spaced ones.
    """
    try:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            digest = hashlib.sha256(size.to_bytes(8))
            for offset in range(0, size, max(BLOCK_BYTES, (size - BLOCK_BYTES) // (MAX_BLOCK_COUNT - 1))):
                file.seek(offset)
                digest.update(file.read(BLOCK_BYTES))
    except OSError as error:
        raise FileError(path, error) from error
    return digest.hexdigest()[:DIGEST_LENGTH]
