"""Times `demosaic photo` on an X-Trans file against LibRaw's three-pass Markesteijn, through rawpy."""

import sys
from pathlib import Path

from process_timing import build_command, compare_commands

# For X-Trans, LibRaw runs three passes of Markesteijn at the default quality.
MARKESTEIJN = """
import sys, rawpy, tifffile
with rawpy.imread(sys.argv[1]) as raw:
    tifffile.imwrite(sys.argv[2], raw.postprocess(use_camera_wb=True, no_auto_bright=True, output_bps=16))
"""


def time_xtrans_photo(source: Path, directory: Path, round_count: int) -> None:
    output = directory / "out" / "photo.tiff"
    commands = {
        "rawpy Markesteijn": [sys.executable, "-c", MARKESTEIJN, str(source), str(output)],
        "`fast`": build_command("photo", source, output),
    }
    compare_commands("One X-Trans RAF to 16-bit TIFF", commands, output.parent, round_count)
