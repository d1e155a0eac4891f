"""The audits in the data folder. They are asked one at a time, and only of their own models."""

import secrets
import shutil
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path

import disco
from disco.audit.costs import tally
from disco.audit.counting import outstanding
from disco.models import Model
from disco.report import Report
from disco.runs import rulings
from disco.runs.manifest import NAME
from disco.scoring.grading import OPEN
from gaussmarker.errors import UserError
from gaussmarker_app.services.audit import drafts, plans
from gaussmarker_app.services.audit.asking import Asking, LastAttempt
from gaussmarker_app.services.audit.models import OfferedModels
from gaussmarker_app.services.audit.plans import Choices, Share
from gaussmarker_app.services.workers import Activity, Workers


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
        self._models = list[Model]()
        # A model that was asked in two ways goes on in the later one.
        latest = {each.log: name for name, each in self.run.models.items()}
        for name in latest.values():
            examiner = self.run.models[name]
            left = outstanding(examiner).count.expected
            self.is_finished &= not left
            model = offered.as_recorded(name, examiner.settings.identity)
            self._models.append(model)
            if left or not examiner.settings.follows_up:
                own = Share.of(disco.Audit.resume(self.run, model))
                self.shares += [own] if own.estimate.queries.expected else []

    @property
    def round(self) -> int:
        return max(each.settings.round for each in self.run.models.values())

    def next_round(self) -> list[Share]:
        """What asking every question again would take."""
        return [Share.of(disco.Audit.resume(self.run, x, again=True)) for x in self._models]

    def report(self, matter: str = "", author: str = "") -> Report:
        return Report(self.run, matter=matter, author=author)


def unanswered(report: Report) -> dict[tuple[str, str], list[tuple[int, str, str]]]:
    """By model and work, how many frames got no answer that counts, of which grade, and why."""
    graded = report.graded
    rows = graded[(graded["input"] == "image") & graded["grade"].isin([*OPEN, "set_aside"])]
    found = defaultdict(list)
    counts = rows.fillna({"note": ""}).value_counts(["model", "work", "grade", "note"])
    for (model, work, grade, note), count in counts.items():
        found[model, work].append((count, grade, note))
    return found


class Audits:
    """Finds audits by the names that the page holds, which are never taken as paths."""

    def __init__(self, folder: Path, offered: OfferedModels, workers: Workers) -> None:
        self.folder, self.offered, self._workers = folder, offered, workers
        self._askings: dict[str, Asking] = {}
        self._lock = threading.Lock()

    def names(self) -> list[str]:
        """Newest first."""
        found = (path for pattern in ("*/", "*/*/") for path in self.folder.glob(pattern + NAME))
        return sorted({path.relative_to(self.folder).parts[0] for path in found}, reverse=True)

    def open(self, name: str) -> SavedAudit:
        if name not in self.names():
            raise UserError("No such audit is saved; choose one from the list.")
        return SavedAudit(self.folder / name, self.offered)

    def stamp(self, name: str) -> list[object]:
        """It changes whenever the audit's record, rulings or last attempt do."""
        if name not in self.names():
            return []
        patterns = [f"{level}*.{kind}" for level in ("", "*/") for kind in ("json*", "csv")]
        found = [path for each in patterns for path in (self.folder / name).glob(each)]
        return [(path, path.stat().st_mtime_ns, path.stat().st_size) for path in sorted(found)]

    def live(self) -> dict[str, tuple[Asking, Activity]]:
        """The audit that is being asked, and then those that wait."""
        activities = self._workers.activities()
        return {at.name: (self._askings[at.name], each) for at, each in activities.items()}

    def last_attempt(self, name: str) -> LastAttempt:
        if name in self._askings:
            return self._askings[name].attempt
        return LastAttempt.load(self.folder / name)

    def start(self, draft: Sequence[drafts.Entry], choices: Choices) -> str:
        """Save the works as an audit, and return its name."""
        first = draft[0].work(1)
        name = f"{datetime.now():%Y-%m-%d-%H%M%S}-{first.id[:40]}-{secrets.token_hex(2)}"
        folder = self.folder / name
        try:
            works, frames = drafts.gathered(draft, folder, described=True)
            models, limit = choices.opened(self.offered), plans.cost_limit(choices.max_cost)
            probes, cutoff = choices.probes(self.offered), choices.day()
            plans.check_asking(models, limit, choices.consent)
            group = disco.AuditGroup(
                works, models, folder, probes=probes, cutoff=cutoff, staged=frames
            )
            self._submit(group, limit)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        return name

    def resume(self, name: str, max_cost: str, consent: bool, *, after_round: int = 0) -> None:
        """Ask what is left, or else begin the round that follows `after_round`.

        A second press adds nothing, from whichever browser it comes.
        """
        with self._lock:
            if name in self.live():
                return
            saved, limit = self.open(name), plans.cost_limit(max_cost)
            again = bool(after_round)
            if again and after_round != saved.round:
                return
            shares = saved.next_round() if again else saved.shares
            models = [each.model for each in shares if not each.obstacle]
            if not models:
                return
            plans.check_asking(models, limit, consent)
            if limit is not None and saved.spent.dollars >= limit:
                raise UserError("The audit has already cost as much as its limit; raise the limit.")
            self._submit(disco.AuditGroup.resume(saved.folder, models, again=again), limit)

    def stop(self, name: str) -> None:
        self._workers.stop(self.folder / name)

    def rule(self, name: str, rulings_said: Mapping[str, str], notes: Mapping[str, str]) -> None:
        """Change these cells, by their answers' ids, and no others. They hold for every model."""
        with self._lock:
            run, changes = self.open(name).run, {}
            for each in run.unclear():
                if each.id in rulings_said or each.id in notes:
                    ruling = rulings.as_ruling(rulings_said.get(each.id, each.ruling or ""))
                    changes[each.id] = ruling, notes.get(each.id, each.note).strip()
            run.write_rulings(changes)

    def _submit(self, group: disco.AuditGroup, limit: float | None) -> None:
        """The works, models and round are recorded first, so an audit that waits outlasts the app."""
        group.run(allow_sending=True, max_queries=0)
        self._askings[group.folder.name] = Asking(group, limit)
        self._workers.submit(group.folder, self._askings[group.folder.name].run)
