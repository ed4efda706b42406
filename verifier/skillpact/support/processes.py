"""Spreads pure work over the processors, where that is cheap to do."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from skillpact.support.host import processors

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_ITEMS_FOR_A_PROCESS = 8
_work: Callable[[int], Any] = int  # what the forked processes inherit


def map_on_processes(function: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
    """Only the answers are pickled. A fork is safe on Linux, and only without other threads."""
    global _work  # noqa: PLW0603
    count = min(processors(), len(items) // _ITEMS_FOR_A_PROCESS)
    if count < 2 or sys.platform != "linux" or threading.active_count() > 1:
        return list(map(function, items))
    from concurrent.futures import ProcessPoolExecutor
    from multiprocessing import get_context

    _work = lambda index: function(items[index])  # noqa: E731
    pool = ProcessPoolExecutor(count, get_context("fork"), _end_with_the_parent)
    try:
        return list(pool.map(_do, range(len(items)), chunksize=1 + len(items) // (count * 32)))
    finally:
        pool.shutdown(cancel_futures=True)


def _end_with_the_parent() -> None:
    """A worker of a parent that was killed would wait for more work for ever."""
    from multiprocessing import parent_process

    def wait() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _do(index: int) -> Any:
    return _work(index)
