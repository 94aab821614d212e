"""Process-wide set-up, which only the command line performs. Importing this module changes nothing."""

import atexit
import gc
import logging
import os
import signal
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import ModuleType

from demosaic_cli.utils.allocator import configure_allocator

INFERENCE_COMMANDS = ("photo", "video")
# SIGHUP does not exist on Windows, and SIGBREAK exists only there.
TERMINATION_SIGNALS = ("SIGTERM", "SIGHUP", "SIGBREAK")
MIN_TESTED_TORCH, MAX_TESTED_TORCH = (2, 11), (2, 16)


def configure_process(arguments: Sequence[str]) -> None:
    """Configure the interpreter and the libraries for the command line `arguments`, before their import."""
    # Importing torch creates many long-lived objects, which the default threshold would scan repeatedly.
    gc.set_threshold(500_000)
    configure_allocator()
    silence_libraries()
    handle_termination_signals()
    if arguments and arguments[0] in INFERENCE_COMMANDS:
        stub_meta_registrations()


def handle_termination_signals() -> None:
    """Make `TERMINATION_SIGNALS` raise `KeyboardInterrupt`, so that temporary files are deleted.

    A signal that the parent process ignores, as `nohup` does, stays ignored.
    """
    for member in signal.Signals:
        if member.name in TERMINATION_SIGNALS and signal.getsignal(member) == signal.SIG_DFL:
            signal.signal(member, signal.default_int_handler)


def silence_libraries() -> None:
    """Disable the decoders' diagnostics: an invalid file is reported by one `FileError`."""
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")
    warnings.filterwarnings("ignore", module="PIL.TiffImagePlugin")
    logging.getLogger("tifffile").addHandler(logging.NullHandler())


def disable_pillow_pixel_limit() -> None:
    """Let Pillow decode mosaics up to the readers' own limit. Commands call this, as it imports Pillow."""
    from PIL import Image

    Image.MAX_IMAGE_PIXELS = None


def stub_meta_registrations() -> None:
    """Skip a private module that takes a quarter of torch's import time and serves only `torch.compile`."""
    from importlib.metadata import version

    if MIN_TESTED_TORCH <= tuple(map(int, version("torch").split(".")[:2])) <= MAX_TESTED_TORCH:
        sys.modules["torch._meta_registrations"] = ModuleType("torch._meta_registrations")


@contextmanager
def skip_interpreter_teardown() -> Iterator[None]:
    """After a `SystemExit` in the block, run the exit handlers but do not finalize torch's objects."""
    exit_codes: list[int] = []
    atexit.register(_exit_immediately, exit_codes)  # The first registered handler runs last.
    try:
        yield
    except SystemExit as exit_request:
        if isinstance(exit_request.code, int):
            exit_codes.append(exit_request.code)
        raise


def _exit_immediately(exit_codes: list[int]) -> None:
    if exit_codes:
        for stream in filter(None, (sys.stdout, sys.stderr)):
            stream.flush()
        os._exit(*exit_codes)
