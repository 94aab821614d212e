"""The optimizers for `Recipe.optimizer`, and the learning rate schedule."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from demosaic_cli.methods.base import Method
from demosaic_cli.train.soap import Soap, view_as_factors

WARMUP_STEPS = 50
# The name under which checkpoints store a parameter group's learning rate multiplier.
LR_SCALE_KEY = "pace"


def compute_lr_scale(step: int, progress: float) -> float:
    """Return the fraction of the peak learning rate: warmup by `step`, then linear decay by `progress`."""
    return min((step + 1) / WARMUP_STEPS, 1 - progress)


class Optimizer:
    """Adam or AMSGrad; or Adam with SOAP on all kernels, or with Muon on the hidden ones."""

    def __init__(self, network: Method, name: str) -> None:
        self.parameters = [parameter for parameter in network.parameters() if parameter.requires_grad]
        min_channel_count = {"soap": 1, "muon": 16}.get(name, math.inf)
        self.kernels = [
            parameter
            for parameter in self.parameters
            if parameter.ndim == 4 and min(parameter.shape[:2]) >= min_channel_count
        ]
        adam_parameters = [
            parameter
            for parameter in self.parameters
            if not any(parameter is kernel for kernel in self.kernels)
        ]
        self.view_kernel = (
            view_as_factors if name == "soap" else lambda kernel: view_as_factors(kernel).flatten(1)
        )
        self.kernel_views = [self.view_kernel(kernel.detach()) for kernel in self.kernels]
        groups = [
            {"params": [parameter for parameter in adam_parameters if parameter.ndim > 1], LR_SCALE_KEY: 1.0},
            {
                "params": [parameter for parameter in adam_parameters if parameter.ndim == 1],
                LR_SCALE_KEY: network.bias_lr_scale,
            },
        ]
        self.optimizers: list[torch.optim.Optimizer] = [
            torch.optim.Adam(groups, betas=(0.9, 0.99), amsgrad=name == "amsgrad", fused=True)
        ]
        if name == "soap":
            self.optimizers.append(Soap(self.kernel_views))
        elif self.kernels:
            self.optimizers.append(
                torch.optim.Muon(self.kernel_views, weight_decay=0.02, adjust_lr_fn="match_rms_adamw")
            )

    def compute_gradients(self, loss: Tensor) -> None:
        """Backpropagate `loss` into fresh gradients, and clip their norm to 1."""
        for parameter in self.parameters:
            parameter.grad = None
        loss.backward()
        nn.utils.clip_grad_norm_(self.parameters, 1.0, foreach=True)

    def step(self, learning_rate: float) -> None:
        for view, kernel in zip(self.kernel_views, self.kernels, strict=True):
            assert kernel.grad is not None
            view.grad = self.view_kernel(kernel.grad)
        for optimizer in self.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = learning_rate * group.get(LR_SCALE_KEY, 1.0)
            optimizer.step()

    def state_dict(self) -> list[dict[str, Any]]:
        return [optimizer.state_dict() for optimizer in self.optimizers]

    def load_state_dict(self, states: list[dict[str, Any]]) -> None:
        for optimizer, state in zip(self.optimizers, states, strict=True):
            optimizer.load_state_dict(state)
