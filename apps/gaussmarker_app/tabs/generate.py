"""The Generate tab."""

from contextlib import suppress
from functools import cache, partial

import gradio as gr
from pydantic import BaseModel

from gaussmarker._common.parsing import parse_seed, parse_size
from gaussmarker.errors import UserError
from gaussmarker.ledger import checked_prompt
from gaussmarker.reports.stages import draw_stages
from gaussmarker_app.services.generate import Generation, Pair, ask_to_generate, generate_pair
from gaussmarker_app.services.ledger import RecordedJobs
from gaussmarker_app.services.pictures import HeldPicture
from gaussmarker_app.services.workspace import SCHEMES, Workspace
from gaussmarker_app.tabs import views
from gaussmarker_app.tabs.panel import Answer, Call, Panel, View, note

MOST_IMAGES = 8


class Values(BaseModel):
    scheme: str
    size: str
    prompt: str
    strength: str
    seed: str
    count: float | None
    payload: str
    fields: str


def _strength(text: str) -> float | None:
    if not text.strip():
        return None
    with suppress(ValueError):
        if 0 < float(text) <= 1:
            return float(text)
    raise UserError("The strength is not a number over 0 and up to 1; write one like 0.6.")


class Generated(Panel):
    def __init__(self, space: Workspace) -> None:
        work = partial(generate_pair, space)
        self._jobs = RecordedJobs[Generation, Pair](
            "generated", Generation, Pair, work, space.drawing, ledger=space.ledger
        )
        self._held = HeldPicture("starting", space.reading)
        super().__init__(space, self._jobs.name, self._jobs, self._held.jobs)
        self._stages = cache(lambda scheme: draw_stages(scheme, space.source.adapter.noise_shape()))
        self.actions |= {
            "generate": self._generate,
            "clear": lambda call: self._jobs.clear(call.visit),
            "upload": lambda call: self._held.replace(call.visit, call.upload),
            "release": lambda call: self._held.jobs.clear(call.visit),
        }
        space.after_erasing.append(partial(self._jobs.forget, space.visits))

    def draw(self, view: View) -> str:
        jobs, held = self._jobs.listed(view.visit), self._held.of(view.visit)
        return self.render(view, jobs=jobs, held=held, stages=self._stages)

    def _generate(self, call: Call) -> Answer:
        values, held = call.read(Values), self._held.of(call.visit)
        if values.count not in range(1, MOST_IMAGES + 1):
            raise UserError(f"Images must be a whole number from 1 to {MOST_IMAGES}; correct it.")
        key = self.space.markers[values.scheme].key
        asked = Generation(
            self.space.source.name,
            key.id,
            values.scheme,
            parse_size(values.size),
            checked_prompt(values.prompt) or "",
            _strength(values.strength) if held else None,
            *views.marking(key, values.payload, values.fields),
        )
        seed = parse_seed(values.seed) if values.seed.strip() else None
        start, count = held.upload if held else None, int(values.count or 1)
        if ask_to_generate(self._jobs, call.visit, asked, start, seed, count):
            return None
        return note("That is listed already. Change the seed for a new image.")


def build(space: Workspace) -> list[Panel]:
    panel = Generated(space)
    schemes = [(label, name) for name, label in SCHEMES.items() if name in space.markers]
    sizes = [str(size) for size in space.source.adapter.usual_sizes]
    with gr.Row():
        with gr.Column(scale=2, min_width=280):
            scheme = gr.Radio(schemes, value=schemes[0][1], label="Scheme")
            prompt = gr.Textbox(label="Prompt", lines=2, visible=space.takes_prompt)
            with gr.Row():
                size = gr.Dropdown(sizes, label="Size", interactive=len(sizes) > 1, min_width=110)
                seed = gr.Textbox(label="Seed", placeholder="Random", max_lines=1, min_width=110)
            count = gr.Slider(1, MOST_IMAGES, 1, step=1, label="Images", buttons=[])
            payload, fields = views.marking_boxes([each.key for each in space.markers.values()])
            with gr.Accordion("Start from an image", open=False, visible=space.takes_image):
                panel.place_zone("to-start", "A starting image")
                strength = gr.Textbox(
                    label="Strength",
                    info="How much of it is redrawn, up to 1.",
                    placeholder="The model's own",
                    max_lines=1,
                )
            start = gr.Button("Generate", variant="primary")
        with gr.Column(scale=5, min_width=280):
            panel.place()
    panel.press_on("generate", start.click)
    panel.keep(
        scheme=scheme,
        prompt=prompt,
        size=size,
        seed=seed,
        count=count,
        payload=payload,
        fields=fields,
        strength=strength,
    )
    return [panel]
