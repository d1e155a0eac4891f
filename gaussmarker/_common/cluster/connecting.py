"""From `--workers` and `--scheduler` to a Dask client."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import TYPE_CHECKING, Annotated

import typer

from gaussmarker.errors import ClusterError, missing_extra

if TYPE_CHECKING:
    from distributed import Client

MAX_WORKERS = 512

WorkersOption = Annotated[
    int | None,
    typer.Option(
        "--workers", min=1, max=MAX_WORKERS, help="Share the work among processes on this machine."
    ),
]
SchedulerOption = Annotated[
    str | None,
    typer.Option("--scheduler", metavar="ADDRESS", help="Share the work over a Dask cluster."),
]


@contextmanager
def connected(workers: int | None, scheduler: str | None) -> "Iterator[Client | None]":
    """A cluster of our own, or the user's; or None, if neither is asked for."""
    if workers is None and scheduler is None:
        yield None
        return
    if workers is not None and scheduler is not None:
        raise ClusterError("A scheduler has workers of its own; give --workers or --scheduler.")
    if not find_spec("distributed"):
        raise ClusterError(f"A cluster needs Dask; {missing_extra('cluster')}.")
    from distributed import Client

    from gaussmarker._common.cluster.local import local_cluster

    # Dask logs a traceback for each failure that we put in a sentence.
    for name in "distributed", "distributed.client":
        logging.getLogger(name).setLevel(logging.CRITICAL)
    with ExitStack() as stack:
        security = None
        if workers is None:
            _check_encryption(str(scheduler))
        else:
            cluster = stack.enter_context(local_cluster(workers))
            scheduler, security = cluster.scheduler_address, cluster.security
        try:
            client = Client(scheduler, security=security, set_as_default=False)
        except (OSError, ValueError, TypeError):
            raise ClusterError(
                f"No Dask scheduler answers at {scheduler!r}; start one, and give its address "
                "like tcp://127.0.0.1:8786, or check the certificates if it uses TLS."
            ) from None
        yield stack.enter_context(client)


def _check_encryption(address: str) -> None:
    """Dask finds this out half way through connecting, and then takes a minute to give up."""
    from distributed import Security

    settings, encrypted = Security().get_connection_args("client"), address.startswith("tls://")
    if encrypted and not settings["ssl_context"]:
        raise ClusterError(
            f"{address} needs certificates; name them in Dask's settings, under distributed.comm.tls."
        )
    if settings["require_encryption"] and not encrypted:
        raise ClusterError("Dask is set to require encryption; give a tls:// address.")
