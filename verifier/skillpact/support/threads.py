"""Work on several threads that an interrupted command does not wait for."""

import threading
import time
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_GRACE_SECONDS = 2


def map_on_threads(
    work: Callable[[Item], Result], items: Sequence[Item], jobs: int, stop: threading.Event
) -> list[Result]:
    """Returns the results in order, and sets `stop` when it returns or raises.

    Work that does not heed `stop`, such as hashing a large file, is left behind after a moment.
    The threads of the library's pool would keep the process alive until that had ended.
    """
    pending, results = iter(list(enumerate(items))), dict[int, Result]()
    endings: SimpleQueue[BaseException | None] = SimpleQueue()

    def take_items() -> None:
        try:
            for index, item in pending:
                if not stop.is_set():
                    results[index] = work(item)
            endings.put(None)
        except BaseException as error:
            endings.put(error)

    threads = [threading.Thread(target=take_items, daemon=True) for _ in items[:jobs]]
    try:
        for thread in threads:
            thread.start()
        for _ in threads:
            if error := endings.get():
                raise error
        return [results[index] for index in range(len(items))]
    finally:
        stop.set()
        deadline = time.monotonic() + _GRACE_SECONDS
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(max(0, deadline - time.monotonic()))
