"""The examples of docs/api.md as printed, and `gaussmarker serve` behind that page's nginx."""

import json
import os
import re
import signal
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from PIL import Image
from skimage import data

from tests.app.http.calling import BEARER, post, refusal
from tests.app.proxy import examples, installed, nginx
from tests.app.servers import PATIENCE, TOKEN, running

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def served(issued, tmp_path_factory):
    """Public too, so that one process serves both kinds of caller."""
    variables = {"GAUSSMARKER_API_TOKEN": TOKEN, "PYTHONPROFILEIMPORTTIME": "1"}
    options = "--key", issued.folder / "my.key", "--ledger", issued.folder / "ledger.db"
    options += "--public", "--rate", 1, "--image-mb", 2
    folder = tmp_path_factory.mktemp("served")
    with running(folder, *options, command="serve", **variables) as server:
        yield server
    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in server.log.splitlines()
    }
    assert imported & {"fastapi", "gradio", "diffusers", "transformers", "disco"} == {"fastapi"}
    assert TOKEN not in server.log
    assert set(server.hosts_called) <= {"127.0.0.1"}


def client_of(proxy, url, **more):
    trusting = ssl.create_default_context(cafile=proxy.certificate)
    return httpx.Client(base_url=url, verify=trusting, timeout=PATIENCE, trust_env=False, **more)


def in_one_shell(script, folder):
    """Its output. The server that it leaves in the background is stopped."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with (
        (folder / "out").open("w") as out,
        subprocess.Popen(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=folder,
            env=os.environ | {"PATH": path, "no_proxy": "*"},
            stdout=out,
            start_new_session=True,
        ) as shell,
    ):
        try:
            assert shell.wait(4 * PATIENCE) == 0, (folder / "out").read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGTERM)
    return (folder / "out").read_text()


def test_the_examples_work_as_printed(tmp_path):
    installed("curl")
    installed("openssl")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    Image.fromarray(data.coffee()[:256, :300]).save(tmp_path / "photo.jpg")
    revoked = 'TOKEN=$PARTNER call -F file=@marked.jpg "$API/v1/verify" || true\n'
    printed = in_one_shell("".join([*examples("sh"), revoked]).replace("7860", port), tmp_path)
    health, record, reading, refused = map(
        json.loads, re.findall(r"^\{.*?\}$", printed.replace("}{", "}\n{"), re.M)
    )
    assert (health, record["fields"]) == ({"status": "ok"}, {"customer": "17"})
    assert (reading["record"]["id"], reading["record"]["match"]) == (record["id"], "exact")
    assert re.search(r"^acme +120 ", printed, re.M)
    assert "revoked" in refused["error"]
    assert b"jumdc2pa" in (tmp_path / "manifest.c2pa").read_bytes()
    [checking] = examples("python")
    claims = subprocess.check_output([sys.executable, "-c", checking], cwd=tmp_path, text=True)
    assert f"'sha256': '{record['file_sha256']}', 'verdict': 'marked'" in claims


def test_behind_nginx_each_route_answers_and_a_header_does_not_dodge_the_rate(
    served, issued, tmp_path
):
    with nginx(tmp_path, served.url) as proxy:
        for url, root in (proxy.root, "/"), (proxy.sub_path, "/marks"):
            with client_of(proxy, url, headers=BEARER) as http:
                assert http.get("/openapi.json").json()["servers"] == [{"url": root}]
                answer = post(http, "verify", issued.stripped[0]).json()
                assert answer["record"]["id"] == issued.records[0].id
        with client_of(proxy, proxy.sub_path) as http:
            answers = [
                post(http, "verify", b"-", headers={"X-Forwarded-For": f"192.0.2.{n}"})
                for n in (1, 2)
            ]
    assert [each.status_code for each in answers] == [422, 429]
    assert 0 < int(answers[1].headers["Retry-After"]) <= 60


@pytest.mark.parametrize("buffered", [False, True])
def test_a_large_refused_upload_gets_our_own_status_through_nginx(served, tmp_path, buffered):
    """Unless it is told otherwise, nginx stores the upload, and then sends it by HTTP/1.0."""
    left_out = "proxy_http_version|proxy_request_buffering" if buffered else None
    refusals = {
        ("verify", TOKEN): "413 The file is over 2 MB",
        ("mark", "wrong"): "401 This needs the token",
        ("nothing", TOKEN): "413 The request is over 1 MB",
    }
    with nginx(tmp_path, served.url, left_out) as proxy, client_of(proxy, proxy.sub_path) as http:
        for megabytes in [6, 12, 30] * 3:
            for (route, token), expected in refusals.items():
                headers = {"Authorization": f"Bearer {token}"}
                answer = post(http, route, bytes(megabytes * 10**6), headers=headers)
                assert refusal(answer).startswith(expected)


def test_each_forwarded_address_and_ipv6_network_has_a_rate_of_its_own(served):
    visits = {
        "198.51.100.1": 422,
        "198.51.100.2": 422,
        "::ffff:198.51.100.1": 429,
        "203.0.113.9, 198.51.100.2": 429,  # The visitor wrote the first, and the proxy the second.
        "2001:db8:0:1::1": 422,
        "2001:db8:0:1:ffff::2": 429,
        "2001:db8:0:2::1": 422,
    }
    with served.http() as http:
        for address, status in visits.items():
            answer = post(http, "verify", b"-", headers={"X-Forwarded-For": address})
            assert answer.status_code == status, address


def test_twenty_clients_at_once_each_get_their_own_answer(served, issued):
    def visit(number):
        file = issued.stripped[number % 2] if number % 5 == 0 else bytes(number)
        return post(http, "verify", file, f"{number}.jpg").json()

    with served.http(headers=BEARER) as http, ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(visit, range(20)))
    for number, answer in enumerate(answers):
        if number % 5:
            assert answer["error"].startswith(f"Cannot read {number}.jpg")
        else:
            own = f"{number}.jpg", issued.records[number % 2].id
            assert (answer["path"], answer["record"]["id"]) == own
