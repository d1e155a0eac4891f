"""The Mark tab."""

from functools import partial
from typing import Literal

import gradio as gr
from pydantic import BaseModel

from gaussmarker.errors import UserError
from gaussmarker.schemes.change import LEAST_STRENGTH, MOST_STRENGTH, checked_strength
from gaussmarker_app.services.comparison import GAIN, MarkedCopy, Marking, ask_to_mark, marked_copy
from gaussmarker_app.services.ledger import RecordedJobs
from gaussmarker_app.services.limits import MB
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs import views
from gaussmarker_app.tabs.panel import Answer, Call, Panel, View, note

FORMATS = {"same": "Like the original", "png": "PNG", "jpeg": "JPEG", "webp": "WebP"}
METADATA = {"rights": "Rights and captions", "all": "All, with any location", "none": "None"}


class Values(BaseModel):
    format: Literal["same", "png", "jpeg", "webp"]
    metadata: Literal["rights", "all", "none"]
    strength: float | None
    payload: str
    fields: str
    made_by: str
    again: bool


class Marked(Panel):
    def __init__(self, space: Workspace) -> None:
        self.key = space.picture_marker.key
        work = partial(marked_copy, space.picture_marker, space.ledger)
        self._jobs = RecordedJobs[Marking, MarkedCopy](
            "marked", Marking, MarkedCopy, work, space.reading, ledger=space.ledger
        )
        super().__init__(space, self._jobs.name, self._jobs)
        self.actions |= {"upload": self._upload, "clear": lambda call: self._jobs.clear(call.visit)}
        space.after_erasing.append(partial(self._jobs.forget, space.visits))

    def draw(self, view: View) -> str:
        return self.render(
            view,
            jobs=self._jobs.listed(view.visit),
            options=view.values,
            formats=FORMATS,
            metadata=METADATA,
            gain=GAIN,
            most_bytes=self.space.settings.image_mb * MB,
        )

    def _upload(self, call: Call) -> Answer:
        values = call.read(Values)
        marking = Marking(
            self.key.id,
            *views.marking(self.key, values.payload, values.fields),
            format=values.format,
            metadata=values.metadata,
            strength=checked_strength(values.strength or 0),
            model=values.made_by.strip() or None,
            again=values.again,
        )
        if ask_to_mark(self._jobs, call.visit, marking, call.upload):
            return None
        return note(f"{call.upload.name} is listed already. Give other fields for another copy.")


def _choice(label: str, labels: dict[str, str]) -> gr.Radio:
    choices = [(words, value) for value, words in labels.items()]
    return gr.Radio(choices, value=next(iter(labels)), label=label)


def build(space: Workspace) -> list[Panel]:
    try:
        panel = Marked(space)
    except UserError as error:
        views.panel(views.notice("Pictures cannot be marked", str(error)), "marked")
        return []
    panel.place_zone("to-mark", "Your pictures or videos, to mark invisibly", each=True)
    with gr.Accordion("Options for the next pictures", open=False), gr.Row():
        with gr.Column(min_width=260):
            payload, fields = views.marking_boxes([panel.key])
            made_by = gr.Textbox(label="Made by", info="The model, if one made them.", max_lines=1)
            again = gr.Checkbox(label="Mark again those that already hold this key's mark")
        with gr.Column(min_width=260):
            format, metadata = _choice("Format", FORMATS), _choice("Metadata to keep", METADATA)
            more = "A stronger mark survives more, and is still held too faint to see."
            strength = gr.Slider(
                LEAST_STRENGTH, MOST_STRENGTH, 1, step=0.25, label="Strength", info=more, buttons=[]
            )
    panel.place()
    panel.keep(
        format=format,
        metadata=metadata,
        strength=strength,
        payload=payload,
        fields=fields,
        made_by=made_by,
        again=again,
    )
    return [panel]
