"""What every request passes first, on its way to the API or the page."""

import asyncio
import hmac
import re
from contextlib import suppress

from fastapi import Request
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gaussmarker_app.http.errors import error
from gaussmarker_app.services.limits import MB

API_PATHS = re.compile(r"/(v1|matches|manifests|services)/|/openapi\.json$")
PLACE = re.compile(r"/at-[0-9a-f]{16}")  # See `Sessions.place`.
LARGEST_CALL = 1 * MB
LINGER_SECONDS = 30
HEADERS = {
    # Gradio's own scripts need the two "unsafe" sources.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval'; "
    "form-action 'self'; frame-ancestors 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def bearer_of(request: Request) -> str | None:
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def is_same_secret(given: str | None, right: str | None) -> bool:
    """Nothing matches a secret that is not set."""
    if not given or not right:
        return False
    return hmac.compare_digest(*(each.encode(errors="surrogatepass") for each in (given, right)))


def prefix_of(request: Request) -> str:
    """The sub-path that we are served under, which has been taken off the request's path."""
    prefix = request.headers.get("x-forwarded-prefix", "").rstrip("/")
    return prefix if re.fullmatch(r"(/[\w~-][\w.~-]*)+", prefix, re.ASCII) else ""


def _without_place(scope: Scope) -> Scope:
    """Treat a browser's place as a proxy's sub-path. Any is taken, so none can be guessed at."""
    found = PLACE.match(scope["path"])
    if not found or not scope["path"].startswith("/", found.end()):
        return scope
    moved = {**scope, "path": scope["path"][found.end() :]}
    moved["raw_path"] = scope["raw_path"].removeprefix(found[0].encode())
    MutableHeaders(scope=moved)["x-forwarded-prefix"] = prefix_of(Request(scope)) + found[0]
    return moved


def _is_from_another_site(request: Request) -> bool:
    """Other than by a link to the app. Gradio would let a page on another local port read it."""
    if request.headers.get("sec-fetch-site") not in ("cross-site", "same-site"):
        return False
    is_link = request.method == "GET" and request.headers.get("sec-fetch-mode") == "navigate"
    return not is_link or request.scope["path"] == "/logout"


class _Lingering:
    """A request's channels, on which an early answer waits for the rest of the body before it ends.

    A socket that is closed on unread data is reset, and a proxy then reports 502 for our answer.
    """

    def __init__(self, request: Request, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        length = request.headers.get("content-length", "0")
        self._is_unread = length != "0" or "transfer-encoding" in request.headers

    async def receive(self) -> Message:
        message = await self._receive()
        self._is_unread = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        is_last = message["type"] == "http.response.body" and not message.get("more_body")
        if is_last and self._is_unread:
            await self._send({**message, "more_body": True})
            with suppress(TimeoutError):
                async with asyncio.timeout(LINGER_SECONDS):
                    while self._is_unread:
                        await self.receive()
            message = {"type": "http.response.body"}
        await self._send(message)


class RequestGuard:
    """ASGI middleware that keeps other sites out.

    Args:
        page: It gets whatever is not the API's. With None, the API gets everything.
        hosts: The only names to answer to, if any. They keep out a site whose name has been
            pointed at this machine.
    """

    def __init__(self, api: ASGIApp, page: ASGIApp | None, *, hosts: set[str] | None) -> None:
        self._api, self._page, self._hosts = api, page or api, hosts

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._page(scope, receive, send)
        scope = _without_place(scope)
        request = Request(scope)
        channels = _Lingering(request, receive, send)
        app = self._api if API_PATHS.match(scope["path"]) else self._page
        headers = HEADERS | ({"Cache-Control": "no-store"} if app is self._api else {})

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(headers)
            await channels.send(message)

        if self._hosts and request.url.hostname not in self._hosts:
            app = error(400, "This server has no login, so open it at its loopback address.")
        elif _is_from_another_site(request):
            app = error(403, "Another site sent this; use the app's own page.")
        return await app(scope, channels.receive, send_with_headers)
