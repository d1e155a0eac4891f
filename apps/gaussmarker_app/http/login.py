"""The way into the app: the token of its link or, with `--user`, its one login.

Gradio's own form shows no refusal but "incorrect", and its sign-out ends everyone's session.
"""

import hashlib
from typing import Annotated

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from gaussmarker._common import pages
from gaussmarker_app.http.guard import PLACE, address_of, bearer_of, is_same_secret, prefix_of
from gaussmarker_app.http.sessions import SESSION_SECONDS, Sessions
from gaussmarker_app.services.limits import RateLimit, RateLimitError
from gaussmarker_app.settings import AppSettings

LOGINS_A_MINUTE = 10
# For the page's head. Unlike a cookie, this storage is one port's own. By it, login.html takes a
# browser from the bare address to where its cookie is sent.
REMEMBER_PLACE = "<script>localStorage.setItem('gaussmarker place', location.pathname)</script>"


def _is_browser(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "")


def _is_secure(request: Request) -> bool:
    return "https" in (request.url.scheme, request.headers.get("x-forwarded-proto"))


def _view_of(request: Request) -> str:
    """The query, which names what is on screen, without a token."""
    query = request.url.remove_query_params("token").query
    return f"?{query}" if query else ""


class Login:
    """A browser gets pages, and any other client, such as gradio_client, JSON.

    Attributes:
        advice: What a program that is not signed in is told to do.
    """

    def __init__(self, settings: AppSettings) -> None:
        self._login, self._token = settings.login, settings.link_token
        self._sessions = Sessions(settings.data / "sessions", settings.login)
        # Another app may be on this host.
        self._cookie = f"gaussmarker-{hashlib.sha256(self._sessions.place.encode()).hexdigest():.8}"
        self._limit = RateLimit(LOGINS_A_MINUTE, "failed logins")
        self.advice = "send its link's token in the header Authorization: Bearer TOKEN"
        if self._login:
            self.advice = "log in at /login, and send the cookie that you get"
        self.router = APIRouter()
        self.router.add_api_route("/login", self._show, methods=["GET", "HEAD"])
        self.router.add_api_route("/login", self._sign_in, methods=["POST"])
        self.router.add_api_route("/logout", self._sign_out)

    def user_of(self, request: Request) -> str | None:
        return "owner" if self.is_signed_in(request) else None

    def is_signed_in(self, request: Request) -> bool:
        if is_same_secret(bearer_of(request), self._token):
            return True
        return request.cookies.get(self._cookie, "") in self._sessions

    async def _show(self, request: Request, token: str | None = None) -> Response:
        """A link's token is taken out of the address at once, whether or not it is right."""
        if is_same_secret(token, self._token):
            return self._admitted(request, RedirectResponse(self._home(request), 303))
        if token is not None or self.is_signed_in(request):
            return RedirectResponse(f"./{_view_of(request)}", 303)
        return self._form(request)

    async def _sign_in(
        self,
        request: Request,
        username: Annotated[str, Form()] = "",
        password: Annotated[str, Form()] = "",
    ) -> Response:
        def refusal(status: int, sentence: str, headers: dict[str, str]) -> Response:
            if _is_browser(request):
                return self._form(request, status, sentence, username, **headers)
            return JSONResponse({"error": sentence, "detail": sentence}, status, headers)

        try:
            problem = self._problem_with(username.strip(), password, address_of(request))
        except RateLimitError as error:
            return refusal(429, str(error), {"Retry-After": str(error.seconds)})
        if problem:
            return refusal(400, problem, {})
        if _is_browser(request):
            return self._admitted(request, RedirectResponse(self._home(request), 303))
        return self._admitted(request, JSONResponse({"success": True}))

    def _problem_with(self, user: str, password: str, address: str) -> str | None:
        """A token is past guessing, and a limit on tries would let any local user lock it."""
        if not self._login:
            if is_same_secret(password.strip().rpartition("token=")[2], self._token):
                return None
            return "That is not the app's token. It has a new one each time it starts."
        self._limit.spend(address)  # Before the password is looked at, or guessing could go on.
        if not is_same_secret(user, self._login[0]) & is_same_secret(password, self._login[1]):
            return "The username or the password is incorrect."
        self._limit.refund(address)
        return None

    async def _sign_out(self, request: Request) -> Response:
        self._sessions.end(request.cookies.get(self._cookie, ""))
        response = RedirectResponse("./", 302)
        path = prefix_of(request) or "/"
        response.delete_cookie(self._cookie, path, secure=_is_secure(request), httponly=True)
        return response

    def _form(
        self, request: Request, status: int = 200, problem: str = "", user: str = "", **headers: str
    ) -> Response:
        page = pages.environment("gaussmarker_app.http").get_template("login.html")
        text = page.render(
            has_login=bool(self._login),
            root=PLACE.sub("", prefix_of(request)),
            view=_view_of(request),
            problem=problem,
            user=user,
        )
        headers["Cache-Control"] = "no-store"
        return HTMLResponse(text.encode(errors="replace"), status, headers)

    def _path_for(self, request: Request) -> str:
        """Where a client's cookie is sent. A program has a jar of its own, and needs no place."""
        root = PLACE.sub("", prefix_of(request))
        return root + self._sessions.place if _is_browser(request) else root

    def _home(self, request: Request) -> str:
        return f"{self._path_for(request)}/{_view_of(request)}"

    def _admitted(self, request: Request, response: Response) -> Response:
        """A login's cookie goes when the browser closes, since that may be a shared one."""
        response.set_cookie(
            self._cookie,
            self._sessions.start(),
            max_age=None if self._login else SESSION_SECONDS,
            path=self._path_for(request) or "/",
            secure=_is_secure(request),
            httponly=True,
        )
        response.headers["Cache-Control"] = "no-store"
        return response
