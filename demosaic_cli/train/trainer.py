"""The training loop: schedule, validation and checkpoints."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from demosaic_cli.engine.device import disable_tf32, move_to_device, resolve_dtype
from demosaic_cli.engine.weights import WeightsMetadata, save_weights
from demosaic_cli.errors import DemosaicError
from demosaic_cli.methods.base import ExecutionMode, Method
from demosaic_cli.methods.packing import crop_border
from demosaic_cli.train.checkpoint import RunState, get_checkpoint_path, save_checkpoint
from demosaic_cli.train.cuda_graph import CudaGraphRunner
from demosaic_cli.train.data.batches import Batch, BatchSource
from demosaic_cli.train.losses import LOSSES
from demosaic_cli.train.optimizers import Optimizer, compute_lr_scale
from demosaic_cli.train.soap import Soap

VALIDATION_PATCHES = 256
# Excluded from the loss: the outermost pixels of a patch lack neighbors.
BORDER = 2
# A longer step implies a system suspend, which does not count as training time.
MAX_STEP_SECONDS = 30


class TrainingProgress(NamedTuple):
    step: int
    seconds: float
    progress: float
    validation_psnr: float


@contextmanager
def _autotune_cudnn() -> Iterator[None]:
    """Let cuDNN time its kernels, which pays off because every step has the same shapes."""
    previous, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
    try:
        yield
    finally:
        torch.backends.cudnn.benchmark = previous


class Trainer:
    def __init__(
        self, network: Method, state: RunState, training: BatchSource, validation: BatchSource
    ) -> None:
        device = training.device
        self.network = move_to_device(network, device).train()
        self.mode = ExecutionMode(resolve_dtype("auto", device), cfa_families=training.cfa_families)
        self.state = state
        self.device = device
        self.optimizer = Optimizer(self.network, state.recipe.optimizer)
        self.batches = training
        self.validation_batches = [validation.sample_batch(16) for _ in range(VALIDATION_PATCHES // 16)]

    def compile(self) -> None:
        """Compile the forward and backward passes with `torch.compile`, and use CUDA graphs on a GPU."""
        from torch._dynamo.exc import TorchDynamoException

        self._compute_loss = torch.compile(self._compute_loss, dynamic=False)  # type: ignore[method-assign]
        try:
            with _autotune_cudnn():
                self._compute_loss(self.batches.sample_batch(self.state.recipe.batch)).backward()
        except TorchDynamoException as error:
            raise DemosaicError(f"--compile failed: {str(error).splitlines()[0]}") from error
        if self.device.type == "cuda":
            self._enable_cuda_graphs()

    def _enable_cuda_graphs(self) -> None:
        self._compute_gradients = CudaGraphRunner(self._compute_gradients)  # type: ignore[method-assign, assignment]
        for optimizer in self.optimizer.optimizers:
            if isinstance(optimizer, Soap):
                optimizer.apply_update = CudaGraphRunner(optimizer.apply_update)  # type: ignore[method-assign, assignment]

    def restore_checkpoint(self, tensors: dict[str, Any]) -> None:
        """Restore the optimizer and the random generator from a checkpoint's `tensors`."""
        self.optimizer.load_state_dict(tensors["optimizer"])
        if tensors["device"] == self.device.type:
            self.batches.generator.set_state(tensors["random"])
        else:
            self.batches.generator.manual_seed(self.state.seed + self.state.step)

    def run(
        self, output_path: Path, save_interval: float, on_report: Callable[[TrainingProgress], None]
    ) -> None:
        """Train until `state.progress` is 1.

        Saves to `output_path` and calls `on_report` every `save_interval` seconds, at the end and on Ctrl-C.
        """
        state = self.state
        last_save_seconds = state.seconds
        with disable_tf32(self.device), _autotune_cudnn():
            try:
                while state.progress < 1:
                    self._run_step()
                    if state.seconds - last_save_seconds >= save_interval and state.progress < 1:
                        on_report(self._save_progress(output_path))
                        last_save_seconds = state.seconds
            except KeyboardInterrupt:
                on_report(self._save_progress(output_path))
                raise
            on_report(self._save_progress(output_path))

    def _run_step(self) -> None:
        state, start_time = self.state, time.monotonic()
        batch = self.batches.sample_batch(state.recipe.batch)
        self._compute_gradients(batch.ground_truth, batch.camera_to_srgb, batch.toe, *batch.inputs)
        self.optimizer.step(state.recipe.learning_rate * compute_lr_scale(state.step, state.progress))
        state.step += 1
        state.seconds += min(time.monotonic() - start_time, MAX_STEP_SECONDS)

    def _compute_gradients(
        self, ground_truth: Tensor, camera_to_srgb: Tensor, toe: Tensor | float, *inputs: Tensor
    ) -> None:
        self.optimizer.compute_gradients(self._compute_loss(Batch(inputs, ground_truth, camera_to_srgb, toe)))

    def _compute_loss(self, batch: Batch) -> Tensor:
        return LOSSES[self.state.recipe.loss](self._compute_error(batch))

    def _compute_error(self, batch: Batch) -> Tensor:
        return crop_border(batch.compute_error(self.network(*batch.inputs, self.mode)), BORDER)

    @torch.no_grad()
    def _compute_validation_psnr(self) -> float:
        self.network.eval()
        mse = torch.cat(
            [self._compute_error(batch).square().mean(dim=(1, 2, 3)) for batch in self.validation_batches]
        )
        self.network.train()
        return -10 * mse.clamp(min=1e-8).log10().mean().item()

    def _save_progress(self, output_path: Path) -> TrainingProgress:
        state, psnr = self.state, self._compute_validation_psnr()
        if not math.isfinite(psnr):
            raise DemosaicError(f"training diverged by step {state.step}; lower --learning-rate")
        tensors = {
            "network": self.network.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "random": self.batches.generator.get_state(),
            "device": self.device.type,
        }
        save_checkpoint(get_checkpoint_path(output_path), state, tensors)
        record = {name: value for name, value in asdict(state.recipe).items() if value is not None} | {
            "seed": state.seed,
            "steps": state.step,
            "minutes": round(state.seconds / 60, 1),
            "device": self.device.type,
            "validation_psnr": round(psnr, 3),
        }
        metadata = WeightsMetadata(
            state.model, [*state.earlier_runs, record], state.spec.shape, state.weight_format
        )
        save_weights(self.network, metadata, output_path)
        return TrainingProgress(state.step, state.seconds, state.progress, psnr)
