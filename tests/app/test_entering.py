"""The link with its token, and what another user of the same machine can come by."""

import re
import shutil
import socket
import sys
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from gaussmarker_app import server as serving
from gaussmarker_app.http import sessions
from gaussmarker_app.http.sessions import Sessions
from tests.app.servers import LOGIN, PATIENCE, running, upload
from tests.support import LATENT

ADVICE = "open the link that gaussmarker app printed"


@contextmanager
def neighbour():
    """A server on another port of this host. Gives its address, and the headers that it is sent."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            heard.append(str(self.headers))
            self.send_error(404)

    heard = []
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", heard
        server.shutdown()


def is_inside(page):
    expect(page.get_by_role("tab", name="Verify")).to_be_visible()


def readable_by_others(folder):
    for path in folder.iterdir():
        if path.is_dir() and path.stat().st_mode & 0o011:
            yield from readable_by_others(path)
        elif path.is_file() and path.stat().st_mode & 0o044:
            yield path


@pytest.mark.system
def test_only_the_link_lets_a_browser_in_and_it_stays_in_over_a_restart(page, held, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (data := tmp_path / "data").mkdir(mode=0o755)
    options = "--port", port, "--model", LATENT, "--data", data, "--key", held.data / "pilot.key"
    with running(tmp_path, *options) as first:
        page.goto(f"{first.url}/?token=wrong&mine=1")
        expect(page.get_by_text(ADVICE)).to_be_visible()
        assert page.url == f"{first.url}/?mine=1"
        page.goto((data / f"open-{port}.html").as_uri())
        is_inside(page)
        inside = page.url
        assert first.token not in inside + page.content() + str(page.context.cookies())

        with neighbour() as (address, heard):
            page.evaluate("address => { location.href = address }", address)
            page.wait_for_url(f"{address}/")
        assert heard
        assert not re.search("(?im)^(cookie|referer):", "".join(heard))
        with first.http() as http:
            upload(http, held.first).raise_for_status()
        assert [*readable_by_others(data), *readable_by_others(tmp_path / "tmp")] == []
    assert (first.token in first.log, list(data.glob("open-*"))) == (False, [])

    with running(tmp_path, *options) as second:
        for address in inside, f"{second.url}/?mine=1":
            page.goto(address)
            is_inside(page)
        assert "mine=1" in page.url
        with second.http(stranger=True) as http:
            old = {"Authorization": f"Bearer {first.token}"}
            assert http.get("/config", headers=old).status_code == 401
            assert (data / "sessions" / "place").read_text() not in http.get("/").text

        with page.context.browser.new_context() as context:
            context.set_default_timeout(1000 * PATIENCE)
            other = context.new_page()
            other.goto(inside)
            for link in first.link, second.link:
                expect(other.get_by_text(ADVICE)).to_be_visible()
                other.get_by_label("paste the link").fill(link)
                other.get_by_role("button", name="Login").click()
            is_inside(other)

        shutil.rmtree(data / "sessions")
        page.reload()
        expect(page.get_by_text(ADVICE)).to_be_visible()


def test_the_browser_is_given_a_private_file_and_a_log_is_made_private(tmp_path, monkeypatch):
    link = "http://127.0.0.1:1/?token=secret"
    with serving._redirect_file(path := tmp_path / "open.html", link) as argument:
        assert ("secret" in argument, link in path.read_text()) == (False, True)
        assert list(readable_by_others(tmp_path)) == []
    with (log := tmp_path / "log").open("w") as output:
        log.chmod(0o644)
        monkeypatch.setattr(sys, "stdout", output)
        serving._keep_output_private()
    assert list(readable_by_others(tmp_path)) == []


def test_a_session_outlasts_a_restart_but_not_its_password_or_its_time(tmp_path, monkeypatch):
    session = Sessions(tmp_path, LOGIN).start()
    assert session in Sessions(tmp_path, LOGIN)
    assert session not in str([(each, each.read_text()) for each in tmp_path.iterdir()])
    for login in (LOGIN[0], "another password"), None:
        assert session not in Sessions(tmp_path, login)
    later = time.time() + sessions.SESSION_SECONDS + 1
    monkeypatch.setattr(sessions.time, "time", lambda: later)
    assert session not in Sessions(tmp_path, LOGIN)


def test_sessions_do_not_pile_up(tmp_path, monkeypatch):
    monkeypatch.setattr(sessions, "MOST_SESSIONS", 2)
    kept = Sessions(tmp_path, None)
    started = [kept.start() for _ in range(4)]
    assert sum(each in kept for each in started) == 2
