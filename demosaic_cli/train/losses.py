"""The loss functions for `Recipe.loss`. Each maps an error (B, 3, H, W) to a scalar."""

from collections.abc import Callable

from torch import Tensor

LOSSES: dict[str, Callable[[Tensor], Tensor]] = {
    # One root per patch and channel weights easy and hard patches like a mean of PSNRs.
    "rmse": lambda error: error.square().mean(dim=(2, 3)).add(1e-8).sqrt().mean(),
    # The logarithm keeps noisy patches from outweighing clean ones in a mixed batch.
    "log-rmse": lambda error: error.square().mean(dim=(2, 3)).add(1e-8).sqrt().add(0.01).log().mean(),
    "l1": lambda error: error.abs().mean(),
    "l2": lambda error: error.square().mean(),
}
