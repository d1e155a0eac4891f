"""Who is calling the API, and how much they may send. It is settled before a body is read."""

from fastapi import Request, Security
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gaussmarker._common.partners import Partner, partner_with
from gaussmarker.errors import UserError
from gaussmarker_app.http import errors
from gaussmarker_app.http.guard import LARGEST_CALL, address_of, bearer_of, is_same_secret
from gaussmarker_app.http.login import Login
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.services.limits import MB, REQUESTS_AN_IMAGE, RateLimit
from gaussmarker_app.settings import ServerSettings

OPEN = "/v1/health", "/openapi.json"
OPERATORS_ONLY = "/v1/mark", "/v1/records"
WITH_A_PICTURE = "/verify", "/verdict", "/mark", "/byContent"
FORM_BYTES = MB // 2  # What a form may hold besides its file.
NO_TOKEN = "This server has no token; start it with one in GAUSSMARKER_API_TOKEN."
NEEDS_TOKEN = "This needs the token; send the header Authorization: Bearer TOKEN."

# It only tells OpenAPI of the header.
BEARER = Security(
    HTTPBearer(auto_error=False, description="The server's GAUSSMARKER_API_TOKEN, or a partner's.")
)


def _unauthorised(sentence: str) -> HTTPException:
    return HTTPException(401, sentence, {"WWW-Authenticate": "Bearer"})


def is_stranger(request: Request) -> bool:
    """Whether the caller gets only the public answer, as a partner does too."""
    return not request.state.is_owner


class _Rates:
    """So many images a minute, and a few requests for each."""

    def __init__(self, images: RateLimit, rate: int) -> None:
        self._images = images
        self._requests = RateLimit(REQUESTS_AN_IMAGE * rate, "requests")

    def apply(self, request: Request, account: str) -> None:
        self._requests.spend(account)
        request.state.image_rate = self._images, account


class ApiGuard:
    """ASGI middleware that refuses a caller, or sets two things in the request's state.

    They are `is_owner`, for a caller who is told everything, and for a stranger `image_rate`:
    the limit that their images count against, and their account in it.
    """

    def __init__(self, app: ASGIApp, backend: Backend, login: Login | None) -> None:
        self._app, self._settings, self._login = app, backend.settings, login
        self._public_rates = _Rates(backend.image_limit, backend.settings.rate)
        self._partners_rates: dict[Partner, _Rates] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in OPEN:
            return await self._app(scope, receive, send)
        request, size = Request(scope), 0

        async def counted() -> Message:
            nonlocal size
            message = await receive()
            size += len(message.get("body", b""))
            self._check_size(scope["path"], size)
            return message

        try:
            self._admit(request)
            if (length := request.headers.get("content-length", "")).isdecimal():
                self._check_size(scope["path"], int(length))
        except (HTTPException, UserError) as refusal:
            return await (await errors.respond_to(request, refusal))(scope, receive, send)
        return await self._app(scope, counted, send)

    def _admit(self, request: Request) -> None:
        settings, token = self._settings, bearer_of(request)
        request.state.is_owner = is_same_secret(token, settings.token)
        if request.state.is_owner:
            return
        partner = partner_with(token, settings.partners) if token and settings.partners else None
        if request.scope["path"].startswith(OPERATORS_ONLY):
            if partner:
                raise HTTPException(403, "A partner's token can only verify; ask the operator.")
            raise _unauthorised(NEEDS_TOKEN if settings.token else NO_TOKEN)
        if partner:
            fresh = _Rates(RateLimit(partner.rate, "images"), partner.rate)
            self._partners_rates.setdefault(partner, fresh).apply(request, partner.name)
            return
        if self._login and self._login.is_signed_in(request):
            request.state.is_owner = not settings.public
        elif token is not None:
            raise _unauthorised("The token is wrong or has been revoked; send a current one.")
        elif self._login:
            raise _unauthorised(f"This app is not open to all; {self._login.advice}.")
        elif settings.token and not settings.public:
            raise _unauthorised(NEEDS_TOKEN)
        if is_stranger(request):
            self._public_rates.apply(request, address_of(request))

    def _check_size(self, path: str, size: int) -> None:
        if path.endswith(WITH_A_PICTURE):
            check_picture_size(size - FORM_BYTES, self._settings)
        elif size > LARGEST_CALL:
            raise HTTPException(413, f"The request is over {LARGEST_CALL // MB} MB; send less.")


def check_picture_size(size: int, settings: ServerSettings) -> None:
    if size > settings.image_mb * MB:
        raise HTTPException(413, f"The file is over {settings.image_mb} MB; save a smaller copy.")
