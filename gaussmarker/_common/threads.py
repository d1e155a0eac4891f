"""Work on several files at once, with no more of them in memory than one of the largest size."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

ROOM_PIXELS = 160_000_000

_room = threading.Condition()
_taken: list[int] = []
_worker = threading.local()


def cores() -> int:
    """How many this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def ahead(work: Callable[[T], R], items: Iterable[T], count: int, threads: int) -> Iterator[R]:
    """Map in order, with threads working up to `count` items ahead.

    `items` is iterated in this thread. If that fails or is interrupted, the results of the earlier
    items are still yielded first.
    """
    abandoned, started, left = threading.Event(), deque[Future[R]](), iter(items)
    pool = ThreadPoolExecutor(threads, "", setattr, (_worker, "abandoned", abandoned))
    try:
        while True:
            try:
                started.append(pool.submit(work, next(left)))
            except StopIteration:
                break
            except (Exception, KeyboardInterrupt):
                yield from (each.result() for each in started)
                raise
            while started and (len(started) > count or started[0].done()):
                yield started.popleft().result()
        while started:
            yield started.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """Long work calls it often, so that an interrupted `ahead` need not wait for its end."""
    if hasattr(_worker, "abandoned") and _worker.abandoned.is_set():
        raise CancelledError


@contextmanager
def room_for(pixels: int) -> Iterator[None]:
    """Wait until the other threads hold few enough pixels. A thread must not take room twice."""
    with _room:
        _room.wait_for(lambda: not _taken or sum(_taken) + pixels <= ROOM_PIXELS)
        _taken.append(pixels)
    try:
        yield
    finally:
        with _room:
            _taken.remove(pixels)
            _room.notify_all()
