"""Progress and messages on standard error: a bar on a terminal, plain lines elsewhere."""

import os
import sys
import time
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from datetime import timedelta
from pathlib import Path

import click


def print_message(line: str) -> None:
    # Resolved on each call, because a progress bar replaces `sys.stderr`.
    click.echo(line, file=sys.stderr)


def create_logger(quiet: bool) -> Callable[[str], None]:
    return (lambda line: None) if quiet else print_message


def show_error(error: Exception) -> None:
    print_message(f"Error: {error}")


@contextmanager
def suppress_native_stderr() -> Iterator[None]:
    """Discard what C libraries write to file descriptor 2, and keep Python's `sys.stderr` working."""
    if sys.__stderr__ is None or sys.stderr is not sys.__stderr__:
        yield
        return
    stderr = os.fdopen(os.dup(2), "w", buffering=1, encoding=sys.stderr.encoding, errors="backslashreplace")
    with stderr, redirect_stderr(stderr):
        _redirect_to_null_device(2)
        try:
            yield
        finally:
            os.dup2(stderr.fileno(), 2)


def discard_standard_output() -> None:
    """Discard buffered output after its reader has exited, so that the flush at exit does not fail."""
    _redirect_to_null_device(sys.stdout.fileno())


def _redirect_to_null_device(descriptor: int) -> None:
    with Path(os.devnull).open("wb") as null_device:
        os.dup2(null_device.fileno(), descriptor)


@contextmanager
def show_progress(title: str, quiet: bool, log_lines: bool = False) -> Iterator[Callable[[float], None]]:
    """Yield a callback for the completed fraction. Without a terminal, `log_lines` prints every 10%."""
    if quiet or not sys.stderr.isatty():
        start_time, deciles = time.monotonic(), {0, 10}

        def log_progress(fraction: float) -> None:
            if (
                log_lines
                and not quiet
                and int(10 * fraction) not in deciles
                and time.monotonic() - start_time > 5
            ):
                deciles.add(int(10 * fraction))
                remaining = (time.monotonic() - start_time) * (1 / fraction - 1)
                print_message(f"{title}: {fraction:.0%}, {timedelta(seconds=round(remaining))} remaining")

        yield log_progress
        return
    from rich import console, progress

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
    )
    terminal = console.Console(stderr=True, soft_wrap=True)
    with progress.Progress(*columns, console=terminal, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(title, total=1)
        yield lambda fraction: bar.update(task, completed=fraction)


def print_table(rows: Sequence[Sequence[str]], text_columns: Container[int]) -> None:
    """Print `rows` untruncated to standard output, with `text_columns` left-aligned."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = (
            cell.ljust(width) if index in text_columns else cell.rjust(width)
            for index, (cell, width) in enumerate(zip(row, widths, strict=True))
        )
        click.echo("  ".join(cells).rstrip().encode(errors="backslashreplace").decode())
