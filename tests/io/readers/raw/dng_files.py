"""Writes DNGs tag by tag, independently of the package's own writer."""

import struct

import numpy as np
import tifffile

from demosaic_cli import demosaic
from demosaic_cli.color.matrices import SRGB_TO_XYZ
from demosaic_cli.core.cfa import NO_CFA, CfaPattern

RGGB = CfaPattern("RGGB")


def encode_rationals(values):
    return "2i", np.size(values), [n for value in np.ravel(values) for n in (round(value * 10**6), 10**6)]


def encode_tag(name, value):
    """Return one of tifffile's `extratags`. Integers are LONG, floats SRATIONAL and float32 arrays FLOAT."""
    code = 33422 if name == "CFAPattern" else tifffile.TIFF.TAGS[name]
    if isinstance(value, str):
        return code, "s", 0, value
    if isinstance(value, bytes):
        return code, 1 if name in ("DNGVersion", "CFAPattern") else 7, len(value), value
    values = np.ravel(value)
    if values.dtype == np.float64:
        return code, *encode_rationals(values)
    return code, {"float32": "f", "uint16": "H"}.get(values.dtype.name, "I"), len(values), values.tolist()


def write_dng(path, samples, cfa=RGGB, options=None, preview=None, **tags):
    """Write a DNG whose camera RGB is linear sRGB. A tag whose value is None is omitted."""
    defaults = dict(DNGVersion=b"\1\7\0\0", Make="Test", Model="Test", AsShotNeutral=np.ones(3))
    defaults |= dict(ColorMatrix1=np.linalg.inv(SRGB_TO_XYZ), CalibrationIlluminant1=21)
    if cfa != NO_CFA:
        defaults |= dict(CFARepeatPatternDim=cfa.period, CFAPattern=np.uint8(cfa.color_indices).tobytes())
    extratags = [encode_tag(name, value) for name, value in (defaults | tags).items() if value is not None]
    options = dict(photometric="linear_raw" if cfa == NO_CFA else "cfa") | (options or {})
    if samples.ndim == 3:
        options.setdefault("planarconfig", "contig")
    with tifffile.TiffWriter(path, byteorder=options.pop("byteorder", "<")) as tiff:
        tiff.write(samples, extratags=extratags, metadata=None, subifds=int(preview is not None), **options)
        if preview is not None:
            tiff.write(**preview, subfiletype=1, metadata=None)
    return path


def sample_mosaic(rgb, cfa=RGGB):
    """Return the samples of `rgb` (H, W, 3) under `cfa`."""
    if cfa == NO_CFA:
        return rgb
    y, x = np.indices(rgb.shape[:2])
    return rgb[y, x, np.array(cfa.color_indices)[y % cfa.period[0], x % cfa.period[1]]]


def quantize_values(values):
    return np.rint(values * 65535).astype(np.uint16)


def render_linear(source, model="bilinear", **options):
    return demosaic(source, model, color="linear", depth=32, **options).pixels


def encode_opcodes(*opcodes):
    """Encode an opcode list from tuples of an ID, its parameters and optionally its flags."""
    bodies = (
        struct.pack(">4I", id_, 0x01030000, sum(flags), len(data)) + data for id_, data, *flags in opcodes
    )
    return struct.pack(">I", len(opcodes)) + b"".join(bodies)


def encode_region(top=0, left=0, bottom=0, right=0, plane=0, plane_count=1, pitch=1):
    return struct.pack(">8I", top, left, bottom, right, plane, plane_count, pitch, pitch)


def encode_gain_map(gains, **region):
    """Return a GainMap opcode whose `gains` (rows, columns, planes) span the image."""
    height, width, planes = gains.shape
    grid = struct.pack(">2I4dI", height, width, 1 / (height - 1), 1 / (width - 1), 0, 0, planes)
    return 9, encode_region(**region) + grid + gains.astype(">f4").tobytes()
