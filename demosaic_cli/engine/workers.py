"""The worker threads that process tiles."""

import os
from collections import deque
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache, partial
from itertools import islice
from threading import Barrier, Lock

import torch

from demosaic_cli.engine.device import disable_tf32

# While one stream computes, the others transfer their tiles or copy them in host memory.
CUDA_STREAM_COUNT = 6
# How far each worker may run ahead of the consumer of the results.
MAX_PENDING_PER_WORKER = 8

_pool_lock = Lock()


def get_worker_count(device: torch.device) -> int:
    """Return one per torch thread on a CPU, which keeps each item in one core's cache. MPS allows one."""
    # A thread's first call adopts torch's default, which differs while a pool is being created.
    with _pool_lock:
        return {"cpu": torch.get_num_threads(), "cuda": CUDA_STREAM_COUNT}.get(device.type, 1)


def map_parallel[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], device: torch.device
) -> Generator[Result]:
    """Apply `function` to `items` in inference mode, and yield the results in input order.

    On CUDA each worker has its own stream. A result is complete on the device when it is yielded, so
    any stream may read it.
    """
    worker_count, thread_count = get_worker_count(device), 1
    if device.type == "cpu":
        # With fewer items than cores, the operators use the spare cores.
        thread_count = max(1, worker_count // max(1, len(items)))
        worker_count //= thread_count
    pool = _get_thread_pool(worker_count, thread_count, device)
    submissions = (pool.submit(_run_task, partial(function, item), device) for item in items)
    pending = deque(islice(submissions, MAX_PENDING_PER_WORKER * worker_count))
    try:
        while pending:
            result = pending[0].result()
            pending.popleft()
            pending.extend(islice(submissions, 1))
            yield result
    finally:
        wait([future for future in pending if not future.cancel()])


def call_in_worker[Result](function: Callable[[], Result], device: torch.device) -> Result:
    """Call `function` as `map_parallel` would, but in a worker that does not queue it behind tiles."""
    return _get_thread_pool(1, 1, device).submit(_run_task, function, device).result()


def _run_task[Result](function: Callable[[], Result], device: torch.device) -> Result:
    with torch.inference_mode(), disable_tf32(device):
        result = function()
    synchronize_stream(device)
    return result


def synchronize_stream(device: torch.device) -> None:
    """Wait for this thread's CUDA stream, so that other streams may read or free the tensors it used."""
    if device.type == "cuda":
        torch.cuda.current_stream(device).synchronize()


@cache
def register_fork_handler() -> None:
    """Make later forks of this process use one torch thread and new workers. Windows has no fork."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=_reset_threads)


def _reset_threads() -> None:
    # OpenMP would wait forever for the threads that the parent had started.
    torch.set_num_threads(1)
    _create_thread_pool.cache_clear()


def _get_thread_pool(worker_count: int, thread_count: int, device: torch.device) -> ThreadPoolExecutor:
    """Return a cached pool, since oneDNN and cuDNN cache their plans by thread."""
    with _pool_lock:
        return _create_thread_pool(worker_count, thread_count, device)


@cache
def _create_thread_pool(worker_count: int, thread_count: int, device: torch.device) -> ThreadPoolExecutor:
    register_fork_handler()
    core_count = torch.get_num_threads()
    pool, barrier = ThreadPoolExecutor(worker_count), Barrier(worker_count)
    for future in [
        pool.submit(_initialize_worker, thread_count, device, barrier) for _ in range(worker_count)
    ]:
        future.result()
    # A worker's setting is also torch's default for threads that start later.
    torch.set_num_threads(core_count)
    return pool


def _initialize_worker(thread_count: int, device: torch.device, barrier: Barrier) -> None:
    barrier.wait()
    # Torch applies its default on a thread's first use, which must precede the setting.
    torch.get_num_threads()
    torch.set_num_threads(thread_count)
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.cuda.set_stream(torch.cuda.Stream(device))
