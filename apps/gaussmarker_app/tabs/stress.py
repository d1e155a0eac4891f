"""The Stress test tab."""

from contextlib import suppress

import gradio as gr
from pydantic import BaseModel

from gaussmarker._common.parsing import parse_seed
from gaussmarker.errors import UserError
from gaussmarker_app.services.jobs import Job, Jobs
from gaussmarker_app.services.pictures import HeldPicture
from gaussmarker_app.services.stress import Damage, Outcome, Trial
from gaussmarker_app.services.visits import Visit
from gaussmarker_app.services.workspace import SCHEMES, Workspace
from gaussmarker_app.tabs.panel import Panel, View

SIDES = "left", "top", "right", "bottom"
MOST_CUT = 80  # Per cent of the width, or of the height.
# Each one's label, range, start and step.
SLIDERS = {
    **{side: (f"Crop {side} %", 0, MOST_CUT, 0, 1) for side in SIDES},
    "rotation": ("Rotate °", -180, 180, 0, 1),
    "quality": ("JPEG quality", 5, 100, 100, 1),
    "blur": ("Blur px", 0, 4, 0, 0.1),
    "noise": ("Noise %", 0, 30, 0, 1),
}
Outcomes = dict[str, Outcome]


class Values(BaseModel):
    mirror: bool
    prompt: str
    seed: str


def _damage(view: View) -> Damage:
    """A slider's box may be empty, or hold any number."""
    values = view.values
    for name, (label, low, high, *_) in SLIDERS.items():
        if not (isinstance(values[name], int | float) and low <= values[name] <= high):
            raise UserError(f"“{label}” runs from {low} to {high}; give a number between them.")
    left, top, right, bottom = (values[side] for side in SIDES)
    if max(left + right, top + bottom) > MOST_CUT:
        raise UserError(f"The crop takes over {MOST_CUT}% of the width or the height; crop less.")
    return Damage(
        mirror=view.read(Values).mirror,
        rotation=values["rotation"],
        cuts=(left / 100, top / 100, right / 100, bottom / 100),
        blur=values["blur"],
        noise=values["noise"] / 100,
        quality=round(values["quality"]),
    )


class Stressed(Panel):
    """Its one job follows the fields: looking at it starts the trial that they describe."""

    def __init__(self, space: Workspace) -> None:
        self._tests = {scheme: space.stress_test(scheme) for scheme in SCHEMES}
        methods = [each.method for each in self._tests.values()]
        self._setup = "; ".join([space.source.name, str(space.pipeline_options), *methods])
        self._jobs = Jobs("stressed", Trial, Outcomes, self._work, space.drawing)
        self._held = HeldPicture("stressing", space.reading)
        super().__init__(space, self._jobs.name, self._jobs, self._held.jobs)
        self.actions |= {
            "upload": lambda call: self._held.replace(call.visit, call.upload),
            "release": lambda call: self._held.jobs.clear(call.visit),
            "clear": lambda call: self._jobs.clear(call.visit),
        }

    def progress(self, view: View) -> list[object]:
        with self._jobs.lock, suppress(UserError):  # `draw` says what is wrong with the fields.
            name, trial = self._trial(view)
            if [job.request for job in self._jobs.listed(view.visit)] != [trial]:
                self._jobs.clear(view.visit)
                self._jobs.add(view.visit, name, trial)
        return super().progress(view)

    def draw(self, view: View) -> str:
        try:
            self._trial(view)
            jobs, problem = self._jobs.listed(view.visit), ""
        except UserError as error:
            jobs, problem = [], str(error)
        held, fpr = self._held.of(view.visit), self.space.verifier.setup().fpr
        return self.render(view, jobs=jobs, problem=problem, held=held, fpr=fpr, labels=SCHEMES)

    def _trial(self, view: View) -> tuple[str, Trial]:
        """With its name."""
        damage, values, held = _damage(view), view.read(Values), self._held.of(view.visit)
        if held:
            return f"{held.name}: {damage}", Trial(self._setup, damage, held.id, "", 0)
        seed = parse_seed(values.seed.strip() or "0")
        return f"Seed {seed}: {damage}", Trial(self._setup, damage, None, values.prompt, seed)

    def _work(self, job: Job[Trial, Outcomes]) -> Outcomes:
        trial = job.request
        if not trial.picture:
            return {name: test.on_generated(trial, job.made) for name, test in self._tests.items()}
        held = self._held.of(Visit(job.folder.parents[1]))
        if not (held and held.upload and held.id == trial.picture):
            raise UserError("The picture has been replaced; test the new one.")
        return {"pilot": self._tests["pilot"].on_picture(trial.damage, held.upload, job.made)}


def build(space: Workspace) -> list[Panel]:
    panel = Stressed(space)
    panel.place_zone("to-stress", "Test a picture of your own")
    with gr.Row(elem_id="edits"):
        sliders = {
            name: gr.Slider(low, high, start, step=step, label=label, buttons=[])
            for name, (label, low, high, start, step) in SLIDERS.items()
        }
        mirror = gr.Checkbox(label="Mirror")
    panel.place()
    with gr.Accordion("Have the model draw another picture", open=False):
        prompt = gr.Textbox(label="Prompt", max_lines=1, visible=space.takes_prompt)
        seed = gr.Textbox("0", label="Seed", max_lines=1)
    panel.keep(**sliders, mirror=mirror, prompt=prompt, seed=seed)
    return [panel]
