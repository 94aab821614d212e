"""CUDA graphs for a training step, whose hundreds of small kernels take longer to launch than to run."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# cuDNN selects its kernels during the first calls, which cannot be captured.
WARMUP_ITERATIONS = 3


class CudaGraphRunner:
    """A wrapper that calls `function` `WARMUP_ITERATIONS` times, then replays a CUDA graph of it.

    `function` must update tensors in place, and only the values of its tensor arguments may change.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self.function, self.call_count = function, 0
        self.stream = torch.cuda.Stream()

    def __call__(self, *arguments: Any) -> None:
        self.call_count += 1
        if self.call_count <= WARMUP_ITERATIONS:
            torch.cuda.synchronize()
            with torch.cuda.stream(self.stream):
                self.function(*arguments)
            torch.cuda.synchronize()
        else:
            self._replay_graph(arguments)

    def _replay_graph(self, arguments: tuple[Any, ...]) -> None:
        if self.call_count == WARMUP_ITERATIONS + 1:
            self.static_arguments = [
                value.clone() if isinstance(value, Tensor) else value for value in arguments
            ]
            self.graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self.graph, stream=self.stream):
                self.function(*self.static_arguments)
        for static_argument, value in zip(self.static_arguments, arguments, strict=True):
            if isinstance(static_argument, Tensor):
                static_argument.copy_(value)
        self.graph.replay()
