"""Put a run's open questions to a model, each at most once."""

import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from disco.models import Model, Question, Reply
from disco.runs.folder import Run
from disco.runs.manifest import Settings, Shown


@dataclass(frozen=True)
class QueryCount:
    """Queries still to make. `at_most` adds a check for writing on every frame that may be named."""

    expected: int
    at_most: int


def _settled(run: Run, model: Model, question: Question) -> Reply | None:
    reply = run.log.find(model.identity, question)
    return reply if reply and reply.outcome != "failed" else None


def count_queries(run: Run, model: Model, settings: Settings) -> QueryCount:
    wanted: dict[Question, Reply] = {}

    def imagine(question: Question) -> Reply:
        stand_in = Reply(f"unasked-{len(wanted)}")
        return _settled(run, model, question) or wanted.setdefault(question, stand_in)

    for frame in run.frames:
        run.examine(settings, frame, imagine)
    namings = sum(question.prompt == settings.probes.name_from_image for question in wanted)
    return QueryCount(len(wanted), len(wanted) + namings)


class Asker:
    """Answers from the log where it can, and from the model until `cap` or `stop` is reached."""

    def __init__(
        self, run: Run, model: Model, cap: int | None, stop: threading.Event | None = None
    ) -> None:
        self._run, self._model, self._cap, self._stop = run, model, cap, stop or threading.Event()
        self._lock, self._stopped = threading.Lock(), False
        self._turns: dict[Question, threading.Lock] = {}
        self._asked: set[Question] = set()

    def __call__(self, question: Question) -> Reply:
        # Two frames can lead to one question, such as through equal captions.
        with self._turns.setdefault(question, threading.Lock()):
            if reply := _settled(self._run, self._model, question):
                return reply
            with self._lock:
                stopped = self._stopped or self._stop.is_set()
                if stopped or question in self._asked or len(self._asked) == self._cap:
                    return Reply("", "failed")
                self._asked.add(question)
            try:
                reply = self._model.ask(question)
                self._run.log.append(self._model.identity, question, reply)
            except BaseException:
                self._stopped = True
                raise
            return reply

    def examine_all(self, settings: Settings, concurrency: int) -> Iterator[Shown]:
        """Yield each frame once its questions are done."""

        def examine(frame: Shown) -> Shown:
            self._run.examine(settings, frame, self)
            return frame

        # Until the model has been reached once, go singly: a wrong set-up then costs one query.
        frames = iter(self._run.frames)
        for frame in frames:
            yield examine(frame)
            if self._asked and self._model.concurrent:
                break
        with ThreadPoolExecutor(concurrency) as pool:
            try:
                yield from pool.map(examine, frames)
            finally:
                self._stopped = True  # After an interrupt, replies on their way are still saved.
