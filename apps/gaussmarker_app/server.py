"""Listen, open the keys and the ledger, and serve the API alone or with the page."""

import os
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Mapping
from contextlib import closing, suppress
from types import FrameType
from typing import Any

import uvicorn
from starlette.types import ASGIApp

from gaussmarker._common import system, terminal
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


class _Server(uvicorn.Server):
    """`running` holds what stops each job that would keep the process alive."""

    def __init__(self, app: ASGIApp, grace: int, running: Mapping[str, threading.Event]) -> None:
        super().__init__(
            uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=grace)
        )
        self._running = running

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        for stop in list(self._running.values()):
            stop.set()
        super().handle_exit(sig, frame)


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
        server = _Server(create_api_alone(backend), API_GRACE_SECONDS, {})
        print(f"The API is at {_announced(backend, listener)} until Ctrl-C.", flush=True)
        server.run([listener])


def _serve_app(settings: AppSettings, listener: socket.socket) -> None:
    from gaussmarker_app.mounting import create_app
    from gaussmarker_app.services.workspace import Workspace

    terminal.note(f"Loading {settings.model}.")
    with swept_scratch() as scratch, closing(Workspace(settings, scratch)) as space:
        server = _Server(create_app(space), PAGE_GRACE_SECONDS, space.running)
        url = _announced(space, listener)
        print(f"Open {url} in a browser. Ctrl-C stops the app.", flush=True)
        if settings.browser and not settings.public:
            threading.Thread(target=webbrowser.open, args=(url,), daemon=True).start()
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
