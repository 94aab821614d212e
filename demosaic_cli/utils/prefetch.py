"""Prefetching from an iterator in a background thread."""

import weakref
from collections.abc import Generator, Iterable, Iterator
from queue import SimpleQueue
from threading import Thread, current_thread

# A source that waits for a stalled pipe is abandoned after this many seconds, so that the process can exit.
CLOSE_TIMEOUT = 2.0


def prefetch_items[Item](items: Iterable[Item]) -> Generator[Item]:
    """Yield `items`, computing each one in a thread while the previous one is in use.

    The first item starts at this call, before the first `next`.
    """
    requests, results = SimpleQueue[bool](), SimpleQueue[list[Item] | BaseException]()
    thread = Thread(target=_compute_items, args=(iter(items), requests, results), daemon=True)
    thread.start()
    generator = _yield_items(thread, requests, results)
    # A generator that is never started does not run its `finally` block.
    weakref.finalize(generator, requests.put, False)
    return generator


def _compute_items[Item](
    source: Iterator[Item], requests: SimpleQueue[bool], results: SimpleQueue[list[Item] | BaseException]
) -> None:
    """Put each item of `source` in a list of its own, and finally an empty list or the exception."""
    try:
        for item in source:
            results.put([item])
            del item
            if not requests.get():
                return
        results.put([])
    except BaseException as error:
        results.put(error)


def _yield_items[Item](
    thread: Thread, requests: SimpleQueue[bool], results: SimpleQueue[list[Item] | BaseException]
) -> Generator[Item]:
    try:
        while result := results.get():
            if isinstance(result, BaseException):
                raise result
            requests.put(True)
            yield result.pop()
    finally:
        requests.put(False)
        if thread is not current_thread():
            thread.join(CLOSE_TIMEOUT)
