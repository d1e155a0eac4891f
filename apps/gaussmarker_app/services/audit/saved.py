"""The audits in the data folder. They are asked one at a time, and only of their own models."""

import secrets
import shutil
import threading
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import disco
from disco.audit.costs import tally
from disco.audit.counting import outstanding
from disco.audit.staging import share
from disco.report import Report
from disco.runs import rulings
from disco.runs.manifest import NAME
from disco.runs.record import image_path
from gaussmarker.errors import UserError
from gaussmarker_app.services.audit import plans
from gaussmarker_app.services.audit.drafts import Draft
from gaussmarker_app.services.audit.jobs import Job, LastAttempt
from gaussmarker_app.services.audit.models import OfferedModels
from gaussmarker_app.services.audit.plans import Choices, Share


class SavedAudit:
    """A run, or a folder of one for each model, as it stands.

    Attributes:
        shares: Of the models that have queries left.
        is_finished: Whether all that it set out to ask is answered. An earlier release's run may
            be, and still have tests of the model left.
    """

    def __init__(self, folder: Path, offered: OfferedModels) -> None:
        self.folder, self.run = folder, disco.Run.open(folder)
        self.spent = tally((record.log for record in self.run.records), [])
        self.shares, self.is_finished = list[Share](), True
        # A model that was asked in two ways goes on in the later one.
        latest = {each.log: name for name, each in self.run.models.items()}
        for name in latest.values():
            examiner = self.run.models[name]
            left = outstanding(examiner).count.expected
            self.is_finished &= not left
            if left or not examiner.settings.follows_up:
                model = offered.as_recorded(name, examiner.settings.identity)
                own = Share.of(disco.Audit.resume(self.run, model))
                self.shares += [own] if own.estimate.queries.expected else []

    @property
    def askable(self) -> list[Share]:
        return [each for each in self.shares if not each.obstacle]

    def report(self, matter: str = "", author: str = "") -> Report:
        return Report(self.run, matter=matter, author=author)

    def rule(self, said: Mapping[str, tuple[str, str]]) -> None:
        """Each ruling and its note, by the answer's id. It holds for every model."""
        changes = {id: (rulings.as_ruling(word), note.strip()) for id, (word, note) in said.items()}
        self.run.write_rulings(changes)


class Audits:
    """Finds audits by the names that the page holds, which are never taken as paths.

    Args:
        running: It is kept filled with what stops each job, for when the server ends.
    """

    def __init__(
        self, folder: Path, offered: OfferedModels, running: dict[str, threading.Event]
    ) -> None:
        self._folder, self.offered, self._running = folder, offered, running
        self._jobs: dict[str, tuple[Job, Future[None]]] = {}
        self._asker, self._lock = ThreadPoolExecutor(1), threading.Lock()

    def names(self) -> list[str]:
        """Newest first."""
        found = (path for pattern in ("*/", "*/*/") for path in self._folder.glob(pattern + NAME))
        return sorted({path.relative_to(self._folder).parts[0] for path in found}, reverse=True)

    def open(self, name: str | None) -> SavedAudit:
        if name not in self.names():
            raise UserError("No such audit is saved; choose one from the list.")
        return SavedAudit(self._folder / str(name), self.offered)

    def live(self) -> dict[str, Job]:
        """The job that is being asked, and then those that wait."""
        return {name: job for name, (job, future) in self._jobs.copy().items() if not future.done()}

    def last_attempt(self, name: str) -> LastAttempt:
        if name in self._jobs:
            return self._jobs[name][0].attempt
        return LastAttempt.load(self._folder / name)

    def start(self, draft: Draft, choices: Choices) -> str:
        """Save the works as an audit, and return its name.

        They leave the draft, so that a second click cannot pay for them again.
        """
        with self._lock:
            works, frames = draft.chosen(described=True)
            models, limit = choices.opened(self.offered), plans.cost_limit(choices.max_cost)
            probes, cutoff = choices.probes(self.offered), choices.day()
            plans.check_asking(models, limit, choices.consent)
            name = f"{datetime.now():%Y-%m-%d-%H%M%S}-{works[0].id[:40]}-{secrets.token_hex(2)}"
            folder = self._folder / name
            try:
                for each in frames:
                    share(image_path(draft.folder, each.sha256), image_path(folder, each.sha256))
                group = disco.AuditGroup(
                    works, models, folder, probes=probes, cutoff=cutoff, staged=frames
                )
                group.run(allow_sending=True, max_queries=0)  # It records the works and models.
                self._submit(name, Job(group, limit))
            except BaseException:
                shutil.rmtree(folder, ignore_errors=True)
                raise
            draft.clear()
        return name

    def resume(self, name: str, max_cost: str, consent: bool) -> None:
        with self._lock:
            if name in self.live():
                return
            saved, limit = self.open(name), plans.cost_limit(max_cost)
            if not (models := [each.model for each in saved.askable]):
                return
            plans.check_asking(models, limit, consent)
            if limit is not None and saved.spent.dollars >= limit:
                raise UserError("The audit has already cost as much as its limit; raise the limit.")
            self._submit(name, Job(disco.AuditGroup.resume(saved.folder, models), limit))

    def stop(self, name: str) -> None:
        if name in self._jobs:
            job, future = self._jobs[name]
            job.stop.set()
            future.cancel()

    def _submit(self, name: str, job: Job) -> None:
        self._running[name] = job.stop
        self._jobs.pop(name, None)
        self._jobs[name] = job, self._asker.submit(job.run)
