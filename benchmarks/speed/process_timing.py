"""Times whole processes. Rounds are interleaved, so that every candidate runs under the same load."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

EXECUTABLE = str(Path(sys.executable).with_name("demosaic"))


def run_in_subprocess(function: Callable[..., None], *arguments: object) -> None:
    """Call `function` in a child process, since on Linux later children inherit this one's peak memory."""
    with ProcessPoolExecutor(1) as executor:
        executor.submit(function, *arguments).result()


def build_command(command: str, source: Path, output: Path, *options: str) -> list[str]:
    return [EXECUTABLE, command, str(source), "-o", str(output), "--quiet", "--device", "cpu", *options]


def measure_command(command: list[str], output_directory: Path) -> tuple[float, float]:
    """Run `command`, delete `output_directory`, and return the seconds and peak megabytes."""
    output_directory.mkdir()
    started = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{command} exited with code {os.waitstatus_to_exitcode(status)}")
    seconds = time.perf_counter() - started
    shutil.rmtree(output_directory)
    return seconds, usage.ru_maxrss * 1024 / 1e6


def compare_commands(
    title: str, commands: dict[str, list[str]], output_directory: Path, round_count: int
) -> dict[str, float]:
    """Print the medians of `round_count` runs, with ratios to the first of `commands`. Return the seconds."""
    results = [
        [measure_command(command, output_directory) for command in commands.values()]
        for _ in range(round_count)
    ]
    medians = [[median(values) for values in zip(*runs, strict=True)] for runs in zip(*results, strict=True)]
    print(f"\n| {title} | Seconds | Ratio | Peak MB |\n|---|---|---|---|")
    for name, (seconds, megabytes) in zip(commands, medians, strict=True):
        print(f"| {name} | {seconds:.2f} | {seconds / medians[0][0]:.2f} | {megabytes:.0f} |", flush=True)
    return {name: seconds for name, (seconds, _) in zip(commands, medians, strict=True)}
