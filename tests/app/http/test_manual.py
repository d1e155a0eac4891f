"""`gaussmarker serve` as docs/api.md starts it, and that page's examples as printed."""

import base64
import json
import os
import shlex
import shutil
import ssl
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from PIL import Image
from skimage import data

from gaussmarker.cli.serve import TOKEN_VARIABLE, api_token
from tests.app.http.calling import BEARER, post, refusal
from tests.app.proxy import examples, installed, nginx
from tests.app.servers import PATIENCE, TOKEN, running
from tests.support import key_number

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def served(issued, tmp_path_factory):
    """Public too, so that one process serves both kinds of caller."""
    folder = shutil.copytree(issued.folder, tmp_path_factory.mktemp("served") / "here")
    _, name, *options = shlex.split(examples("sh")[0].splitlines()[-1])
    variables = {"GAUSSMARKER_API_TOKEN": TOKEN, "PYTHONPROFILEIMPORTTIME": "1"}
    (folder / "my.key").rename(folder / "old.key")  # The examples give no payload.
    key_number(1, version=2).save(folder / "my.key")
    options += ["--key", "old.key", "--public", "--rate", 1, "--image-mb", 2]
    with running(folder, *options, command=name, cwd=folder, **variables) as server:
        yield server
    imported = {
        line.rpartition("|")[2].strip().partition(".")[0] for line in server.log.splitlines()
    }
    assert imported & {"fastapi", "gradio", "diffusers", "transformers", "disco"} == {"fastapi"}
    assert TOKEN not in server.log
    assert set(server.hosts_called) <= {"127.0.0.1"}


@pytest.fixture(scope="module")
def proxy(served, tmp_path_factory):
    with nginx(tmp_path_factory.mktemp("nginx"), served.url) as started:
        yield started


def test_the_token_that_the_page_makes_is_one_that_the_server_takes(monkeypatch):
    installed("openssl")
    exporting = examples("sh")[0].splitlines()[0]
    script = f"{exporting}; printenv {TOKEN_VARIABLE}"
    token = subprocess.check_output(["bash", "-c", script], text=True).strip()
    monkeypatch.setenv(TOKEN_VARIABLE, token)
    assert api_token() == token


@pytest.mark.parametrize("way", ["direct", "root", "sub_path"])
def test_the_curl_examples_work(request, served, issued, tmp_path, way):
    installed("curl")
    record = issued.records[0]
    variables = {"API": served.url, "GAUSSMARKER_API_TOKEN": TOKEN, "no_proxy": "*"}
    variables["BINDING"] = base64.b64encode(bytes.fromhex(record.key_id) + record.code).decode()
    if way != "direct":
        proxy = request.getfixturevalue("proxy")
        variables |= {"API": getattr(proxy, way), "CURL_CA_BUNDLE": str(proxy.certificate)}
    Image.fromarray(data.coffee()[:256, len(way) : 300]).save(tmp_path / "photo.png")
    (tmp_path / "screenshot.jpg").write_bytes(issued.stripped[0])
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", "".join(examples("sh")[1:])],
        cwd=tmp_path,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    health, described, reading, new, bound = map(
        json.loads, done.stdout.replace("}{", "}\n{").splitlines()
    )
    assert health == {"status": "ok"}
    assert described["servers"] == [{"url": "/marks" if way == "sub_path" else "/"}]
    assert reading["record"]["id"] == record.id
    assert (new["fields"], new["width"]) == ({"customer": "17"}, 300 - len(way))
    assert Image.open(tmp_path / "marked.jpg").format == "JPEG"
    store = (tmp_path / "manifest.c2pa").read_bytes()
    assert store in issued.made.files[0]
    assert bound["matches"][0]["manifestId"].encode() in store


def test_behind_nginx_the_servers_own_limits_speak_and_a_header_does_not_dodge_them(proxy):
    trusting = ssl.create_default_context(cafile=proxy.certificate)
    with httpx.Client(
        base_url=proxy.sub_path, verify=trusting, timeout=PATIENCE, trust_env=False
    ) as http:
        assert "413 The file is over 2 MB" in refusal(post(http, "verify", bytes(2_100_000)))
        answers = [
            post(http, "verify", b"-", headers={"X-Forwarded-For": f"192.0.2.{n}"}) for n in (1, 2)
        ]
    assert [each.status_code for each in answers] == [422, 429]
    assert 0 < int(answers[1].headers["Retry-After"]) <= 60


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
