"""SMPTE 331M timecodes, as CinemaDNG stores them: binary-coded decimal fields, starting with frames."""

import re

_DROP_FRAME_FLAG = 0x40
# The bits of the frames, seconds, minutes and hours that are not flags.
_FIELD_MASKS = (0x3F, 0x7F, 0x7F, 0x3F)


def decode_timecode(data: bytes) -> str | None:
    """Return the first timecode of `data` as `HH:MM:SS:FF` (`;FF` if drop-frame), or None if invalid."""
    if len(data) < 8:
        return None
    frames, seconds, minutes, hours = (
        f"{byte & mask:02x}" for byte, mask in zip(data, _FIELD_MASKS, strict=False)
    )
    text = f"{hours}:{minutes}:{seconds}{';' if data[0] & _DROP_FRAME_FLAG else ':'}{frames}"
    return text if re.fullmatch(r"[0-2]\d:[0-5]\d:[0-5]\d[:;]\d\d", text) else None


def encode_timecode(text: str) -> bytes:
    """Return the 8 bytes of the timecode `text`, which has the format that `decode_timecode` returns."""
    frames, *other_fields = reversed(bytes.fromhex(re.sub("[:;]", "", text)))
    return bytes([frames | _DROP_FRAME_FLAG * (";" in text), *other_fields, 0, 0, 0, 0])
