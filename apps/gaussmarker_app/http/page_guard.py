"""What stands between a visitor and Gradio.

Gradio's file route serves any upload to whoever names it and relays public URLs, and its file
inputs download URLs. The page needs none of that: only the routes listed here are open, and a file
input must name an upload. The routes under /results are our own, and serve a page only what its
own jobs have made.
"""

import json
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fastapi import Request, Response
from fastapi.responses import JSONResponse, PlainTextResponse
from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gaussmarker_app.http.access import FORM_BYTES
from gaussmarker_app.http.errors import too_many
from gaussmarker_app.http.guard import LARGEST_CALL, address_of, prefix_of
from gaussmarker_app.http.login import Login
from gaussmarker_app.services.limits import MB, REQUESTS_AN_IMAGE, RateLimit, RateLimitError
from gaussmarker_app.settings import AppSettings

LOGIN, UPLOAD, JOIN = "/login", "/gradio_api/upload", "/gradio_api/queue/join"
ENTRANCES = "/", LOGIN, "/logout"  # All that is open to someone who is not signed in.
READABLE = re.compile(
    r"/(|config|login|logout|theme\.css|favicon\.ico|manifest\.json|(assets|static|svelte)/[\w./@-]+"
    r"|gradio_api/(app_id|info|queue/data|upload_progress|heartbeat/[\w-]+))"
)
RESULTS = re.compile(r"/results/[a-z]+/[0-9a-f]{32}(/[\w.]+){0,2}")
WORKS = "/results/drafted/"  # The one panel that takes videos.


def _paths(value: Any) -> Iterator[Any]:
    """All that Gradio might take for a file's place."""
    if isinstance(value, dict):
        if "path" in value:
            yield value["path"]
        value = list(value.values())
    if isinstance(value, list):
        for each in value:
            yield from _paths(each)


def _refusal(path: str, cause: HTTPException) -> Response:
    """The page shows a refused upload's body as it is, and a call's `error`; the client, `detail`."""
    if path == UPLOAD or RESULTS.fullmatch(path):
        return PlainTextResponse(cause.detail, cause.status_code, cause.headers)
    words = {"error": cause.detail, "detail": cause.detail}
    return JSONResponse(words, cause.status_code, cause.headers)


class PageGuard:
    """ASGI middleware. It limits an upload as a whole, and leaves each file's size to its tab."""

    def __init__(
        self, app: ASGIApp, settings: AppSettings, uploads: Path, login: Login | None
    ) -> None:
        self._app, self._settings, self._uploads = app, settings, uploads
        self._is_signed_in = login.is_signed_in if login else lambda _: True
        self._has_login = login is not None
        self._requests = RateLimit(REQUESTS_AN_IMAGE * settings.rate, "requests")
        self._megabytes = RateLimit(settings.rate * settings.image_mb, "MB of uploads")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, replay = Request(scope, receive), list[Message]()

        async def received() -> Message:
            return replay.pop() if replay else await receive()

        try:
            self._check(request, scope["path"])
            if scope["path"] == JOIN:
                body = await request.body()
                self._check_files(body)
                replay.append({"type": "http.request", "body": body})
        except HTTPException as cause:
            return await _refusal(scope["path"], cause)(scope, received, send)
        return await self._app(self._for_gradio(request), received, send)

    def _for_gradio(self, request: Request) -> Scope:
        scope = dict(request.scope)
        is_entering = "token" in request.query_params or not self._is_signed_in(request)
        if scope["path"] == "/" and self._has_login and is_entering:
            scope["path"] = LOGIN
        if scope["path"] == "/gradio_api/info":  # Or all would be told the first caller's address.
            scope["query_string"] = b"page=&" + scope["query_string"]
        if prefix := prefix_of(request):  # Gradio takes its whole address from this header.
            host = request.headers.get("x-forwarded-host", request.url.netloc).partition(",")[0]
            MutableHeaders(scope=scope)["x-forwarded-host"] = host.strip() + prefix
        return scope

    def _check(self, request: Request, path: str) -> None:
        if path not in ENTRANCES and not self._is_signed_in(request):
            raise HTTPException(401, "Your session has ended; reload the page and sign in.")
        if request.method in ("GET", "HEAD") and READABLE.fullmatch(path) and ".." not in path:
            return
        is_results = bool(RESULTS.fullmatch(path))
        if not is_results and (request.method != "POST" or path not in (LOGIN, UPLOAD, JOIN)):
            raise HTTPException(404, "There is nothing here; open the app's first page.")
        if request.method == "GET":
            return
        length = request.headers.get("content-length", "")
        if not length.isdecimal() or "transfer-encoding" in request.headers:
            raise HTTPException(411, "The request does not give its size; send a Content-Length.")
        if path == UPLOAD or (is_results and path.endswith("/upload")):
            is_work = path.startswith(WORKS) and not self._settings.public
            most_mb = self._settings.video_mb if is_work else self._settings.image_mb
            if int(length) > most_mb * MB + FORM_BYTES:
                raise HTTPException(
                    413, f"The files are over {most_mb:,} MB in all; send less at once."
                )
        elif int(length) > LARGEST_CALL:
            raise HTTPException(413, f"That is over {LARGEST_CALL // MB} MB; send less at once.")
        is_clearing = is_results and path.endswith("/clear")  # A stranger can always do that.
        if self._settings.public and path != LOGIN and not is_clearing:
            try:
                self._requests.spend(address_of(request))
                self._megabytes.spend(address_of(request), int(length) // MB)
            except RateLimitError as error:
                raise too_many(error) from None

    def _check_files(self, body: bytes) -> None:
        try:
            paths = list(_paths(json.loads(body)))
        except (ValueError, RecursionError):
            raise HTTPException(400, "The call is not JSON; make it with gradio_client.") from None
        if not all(map(self._is_upload, paths)):
            raise HTTPException(400, "Only an uploaded file can be read; upload it again.")

    def _is_upload(self, path: Any) -> bool:
        return (
            isinstance(path, str)
            and path == os.path.abspath(path)
            and Path(path).parent.parent == self._uploads
            and os.path.isfile(path)
        )
