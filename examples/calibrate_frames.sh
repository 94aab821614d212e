#!/bin/sh
# For an astronomer: a session's lights/, calibrated by its darks/ and flats/, to linear FITS for stacking.
# sh examples/calibrate_frames.sh m31/
exec demosaic photo "$1/lights" --dark "$1/darks" --flat "$1/flats" \
  --color camera --format fits -o "$1/calibrated" --skip-existing
