"""Who may come in, and what they can reach. Every file and address here is the test's own."""

import base64
import json
import os
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from platformdirs import user_data_path

from gaussmarker.cli import main
from gaussmarker.cli.app import PASSWORD_VARIABLE
from gaussmarker_app.settings import AppSettings
from tests.app.proxy import installed
from tests.app.servers import LOGIN, call, file_named, finished, join, listed, upload, verify

pytestmark = pytest.mark.system


@pytest.fixture
def served(monkeypatch):
    """The settings that the command hands to the server, which is not started."""
    handed = []
    entry = SimpleNamespace(load=lambda: lambda **options: handed.append(AppSettings(**options)))
    monkeypatch.setattr(
        sys.modules["gaussmarker.cli.serve"], "entry_points", lambda **_: {"serve": entry}
    )
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    return handed


def test_the_default_is_loopback_and_the_users_data_folder(command, served):
    assert command(main, "app").code == 0
    [settings] = served
    assert (settings.host, settings.login, settings.public) == ("127.0.0.1", None, False)
    assert settings.data.parent == user_data_path()


def test_each_start_has_a_token_of_its_own(command, served):
    command(main, "app")
    command(main, "app")
    first, second = (each.link_token for each in served)
    assert (first != second, len(first), first in repr(served)) == (True, 64, False)


@pytest.mark.parametrize("name", ["", " "])
def test_an_empty_user_is_refused(command, served, monkeypatch, name):
    monkeypatch.setenv(PASSWORD_VARIABLE, LOGIN[1])
    for more in [], ["--public"]:
        assert "--user is empty" in command(main, "app", "--user", name, *more).refusal()


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "studio.example"])
def test_any_other_address_needs_a_login_or_the_public_mode(command, served, monkeypatch, host):
    assert "add --user NAME" in command(main, "app", "--host", host).refusal()
    monkeypatch.setenv(PASSWORD_VARIABLE, "short")
    assert "at least 12" in command(main, "app", "--host", host, "--user", "ada").refusal()
    assert served == []
    monkeypatch.setenv(PASSWORD_VARIABLE, LOGIN[1])
    command(main, "app", "--host", host, "--user", LOGIN[0])
    command(main, "app", "--host", host, "--public")
    assert [(each.login, each.public) for each in served] == [(LOGIN, False), (None, True)]
    assert LOGIN[1] not in repr(served)


def test_without_the_login_nothing_is_shown_taken_or_run(guarded, held):
    with guarded.http() as http:
        wrong = http.post("/login", data={"username": LOGIN[0], "password": "a wrong password"})
        assert wrong.status_code == 400
        assert "pilot.key" not in http.get("/").text
        body = {"fn_index": 0, "data": [], "session_hash": "any"}
        answers = [
            http.get("/config"),
            http.get("/gradio_api/info"),
            http.get("/gradio_api/queue/data?session_hash=any"),
            http.post("/gradio_api/queue/join", json=body),
            upload(http, held.first),
            *listed(http, held.first)[1],
            http.get(f"/results/marked/{'0' * 32}"),
        ]
        assert {each.status_code for each in answers} == {401}
    with guarded.client(auth=LOGIN) as client:
        assert verify(client, held.first)["status"] == "not_found"
    assert LOGIN[1] not in guarded.log


def sign_in(http, password=LOGIN[1], **more):
    return http.post("/login", data={"username": LOGIN[0], "password": password}, **more)


def test_right_logins_neither_use_up_the_guesses_nor_renew_them(guarded):
    with guarded.http(headers={"X-Forwarded-For": "192.0.2.5"}) as http:
        tries = [sign_in(http, password) for password in [LOGIN[1]] * 2 + ["no", LOGIN[1]] * 10]
    assert [each.status_code for each in tries] == [200] * 2 + [400, 200] * 9 + [400, 429]


def test_after_many_guesses_even_the_right_password_is_told_to_wait(guarded):
    with guarded.http(headers={"X-Forwarded-For": "192.0.2.1"}) as http:
        tries = [sign_in(http, "no") for _ in range(11)]
        shown = sign_in(http, headers={"Accept": "text/html"})
        assert http.get("/config").status_code == 401
    assert [each.status_code for each in tries] == [400] * 10 + [429]
    assert f"try again in {shown.headers['Retry-After']} second" in shown.text
    assert "incorrect" not in shown.text


