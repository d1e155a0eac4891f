"""The HTTP API, put together."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI, Request

from gaussmarker_app.http import errors, routes, soft_binding
from gaussmarker_app.http.access import ApiGuard
from gaussmarker_app.http.guard import prefix_of
from gaussmarker_app.http.login import Login
from gaussmarker_app.http.queue import PictureQueue
from gaussmarker_app.services.backend import Backend


def create_api(backend: Backend, login: Login | None = None) -> FastAPI:
    api = FastAPI(
        title="gaussmarker",
        version=version("gaussmarker"),
        description="Find and write watermarks. C2PA's routes also answer without the /v1.",
        openapi_url=None,  # With it go the pages of documentation, which load scripts from a CDN.
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    queue = PictureQueue(backend)
    resolution = soft_binding.create_router(backend, queue)
    api.include_router(routes.create_router(backend, queue), prefix="/v1")
    api.include_router(resolution, prefix="/v1")
    api.include_router(resolution, include_in_schema=False)

    @api.get("/openapi.json")
    async def description(request: Request) -> dict[str, Any]:
        """Describe every route."""
        return described | {"servers": [{"url": prefix_of(request) or "/"}]}

    described = _without_fastapis_errors(api.openapi())
    errors.answer_in_json(api)
    api.add_middleware(ApiGuard, backend, login)
    return api


def _without_fastapis_errors(described: dict[str, Any]) -> dict[str, Any]:
    """It lists a 422 of its own for a malformed request, to which we answer 400."""
    for operation in (each for path in described["paths"].values() for each in path.values()):
        if "HTTPValidationError" in str(operation["responses"].get("422")):
            del operation["responses"]["422"]
    for name in "HTTPValidationError", "ValidationError":
        described["components"]["schemas"].pop(name, None)
    return described
