import os
import shutil
import socket
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import pytest

from gaussmarker.ledger import Ledger
from tests.ledger.samples import PASSWORD, run_sql


def pytest_itemcollected(item):
    if "server" in item.fixturenames:
        item.add_marker("system")


def _server_programs():
    places = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
    for initdb in filter(None, places):
        return Path(initdb).resolve().parent
    return pytest.skip("PostgreSQL's server programs are not installed")


@pytest.fixture(scope="session")
def server():
    """The URL of a PostgreSQL server of our own, on loopback."""
    programs = _server_programs()
    user = "nobody" if os.geteuid() == 0 else None  # The server refuses to run as root.
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        run = partial(subprocess.run, check=True, cwd=folder, user=user, stdout=subprocess.DEVNULL)
        setup = "-D data -U owner -A password --pwfile password -E UTF8 --no-locale --no-sync"
        run([programs / "initdb", *setup.split()])
        options = f"-h 127.0.0.1 -p {port} -k '' -c timezone=Asia/Tokyo"
        run([programs / "pg_ctl", "start", "-D", "data", "-l", "log", "-o", options])
        try:
            yield f"postgresql://owner:{PASSWORD}@127.0.0.1:{port}/postgres"
        finally:
            run([programs / "pg_ctl", "stop", "-D", "data", "-m", "immediate"])


@pytest.fixture
def url(server):
    """An empty PostgreSQL database."""
    run_sql(server, "DROP SCHEMA public CASCADE", "CREATE SCHEMA public")
    return server


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a ledger?#%41.db"


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.system)])
def location(request):
    """Where there is no ledger yet."""
    return request.getfixturevalue("path" if request.param == "sqlite" else "url")


@pytest.fixture
def ledger(location):
    with Ledger(location, create=True) as opened:
        yield opened
