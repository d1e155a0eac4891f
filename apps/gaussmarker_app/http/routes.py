"""Verifying, signed verdicts, marking, records and health."""

import asyncio
from contextlib import nullcontext
from functools import partial
from pathlib import PureWindowsPath
from typing import Annotated, Any

from fastapi import APIRouter, Form, HTTPException, Path, Query, Request, Response, UploadFile

from gaussmarker._common import terminal, threads
from gaussmarker._common.decoding import PictureFile
from gaussmarker._common.media import media_type
from gaussmarker._common.parsing import parse_box, parse_fields, parse_payload
from gaussmarker._common.video.opening import is_clip
from gaussmarker.issuing.formats import FORMATS
from gaussmarker.issuing.results import Generated
from gaussmarker.verification.regions.region import checked_box
from gaussmarker.verification.results import FileResult, hexadecimal
from gaussmarker_app.http import errors, schemas
from gaussmarker_app.http.access import BEARER, is_stranger
from gaussmarker_app.http.errors import AsciiJson, documented
from gaussmarker_app.http.queue import PictureQueue
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.services.verdicts import signed_verdict
from gaussmarker_app.services.verify import VerifyService, told

MULTIPART = Form(media_type="multipart/form-data")
# With the route's own requirement, this says that some servers need no token.
TOKEN_OPTIONAL: dict[str, Any] = {"dependencies": [BEARER], "openapi_extra": {"security": [{}]}}
JWT = "application/jwt"
MARK_HEADERS = {
    "Gaussmarker-Payload": "What a reading will report, in hex.",
    "Gaussmarker-Record": "The record's id, if the server has a ledger.",
    "Gaussmarker-Warning": "Sentences, if the mark is faint or something was not kept.",
}
MARKED_FILE = {
    "description": "The file that was checked, signed and recorded.",
    "content": {kind: {} for format in FORMATS.values() for kind in format.kinds},
    "headers": {
        name: {"description": text, "schema": {"type": "string"}}
        for name, text in MARK_HEADERS.items()
    },
}


async def _check_one_file(request: Request) -> None:
    """FastAPI would take the last, and its verdict could pass for that of all."""
    if (count := len((await request.form()).getlist("file"))) > 1:
        raise HTTPException(400, f"There are {count} files; send each in a request of its own.")


def _name_of(file: UploadFile) -> str:
    return PureWindowsPath(file.filename or "").name[-255:]


def create_router(backend: Backend, queue: PictureQueue) -> APIRouter:
    router, service = APIRouter(), VerifyService(backend)

    @router.post(
        "/verify",
        response_model=schemas.Reading | schemas.PublicReading,
        responses=documented(413, 422),
        **TOKEN_OPTIONAL,
    )
    async def verify(
        request: Request,
        form: Annotated[schemas.Upload, MULTIPART],
        options: Annotated[schemas.SearchOptions, Query()],
    ) -> Response:
        """Look for the server's marks in one picture, video or PDF. Finding none is no error."""
        await _check_one_file(request)
        public = is_stranger(request)
        if public and options.fpr is not None:  # A few tries would give the p-value away.
            raise HTTPException(
                403, "Only the operator may set the rate of false alarms; leave fpr out."
            )
        upload = _name_of(form.file) or "the image"
        search = partial(
            service.reading,
            name=upload,
            public=public,
            thorough=options.thorough,
            fpr=options.fpr,
            region=None if options.region is None else checked_box(parse_box(options.region)),
        )
        result = FileResult(upload, await queue.run(request, form.file, search))
        return AsciiJson(told(result, public=public))

    @router.post(
        "/verdict",
        response_class=Response,
        responses={200: {"content": {JWT: {}}}, **documented(404, 413, 422)},
        **TOKEN_OPTIONAL,
    )
    async def verdict(
        request: Request,
        form: Annotated[schemas.Upload, MULTIPART],
        options: Annotated[schemas.WholeSearch, Query()],
    ) -> Response:
        """Verify one picture, and sign the public answer with the server's certificate.

        It takes no `region` or `fpr`, by which a caller could choose the verdict.
        """
        await _check_one_file(request)
        if backend.signer is None:
            raise HTTPException(404, "This server signs nothing; start it with --certificate.")

        def sign(file: bytes) -> str | None:
            name, public = _name_of(form.file) or "the image", is_stranger(request)
            reading = service.reading(file, name=name, public=public, thorough=options.thorough)
            return signed_verdict(backend, file, reading, thorough=options.thorough)

        signed = await queue.run(request, form.file, sign)
        if signed is None:
            raise errors.unavailable("The server's certificate is out of date; tell its operator.")
        return Response(signed, media_type=JWT)

    @router.post(
        "/mark",
        response_class=Response,
        responses={200: MARKED_FILE, **documented(413, 422)},
        dependencies=[BEARER],
    )
    async def mark(request: Request, form: Annotated[schemas.MarkForm, MULTIPART]) -> Response:
        """Mark one finished picture or video, as `gaussmarker mark` does."""
        await _check_one_file(request)
        if request.query_params:
            raise HTTPException(400, "The options of marking are form fields; send them so.")
        with errors.callers_fault():
            marker, fields = backend.picture_marker, parse_fields(form.field)
            options = form.model_dump(
                include={"format", "quality", "metadata", "strength", "again"}
            )
            options |= {"fields": fields, "model": form.made_by}
            marker.mark([], **options)
        options["payload"] = None if form.payload is None else parse_payload(form.payload)

        def marked(file: bytes) -> Generated:
            # Marking again searches for the parent, and a thread must not take room twice.
            pixels = threads.ROOM_PIXELS // 2 if is_clip(file) else PictureFile(file).pixels
            with nullcontext() if form.again else threads.room_for(pixels):
                return marker.mark([file], names=[_name_of(form.file)], **options)

        [made] = await queue.run(request, form.file, marked)
        sentences = terminal.plain(" ".join(filter(None, [made.problem, *made.notes])))
        warning = sentences.encode("ascii", "backslashreplace").decode()
        said = hexadecimal(made.payload), made.record.id if made.record else None, warning
        headers = {name: text for name, text in zip(MARK_HEADERS, said, strict=True) if text}
        return Response(made.file, headers=headers, media_type=media_type(made.file))

    @router.get(
        "/records/{id}",
        response_model=schemas.Record,
        responses=documented(404),
        dependencies=[BEARER],
    )
    def record(id: Annotated[str, Path(pattern="^[0-9a-fA-F]{32}$")]) -> Response:
        """Read a record by its whole id."""
        if backend.ledger is None:
            raise HTTPException(404, "This server keeps no records; start it with --ledger.")
        if not (found := backend.ledger.find(id.lower())):
            raise HTTPException(404, f"There is no record {id}; check the id.")
        return AsciiJson(found.as_json())

    @router.head("/health", include_in_schema=False)
    @router.get("/health", responses={503: documented()[503]})
    async def health() -> schemas.Health:
        """Whether the server is up and can read its ledger. It needs no token, and has no rate."""
        await asyncio.to_thread(backend.check_ledger)  # The routes' own threads may all be waiting.
        return schemas.Health(status="ok")

    return router
