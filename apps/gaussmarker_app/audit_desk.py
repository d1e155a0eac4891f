"""The audits on this server. Frames under review are a draft; once started, they are a saved run."""

import os
import re
import secrets
import tempfile
import threading
from pathlib import Path

import gradio as gr

import disco
from disco.frames import Frame, holds_video, read_frames
from disco.report.gallery import arrange
from disco.report.plots import plots
from disco.runs.manifest import NAME
from disco.verdicts import mark
from gaussmarker.errors import UserError
from gaussmarker.progress import Track
from gaussmarker_app import views
from gaussmarker_app.workspace import Workspace


class Desk:
    """Finds drafts and runs by the names that the page holds, which are never taken as paths."""

    def __init__(self, space: Workspace) -> None:
        self._space, self._drafts = space, space.scratch.drafts
        self._stops: dict[str, threading.Event] = {}

    def new_draft(self, uploads: list[Path], scenes: int, shots: int, progress: gr.Progress) -> str:
        """Link to the uploads, since Gradio may delete them meanwhile, and keep only the frames."""
        draft = secrets.token_hex(16)
        with tempfile.TemporaryDirectory(dir=self._drafts) as name:
            source = Path(name, "upload")
            source.mkdir()
            for path in uploads:
                if (source / path.name).exists():
                    raise UserError(f"Two files are named {path.name}; rename one.")
                os.link(path, source / path.name)
            if not holds_video(source):
                source.rename(self._drafts / draft)
                return draft
            disco.extract_frames(
                source,
                self._drafts / draft,
                scenes=scenes,
                shots=shots,
                progress=lambda done, total: progress(
                    done / total, "Choosing frames for you to review"
                ),
            )
        return draft

    def frames(self, draft: str) -> list[Frame]:
        if not re.fullmatch("[0-9a-f]{32}", draft or "") or not (self._drafts / draft).is_dir():
            raise UserError("There are no frames to ask about; upload a video or frames first.")
        return read_frames(self._drafts / draft)

    def audit(
        self, folder: Path, work: disco.Work, unticked: str, draft: str, vlm: str, captions: bool
    ) -> disco.Audit:
        frames, numbers = self.frames(draft), (unticked or "").split()
        leave_out = {frame.path for number, frame in enumerate(frames) if str(number) in numbers}
        if len(leave_out) == len(frames):
            raise UserError("Every frame is unticked; tick the ones that the model may see.")
        work = work.model_copy(update={"source": self._drafts / draft})
        probes = disco.Probes(captions=captions)
        return disco.Audit([work], self._space.vlm(vlm), folder, probes=probes, leave_out=leave_out)

    def saved(self) -> list[str]:
        """Newest first."""
        return sorted((p.parent.name for p in self._space.audits.glob(f"*/{NAME}")), reverse=True)

    def run(self, name: str | None) -> disco.Run:
        if name not in self.saved():
            raise UserError("No such audit is saved; choose one from the list.")
        return disco.Run.open(self._space.audits / str(name))

    def expect(self, name: str) -> None:
        """From now on the run can be stopped, even while it waits its turn."""
        if name in self.saved() and name not in self._space.running:
            self._stops[name] = threading.Event()

    def stop(self, name: str) -> None:
        if name in self._stops:
            self._stops[name].set()

    def ask(self, name: str, vlm: str, track: Track) -> None:
        model = self._space.vlm(vlm)
        audit = disco.Audit.resume(self.run(name), model, track=track)
        self._space.running[name] = stop = self._stops.setdefault(name, threading.Event())
        try:
            audit.run(allow_sending=True, stop=stop)
        finally:
            del self._space.running[name]

    def as_html(self, name: str, vlm: str) -> tuple[str, int]:
        """The run's verdicts, and how many queries are left for this model."""
        run = self.run(name)
        scores, model = run.score(), self._space.vlm(vlm)
        left = disco.Audit.resume(run, model).count().expected
        with tempfile.TemporaryDirectory(dir=self._drafts) as folder:
            report = disco.write_report(run, Path(folder, "audit.html"))[0].read_bytes()
        asked = dict.fromkeys(each.model for each in scores.works)
        html = views.render(
            "audited",
            scores=scores,
            plots=[
                (each, plot)
                for each in asked
                for plot in plots([w for w in scores.works if w.model == each], scores.tolerance)
            ],
            gallery=arrange(mark(run.answers(), run.works)),
            works=run.works,
            several=len(asked) > 1,
            model=model,
            left=left,
            running=name in self._space.running,
            report=report,
            folder=run.folder,
        )
        return html, left
