"""Failures as JSON, each with its status."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from gaussmarker._common import terminal
from gaussmarker.errors import (
    CredentialsError,
    ImageError,
    LedgerError,
    ModelError,
    PartnersError,
    RestorerError,
    UserError,
)
from gaussmarker_app.http.schemas import Error
from gaussmarker_app.services.limits import RateLimitError, UnavailableError

RETRY_SECONDS = 5
_SERVERS_FAULT = LedgerError, ModelError, RestorerError, CredentialsError, PartnersError
_MEANINGS = {
    400: "The request is malformed.",
    401: "The token or the login is missing or wrong.",
    403: "This server does not offer that to this caller.",
    404: "There is no such thing.",
    413: "The request is too large.",
    415: "The body is not a picture that can be read.",
    422: "The file cannot be read, or cannot be marked.",
    429: "The caller is over the rate. Retry-After gives the seconds to wait.",
    503: "The server is busy, or cannot use its ledger. Retry-After gives the seconds to wait.",
}


class AsciiJson(Response):
    """A record's text may hold a lone surrogate, which JSON can escape and UTF-8 cannot."""

    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return json.dumps(content, allow_nan=False).encode() + b"\n"


def documented(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For OpenAPI: these failures, and those that any guarded route may have."""
    return {
        status: {"model": Error, "description": _MEANINGS[status]}
        for status in sorted({400, 401, 403, 429, 503, *statuses})
    }


def error(status: int, sentence: str, headers: Mapping[str, str] | None = None) -> Response:
    return AsciiJson({"status": "error", "error": sentence}, status, headers)


def too_many(cause: RateLimitError) -> HTTPException:
    return HTTPException(429, str(cause), {"Retry-After": str(cause.seconds)})


def unavailable(sentence: str) -> HTTPException:
    return HTTPException(503, sentence, {"Retry-After": str(RETRY_SECONDS)})


@contextmanager
def callers_fault() -> Iterator[None]:
    """For checks of the request alone, whatever kind of `UserError` they raise."""
    try:
        yield
    except UserError as cause:
        raise HTTPException(400, str(cause)) from None


def _as_http(request: Request, cause: Exception) -> HTTPException:
    match cause:
        case HTTPException(status_code=404, detail="Not Found"):
            return HTTPException(404, "There is no such route; openapi.json lists them.")
        case HTTPException(status_code=405):
            sentence = f"This route does not take {request.method}; see openapi.json."
            return HTTPException(405, sentence, cause.headers)
        case HTTPException():
            return cause
        case RequestValidationError():
            first = cause.errors()[0]
            place = f"field {first['loc'][-1]!r}" if first["loc"][1:] else "request"
            return HTTPException(
                400, f"The {place:.100} is refused ({first['msg']:.200}); see openapi.json."
            )
        case ClientDisconnect():
            return HTTPException(400, "The request was cut short; send it again.")
        case RateLimitError():
            return too_many(cause)
        case UnavailableError():
            return unavailable(str(cause))
        case ImageError():
            return HTTPException(422, str(cause))
        case _ if isinstance(cause, _SERVERS_FAULT):  # It may name the ledger or a folder.
            terminal.note(str(cause))
            is_told = getattr(request.state, "is_owner", False)
            return unavailable(str(cause if is_told else UnavailableError()))
        case UserError():
            return HTTPException(400, str(cause))
    return HTTPException(500, "The server failed unexpectedly; its log says why.")


async def respond_to(request: Request, cause: Exception) -> Response:
    failure = _as_http(request, cause)
    return error(failure.status_code, failure.detail, failure.headers)


def answer_in_json(api: FastAPI) -> None:
    for kind in HTTPException, RequestValidationError, ClientDisconnect, UserError, Exception:
        api.add_exception_handler(kind, respond_to)
