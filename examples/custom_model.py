"""For a researcher: a trainable module that is built on one of ours, and scored beside it.

demosaic bench kodak/ -m fast -m examples.custom_model:create_model
"""

from torch import nn

from demosaic_cli import load_module


def create_model() -> nn.Module:
    """Return `fast` followed by a convolution, which is the identity until it is trained."""
    refinement = nn.Conv2d(3, 3, 3, padding=1, bias=False)
    nn.init.dirac_(refinement.weight)
    return nn.Sequential(load_module("fast"), refinement)
