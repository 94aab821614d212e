#!/bin/sh
# For a colorist: CinemaDNG frames or an MLV file to ProRes 4444 in ACEScct, with timecode and sound.
# sh examples/grade_clip.sh A001_C002/ A001_C002.mov
exec demosaic video "$1" --color acescct --codec prores4444 -o "$2"
