"""The Verify tab and the `/verify` endpoint."""

from functools import partial
from pathlib import Path
from typing import Any

import gradio as gr

from gaussmarker.errors import UserError
from gaussmarker.verification.results import FileResult
from gaussmarker_app.services.exhibits import Exhibits, by_finding
from gaussmarker_app.services.jobs import MOST_JOBS
from gaussmarker_app.services.verify import VerifyService
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs.panel import Answer, Call, Panel, View, download


class Verified(Panel):
    def __init__(self, space: Workspace) -> None:
        self.exhibits = Exhibits(space)
        jobs = self.exhibits.jobs
        super().__init__(space, jobs.name, jobs)
        self.actions |= {"upload": self._upload, "clear": lambda call: jobs.clear(call.visit)}
        if not space.settings.public:
            self.actions["report"] = partial(self._report, private=False)
            self.actions["private_report"] = partial(self._report, private=True)
            space.after_erasing.append(lambda _: jobs.forget_results())

    def progress(self, view: View) -> list[object]:
        if not self.space.settings.public:
            self.exhibits.refresh(view.visit)
        return super().progress(view)

    def draw(self, view: View) -> str:
        jobs = self.exhibits.jobs.listed(view.visit)
        return self.render(
            view,
            "public" if self.space.settings.public else "verified",
            jobs=jobs,
            findings=by_finding(jobs),
            fpr=self.exhibits.service.setup.fpr,
        )

    def _upload(self, call: Call) -> None:
        self.exhibits.add(call.visit, call.upload, call.caller, opens_batch=call.opens_batch)

    def _report(self, call: Call, *, private: bool) -> Answer:
        if not any(job.result for job in self.exhibits.jobs.listed(call.visit)):
            raise UserError("There is no verdict to report; wait for one, or verify a file.")
        name = "evidence-private.html" if private else "evidence.html"
        return download(name, self.exhibits.report(call.visit, private=private), "text/html")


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


def build(space: Workspace) -> list[Panel]:
    panel = Verified(space)
    advice = f"Pictures, videos or PDFs to verify, up to {MOST_JOBS} at once"
    if space.settings.public:
        advice = f"Pictures or short videos to check, {space.settings.rate} a minute"
    panel.place_zone("to-verify", advice, each=True)
    panel.place()
    _add_endpoint(space, panel.exhibits.service)
    return [panel]
