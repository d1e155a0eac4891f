"""The threads of one command. An executor's would keep the program alive while a server hangs."""

import threading
import time
from collections.abc import Callable, Iterable

GRACE = 3.0  # Seconds for which a stopped run waits for replies that are on their way.


class Workers:
    """Daemon threads that the caller leaves behind once `stop` is set.

    Args:
        report: Called often while the work goes on, in the thread that made this object.
    """

    def __init__(
        self, stop: threading.Event | None = None, report: Callable[[], None] = lambda: None
    ) -> None:
        self.stop, self._report = stop or threading.Event(), report
        self._caller, self._threads = threading.current_thread(), set[threading.Thread]()
        self._crash: BaseException | None = None

    def start(self, tasks: Iterable[Callable[[], None]]) -> list[threading.Thread]:
        threads = [threading.Thread(target=self._guard, args=[x], daemon=True) for x in tasks]
        for thread in threads:
            thread.start()
        return threads

    def wait(self, threads: Iterable[threading.Thread]) -> None:
        """Until they end or the run is stopped. Raise what any thread of the command raised."""
        for thread in threads:
            while thread.is_alive() and not self.stop.is_set():
                thread.join(0.1)
                self.report()
        if self._crash:
            raise self._crash

    def report(self) -> None:
        if threading.current_thread() is self._caller:
            self._report()

    def wind_down(self) -> None:
        deadline = time.monotonic() + GRACE
        for thread in self._threads.copy():
            thread.join(max(0, deadline - time.monotonic()))

    def _guard(self, task: Callable[[], None]) -> None:
        self._threads.add(threading.current_thread())
        try:
            task()
        except BaseException as error:  # Such as a full disk, which is no provider's failure.
            self._crash = self._crash or error
            self.stop.set()
        finally:
            self._threads.discard(threading.current_thread())
