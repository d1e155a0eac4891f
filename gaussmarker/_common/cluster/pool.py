"""A job's workers, as its client sees them."""

import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import count, islice
from typing import Any, Generic, TypeVar

from distributed import Client, Future, KilledWorker

from gaussmarker._common.cluster.scheduler import connected_clients
from gaussmarker._common.cluster.worker import Job, Tool, forget_all_but, perform
from gaussmarker.errors import ClusterError, UserError

T = TypeVar("T", bound=Tool)
Item = TypeVar("Item")
R = TypeVar("R")

JOINING_SECONDS = 60
# Tasks under way for each worker thread. Results are taken in order, so a slow one holds up the
# rest once they are this far ahead.
LEAD = 4
# Long tasks cost less to schedule, but leave workers idle at the end. So they grow with the job,
# by a batch whenever each thread has done this many more.
MOST_BATCHES, TASKS_A_STEP = 8, 8


class WorkerDied(ClusterError):
    """Several workers in turn died with one task on them."""


@contextmanager
def _reachable() -> Iterator[None]:
    try:
        yield
    except KilledWorker:
        raise WorkerDied(
            "The workers keep dying, probably for want of memory; give them more, or start fewer."
        ) from None
    except ModuleNotFoundError as error:
        raise ClusterError(
            f"A part of the cluster lacks {error.name}; install this project wherever the "
            "scheduler and the workers run."
        ) from None
    except (CancelledError, OSError):
        raise ClusterError(
            "The scheduler is gone; start it and its workers again, and repeat the command."
        ) from None


class WorkerPool(Generic[T]):
    """Each worker calls `open` once, and must get a tool with the same `description`.

    `open` and every action are sent to the workers as they are, so they may hold no secret.
    A worker keeps one tool of each client for each `slot`.
    """

    def __init__(self, client: Client, open: Callable[[], T], slot: str = "") -> None:
        self._client, self._job = client, Job(client.id, uuid.uuid4().hex, open, slot=slot)
        with _reachable():
            try:
                client.wait_for_workers(1, timeout=JOINING_SECONDS)
            except TimeoutError:
                raise ClusterError(
                    f"The scheduler had no worker for {JOINING_SECONDS} s; start some with "
                    "`dask worker`."
                ) from None
            self._free_others()
            opening = [self._submit(None, worker) for worker in client.nthreads()]  # All at once.
        first, *_ = map(self._result, opening or [self._submit(None)])
        self._job = replace(self._job, description=first)
        self.description = dict(first)
        del self.description["release"]  # Workers must share one, but a job may resume on another.

    @property
    def threads(self) -> int:
        """How many tasks the workers can now run at once."""
        with _reachable():
            return max(1, sum(self._client.nthreads().values()))

    def call(self, action: Callable[[T], R], worker: str | None = None) -> R:
        """Act on some worker's tool, by preference that one's. Threads may call it together."""
        return self._result(self._submit(action, worker))

    def on_scheduler(self, function: Callable[..., R], *arguments: Any) -> R:
        with _reachable():
            return self._client.run_on_scheduler(function, *arguments)

    def map(
        self,
        work: Callable[[T, list[Item]], list[R]],
        items: Iterable[Item],
        size: int,
        fatal: Callable[[Item], R],
        most_batches: int = MOST_BATCHES,
    ) -> Iterator[R]:
        """Yield each item's result, in order, handing out whole batches of `size`, only so far ahead.

        Dask gives a dead worker's tasks to another. An item that kills each in turn is found by
        trying its task's items singly, and its result is what `fatal` makes of it.
        """
        left, started = iter(items), deque[tuple[list[Item], Future]]()
        recount_at = 0
        for done in count():
            if done == recount_at:  # Workers come and go.
                threads = self.threads
                lead = LEAD * threads
                recount_at += lead
            batches = min(most_batches, 1 + done // (threads * TASKS_A_STEP))
            while len(started) < lead and (group := list(islice(left, batches * size))):
                started.append((group, self._submit(partial(_apply, work, group))))
            if not started:
                return
            group, future = started.popleft()
            try:
                results = self._result(future)
            except WorkerDied:
                with _reachable():  # Dask blames every task that was waiting on a dead worker.
                    for _, other in started:
                        other.exception()
                results = [self._alone(work, item, fatal) for item in group]
            yield from results

    def close(self) -> None:
        """Free the workers' tools, if the cluster is still there."""
        with suppress(ClusterError), _reachable():
            self._free_others()

    def _alone(
        self, work: Callable[[T, list[Item]], list[R]], item: Item, fatal: Callable[[Item], R]
    ) -> R:
        try:
            return self.call(partial(_apply, work, [item]))[0]
        except WorkerDied:
            return fatal(item)

    def _free_others(self) -> None:
        """Keep only the tools of other clients that are still connected."""
        others = set(self._client.run_on_scheduler(connected_clients)) - {self._client.id}
        for answer in self._client.run(forget_all_but, others, on_error="return").values():
            if isinstance(answer, ModuleNotFoundError):
                raise answer

    def _submit(self, action: Callable[[T], Any] | None, worker: str | None = None) -> Future:
        # As one callable, since Dask looks inside arguments for tasks and keys of its own.
        task, key = partial(perform, self._job, action), f"gaussmarker-{uuid.uuid4().hex}"
        with _reachable():
            return self._client.submit(
                task, key=key, workers=worker, allow_other_workers=bool(worker)
            )

    def _result(self, future: Future) -> Any:
        with _reachable():
            result = future.result()
        if isinstance(result, UserError):
            raise result
        return result


def _apply(work: Callable[[T, list[Item]], list[R]], items: list[Item], tool: T) -> list[R]:
    return work(tool, items)
