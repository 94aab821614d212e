"""Develop a directory of frames into a video.

python examples/develop_clip.py frames/ film.mp4
"""

import sys

from demosaic_cli import Demosaicer, Settings, open_clip, write_video

clip = open_clip(sys.argv[1])
write_video(Demosaicer("motion").video(clip, Settings(depth=8)), sys.argv[2], clip.fps)
print(clip.length, "frames")
