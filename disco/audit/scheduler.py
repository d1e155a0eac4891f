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
from disco.audit.counting import outstanding
from disco.audit.staging import store
from disco.audit.workers import Workers
from disco.models import BatchModel, Model
from disco.probes import cards, writing
from disco.probes.answers import UNASKED, Ask
from disco.probes.settings import Probes
from disco.runs.examining import Examiner
from disco.runs.log import Card
from disco.runs.record import Scene, image_path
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
        answer, work = examiner.answer(frame), examiner.record.samples[frame].work
        # A failure waits for the next pass, lest one bad scene look like a server that is down.
        if answer.status == "missing" or answer.grade(work) == Grade.NAMED:
            return


def _walk(runner: QueryRunner, examiner: Examiner, step: Pass) -> None:
    """Go across the works, scene by scene."""
    settings = examiner.settings
    if step != Pass.EVERYTHING:
        unused = {"captions": False} | dict.fromkeys(_BESIDE_THE_VERDICT, ())
        bare = settings.model_copy(update={"probes": settings.probes.model_copy(update=unused)})
        examiner = replace(examiner, settings=bare)
    scenes = _across(list(examiner.record.scenes.values()))
    if step == Pass.SCENES:
        runner.do([partial(_until_named, examiner, scene) for scene in scenes])
        return
    for frames in examiner.turns() if settings.probes.early_stop else [_across(scenes)]:
        runner.do([partial(examiner.examine, frame) for frame in frames])
        if runner.has_ended:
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
        self.runners: dict[QueryRunner, Examiner] = {}
        self._total = 0
        for model, examiner in models:
            log, round = examiner.record.log, examiner.settings.round
            runner = QueryRunner(log, model, budget, self._workers, concurrency, notify, round)
            self.runners[runner] = examiner
            scenes = list(chain(*examiner.record.scenes.values()))
            for step in _passes(examiner.settings.probes, budget):
                self._total += len(scenes) if step == Pass.SCENES else sum(map(len, scenes))

    def run(self) -> None:
        """However it ends, the replies that come within seconds are saved."""
        try:
            for step in Pass:  # No model's captions are paid for before another's verdicts.
                self._make_pass(step)
            self._report()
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
            if step in _passes(examiner.settings.probes, self._budget) and not runner.is_halted:
                is_served = runner.model.concurrent and not isinstance(runner.model, BatchModel)
                (served if is_served else local).append(runner)
        threads = self._workers.start(partial(self._examine, each, step) for each in served)
        for runner in local:
            self._examine(runner, step)
            if len(local) > 1 and hasattr(runner.model, "unload"):
                runner.model.unload()  # Two may not fit in memory.
        self._workers.wait(threads)

    def _examine(self, runner: QueryRunner, step: Pass) -> None:
        """One pass of one model. Its first and its last are bounded by the reading test."""
        examiner = self.runners[runner]
        passes = _passes(examiner.settings.probes, self._budget)
        if step == passes[0] and not runner.has_ended and outstanding(examiner).wanted:
            self._budget.hold(runner, self._test_reading(runner))
        while not runner.has_ended:
            _walk(runner, examiner, step)
            # A full name can turn misses into namings, whose frames are then checked for writing.
            if runner.has_ended or not runner.ask_new(examiner.follow_ups()):
                break
        if (step == passes[-1] or runner.has_ended) and examiner.log.awaits_test:
            self._test_reading(runner)
        if runner.error and not all(each.error for each in self.runners):
            self._notify(f"{runner.model.name} has stopped, and the others go on: {runner.error}")

    def _test_reading(self, runner: QueryRunner) -> float:
        """Show the model cards until it reads one. Return what the last of them cost."""
        examiner, misread, cost = self.runners[runner], list[str](), 0.0
        folder, probes = examiner.record.folder, next(iter(examiner.probes.values()))
        for _ in range(0 if runner.is_halted else cards.TRIES):
            word, picture = cards.draw()
            image = image_path(folder, store(picture, folder))
            card = Card(word=word, attempt=len(misread) + 1)
            reply = runner.show(writing.question(probes, image), card)
            if reply is UNASKED:
                break
            cost = (reply.usage and reply.usage.cost) or 0
            was_read = cards.was_read(word, reply)
            if was_read or (was_read is None and reply.outcome == "cut_off"):
                return cost
            if was_read is not None:
                misread.append(reply.text)
        if misread:
            self._notify(
                f"{runner.model.name} could not read a word in large letters (it replied "
                f"{misread[-1][:60]!r}), so its misses will make no work not recognised."
            )
        return cost

    def _report(self) -> None:
        done = sum(len(runner.done) for runner in self.runners)
        self._progress(
            Progress(min(done, self._total), self._total, self._budget.queries, self._budget.spent)
        )
