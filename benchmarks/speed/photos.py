"""Times `demosaic photo` against RawTherapee's AMaZE, and by format, model and image size."""

import shutil
from dataclasses import replace
from pathlib import Path

from process_timing import build_command, compare_commands, run_in_subprocess

# Everything else is RawTherapee's neutral profile: no tone curve, sharpening or denoising, as in demosaic.
AMAZE_PROFILE = "[RAW Bayer]\nMethod=amaze\n"


def write_photo(path: Path, megapixels: float) -> None:
    import numpy as np

    from demosaic_cli.bench.protocols import PROTOCOLS
    from demosaic_cli.bench.simulate import simulate_mosaic
    from demosaic_cli.bench.synthetic import generate_scene
    from demosaic_cli.io.writers.dng import write_mosaic_dng

    height = round((megapixels * 1e6 / 1.5) ** 0.5)
    tile = simulate_mosaic(generate_scene(500, 750), PROTOCOLS["noisy"])
    samples = np.pad(tile.samples, ((0, height - 500), (0, height * 3 // 2 - 750)), mode="reflect")
    write_mosaic_dng(replace(tile, samples=samples), path)


def create_photo(path: Path, megapixels: float = 24) -> Path:
    run_in_subprocess(write_photo, path, megapixels)
    return path


def build_comparison_commands(source: Path, output_directory: Path) -> dict[str, list[str]]:
    profile = output_directory.with_name("amaze.pp3")
    profile.write_text(AMAZE_PROFILE)
    options = ["-o", str(output_directory), "-p", str(profile), "-t", "-b16", "-q", "-c", str(source)]
    return {
        "RawTherapee AMaZE": ["rawtherapee-cli", *options],
        "`fast`": build_command("photo", source, output_directory),
        "`tiny`": build_command("photo", source, output_directory, "-m", "tiny"),
    }


def time_single_photo(directory: Path, round_count: int) -> None:
    source, output_directory = create_photo(directory / "photo.dng"), directory / "out"
    formats = {
        "`fast --precision float32`": build_command(
            "photo", source, output_directory, "--precision", "float32"
        )
    } | {
        f"`fast` to {suffix}": build_command("photo", source, output_directory / f"a.{suffix}")
        for suffix in ("png", "jpg", "dng")
    }
    compare_commands(
        "One 24 MP DNG to 16-bit TIFF",
        build_comparison_commands(source, output_directory) | formats,
        output_directory,
        round_count,
    )


def time_models(directory: Path, round_count: int) -> None:
    source, output_directory = create_photo(directory / "photo.dng"), directory / "out"
    variants = "fast", "tiny", "malvar", "fast --denoise auto", "rrdbnet", "best", "best --denoise auto"
    commands = {
        f"`{variant}`": build_command("photo", source, output_directory, "-m", *variant.split())
        for variant in variants
    }
    compare_commands("One 24 MP DNG, by model", commands, output_directory, round_count)


def time_batch(directory: Path, round_count: int) -> None:
    first, output_directory = create_photo(directory / "photos" / "0.dng"), directory / "out"
    for index in range(1, 6):
        shutil.copy(first, first.with_stem(str(index)))
    compare_commands(
        "Six 24 MP DNGs to 16-bit TIFF",
        build_comparison_commands(first.parent, output_directory),
        output_directory,
        round_count,
    )


def time_real_batch(raw_directory: Path, directory: Path, round_count: int) -> None:
    """Time the Bayer RAW files in `raw_directory`, which must hold nothing else."""
    output_directory = directory / "out"
    compare_commands(
        f"{len(list(raw_directory.iterdir()))} real RAW files to 16-bit TIFF",
        build_comparison_commands(raw_directory.resolve(), output_directory),
        output_directory,
        round_count,
    )


def time_sizes(directory: Path, round_count: int) -> None:
    output_directory = directory / "out"
    commands = {
        f"{size} MP": build_command("photo", create_photo(directory / f"{size}.dng", size), output_directory)
        for size in (24, 240, 1)
    }
    compare_commands("`fast`, by size", commands, output_directory, round_count)
