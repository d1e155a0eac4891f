"""Listen, open the keys and the ledger, and serve the API alone or with the page."""

import html
import os
import signal
import socket
import stat
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import torch
import uvicorn
from starlette.types import ASGIApp

from gaussmarker._common import files, system, terminal
from gaussmarker.errors import UserError
from gaussmarker_app.http.api import create_api
from gaussmarker_app.http.guard import RequestGuard
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.services.scratch import swept_scratch
from gaussmarker_app.settings import AppSettings, ServerSettings

# How long requests under way may take to finish. A page's streams never end by themselves.
API_GRACE_SECONDS, PAGE_GRACE_SECONDS = 30, 2


def _listener(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise UserError(
            f"Cannot listen on {host}, port {port} ({cause}); give another --port or --host."
        ) from None


def _server(app: ASGIApp, grace: int) -> uvicorn.Server:
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=grace)
    return uvicorn.Server(config)


def _announced(backend: Backend, listener: socket.socket) -> str:
    """Note what is served, and return where."""
    host, keys = backend.settings.host, ", ".join(map(str, backend.keys))
    terminal.note(f"Keys: {keys}. Ledger: {backend.ledger or 'none'}.")
    return f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"


def create_api_alone(backend: Backend) -> RequestGuard:
    settings = backend.settings
    hosts = None if settings.public or settings.token else {settings.host, "localhost"}
    return RequestGuard(create_api(backend), None, hosts=hosts)


def _serve_api(settings: ServerSettings, listener: socket.socket) -> None:
    system.reuse_freed_memory()
    with closing(Backend(settings)) as backend:
        if backend.source:  # A model that cannot be loaded is refused now, not at a request.
            _ = backend.source.adapter
        else:  # The pictures that are worked on at once share the cores.
            torch.set_num_threads(max(1, torch.get_num_threads() // settings.concurrency))
        if not (settings.token or settings.public):
            terminal.note("With no GAUSSMARKER_API_TOKEN, callers get only the public answer.")
        server = _server(create_api_alone(backend), API_GRACE_SECONDS)
        print(f"The API is at {_announced(backend, listener)} until Ctrl-C.", flush=True)
        server.run([listener])


def _keep_output_private() -> None:
    """If it goes to a log file, other users must not read the token there."""
    with suppress(OSError, AttributeError):  # Windows has no such modes.
        mode = os.fstat(sys.stdout.fileno()).st_mode
        if stat.S_ISREG(mode) and mode & 0o077:
            os.fchmod(sys.stdout.fileno(), mode & 0o700)
            terminal.note("The output holds a token, so its file is now readable by you alone.")


@contextmanager
def _redirect_file(path: Path, link: str) -> Iterator[str]:
    """A private file that leads to the link. Any user can read a browser's arguments."""
    target = html.escape(link)
    page = f'<meta http-equiv="refresh" content="0; url={target}"><a href="{target}">{target}</a>'
    files.replace(path, f"<!doctype html>{page}\n".encode(), private=True)
    try:
        yield path.as_uri()
    finally:
        path.unlink(missing_ok=True)


def _serve_app(settings: AppSettings, listener: socket.socket) -> None:
    from gaussmarker_app.mounting import create_app
    from gaussmarker_app.services.workspace import Workspace

    terminal.note(f"Loading {settings.model}.")
    with ExitStack() as stack:
        scratch = stack.enter_context(swept_scratch())
        space = stack.enter_context(closing(Workspace(settings, scratch)))
        server = _server(create_app(space), PAGE_GRACE_SECONDS)
        link = opened = _announced(space, listener)
        if settings.link_token:
            link = f"{link}/?token={settings.link_token}"
            path = settings.data / f"open-{listener.getsockname()[1]}.html"
            opened = stack.enter_context(_redirect_file(path, link))
            _keep_output_private()
        print(f"Open {link} in a browser. Ctrl-C stops the app.", flush=True)
        if settings.browser and not settings.public:
            threading.Thread(target=webbrowser.open, args=(opened,), daemon=True).start()
        server.run([listener])


def serve(*, page: bool = True, **options: Any) -> None:
    """Print the address, and serve until interrupted. The other keywords are the settings."""
    settings = AppSettings(**options) if page else ServerSettings(**options)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))  # So that the scratch folder goes.
    system.share_one_heap()
    with _listener(settings.host, settings.port) as listener, suppress(KeyboardInterrupt):
        if isinstance(settings, AppSettings):
            _serve_app(settings, listener)
        else:
            _serve_api(settings, listener)
