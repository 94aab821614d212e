"""The protocols for simulating a mosaic from a ground-truth image."""

from dataclasses import dataclass


@dataclass(frozen=True)
class EvaluationProtocol:
    name: str
    description: str
    simulates_sensor: bool = False
    underexposure_stops: float = 0.0
    """Compensated by the baseline exposure of the mosaic."""
    noise_scale: float = 0.0
    """A multiple of the variance that `noisy` describes."""


PROTOCOLS = {
    protocol.name: protocol
    for protocol in (
        EvaluationProtocol("srgb", "samples of the sRGB-encoded values, as in the papers"),
        EvaluationProtocol(
            "sensor",
            "linear 14-bit samples of a typical camera, processed like a RAW file and scored in sRGB",
            simulates_sensor=True,
        ),
        EvaluationProtocol(
            "noisy",
            "as sensor, one stop darker, with noise of variance 0.0016 x + 0.004^2",
            simulates_sensor=True,
            underexposure_stops=1,
            noise_scale=1,
        ),
    )
}

LIBRAW_XTRANS_NAME = "libraw-markesteijn"
"""The three-pass algorithm that LibRaw runs on X-Trans when AHD is requested. The others are for Bayer."""
LIBRAW_ALGORITHMS = {
    f"libraw-{name.lower()}": name for name in ("LINEAR", "VNG", "PPG", "AHD", "DCB", "DHT", "AAHD")
} | {LIBRAW_XTRANS_NAME: "AHD"}
"""Maps each model name to its `rawpy.DemosaicAlgorithm` member."""
