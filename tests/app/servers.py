"""`gaussmarker app` in a process of its own, and ways to visit it without a browser."""

import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from gradio_client import Client, handle_file

PATIENCE = 150  # Seconds. The machine may be busy.
LOGIN = "ada", "a password for the tests"
TOKEN = "a-token-for-the-tests-and-for-nothing-else"
# Gradio's client takes any object with a "path" for a file, and its JSON has no lone surrogate.
FIELDS = {"customer": "Lovelace", "path": "/orders/17", "desk": "caf\udce9"}
MARKUP = "<img src=x onerror=window.injected=1><b>bold</b> ${window.injected=1}"


@dataclass
class Server:
    """`link` is what it printed, which lets a browser in, and `url` its bare address."""

    link: str
    folder: Path
    process: subprocess.Popen

    @property
    def url(self):
        return self.link.partition("/?")[0]

    @property
    def token(self):
        return self.link.partition("token=")[2]

    @property
    def log(self):
        return (self.folder / "log").read_text()

    @property
    def hosts_called(self):
        return (self.folder / "hosts").read_text().split()

    @contextmanager
    def stalled(self):
        """No job of a page can finish until this ends."""
        (self.folder / "stall").touch()
        try:
            yield
        finally:
            (self.folder / "stall").unlink()

    def http(self, *, stranger=False, **settings):
        """It sends the link's token, if there is one, unless it is a `stranger`."""
        http = httpx.Client(base_url=self.url, timeout=PATIENCE, trust_env=False, **settings)
        if self.token and not stranger:
            http.headers["Authorization"] = f"Bearer {self.token}"
        return http

    def client(self, **settings):
        patient = {"timeout": PATIENCE, "trust_env": False}
        if self.token:
            settings["auth"] = "", self.token
        return closing(
            Client(
                self.url, verbose=False, analytics_enabled=False, httpx_kwargs=patient, **settings
            )
        )


@contextmanager
def running(folder, *options, command="app", cwd=None, **variables):
    """Afterwards, the server must have removed its temporary files and met no unexpected error."""
    (folder / "tmp").mkdir(exist_ok=True)
    script = Path(__file__).with_name("watched.py")
    arguments = [sys.executable, script, folder / "hosts", command, "--port", 0, *options]
    with (
        open(folder / "log", "w") as log,
        subprocess.Popen(
            list(map(str, arguments)),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            cwd=cwd,
            env=os.environ | {"TMPDIR": str(folder / "tmp"), **variables},
        ) as process,
    ):
        try:
            address = re.search(r"http://\S+", process.stdout.readline())
            assert address, (folder / "log").read_text()
            server = Server(address[0], folder, process)
            yield server
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()
    assert not list((folder / "tmp").glob("gaussmarker-*"))
    assert "Traceback" not in server.log, server.log


@contextmanager
def restartable(folder, *options):
    """The app. Within its `stopped` it is down, and then it starts again on the same port."""

    @contextmanager
    def stopped(letting_go):
        """`letting_go` is called once it has been told to stop, and ends what holds its jobs up."""
        server.process.terminate()
        letting_go()
        server.process.wait(PATIENCE)
        stack.close()
        try:
            yield
        finally:
            port = server.url.rpartition(":")[2]
            again = stack.enter_context(running(folder, *options, "--port", port))
            server.link, server.process = again.link, again.process

    with ExitStack() as stack:
        server = stack.enter_context(running(folder, *options))
        server.stopped = stopped
        yield server


def verify(client, path):
    return client.predict(handle_file(path), api_name="/verify")


def upload(http, path):
    return http.post("/gradio_api/upload", files={"files": (path.name, path.read_bytes())})


def listed(http, *paths):
    """Send files to a new list, as the Verify tab does. Gives its URL, and each answer."""
    url = f"/results/verified/{secrets.token_hex(16)}"
    sent = ({"files": (each.name, each.read_bytes())} for each in paths)
    return url, [http.post(f"{url}/upload", files=each) for each in sent]


def _awaited(look, is_ready):
    deadline = time.monotonic() + PATIENCE
    while not is_ready(seen := look()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return seen


def finished(http, url):
    """A list's HTML, once it has nothing left to do."""
    return _awaited(lambda: http.get(url).json()["html"], lambda html: "to go" not in html)


def ended(jobs, visit):
    """A visit's jobs of one kind, in this process, once they have all ended."""
    return _awaited(lambda: jobs.listed(visit), lambda all_: all(x.is_finished for x in all_))


def file_named(path):
    return {"path": str(path), "meta": {"_type": "gradio.FileData"}}


def join(http, handler, *data, session=None):
    """Queue a call as the page does. `handler` is a function's name."""
    handlers = {each["api_name"]: each["id"] for each in http.get("/config").json()["dependencies"]}
    body = {"fn_index": handlers[handler], "data": data, "session_hash": session or "unread"}
    return http.post("/gradio_api/queue/join", json=body)


def call(http, handler, *data):
    """A handler's outputs."""
    session = secrets.token_hex(8)
    join(http, handler, *data, session=session).raise_for_status()
    stream = http.get("/gradio_api/queue/data", params={"session_hash": session}).text
    messages = [json.loads(line.removeprefix("data:")) for line in stream.splitlines() if line]
    [done] = [each for each in messages if each["msg"] == "process_completed"]
    return done["output"]["data"]
