"""C2PA's Soft Binding Resolution API, version 1.1: from a stripped picture to its signed manifest.

https://spec.c2pa.org/specifications/specifications/2.2/softbinding/Decoupled.html
The optional query by reference is left out, since the server fetches nothing.
"""

import base64
from contextlib import suppress
from tempfile import TemporaryFile
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response, UploadFile

from gaussmarker import Ledger
from gaussmarker.credentials import binding, jumbf
from gaussmarker.errors import ImageError
from gaussmarker_app.http.access import is_stranger
from gaussmarker_app.http.errors import documented
from gaussmarker_app.http.queue import PictureQueue
from gaussmarker_app.http.routes import TOKEN_OPTIONAL
from gaussmarker_app.http.schemas import ManifestMatch, ManifestMatches, SoftBindingQuery
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.services.manifests import manifests_of
from gaussmarker_app.services.verify import VerifyService

MOST_MATCHES = 1000
STORE = "application/c2pa"
MATCHES: dict[str, Any] = TOKEN_OPTIONAL | {
    "response_model_exclude_none": True,
    "responses": documented(404, 413),
}
PICTURE = {
    "required": True,
    "content": {"image/*": {"schema": {"type": "string", "format": "binary"}}},
}
BY_CONTENT: dict[str, Any] = {
    **MATCHES,
    "responses": documented(404, 413, 415),
    "openapi_extra": {"security": [{}], "requestBody": PICTURE},
}

MaxResults = Annotated[int, Query(alias="maxResults", ge=1)]


ALGORITHMS = binding.ALGORITHM, binding.FIRST_ALGORITHM


def _check_algorithm(name: str) -> None:
    if name not in ALGORITHMS:
        raise HTTPException(
            400, f"The algorithm is unknown; give {' or '.join(ALGORITHMS)} as alg."
        )


def _decoded(algorithm: str, value: str) -> binding.Binding:
    """Its padding may have been dropped, and in a query each + may have become a space."""
    with suppress(ValueError):
        text = "".join(value.strip("\r\n").replace(" ", "+").split()).rstrip("=")
        found = binding.from_value(algorithm, base64.b64decode(text + "==", altchars=b"-_"))
        if found:
            return found
    raise HTTPException(400, "The value is not a binding; give a manifest's own, in base64.")


def create_router(backend: Backend, queue: PictureQueue) -> APIRouter:
    router, service = APIRouter(tags=["C2PA Soft Binding Resolution"]), VerifyService(backend)

    def ledger_for(request: Request) -> Ledger:
        """A manifest names the key, and one of version 1 the payload, which are private."""
        if is_stranger(request) and not backend.settings.public_manifests:
            raise HTTPException(
                403,
                "This server keeps its manifests private; ask its owner for --public-manifests.",
            )
        if backend.ledger is None:
            raise HTTPException(404, "This server keeps no manifests; start it with --ledger.")
        return backend.ledger

    @router.post("/matches/byContent", **BY_CONTENT)
    async def query_by_content(
        request: Request,
        alg: str = binding.ALGORITHM,
        most: MaxResults = 10,
        thorough: bool = False,
    ) -> ManifestMatches:
        """Find the manifests of the marked pictures in a file. Hints are accepted, and not needed."""
        ledger, public = ledger_for(request), is_stranger(request)
        _check_algorithm(alg)
        if request.headers.get("content-type", "").lower().startswith("multipart/"):
            raise HTTPException(415, "The body is a form; send the picture's own bytes.")

        def resolve(data: bytes) -> dict[str, float | None]:
            reading = service.reading(data, name="the image", public=public, thorough=thorough)
            return dict(manifests_of(ledger, reading, public=public))

        with TemporaryFile() as spool:
            file = UploadFile(spool, size=0)
            async for block in request.stream():
                await file.write(block)
            try:
                found = await queue.run(request, file, resolve)
            except ImageError as error:
                raise HTTPException(415 if file.size else 400, str(error)) from None
        matches = [
            ManifestMatch(
                manifestId=id, similarityScore=None if like is None else round(100 * like)
            )
            for id, like in found.items()
        ]
        return ManifestMatches(matches=matches[:most])

    @router.get("/matches/byBinding", **MATCHES)
    def query_by_binding(
        request: Request, alg: str, value: str, most: MaxResults = 10
    ) -> ManifestMatches:
        """Find the manifests that hold a soft binding, whose value is given in base64."""
        if is_stranger(request):  # Serials are short, and a paper key's images have none.
            raise HTTPException(
                403, "Only the operator may query by binding; query by content instead."
            )
        ledger = ledger_for(request)
        _check_algorithm(alg)
        mark, most = _decoded(alg, value), min(most, MOST_MATCHES)
        if alg == binding.FIRST_ALGORITHM:
            ids = ledger.manifest_ids_bound_to(mark.key_id, mark.payload, mark.serial, most)
        else:
            records = ledger.with_code(mark.key_id, mark.code, MOST_MATCHES)
            ids = ledger.manifest_ids(record.id for record in records)[:most]
        return ManifestMatches(
            matches=[ManifestMatch(manifestId=id, similarityScore=None) for id in ids]
        )

    @router.post("/matches/byBinding", **MATCHES)
    def query_by_large_binding(
        request: Request, query: SoftBindingQuery, most: MaxResults = 10
    ) -> ManifestMatches:
        """The same, with the binding in the body."""
        return query_by_binding(request, query.alg, query.value, most)

    @router.get(
        "/manifests/{manifestId}",
        response_class=Response,
        responses={200: {"content": {STORE: {}}}, **documented(404)},
        **TOKEN_OPTIONAL,
    )
    def manifest(
        request: Request,
        id: Annotated[str, Path(alias="manifestId")],
        only_active: Annotated[bool, Query(alias="returnActiveManifest")] = False,
    ) -> Response:
        """Fetch a manifest store, byte for byte as it was signed."""
        if (store := ledger_for(request).manifest(id)) is None:
            raise HTTPException(404, "There is no such manifest; check the id.")
        return Response(jumbf.only_active(store) if only_active else store, media_type=STORE)

    @router.get("/services/supportedAlgorithms", responses=documented(), **TOKEN_OPTIONAL)
    async def supported_algorithms() -> dict[str, list[dict[str, str]]]:
        """List the soft binding algorithms that queries may name."""
        return {"watermarks": [{"alg": name} for name in ALGORITHMS], "fingerprints": []}

    return router
