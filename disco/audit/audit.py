"""The front door: works, one model or several, and a folder make an audit."""

import os
import threading
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from itertools import combinations, islice, product
from pathlib import Path
from typing import Any, Self

from disco.audit import costs, staging
from disco.audit.budget import Budget
from disco.audit.counting import QueryCount, outstanding
from disco.audit.layout import earlier_runs, folders_for
from disco.audit.scheduler import Progress, Scheduler
from disco.models import Model
from disco.probes.settings import Probes
from disco.probes.statistics import FOLDS, has_enough
from disco.runs.examining import Examiner
from disco.runs.log import QueryLog
from disco.runs.manifest import NAME, RunManifest, Settings, StagedFrame
from disco.runs.record import RunRecord, image_path, locked
from disco.runs.run import Run
from disco.scoring.rules import MIN_SCENES, USUAL_SCENES
from disco.works import Work
from gaussmarker._common.progress import Track, ignore, untracked
from gaussmarker.errors import ModelError, UserError


def _check(probes: Probes, works: Sequence[Work]) -> None:
    if probes.early_stop and probes.compares:
        raise UserError(
            "Early stopping shows few frames, chosen by the answers, which is unfair to other "
            "probes and ablations; use one or the other."
        )
    if probes.decoys and "choice" not in probes.extra:
        raise UserError("Decoys are for multiple choice; add --probe choice, or leave them out.")
    for work in works:
        if any(map(work.is_written_in, probes.asking(probes.questions_for(work.kind)).wordings)):
            raise UserError(f"A wording gives away the title of {work.title}; take it out.")
    suspects = sum(work.label == "suspect" for work in works)
    if "statistics" in probes.extra and not has_enough(suspects, len(works)):
        raise UserError(
            f"The statistics probe needs {FOLDS} suspects and {FOLDS} controls; add works, or "
            "leave it out."
        )


def check_model(model: Model, max_cost: float | None) -> None:
    """Refuse, with no query, a model that lacks its key, or whose cost could not be limited."""
    getattr(model, "check", lambda: None)()
    is_priced = max_cost is None or costs.pricing_of(model) or getattr(model, "reports_cost", False)
    if not is_priced:
        raise UserError(
            f"The price of {model.name} is not known, so no limit on the cost can hold; give its "
            "price in a models file, or use --max-queries."
        )


def _earlier(folder: Path, works: Sequence[Work]) -> RunManifest | None:
    """The manifest of the run that the folder holds, if any. One of other works is refused."""
    if not (folder / NAME).exists():
        return None
    earlier = RunManifest.load(folder)
    ids, sources = {work.id for work in works}, {work.source for work in works}
    for work in earlier.works:  # One may be renamed, or its source moved.
        if work.id not in ids and work.source not in sources:
            raise UserError(
                f"{folder} holds an audit of other works, such as {work.title}; "
                "choose another folder."
            )
    return earlier


def _is_under_way(folder: Path, model: Model) -> bool:
    """Whether the model has a round after its first that was broken off within the last day."""
    if not (folder / NAME).exists():
        return False
    since = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    for examiner in Run.open(folder).models.values():
        is_own = examiner.settings.identity == model.identity and examiner.settings.round > 1
        if is_own and examiner.log.serving.last > since and outstanding(examiner).count.expected:
            return True
    return False


