"""The specs of architectures in older weight files. Importing this module does not import torch."""

from dataclasses import replace
from typing import Any

from demosaic_cli.methods.spec import MethodSpec


def create_legacy_specs(methods: dict[str, MethodSpec]) -> tuple[MethodSpec, ...]:
    """Derive the legacy specs from the current `methods`. Each model's newer format comes first."""
    fast = replace(methods["fast"], factory="legacy.fast:LegacyFastNet", alignment=4)
    motion = replace(methods["motion"], factory="legacy.motion:LegacyMotion", tile=384)
    return (
        _derive_spec(fast, 2, halo=24, tile=680, macs=11_261, parameters=93_824),
        _derive_spec(fast, 1, halo=28, tile=576, macs=12_380, parameters=120_448),
        _derive_spec(motion, 2, macs=36_542, parameters=205_184),
        _derive_spec(motion, 1, macs=61_420, parameters=326_720),
        _derive_spec(methods["mfdnet"], 2, macs=107_309, parameters=179_468),
        _derive_spec(methods["mfdnet"], 1, macs=108_428, parameters=206_092),
        _derive_spec(methods["pattern-blind"], 1, macs=25_021, parameters=124_624),
    )


def _derive_spec(spec: MethodSpec, weight_format: int, **changes: Any) -> MethodSpec:
    return replace(spec, weight_format=weight_format, arguments=(weight_format,), **changes)
