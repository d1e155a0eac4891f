"""A real nginx on loopback, with TLS, set up as the manual says."""

import os
import re
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.app.servers import PATIENCE

MANUAL = Path(__file__).parents[2] / "docs" / "api.md"
SELF_SIGNED = (
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test "
    "-addext subjectAltName=IP:127.0.0.1 -keyout site.key -out site.pem"
)
TEMPORARY = "client_body", "proxy", "fastcgi", "uwsgi", "scgi"


def installed(name):
    if found := shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}/usr/sbin"):
        return found
    return pytest.skip(f"{name} is not installed")


def examples(language):
    return re.findall(rf"^```{language}\n(.*?)^```", MANUAL.read_text(), re.M | re.S)


@contextmanager
def _started(program, folder):
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "log"]) as process:
        try:
            deadline = time.monotonic() + PATIENCE
            while not (folder / "nginx.pid").exists():  # It is written once the ports are open.
                assert process.poll() is None, (folder / "log").read_text()
                assert time.monotonic() < deadline
                time.sleep(0.02)
            yield
        finally:
            process.terminate()


@contextmanager
def nginx(folder, upstream, left_out=None):
    """It serves `upstream` at `root` and `sub_path`, with `certificate`, unless `stopped`.

    Args:
        left_out: A pattern for the directives of the manual's block to leave out.
    """
    program = installed("nginx")
    making = [installed("openssl"), *SELF_SIGNED.split()]
    subprocess.run(making, cwd=folder, check=True, capture_output=True)
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        ports = [each.getsockname()[1] for each in (one, two)]
    [printed] = examples("nginx")
    if left_out:
        printed = re.sub(f"({left_out}) .*", "", printed)
    below = printed.replace("/etc/ssl", str(folder)).replace("http://127.0.0.1:7860", upstream)
    at_root = re.sub(r".*Prefix.*\n", "", below).replace("/marks", "")
    servers = [
        block.replace("listen 443", f"listen 127.0.0.1:{port}")
        for block, port in zip([at_root, below], ports, strict=True)
    ]
    settings = ["access_log off;", *(f"{each}_temp_path {each};" for each in TEMPORARY), *servers]
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; {'user root;' * (os.geteuid() == 0)} pid nginx.pid; "
        f"events {{}} http {{ {' '.join(settings)} }}"
    )

    @contextmanager
    def stopped():
        stack.close()
        yield
        stack.enter_context(_started(program, folder))

    root, other = (f"https://127.0.0.1:{port}" for port in ports)
    with ExitStack() as stack:
        stack.enter_context(_started(program, folder))
        yield SimpleNamespace(
            root=root, sub_path=f"{other}/marks", certificate=folder / "site.pem", stopped=stopped
        )
