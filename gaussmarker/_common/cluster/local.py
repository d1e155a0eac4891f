"""The cluster of `--workers`, which no other user of the machine can call or listen to."""

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import dask
from dask.system import CPU_COUNT
from distributed import Nanny, Scheduler, Security, SpecCluster, Worker

# A terminal sends it to the workers too, but the client may still want their replies.
_IGNORE_CTRL_C = "import signal; signal.signal(signal.SIGINT, signal.SIG_IGN)"


class _WithoutHttp:
    """Even with no dashboard, each of Dask's nodes would serve its state to anyone who asks."""

    def start_http_server(self, *_: Any, **__: Any) -> None:
        pass


class _Scheduler(_WithoutHttp, Scheduler):  # type: ignore[misc]
    pass


class _Worker(_WithoutHttp, Worker):  # type: ignore[misc]
    pass


def _settings(workers: int, folder: str) -> dict[str, object]:
    """Dask's own give each worker one core, and watch it for a dashboard that we do not serve."""
    cores = os.environ.get("OMP_NUM_THREADS") or max(1, CPU_COUNT // workers)
    return {
        # Workers import from it, and any user could have made the usual one.
        "temporary-directory": folder,
        "distributed.nanny.pre-spawn-environ": {"OMP_NUM_THREADS": cores},
        "distributed.worker.profile.enabled": False,
        # A dead worker that takes longer than this to restart is dropped, and its job waits for ever.
        "distributed.deploy.lost-worker-timeout": "1h",
        "distributed.admin.tick.interval": "500ms",
    }


@contextmanager
def local_cluster(workers: int) -> Iterator[SpecCluster]:
    """On loopback, with TLS. Both ends of a connection must show a certificate made for this run."""
    security = Security.temporary()
    node = {"host": "127.0.0.1", "protocol": "tls://", "security": security, "dashboard": False}
    options = node | {
        "worker_class": _Worker,
        "nthreads": 1,
        "memory_limit": 0,  # Near a limit a worker pauses until it frees data, and a model is none.
        "preload": [_IGNORE_CTRL_C],
        "silence_logs": logging.CRITICAL,
    }
    with (
        tempfile.TemporaryDirectory(prefix="gaussmarker-", ignore_cleanup_errors=True) as folder,
        dask.config.set(_settings(workers, folder)),
        SpecCluster(
            scheduler={"cls": _Scheduler, "options": node | {"port": 0}},
            workers={number: {"cls": Nanny, "options": options} for number in range(workers)},
            security=security,
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster
