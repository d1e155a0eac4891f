"""The threads that do what pages ask for, so that no work depends on a request or a browser."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path


class StoppedError(Exception):
    """Work was left unfinished, because it was told to stop."""


@dataclass
class Activity:
    """How one piece of work is getting on, until it ends. `percent` is given only by long work."""

    has_started: bool = False
    percent: int | None = None
    stop: threading.Event = field(default_factory=threading.Event)

    def advance(self, done: int, total: int) -> None:
        if self.stop.is_set():
            raise StoppedError
        self.percent = 100 * done // total


class Workers:
    """A worker pool. Each piece of work is known by the folder that it writes to."""

    def __init__(self, count: int) -> None:
        self._pool, self._lock = ThreadPoolExecutor(count), threading.Lock()
        self._given: dict[Path, tuple[Activity, Future[None]]] = {}

    def submit(self, folder: Path, work: Callable[[Activity], None]) -> None:
        activity = Activity()

        def run() -> None:
            activity.has_started = True
            try:
                work(activity)
            except Exception:
                if folder.exists():  # Otherwise it was deleted under the work.
                    logging.getLogger(__name__).exception("A job could not be saved.")

        with self._lock:
            self._given = self._unfinished()
            self._given[folder] = activity, self._pool.submit(run)

    def activities(self) -> dict[Path, Activity]:
        """The work that is under way, and then the work that waits."""
        with self._lock:
            return {folder: activity for folder, (activity, _) in self._unfinished().items()}

    def stop(self, folder: Path) -> None:
        """Work that waits is never started."""
        with self._lock:
            if folder in self._given:
                activity, future = self._given[folder]
                activity.stop.set()
                future.cancel()

    def stop_all(self) -> None:
        for folder in reversed(self.activities()):
            self.stop(folder)

    def close(self) -> None:
        """Wait for the work that is under way."""
        self._pool.shutdown(cancel_futures=True)

    def _unfinished(self) -> dict[Path, tuple[Activity, Future[None]]]:
        return {folder: given for folder, given in self._given.items() if not given[1].done()}
