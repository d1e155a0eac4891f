"""The Mark tab."""

from functools import partial
from typing import Any, Literal

import gradio as gr
from fastapi import APIRouter
from pydantic import BaseModel

from gaussmarker.errors import UserError
from gaussmarker.ledger.fingerprint import file_sha256
from gaussmarker_app.services.comparison import GAIN, MarkedCopy, marked_copy
from gaussmarker_app.services.jobs import Job, JobList
from gaussmarker_app.services.limits import MB
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs import views
from gaussmarker_app.tabs.results import Results, Submission

FORMATS = [("Like the original", "same"), ("PNG", "png"), ("JPEG", "jpeg"), ("WebP", "webp")]


class Values(BaseModel, frozen=True):
    format: Literal["same", "png", "jpeg", "webp"] = "same"
    payload: str = ""
    fields: str = ""
    made_by: str = ""
    again: bool = False


def build(space: Workspace) -> APIRouter:
    try:
        marker, most_mb = space.picture_marker, space.settings.image_mb
    except UserError as error:
        views.panel(views.notice("Pictures cannot be marked", str(error)), "marked")
        return APIRouter()

    def submit(jobs: JobList[MarkedCopy], asked: Submission[Values]) -> None:
        """A second upload adds nothing, since two records of one copy could not be told apart."""
        values, upload = asked.values, asked.file()
        options: dict[str, Any] = views.marking(marker.key, values.payload, values.fields) | {
            "format": values.format,
            "model": values.made_by.strip() or None,
        }
        alike = file_sha256(upload), options
        if any(job.request == alike and not job.error for job in jobs.snapshot()):
            raise UserError("It is already in the list below; give other fields for another copy.")
        work = partial(marked_copy, marker, space.ledger, upload, again=values.again, **options)
        jobs.add(upload.name, work, upload, alike)

    def render(jobs: list[Job[MarkedCopy]], base: str) -> str:
        about = {"signed": bool(space.signer), "gain": GAIN, "most_bytes": most_mb * MB}
        return views.render("marked", jobs=jobs, base=base, **about)

    lists = space.job_lists(space.reading)
    results = Results("marked", "keep", most_mb, lists, Values, submit, render)
    zone = results.drop_zone("to-mark", "Your pictures, to mark invisibly")
    with gr.Accordion("Options for the next pictures", open=False), gr.Row():
        with gr.Column(min_width=260):
            payload, fields = views.marking_boxes([marker.key])
            again = gr.Checkbox(label="Mark again those that already hold this key's mark")
        with gr.Column(min_width=260):
            format = gr.Radio(FORMATS, value="same", label="Format")
            made_by = gr.Textbox(label="Made by", info="The model, if one made them.", max_lines=1)
    results.panel()
    results.send_on(
        [zone.upload], format=format, payload=payload, fields=fields, made_by=made_by, again=again
    )
    return results.router()
