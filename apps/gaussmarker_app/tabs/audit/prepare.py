"""The works, models and settings of a new audit, and what it would cost."""

from typing import Any

import gradio as gr

from disco import Probes
from disco.models.providers import is_served
from disco.report.formats import few
from disco.scoring.rules import MAX_SHOTS, MIN_SCENES, USUAL_SCENES
from disco.works import KINDS
from gaussmarker.errors import UserError
from gaussmarker_app.services.audit.drafts import Description, Entry, Sampling, Taken
from gaussmarker_app.services.audit.plans import Choices, Plan
from gaussmarker_app.services.audit.saved import Audits
from gaussmarker_app.services.audit.wording import cause_of
from gaussmarker_app.services.jobs import Jobs
from gaussmarker_app.services.workspace import Workspace
from gaussmarker_app.tabs.panel import Answer, Call, Panel, View, address, note

MOST_FILES = 1000  # Starlette takes no more in one request.
MOST_SCENES = 100


class Drafted(Panel):
    def __init__(self, space: Workspace, audits: Audits, jobs: Jobs[Any, Taken]) -> None:
        super().__init__(space, jobs.name, jobs)
        self.jobs, self._audits = jobs, audits
        self.actions |= {"upload": self._upload, "remove": self._remove, "start": self._start}

    def lay_out(self) -> None:
        def line(label: str, value: str, placeholder: str) -> gr.Textbox:
            return gr.Textbox(value, label=label, placeholder=placeholder, max_lines=1)

        offered = self._audits.offered.settings
        is_any_served = any(is_served(each.model) for each in offered.values())
        widgets: dict[str, Any] = {}
        with gr.Row():
            with gr.Column(scale=2, min_width=280):
                widgets |= {
                    "models": gr.CheckboxGroup(list(offered), value=[*offered][:1], label="Models"),
                    "max_cost": line("Limit on the cost, in US dollars", "", "None"),
                    "max_tokens": line("Longest answer, in tokens", str(Probes().max_tokens), ""),
                    "cutoff": line("Training cutoff, to check controls", "", "Like 2024-06-30"),
                    "captions": gr.Checkbox(True, label="Ask from captions too, as a baseline"),
                    "consent": gr.Checkbox(
                        label="Frames may leave this machine", visible=is_any_served
                    ),
                }
                with gr.Accordion("Frames to take from the next video", open=False):
                    for name, label, *limits in (
                        ("scenes", "Scenes", MIN_SCENES, MOST_SCENES, USUAL_SCENES),
                        ("shots", "Shots of each", 1, MAX_SHOTS, MAX_SHOTS),
                    ):
                        widgets[name] = gr.Slider(*limits, step=1, label=label, buttons=[])
            with gr.Column(scale=5, min_width=280):
                advice = "Add a work, as a video or as frames"
                self.place_zone(
                    "to-audit", advice, most=MOST_FILES, mb=self.space.settings.video_mb
                )
                self.place()
        self.keep(**widgets)

    def draw(self, view: View) -> str:
        entries, plan, problem = {}, None, ""
        with self.jobs.lock:  # No work's frames go while they are counted.
            jobs = self.jobs.listed(view.visit)
            try:
                entries = {job.id: Entry.of(job, view.values) for job in jobs if job.result}
                if entries:
                    plan = Plan.of([*entries.values()], view.read(Choices), self._audits.offered)
            except UserError as error:
                problem = cause_of(error)
        return self.render(
            view,
            "audit/works",
            jobs=jobs,
            entries=entries,
            plan=plan,
            problem=problem,
            first_said=Description.first,
            kinds=KINDS,
            kind_names={kind: kind.capitalize() for kind in KINDS},
            most_shots=MAX_SHOTS,
            fewest=MIN_SCENES,
        )

    def _upload(self, call: Call) -> None:
        scenes, shots = call.values["scenes"], call.values["shots"]
        if scenes not in range(MIN_SCENES, MOST_SCENES + 1) or shots not in range(1, MAX_SHOTS + 1):
            raise UserError(
                f"A video gives {MIN_SCENES} to {MOST_SCENES} scenes, of 1 to {MAX_SHOTS} shots; "
                "correct the frames to take."
            )
        if not call.uploads:
            raise UserError("No file came; choose one.")
        name = few([each.name for each in call.uploads])
        self.jobs.add(call.visit, name, Sampling(int(scenes), int(shots)), call.uploads)

    def _remove(self, call: Call) -> None:
        self.jobs.remove(call.visit, call.key)
        call.visit.reset(self.name, f"{call.key}.")

    def _start(self, call: Call) -> Answer:
        """The key has the ids of the works that were on screen. No other work is left out, or asked.

        The works leave the list, so that a second press cannot pay for them again.
        """
        with self.jobs.lock:
            jobs = self.jobs.listed(call.visit)
            if not jobs:
                return note("These works are no longer here. If they were started, see Results.")
            for job in jobs:
                if job.error:
                    raise UserError(f"No frames were taken from {job.name}; remove that work.")
                if not job.result or job.id not in call.key.split():
                    return note(
                        f"The audit waits for {job.name}. Review that work, and then start."
                    )
            draft = [Entry.of(job, call.values) for job in jobs]
            name = self._audits.start(draft, call.read(Choices))
            self.jobs.clear(call.visit)
        call.visit.reset(self.name, "consent", *(f"{job.id}." for job in jobs))
        return address(step="results", audit=name)
