"""The Verify tab and the `/verify` endpoint."""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr
from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel

from gaussmarker.errors import UserError
from gaussmarker.reports.previews import shown_marks
from gaussmarker.verification.results import FileResult
from gaussmarker_app.services.jobs import MOST_JOBS, Job, JobList
from gaussmarker_app.services.limits import MOST_WAITING
from gaussmarker_app.services.verify import Exhibit, VerifyService, by_finding
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs import views
from gaussmarker_app.tabs.results import UNSTORED, Results, Submission


class Values(BaseModel):
    """The tab has no options."""


def _add_endpoint(space: Workspace, service: VerifyService) -> None:
    def verify(image: str, request: gr.Request) -> dict[str, Any]:
        """Look for the mark in one image file."""
        path = Path(image or "")
        try:
            if not image:
                raise UserError("There is no file; pass one through handle_file.")
            with space.scratch.holding([image]):
                service.admit(request.client.host, path)
                found = FileResult(path.name, service.reading_of_upload(path))
        except UserError as error:
            found = FileResult(path.name, error=str(error))
        return service.as_json(found)

    file, answer = gr.File(visible=False), gr.JSON(visible=False)
    gr.Button(visible=False).click(verify, file, answer, api_name="verify", concurrency_limit=2)


def build(space: Workspace) -> APIRouter:
    service, settings = VerifyService(space), space.settings
    lists = space.job_lists(space.reading)

    def submit(jobs: JobList[Exhibit], asked: Submission[Values]) -> None:
        """A refusal costs none of the visitor's rate."""
        upload = asked.file()
        jobs.check_room()
        if settings.public and lists.unfinished() >= MOST_WAITING:
            raise UserError(f"{MOST_WAITING} pictures are waiting; try again in a minute.")
        service.admit(asked.address, upload)
        jobs.add(upload.name, partial(service.exhibit, upload), upload)

    def render(jobs: list[Job[Exhibit]], base: str) -> str:
        return views.render(
            "public" if settings.public else "verified",
            jobs=jobs,
            findings=by_finding(jobs),
            base=base,
            shown_marks=shown_marks,
            fpr=service.setup.fpr,
        )

    def report(id: str, private: bool = False) -> Response:
        if not (jobs := results.jobs(id)):
            raise HTTPException(404, "These results are no longer kept; verify the files again.")
        headers = UNSTORED | {"Content-Disposition": "attachment"}
        return Response(service.report(jobs, private=private), 200, headers, "text/html")

    results = Results("verified", "batch", settings.image_mb, lists, Values, submit, render)
    most = f"{settings.rate} a minute" if settings.public else f"up to {MOST_JOBS} at once"
    zone = results.drop_zone("to-verify", f"Images to verify, {most}")
    results.panel()
    results.send_on([zone.upload])
    _add_endpoint(space, service)
    router = results.router()
    if not settings.public:
        router.add_api_route("/evidence.html", report)
    return router
