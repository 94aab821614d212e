"""Self-ensemble over the eight dihedral transforms."""

from collections.abc import Callable
from functools import partial
from itertools import product

from torch import Tensor

from demosaic_cli.core.cfa import CfaPattern

Forward = Callable[..., Tensor]


def wrap_self_ensemble(forward: Forward, pattern: CfaPattern) -> Forward:
    """Return `forward`, averaged over all flips and transpositions of its inputs (..., H, W) in `pattern`."""
    return partial(_average_transforms, forward, pattern)


def _average_transforms(forward: Forward, pattern: CfaPattern, *inputs: Tensor) -> Tensor:
    """Each transformed input is rolled back to `pattern`. The edge that wraps around lies in the halo."""
    outputs = []
    for axes, is_transposed in product(([], [-1], [-2], [-2, -1]), (False, True)):
        rows = [row[:: -1 if -1 in axes else 1] for row in pattern.rows][:: -1 if -2 in axes else 1]
        rows = list(map("".join, zip(*rows, strict=True))) if is_transposed else rows
        shift = [-offset % len(rows) for offset in CfaPattern.from_rows(rows).phase]
        transformed = (values.flip(axes).mT if is_transposed else values.flip(axes) for values in inputs)
        output = forward(*(values.roll(shift, (-2, -1)).contiguous() for values in transformed))
        output = output.roll([-offset for offset in shift], (-2, -1))
        outputs.append((output.mT if is_transposed else output).flip(axes))
    return sum(outputs[1:], outputs[0]) / len(outputs)
