"""Writing half-float OpenEXR files."""

import os
import re
from typing import Any, BinaryIO

import numpy as np
import OpenEXR
import torch
from PIL.ExifTags import Base

from demosaic_cli.color.curves import create_transfer_function
from demosaic_cli.color.spaces import LINEAR_CURVE, SPACES
from demosaic_cli.core.image import StripImage
from demosaic_cli.core.profile import ExifMetadata
from demosaic_cli.io.exif import EXR_FINGERPRINT_KEY, SOFTWARE, encode_text
from demosaic_cli.io.writers.formats import WriteOptions

_MAX_HALF = float(np.finfo(np.float16).max)
_ROWS_PER_BLOCK = 32
# OpenEXR's standard attributes, by the EXIF tag that holds the same value.
_TEXT_ATTRIBUTES = {
    Base.Make: "cameraMake",
    Base.Model: "cameraModel",
    Base.Copyright: "owner",
    Base.ImageDescription: "comments",
    Base.DateTimeOriginal: "capDate",
    Base.LensMake: "lensMake",
    Base.LensModel: "lensModel",
    Base.BodySerialNumber: "cameraSerialNumber",
    Base.LensSerialNumber: "lensSerialNumber",
}
_NUMBER_ATTRIBUTES = {
    Base.ExposureTime: "expTime",
    Base.FNumber: "aperture",
    Base.ISOSpeedRatings: "isoSpeed",
    Base.FocalLength: "nominalFocalLength",
}


def write_exr(file: BinaryIO, image: StripImage, options: WriteOptions) -> None:
    """Write the float32 `image` as linear light, with the chromaticities of its color space."""
    # On noisy photos PIZ is both smaller and faster than ZIP.
    header = {"type": OpenEXR.scanlineimage, "compression": OpenEXR.PIZ_COMPRESSION}
    header |= _create_attributes(image.profile.metadata)
    if space := SPACES.get(image.color):
        white = space.white[:2] / space.white.sum()
        header["chromaticities"] = tuple(np.append(space.primaries, white).round(5).tolist())
    pixels = torch.empty(image.pixels.shape, dtype=torch.float16)
    for top, strip in image.pixels.regroup_rows(_ROWS_PER_BLOCK).enumerate_strips():
        values = torch.from_numpy(np.array(strip, np.float32))
        if space and space.curve != LINEAR_CURVE:
            values = create_transfer_function(space.curve).decode(values)
        pixels[top : top + len(strip)] = values.clamp_(-_MAX_HALF, _MAX_HALF)
    # OpenEXR's thread pool belongs to the process, and would not survive a fork.
    previous_thread_count = OpenEXR.global_thread_count()
    OpenEXR.set_global_thread_count(os.process_cpu_count() or 1)
    try:
        OpenEXR.File(header, {"RGB": pixels.numpy()}).write(file)
    finally:
        OpenEXR.set_global_thread_count(previous_thread_count)


def _create_attributes(metadata: ExifMetadata) -> dict[str, Any]:
    tags = {**metadata.ifd0, **metadata.exif, **metadata.serial_numbers}
    text = {name: tags.get(tag) for tag, name in _TEXT_ATTRIBUTES.items()}
    text |= {"software": SOFTWARE, "reelName": metadata.reel_name, EXR_FINGERPRINT_KEY: metadata.fingerprint}
    attributes: dict[str, Any] = {
        name: encode_text(str(value)).decode(errors="replace") for name, value in text.items() if value
    }
    for tag, name in _NUMBER_ATTRIBUTES.items():
        if tags.get(tag):
            attributes[name] = float(np.ravel(tags[tag])[0])
    if metadata.frame_rate:
        attributes["framesPerSecond"] = metadata.frame_rate
    if metadata.timecode:
        attributes["timeCode"] = timecode = OpenEXR.TimeCode()
        fields = map(int, re.split("[:;]", metadata.timecode))
        timecode.hours, timecode.minutes, timecode.seconds, timecode.frame = fields
        timecode.dropFrame = ";" in metadata.timecode
    return attributes
