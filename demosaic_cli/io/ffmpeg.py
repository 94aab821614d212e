"""Running the ffmpeg executable of imageio-ffmpeg, and distinguishing failure from the end of a stream."""

import re
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from demosaic_cli.errors import FileError


def format_file_url(path: Path) -> str:
    """Format `path` as a URL, so that ffmpeg does not interpret a colon or a leading dash in it."""
    return f"file:{path}"


def build_command(*arguments: str, verbosity: str = "error") -> list[str]:
    """Return the ffmpeg command line for `arguments`, with the log level `verbosity`."""
    from imageio_ffmpeg import get_ffmpeg_exe

    return [get_ffmpeg_exe(), "-hide_banner", "-nostdin", "-v", verbosity, *arguments]


@contextmanager
def open_pipe(
    arguments: list[str], path: Path, error_prefix: str, writing: bool = False
) -> Iterator[IO[bytes]]:
    """Run ffmpeg with `arguments`, and yield its stdin if `writing`, else its stdout.

    Any logged error raises a `FileError` for `path` that starts with `error_prefix`, even at exit status 0.
    """
    with tempfile.TemporaryFile() as log:
        stdin = subprocess.PIPE if writing else subprocess.DEVNULL
        stdout = subprocess.DEVNULL if writing else subprocess.PIPE
        process = subprocess.Popen(build_command(*arguments), stdin=stdin, stdout=stdout, stderr=log)
        pipe = process.stdin or process.stdout
        assert pipe is not None
        is_pipe_broken = False
        try:
            with pipe:
                yield pipe
        except BrokenPipeError:
            is_pipe_broken = True
        except BaseException:
            process.kill()
            raise
        finally:
            process.wait()
        log.seek(0)
        errors = log.read().decode(errors="replace")
    if process.returncode or errors or is_pipe_broken:
        raise FileError(
            path, f"{error_prefix}: {parse_first_error(errors) or _describe_exit_status(process.returncode)}"
        )


def parse_first_error(log: str) -> str:
    """Return the first line of ffmpeg's `log`, without its bracketed prefixes."""
    return re.sub(r"^(\[[^]]*\] *)+", "", log.strip().partition("\n")[0]).strip()


def _describe_exit_status(status: int) -> str:
    return signal.strsignal(-status) or "killed" if status < 0 else f"ffmpeg exited with status {status}"
