"""Grouping of training files into clips and still images."""

from collections.abc import Callable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import numpy as np

from demosaic_cli.errors import FileError
from demosaic_cli.io.readers.rgb import is_frame_sequence
from demosaic_cli.train.data.image_pool import MAX_POOL_BYTES, read_ground_truth


class Footage(NamedTuple):
    """Images (H, W, 3) in uint8 sRGB."""

    clips: list[list[np.ndarray]]
    stills: list[np.ndarray]


def load_footage(paths: Sequence[Path], size: int, on_skip: Callable[[FileError], None]) -> Footage | None:
    """Load `paths` as clips (videos, and directories of similar consecutive images) and stills.

    Files that are unreadable or smaller than `size` go to `on_skip`. Returns None if none is usable.
    """
    footage, remaining_bytes = Footage([], []), 2 * MAX_POOL_BYTES
    for directory_index, (_, files) in enumerate(groupby(paths, key=lambda path: path.parent)):
        images = []
        for path in files:
            if remaining_bytes <= 0:
                on_skip(
                    FileError(
                        path, f"and the rest of its directory: the limit is {2 * MAX_POOL_BYTES >> 30} GB"
                    )
                )
                break
            try:
                frames = read_ground_truth(path, size, use_box_filter=directory_index % 2 == 1)
            except FileError as error:
                on_skip(error)
                continue
            remaining_bytes -= sum(frame.nbytes for frame in frames)
            if len(frames) > 1:
                footage.clips.append(frames)
            else:
                images += frames
        if is_frame_sequence(images):
            footage.clips.append(images)
        else:
            footage.stills.extend(images)
    return footage if footage.clips or footage.stills else None
