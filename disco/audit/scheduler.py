"""The order in which an audit asks. It changes what a cap buys, and never what an answer means."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial
from itertools import chain, zip_longest
from typing import TypeVar

from disco.audit.asking import QueryRunner
from disco.audit.budget import Budget
from disco.audit.workers import Workers
from disco.models import BatchModel, Model
from disco.probes.naming import Ask
from disco.probes.settings import Probes
from disco.runs.examining import Examiner
from disco.runs.record import Scene
from disco.works import Grade

T = TypeVar("T")
_BESIDE_THE_VERDICT = "extra", "decoys", "frame_counts", "sides", "wordings"


@dataclass(frozen=True)
class Progress:
    """`done` of `total` scenes and frames. `spent` is in US dollars, with earlier commands'."""

    done: int
    total: int
    queries: int
    spent: float


class Pass(Enum):
    """One walk through the works. Each asks what the one before it did, from the log, and more."""

    SCENES = auto()  # Each scene until it is named, which is all that a verdict needs.
    FRAMES = auto()  # The title for every frame.
    EVERYTHING = auto()  # Captions and other probes too.


def _passes(probes: Probes, budget: Budget) -> list[Pass]:
    if budget.max_queries is None and budget.max_cost is None:
        return [Pass.EVERYTHING]
    needed = not probes.early_stop, True, probes.captions or probes.compares
    return [each for each, is_needed in zip(Pass, needed, strict=True) if is_needed]


def _across(lists: Sequence[Sequence[T]]) -> list[T]:
    """The first of each, then the second of each, and so on."""
    return [each for each in chain.from_iterable(zip_longest(*lists)) if each is not None]


def _until_named(examiner: Examiner, scene: Scene, ask: Ask) -> None:
    for frame in scene:
        examiner.examine(frame, ask)
        answer, work = examiner.answers(frame)["image"], examiner.record.samples[frame].work
        # A failure waits for the next pass, lest one bad scene look like a server that is down.
        if answer.status == "missing" or answer.grade(work) == Grade.NAMED:
            return


class Scheduler:
    """One command's asking: the served models at once, and the local ones in turn.

    Attributes:
        runners: For each model, in order. One's failure ends only its own run.
    """

    def __init__(
        self,
        models: Sequence[tuple[Model, Examiner]],
        budget: Budget,
        concurrency: int,
        stop: threading.Event | None,
        notify: Callable[[str], None],
        progress: Callable[[Progress], None],
    ) -> None:
        self._budget, self._notify, self._progress = budget, notify, progress
        self._workers = Workers(stop, self._report)
        self.runners = {
            QueryRunner(each.record.log, model, budget, self._workers, concurrency, notify): each
            for model, each in models
        }
        self._total = 0
        for examiner in self.runners.values():
            scenes = list(chain(*examiner.record.scenes.values()))
            for step in _passes(examiner.settings.probes, budget):
                self._total += len(scenes) if step == Pass.SCENES else sum(map(len, scenes))

    def run(self) -> None:
        """However it ends, the replies that come within seconds are saved."""
        try:
            for step in Pass:  # No model's captions are paid for before another's verdicts.
                self._make_pass(step)
        finally:
            for runner in self.runners:
                runner.halt.set()
            try:
                self._workers.wind_down()
            finally:
                for runner in self.runners:
                    runner.close()

    def _make_pass(self, step: Pass) -> None:
        served, local = list[QueryRunner](), list[QueryRunner]()
        for runner, examiner in self.runners.items():
            if step in _passes(examiner.settings.probes, self._budget) and not runner.has_ended:
                is_served = runner.model.concurrent and not isinstance(runner.model, BatchModel)
                (served if is_served else local).append(runner)
        threads = self._workers.start(partial(self._examine, each, step) for each in served)
        for runner in local:
            self._examine(runner, step)
            if len(local) > 1 and hasattr(runner.model, "unload"):
                runner.model.unload()  # Two may not fit in memory.
        self._workers.wait(threads)

    def _examine(self, runner: QueryRunner, step: Pass) -> None:
        """Go across the works, scene by scene."""
        examiner = self.runners[runner]
        settings = examiner.settings
        if step != Pass.EVERYTHING:
            unused = {"captions": False} | dict.fromkeys(_BESIDE_THE_VERDICT, ())
            bare = settings.model_copy(update={"probes": settings.probes.model_copy(update=unused)})
            examiner = replace(examiner, settings=bare)
        scenes = _across(list(examiner.record.scenes.values()))
        if step == Pass.SCENES:
            runner.do([partial(_until_named, examiner, scene) for scene in scenes])
        else:
            for frames in examiner.turns() if settings.probes.early_stop else [_across(scenes)]:
                runner.do([partial(examiner.examine, frame) for frame in frames])
                if runner.has_ended:
                    break
        if runner.error and not all(each.error for each in self.runners):
            self._notify(f"{runner.model.name} has stopped, and the others go on: {runner.error}")

    def _report(self) -> None:
        done = sum(len(runner.done) for runner in self.runners)
        self._progress(Progress(done, self._total, self._budget.queries, self._budget.spent))
