"""ICC version 4 profiles for the output color spaces."""

import struct
from collections.abc import Iterable

from demosaic_cli.color.spaces import D50, SPACES, LogCurve, PowerCurve, compute_d50_adaptation

_CURVE_TABLE_SIZE = 1024


def create_icc_profile(color: str) -> bytes | None:
    """Return the ICC profile of the color space `color`, or None for camera RGB."""
    if (space := SPACES.get(color)) is None:
        return None
    tags = {
        b"desc": _encode_text(space.description),
        b"cprt": _encode_text("No copyright"),
        b"wtpt": b"XYZ \0\0\0\0" + _encode_fixed_point(D50),
        b"chad": b"sf32\0\0\0\0" + _encode_fixed_point(compute_d50_adaptation(space.white).ravel()),
    }
    for channel, primary in zip((b"r", b"g", b"b"), space.to_xyz_d50.T, strict=True):
        tags[channel + b"XYZ"] = b"XYZ \0\0\0\0" + _encode_fixed_point(primary)
        tags[channel + b"TRC"] = _encode_curve(space.curve)
    return _assemble_profile(tags)


def _encode_curve(curve: PowerCurve | LogCurve) -> bytes:
    """Encode the decoding direction of `curve`. ICC has no log curve, so that is a table up to white."""
    if isinstance(curve, LogCurve):
        import torch

        from demosaic_cli.color.curves import create_transfer_function

        linear = create_transfer_function(curve).decode(torch.linspace(0, 1, _CURVE_TABLE_SIZE))
        table = linear.clamp(0, 1).mul(65535).round().numpy().astype(">u2")
        return struct.pack(">4s4xI", b"curv", len(table)) + table.tobytes()
    gamma, offset, slope, toe = curve
    toe_parameters = [1 / (1 + offset), offset / (1 + offset), 1 / slope, toe * slope] if toe else []
    return struct.pack(">4s4xH2x", b"para", 3 if toe else 0) + _encode_fixed_point([gamma, *toe_parameters])


def _assemble_profile(tags: dict[bytes, bytes]) -> bytes:
    data_offset = 128 + 4 + 12 * len(tags)
    table, data = struct.pack(">I", len(tags)), b""
    for signature, content in tags.items():
        table += struct.pack(">4sII", signature, data_offset + len(data), len(content))
        data += content + bytes(-len(content) % 4)
    created = (2027, 1, 1, 0, 0, 0)
    header = struct.pack(
        ">I4xI12s6H4s28x", data_offset + len(data), 0x04300000, b"mntrRGB XYZ ", *created, b"acsp"
    )
    return (header + _encode_fixed_point(D50)).ljust(128, b"\0") + table + data


def _encode_fixed_point(values: Iterable[float]) -> bytes:
    return b"".join(struct.pack(">i", round(value * 65536)) for value in values)


def _encode_text(text: str) -> bytes:
    encoded = text.encode("utf-16-be")
    return struct.pack(">4s4xII4sII", b"mluc", 1, 12, b"enUS", len(encoded), 28) + encoded