def test_signing_out_ends_ones_own_session_and_no_other(guarded, held):
    visitor = {"X-Forwarded-For": "192.0.2.3"}
    with guarded.http(headers=visitor) as mine, guarded.http(headers=visitor) as other:
        cookie = sign_in(mine).headers["Set-Cookie"].partition(";")[0]
        sign_in(other)
        assert mine.get("/logout", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 403
        assert mine.get("/config").status_code == 200
        mine.get("/logout")
        mine.headers["Cookie"] = cookie
        assert (mine.get("/config").status_code, other.get("/config").status_code) == (401, 200)
        assert upload(mine, held.first).text.startswith("Your session has ended")
        assert "log in" in mine.post("/v1/verify", files={"file": b"-"}).json()["error"]
        assert other.post("/v1/mark", files={"file": b"-"}).status_code == 401


@pytest.mark.parametrize("mode", ["app", "public", "guarded"])
def test_the_curl_example_that_the_server_publishes_works(request, held, tmp_path, mode):
    installed("curl")
    server = request.getfixturevalue(mode)
    with server.http(headers={"X-Forwarded-For": "192.0.2.4"}) as http:
        sign_in(http)
        http.get("/gradio_api/info", headers={"X-Forwarded-Host": "an-earlier-caller.invalid"})
        example = http.get("/gradio_api/info").json()["named_endpoints"]["/verify"]["code_snippets"]
        assert "gradio_api/call" not in http.get("/").text
    assert "invalid" not in example["bash"]
    shutil.copy(held.first, tmp_path / "image.png")
    variables = os.environ | {"PASSWORD": LOGIN[1], "TOKEN": server.token, "no_proxy": "*"}
    printed = subprocess.check_output(["bash", "-ec", example["bash"]], cwd=tmp_path, env=variables)
    answer = json.loads(printed.removeprefix(b'{"success":true}'))
    assert answer["status"] == ("not_found" if mode == "guarded" else "marked")


def test_behind_a_proxy_the_page_calls_the_address_that_the_visitor_used(public):
    """Its policy lets it call no other."""
    forwarded = {"X-Forwarded-Host": "studio.example", "X-Forwarded-Proto": "https"}
    with public.http(headers=forwarded) as http:
        assert http.get("/config").json()["root"] == "https://studio.example"


def test_with_no_login_other_sites_are_kept_out(app):
    with app.http() as http:
        assert http.get("/config", headers={"Host": "studio.example"}).status_code == 400
        foreign = {"Sec-Fetch-Site": "cross-site"}
        assert http.post("/gradio_api/queue/join", json={}, headers=foreign).status_code == 403
        other_port = {"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:1"}
        assert http.get("/config", headers=other_port).status_code == 403
        assert http.get("/", headers=foreign | {"Sec-Fetch-Mode": "navigate"}).status_code == 200


@pytest.mark.parametrize("mode", ["app", "public"])
def test_no_url_serves_the_key_the_ledger_or_an_upload(request, held, mode):
    server = request.getfixturevalue(mode)
    with server.http() as visitor:
        [uploaded] = upload(visitor, held.second).json()
    assert Path(uploaded).read_bytes() == held.second.read_bytes()
    routes = "gradio_api/file=", "gradio_api/file/", "file=", "static/", "assets/", "svelte/", ""
    with server.http() as other:
        for path in held.data / "pilot.key", held.data / "ledger.db", uploaded:
            for route in routes:
                for spelling in path, "%2e%2e/" * 12 + str(path):
                    assert other.get(f"/{route}{spelling}").status_code in (403, 404)


@pytest.mark.parametrize("mode", ["app", "public"])
def test_a_visitor_cannot_have_a_path_read_or_a_url_called(request, held, mode):
    server = request.getfixturevalue(mode)
    with (
        socket.create_server(("127.0.0.1", 0)) as listener,
        server.http(headers={"X-Forwarded-For": "192.0.2.2"}) as http,
    ):
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/image.png"
        [uploaded] = upload(http, held.second).json()
        around = f"{Path(uploaded).parent}{'/..' * 12}{held.first}"
        for place in held.first, around, url:
            assert (
                "Only an uploaded file" in join(http, "verify", file_named(place)).json()["error"]
            )
        for route in "file", "proxy":
            assert http.get(f"/gradio_api/{route}={url}").status_code == 404
        [answer] = call(http, "verify", file_named(uploaded) | {"url": url})
        assert answer["record"]["id"] == held.records[1].id
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_a_list_serves_its_own_pictures_and_neither_its_uploads_nor_anothers(app, held):
    with app.http() as http:
        (url, _), (other, _) = listed(http, held.first), listed(http, held.damaged)
        [picture] = re.findall(r'src="(results/[^"]+)"', finished(http, url))
        assert http.get(f"/{picture}").headers["Content-Type"] == "image/jpeg"
        for wrong in f"/{picture}".replace(url, other), f"/{Path(picture).with_name('first.png')}":
            assert http.get(wrong).status_code == 404


def test_a_name_from_a_page_is_never_taken_as_a_path(app, held):
    with app.http() as http:
        url = f"/results/audited/{'1' * 32}"
        assert "No such audit" in http.get(url, params={"audit": ".."}).json()["html"]
        fields = {"fields": json.dumps({"key": "../visits"})}
        assert "No such audit" in http.post(f"{url}/use_again", data=fields).text
        assert http.get(f"/results/verified/{'1' * 32}/%2e%2e/pilot.key").status_code == 404


def test_no_secret_reaches_the_browser(app, held):
    with app.http() as http:
        url, _ = listed(http, held.first)
        verified = finished(http, url)
        links = re.findall(r'href="(results/[^"]+)"', verified)
        texts = [verified, *(http.get(f"/{each}").raise_for_status().text for each in links)]
        for action in "report", "private_report":
            report = http.post(f"{url}/{action}").json()["download"]["href"]
            texts.append(base64.b64decode(report.partition(",")[2]).decode())
        texts += [http.get(path).text for path in ("/", "/config", "/gradio_api/info")]
    shown = "".join([*texts, app.log])
    signing_key = (held.data / "certificate" / "test-key.pem").read_text().splitlines()[1]
    assert len(links) == 1
    assert signing_key not in shown
    for key in held.keys:
        assert key.id in shown
        assert key.secret.hex() not in shown
        assert base64.b64encode(key.secret).decode() not in shown


def test_loading_the_page_makes_no_request_elsewhere(app):
    before = app.hosts_called
    with app.http() as http:
        page, config, theme = http.get("/"), http.get("/config").json(), http.get("/theme.css")
    assert app.hosts_called == before
    assert not [host for host in before if "gradio" in host]
    assert config["analytics_enabled"] is False
    assert not [sheet for sheet in config["stylesheets"] if "//" in sheet]
    assert not re.search(r"<(script|link)[^>]*(src|href)=\"(https?:)?//", page.text)
    assert not re.search(r"url\(['\"]?(https?:)?//", theme.text)
    assert page.headers["Content-Security-Policy"].startswith("default-src 'self' data: blob: '")