class Audit:
    """One model's audit. Making it takes the frames into `folder`; nothing is asked until `run`.

    A folder that holds an earlier run of these works is resumed, and may gain works and models.

    Args:
        scenes: How many to take from each video.
        cutoff: The end of the model's training data, to check the controls' dates against.
        leave_out: Files of frames that the model is not to be shown.
        staged: Frames that are in the folder already. With them, no source is read.
        again: Ask every question anew, as a new round. The earlier rounds stay.
    """

    def __init__(
        self,
        works: Sequence[Work],
        model: Model,
        folder: str | os.PathLike[str],
        *,
        probes: Probes | None = None,
        scenes: int = USUAL_SCENES,
        cutoff: date | None = None,
        leave_out: Collection[Path] = (),
        staged: Sequence[StagedFrame] = (),
        again: bool = False,
        track: Track = untracked,
    ) -> None:
        self.model, self.folder, self._track = model, Path(folder), track
        if not works or len({work.id for work in works}) < len(works):
            raise UserError("An audit needs one work or more, each with an id of its own.")
        probes = probes or Probes()
        _check(probes, works)
        questions = {work.kind: probes.questions_for(work.kind) for work in works}
        earlier = _earlier(self.folder, works)
        known = (
            [x for x in earlier.models.values() if x.identity == model.identity] if earlier else []
        )
        round = max((each.round for each in known), default=1)
        if again and QueryLog(self.folder).of(model.identity, round).serving.replies:
            round += 1
        self.settings = Settings(
            identity=model.identity,
            probes=probes,
            unrelated=staging.unrelated_for(earlier),
            questions={kind: own for kind, own in questions.items() if own},
            follows_up=True,
            round=round,
        )
        frames = staged or staging.stage_all(works, self.folder, scenes, leave_out, track)
        self.plan = RunManifest(works=list(works), frames=list(frames), models={}, cutoff=cutoff)

    @classmethod
    def resume(
        cls, run: Run, model: Model, *, again: bool = False, track: Track = untracked
    ) -> Self:
        """Go on with a run's own frames, so its sources are not needed.

        A model is asked as it last was in this run, and a new one as the last model was.
        """
        *_, last = sorted(run.models.values(), key=lambda x: x.settings.identity == model.identity)
        stored = last.record.manifest
        return cls(
            stored.works,
            model,
            last.record.folder,
            probes=last.settings.probes,
            cutoff=stored.cutoff,
            staged=stored.frames,
            again=again,
            track=track,
        )

    @property
    def too_short(self) -> list[Work]:
        """The works with too few scenes for any verdict."""
        places = {(frame.work, frame.scene) for frame in self.plan.frames}
        scenes = Counter(work for work, _ in places)
        return [work for work in self.plan.works if scenes[work.id] < MIN_SCENES]

    def count(self) -> QueryCount:
        """How many queries `run` would make."""
        return self.estimate().queries

    def estimate(self) -> costs.Estimate:
        """Those queries, and what they would cost."""
        examiner = Examiner(RunRecord(self.folder, self.plan), self.settings)
        rounds = list(examiner.earlier_rounds())
        earlier = outstanding(rounds[-1]).settled if rounds else {}
        return costs.estimate(outstanding(examiner), self.model, self.settings.probes, earlier)

    def spent(self) -> costs.Tally:
        """By every model of this run, over all commands."""
        return costs.tally([QueryLog(self.folder)], [self.model])

    def run(self, **options: Any) -> Run:
        """Ask what has not been answered yet. The options are those of `AuditGroup.run`."""
        frames = len(self.plan.frames)
        steps, shown = iter(self._track(range(frames), "Asking", frames)), list[int]()

        def advance(now: Progress) -> None:
            shown.extend(islice(steps, frames * now.done // now.total - len(shown)))

        [result] = AuditGroup.of(self.folder, [self]).run(progress=advance, **options)
        shown.extend(steps)
        if result.error:
            raise result.error
        return result.run


@dataclass(frozen=True)
class Result:
    """One model's part: its run as it stands, and the failure that ended it, if any."""

    model: str
    run: Run
    error: ModelError | None


class AuditGroup:
    """Several models' audits of the same frames, under one budget. Nothing is asked until `run`.

    Each model gets an ordinary run in a folder of its own inside `folder`. One model alone gets
    `folder` itself. The other options are those of `Audit`. With `again`, a round that was broken
    off within the last day is finished in place of a new one, so a killed command can be repeated.

    Args:
        probes: The same for all, or one for each model.
    """

    def __init__(
        self,
        works: Sequence[Work],
        models: Sequence[Model],
        folder: str | os.PathLike[str],
        *,
        probes: Probes | Sequence[Probes] | None = None,
        **options: Any,
    ) -> None:
        self.folder = Path(folder)
        if not models:
            raise UserError("An audit needs one model or more.")
        for one, other in combinations(models, 2):
            if one.identity == other.identity or one.name == other.name:
                raise UserError(
                    f"{one.name} is given twice; drop one, or give each its own name and settings "
                    "in a models file."
                )
        own = probes if isinstance(probes, Sequence) else [probes or Probes()] * len(models)
        places = folders_for(self.folder, models)
        frames = Audit(works, models[0], folder, probes=own[0], **options).plan.frames
        options["staged"] = frames
        if options.get("again") and any(map(_is_under_way, places, models)):
            options["again"] = False
        self.audits = [
            Audit(works, model, place, probes=each, **options)
            for model, place, each in zip(models, places, own, strict=True)
        ]
        for place, frame in product(places, frames):
            staging.share(image_path(self.folder, frame.sha256), image_path(place, frame.sha256))

    @classmethod
    def of(cls, folder: Path, audits: Sequence[Audit]) -> Self:
        group = cls.__new__(cls)
        group.folder, group.audits = folder, list(audits)
        return group

    @classmethod
    def resume(
        cls, folder: str | os.PathLike[str], models: Sequence[Model], *, again: bool = False
    ) -> Self:
        """Go on with the folder's own frames and probes, as `Audit.resume` does."""
        audits = []
        for model, place in zip(models, folders_for(Path(folder), models), strict=True):
            if place not in earlier_runs(Path(folder)):
                raise UserError(f"{folder} holds no run of {model.name}; start one with its works.")
            audits.append(Audit.resume(Run.open(place), model, again=again))
        return cls.of(Path(folder), audits)

    def estimate(self) -> list[costs.Estimate]:
        """For each model, in order."""
        return [audit.estimate() for audit in self.audits]

    def spent(self) -> costs.Tally:
        """By every model that has been run in this folder, over all commands."""
        models = [audit.model for audit in self.audits]
        return costs.tally(map(QueryLog, earlier_runs(self.folder)), models)

    def run(
        self,
        *,
        allow_sending: bool = False,
        max_queries: int | None = None,
        max_cost: float | None = None,
        concurrency: int = 4,
        stop: threading.Event | None = None,
        notify: Callable[[str], None] = ignore,
        progress: Callable[[Progress], None] = ignore,
    ) -> list[Result]:
        """Ask what has not been answered yet, saving each reply as it comes.

        The caps hold over all the models. Under either, what the verdicts need is asked first,
        across the works. One model's failure ends only its own run.

        Args:
            allow_sending: Frames may be unreleased, so they leave this machine only if it is true.
            max_queries: Stop after this many. Calling again goes on from there.
            max_cost: Stop once the run has cost this many US dollars, earlier calls included.
            concurrency: How many queries an endpoint may have open at once, or a local model
                answers in one batch.
            stop: Once it is set, nothing more is asked. Replies that come within seconds are saved.
            notify: Hears of failures and delays as they happen, from any thread.
            progress: Called often, in the caller's thread.
        """
        for audit in self.audits:
            check_model(audit.model, max_cost)
            if audit.model.destination and not allow_sending:
                raise UserError(
                    f"Nothing was sent to {audit.model.destination}; allow it with --yes, or "
                    "allow_sending=True in Python."
                )
        places = dict.fromkeys(audit.folder for audit in self.audits)
        with ExitStack() as stack:
            for folder in {self.folder: None} | places:
                stack.enter_context(locked(folder))
            spent = self.spent()
            budget = Budget(max_queries, max_cost, spent.dollars)
            if max_cost is not None and spent.unpriced:
                notify(f"The limit on cost leaves out {spent.unpriced} replies of unknown cost.")
            before = {place: _earlier(place, self.audits[0].plan.works) for place in places}
            records = {place: self._begin(place, before[place]) for place in places}
            asked = [(x.model, Examiner(records[x.folder], x.settings)) for x in self.audits]
            scheduler = Scheduler(asked, budget, concurrency, stop, notify, progress)
            for record in records.values():
                stack.callback(record.seal)
            scheduler.run()
            results = []
            for runner, examiner in scheduler.runners.items():
                record = examiner.record
                if runner.error:  # A probe that the model refuses must not displace earlier ones.
                    record.manifest.restore(examiner.settings, before[record.folder])
                results.append(
                    Result(runner.model.name, Run(record.folder, [record]), runner.error)
                )
        return results

    def _begin(self, folder: Path, earlier: RunManifest | None) -> RunRecord:
        """Save the folder's plan, with its earlier models and those that are about to be asked."""
        audits = [audit for audit in self.audits if audit.folder == folder]
        record = RunRecord(folder, audits[0].plan.model_copy(deep=True))
        manifest = record.manifest
        if earlier:
            manifest.cutoff, manifest.seals = manifest.cutoff or earlier.cutoff, earlier.seals
            for name, settings in earlier.models.items():
                # A model that never replied, such as a misspelt one, leaves no trace.
                if record.log.of(settings.identity).entries:
                    manifest.models[name] = settings
        for audit in audits:
            manifest.add(audit.model.name, audit.settings)
            staging.store_extras(record, audit.settings)
        for name, settings in manifest.models.items():
            try:  # Every model's probes must fit the works as they are now, to be read back.
                _check(settings.probes, manifest.works)
                if settings.probes.compares:
                    outstanding(Examiner(record, settings))
            except UserError as error:
                if any(settings == audit.settings for audit in audits):
                    raise
                raise UserError(
                    f"These works no longer fit the probes that {name} was given in {folder}; "
                    "choose another folder."
                ) from error
        manifest.save(folder)
        return record
