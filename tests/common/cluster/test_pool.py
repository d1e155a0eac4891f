import ipaddress
import os
import signal
import socket
import ssl
import stat
from contextlib import ExitStack
from functools import partial
from itertools import count, islice

import dask
import psutil
import pytest
from distributed import Client, Security, get_worker

from gaussmarker import ClusterError, KeyFileError
from gaussmarker._common.cluster import connecting, pool
from gaussmarker._common.cluster.connecting import connected
from gaussmarker._common.cluster.pool import WorkerPool
from tests.common.cluster.clusters import Cluster, until
from tests.common.cluster.tools import Squarer


def squares(workers, numbers, size=2):
    return workers.map(Squarer.squares, numbers, size, lambda _: "fatal")


def tools_held():
    from gaussmarker._common.cluster import worker

    return len(worker._tools)


@pytest.mark.system
def test_each_worker_opens_its_tool_once_and_input_is_read_only_so_far_ahead(cluster, tmp_path):
    workers, endless = WorkerPool(cluster.client, partial(Squarer, tmp_path / "log")), count(14)
    assert list(islice(squares(workers, endless), 100)) == [n * n for n in range(14, 114)]
    assert next(endless) <= 114 + 2 * 2 * pool.LEAD * pool.MOST_BATCHES
    opened = (tmp_path / "log").read_text().split()
    assert sorted(map(int, opened)) == sorted(worker.pid for worker in cluster.workers)


@pytest.mark.system
def test_tools_are_freed_after_their_job_or_their_client_but_not_before(cluster, tmp_path):
    def held():
        return sum(cluster.client.run(tools_held).values())

    with Client(cluster.address, set_as_default=False) as other:
        WorkerPool(other, partial(Squarer, tmp_path / "log"))
        WorkerPool(cluster.client, partial(Squarer, tmp_path / "log")).close()
        assert held() == 2
    until(lambda: other.id not in cluster.client.run_on_scheduler(pool.connected_clients))
    WorkerPool(cluster.client, partial(Squarer, tmp_path / "log")).close()
    assert held() == 0


@pytest.mark.system
def test_a_workers_profiler_is_slowed_only_while_our_task_runs(cluster, tmp_path):
    def interval(_tool):
        return get_worker().periodic_callbacks["profile"].callback_time

    assert WorkerPool(cluster.client, partial(Squarer, tmp_path / "log")).call(interval) == 1000
    after = cluster.client.run(
        lambda dask_worker: dask_worker.periodic_callbacks["profile"].callback_time
    )
    assert set(after.values()) == {10}


@pytest.mark.system
def test_a_worker_that_opened_something_else_gives_no_result(cluster, tmp_path):
    workers = WorkerPool(cluster.client, partial(Squarer, tmp_path / "log", alike=False))
    with pytest.raises(ClusterError, match="differs from the others in its keys"):
        list(squares(workers, range(14, 400)))


@pytest.mark.system
def test_a_failure_crosses_the_network_without_its_causes(cluster, tmp_path):
    with (
        Client(cluster.address, set_as_default=False, direct_to_workers=False) as client,
        pytest.raises(KeyFileError, match="restore it"),
    ):
        WorkerPool(client, partial(Squarer, tmp_path / "log")).call(Squarer.fail)
    assert b"The key is damaged" in cluster.heard
    assert b"swordfish"[::-1] not in cluster.heard


def greeting(address, security):
    """Dask's first byte to a client with these credentials, or nothing if it is turned away."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if security:
        context = security.get_connection_args("client")["ssl_context"]
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    try:
        with context.wrap_socket(socket.create_connection(address, 60)) as connection:
            return connection.recv(1)
    except (ssl.SSLError, ConnectionError):
        return b""


@pytest.mark.system
def test_a_local_cluster_is_closed_to_other_users_and_outlives_an_item_that_kills_it(tmp_path):
    def listening():
        family = psutil.Process(), *psutil.Process().children(recursive=True)
        sockets = [each for process in family for each in process.net_connections("tcp")]
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    before, other = listening(), Security.temporary()
    impatient = dask.config.set(
        {"distributed.deploy.lost-worker-timeout": "1ms"}
    )  # A slow machine.
    with impatient, connected(2, None) as client:
        opened = listening() - before
        assert len(opened) == 5  # The scheduler, two nannies and their workers.
        for security, is_greeted in (client.security, True), (None, False), (other, False):
            assert {bool(greeting(address, security)) for address in opened} == {is_greeted}
        for folder in client.run(lambda dask_worker: dask_worker.local_directory).values():
            assert stat.S_IMODE(os.stat(f"{folder}/../..").st_mode) == 0o700
        assert all(ipaddress.ip_address(address.ip).is_loopback for address in opened)
        assert set(client.run(signal.getsignal, signal.SIGINT).values()) == {signal.SIG_IGN}
        workers = WorkerPool(client, partial(Squarer, tmp_path / "log"))
        assert list(squares(workers, range(10, 16))) == [100, 121, 144, "fatal", 196, 225]


@pytest.mark.system
def test_a_cluster_without_workers_or_that_loses_its_scheduler_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "JOINING_SECONDS", 0.1)
    with ExitStack() as stack:
        own = Cluster(stack, tmp_path)
        with pytest.raises(ClusterError, match="no worker"):
            WorkerPool(own.client, partial(Squarer, tmp_path / "log"))
        client = stack.enter_context(Client(own.scale(1).address, set_as_default=False, timeout=2))
        workers = WorkerPool(client, partial(Squarer, tmp_path / "log"))
        results = squares(workers, count(14))
        assert next(results) == 196
        own.scheduler.kill()
        with pytest.raises(ClusterError, match="scheduler is gone"):
            list(results)
        workers.close()
        own.client.close(timeout=1)


@pytest.mark.parametrize(
    ("workers", "scheduler", "cause"),
    [
        (2, "tcp://127.0.0.1:8786", "--workers or --scheduler"),
        (None, "no://127.0.0.1", "like tcp"),
        (None, "tls://127.0.0.1:0", "needs certificates"),
    ],
)
def test_a_cluster_that_cannot_be_is_refused(workers, scheduler, cause):
    with pytest.raises(ClusterError, match=cause), connected(workers, scheduler):
        pass


def test_without_dask_the_message_says_how_to_add_it(monkeypatch):
    monkeypatch.setattr(connecting, "find_spec", lambda _: None)
    with (
        pytest.raises(ClusterError, match=r"pip install 'dask.*' 'distributed"),
        connected(2, None),
    ):
        pass
