"""Time demosaic against its peers, and print the ratios. Needs Linux and `rawtherapee-cli`.

pip install demosaicnet 'setuptools<80'
python benchmarks/speed [PART...] [--rounds 3] [--raw DIRECTORY] [--raf FILE]
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import api
import gpu
import overhead
import photos
import video
import xtrans

PARTS = {
    "one": photos.time_single_photo,
    "models": photos.time_models,
    "six": photos.time_batch,
    "huge": photos.time_sizes,
    "video": video.time_clip,
    # Last, since they make this process large, and its children inherit its peak memory.
    "small": overhead.time_small_frames,
    "gil": overhead.measure_gil_share,
    "api": api.time_api,
    "convolutions": api.time_convolutions,
    "cuda": gpu.time_api,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all but cuda by default")
parser.add_argument("--rounds", type=int, default=3)
parser.add_argument("--raw", type=Path, help="a directory of real Bayer RAW files, for the part `real`")
parser.add_argument("--raf", type=Path, help="a real X-Trans file, for the part `xtrans`")
arguments = parser.parse_args()
if arguments.raf:
    PARTS = {"xtrans": partial(xtrans.time_xtrans_photo, arguments.raf)} | PARTS
if arguments.raw:
    PARTS = {"real": partial(photos.time_real_batch, arguments.raw)} | PARTS
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"parts must be among {', '.join(PARTS)}, got {', '.join(unknown)}")
for name, run_part in PARTS.items():
    if name in (arguments.parts or PARTS.keys() - {"cuda"}):
        with tempfile.TemporaryDirectory() as temp_directory:
            run_part(Path(temp_directory), arguments.rounds)
