"""SOAP (Vyas et al., 2024): Adam in the eigenbasis of the gradients' correlation matrices.

Neighboring samples and color channels are highly correlated, so a few directions dominate the gradient.
In the eigenbasis, the low-variance directions get their own step sizes.
"""

import math
from collections.abc import Sequence
from typing import Any, cast

import torch
from torch import Tensor

BETA1, BETA2, SHAMPOO_BETA = 0.95, 0.99, 0.99
WEIGHT_DECAY = 0.02
# In steps. The eigenbases change more slowly later in a run.
EARLY_PRECONDITION_INTERVAL, EARLY_STEPS, PRECONDITION_INTERVAL = 40, 2000, 200
# Up to this many input channels, taps and channels share one basis.
MAX_MERGED_CHANNELS = 16


def view_as_factors(weight: Tensor) -> Tensor:
    """View the channels-last `weight` as (outputs, taps, inputs), or as (outputs, taps * inputs) if small."""
    output_count, input_count, height, _ = weight.shape
    factor_shape = (-1, input_count) if height > 1 and input_count > MAX_MERGED_CHANNELS else (-1,)
    return weight.permute(0, 2, 3, 1).view(output_count, *factor_shape)


class Soap(torch.optim.Optimizer):
    """An optimizer for 2-D and 3-D tensors, with one basis per axis. Tensors of equal shape are batched."""

    def __init__(self, weights: Sequence[Tensor]) -> None:
        super().__init__(weights, {"lr": 0.0, "step": 0})
        shapes = dict.fromkeys(weight.shape for weight in weights)
        self.stacks = [[weight for weight in weights if weight.shape == shape] for shape in shapes]
        self.device = weights[0].device
        for stack in self.stacks:
            bases = [torch.eye(size, device=self.device).repeat(len(stack), 1, 1) for size in stack[0].shape]
            self.state[stack[0]] = {
                "mean": torch.zeros(len(stack), *stack[0].shape, device=self.device),
                "variance": torch.zeros(len(stack), *stack[0].shape, device=self.device),
                "bases": bases,
                "correlations": [torch.zeros_like(basis) for basis in bases],
            }

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        step = group["step"] = group["step"] + 1
        if (
            step in (4, 8, 16)
            or step % (EARLY_PRECONDITION_INTERVAL if step < EARLY_STEPS else PRECONDITION_INTERVAL) == 0
        ):
            for stack in self.stacks:
                _update_bases(self.state[stack[0]])
        step_size = group["lr"] * math.sqrt(1 - BETA2**step) / (1 - BETA1**step)
        self.apply_update(
            *(torch.full((), value, device=self.device) for value in (step_size, group["lr"] * WEIGHT_DECAY)),
            *(torch.stack([cast(Tensor, weight.grad) for weight in stack]) for stack in self.stacks),
        )

    def apply_update(self, step_size: Tensor, decay: Tensor, *gradients: Tensor) -> None:
        """Update the weights from one gradient per stack. Has no varying control flow, for CUDA graphs."""
        for stack, gradient in zip(self.stacks, gradients, strict=True):
            state = self.state[stack[0]]
            for axis, correlation in enumerate(state["correlations"], start=1):
                rows = gradient.movedim(axis, 1).flatten(2)
                correlation.baddbmm_(rows, rows.mT, beta=SHAMPOO_BETA)
            gradient = _rotate_axes(gradient, state["bases"])
            mean = state["mean"].lerp_(gradient, 1 - BETA1)
            variance = state["variance"].lerp_(gradient.square_(), 1 - BETA2)
            update = _rotate_axes(mean / variance.sqrt().add_(1e-12), [basis.mT for basis in state["bases"]])
            torch._foreach_sub_(stack, update.mul_(step_size).addcmul_(torch.stack(stack), decay).unbind())


def _rotate_axes(values: Tensor, bases: Sequence[Tensor]) -> Tensor:
    """Multiply each axis of `values` (N, ...) but the first by its matrices in `bases`."""
    first, *middle, last = bases
    shape = values.shape
    values = ((first.mT @ values.flatten(2)).view(len(values), -1, shape[-1]) @ last).view(shape)
    return middle[0].mT[:, None] @ values if middle else values


def _update_bases(state: dict[str, Any]) -> None:
    """Recompute the eigenbases in `state`, and rotate the moment estimates into them."""
    old_bases, new_bases = (
        state["bases"],
        [_compute_eigenvectors(matrices) for matrices in state["correlations"]],
    )
    rotations = [old_basis.mT @ new_basis for old_basis, new_basis in zip(old_bases, new_bases, strict=True)]
    state["mean"].copy_(_rotate_axes(state["mean"], rotations))
    state["variance"].copy_(_rotate_axes(state["variance"], [rotation.square() for rotation in rotations]))
    torch._foreach_copy_(old_bases, new_bases)


def _compute_eigenvectors(correlations: Tensor) -> Tensor:
    """Decompose `correlations` (N, K, K) on the CPU, which is faster for small matrices.

    Non-finite values become zero, so that the trainer reports the divergence.
    """
    scaled = (correlations / correlations.amax(dim=(1, 2), keepdim=True)).nan_to_num(0, 0, 0).cpu()
    return torch.linalg.eigh(scaled.double()).eigenvectors.to(correlations)
