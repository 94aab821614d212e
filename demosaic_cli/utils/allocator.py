"""Tuning of glibc's allocator for tiled inference."""

import ctypes
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def configure_allocator() -> None:
    """Make glibc retain freed memory, process-wide. Page faults otherwise take a third of the run time.

    Threads that started before this call keep their own arenas, which still release memory.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_TRIM_THRESHOLD, 256 * 2**20)
        mallopt(_ARENA_MAX, 1)
