from queue import SimpleQueue
from threading import Event

import pytest

from demosaic_cli.utils import prefetch
from demosaic_cli.utils.prefetch import prefetch_items


def test_exactly_one_item_is_computed_ahead():
    computed = SimpleQueue()
    items = prefetch_items(computed.put(index) or index for index in range(9))
    assert computed.get(timeout=30) == 0
    assert (next(items), computed.get(timeout=30)) == (0, 1)
    items.close()
    assert computed.empty()


def test_an_exception_follows_the_items_before_it():
    items = prefetch_items(1 / divisor for divisor in (1, 0))
    assert next(items) == 1
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_closing_abandons_a_blocked_source(monkeypatch):
    monkeypatch.setattr(prefetch, "CLOSE_TIMEOUT", 0.01)
    unblocked, finished = Event(), Event()

    def generate_items():
        try:
            yield 0
            yield unblocked.wait(30)
        finally:
            finished.set()

    items = prefetch_items(generate_items())
    next(items)
    items.close()
    assert not finished.is_set()
    unblocked.set()
    assert finished.wait(30)
