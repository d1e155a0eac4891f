"""Put a run's open questions to a model, each at most once."""

import math
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from operator import methodcaller

from disco.audit.breaker import Breaker, CutOff, gist
from disco.audit.budget import Budget
from disco.audit.costs import is_unpriced
from disco.audit.workers import Workers
from disco.models import BatchModel, Model, Question, Reply, waiting
from disco.models.interface import QueryLost
from disco.probes.answers import UNASKED, Ask
from disco.runs.log import Card, QueryLog
from gaussmarker._common.progress import ignore
from gaussmarker.errors import ModelError

Job = Callable[[Ask], object]  # It may be called several times, so it only asks.
TRIES_IF_LOST = 3
REMINDER = 300  # Seconds before the same thing is said again.


def _kind(question: Question) -> tuple[object, ...]:
    """What a batch shares. Prompts that open alike are about as long, and so are their replies."""
    form = len(question.images), question.max_tokens, question.logits, bool(question.options)
    return *form, question.prompt[:48]


class QueryRunner:
    """One model in one command. It answers from the log, or else from the model while it may.

    Args:
        notify: Hears at once of each new kind of failure or delay, from any thread.

    Attributes:
        halt: Once it is set, nothing more is sent, and waits end.
        error: The failure that ended the model's run.
        done: The jobs that have been gone through.
    """

    def __init__(
        self,
        log: QueryLog,
        model: Model,
        budget: Budget,
        workers: Workers,
        concurrency: int,
        notify: Callable[[str], None] = ignore,
        round: int = 1,
    ) -> None:
        self._own = log.of(model.identity, round)
        self._log, self.model, self._budget, self._workers = log, model, budget, workers
        self._concurrency, self._notify, self._said = concurrency, notify, dict[str, float]()
        self._lock, self._breaker = threading.Lock(), Breaker(model.name, concurrency)
        self._turns: dict[Question, threading.Lock] = {}
        self._asked, self._is_closed = set[Question](), False
        self.halt, self.done = threading.Event(), set[Job]()
        self.error: ModelError | None = None

    def __call__(self, question: Question) -> Reply:
        # Two frames can lead to one question, such as through equal captions.
        with self._turns.setdefault(question, threading.Lock()):
            if reply := self._recall(question):
                return reply
            if not self._claim(question):
                return UNASKED
            return self._keep(question, self._ask(question))

    @property
    def has_ended(self) -> bool:
        return self.is_halted or self._budget.is_used_up

    @property
    def is_halted(self) -> bool:
        return self.halt.is_set() or self._workers.stop.is_set()

    def show(self, question: Question, card: Card) -> Reply:
        """Ask about a card of the reading test, for which the budget may hold a query back."""
        with self._asking(), self._turns.setdefault(question, threading.Lock()):
            if not self.is_halted and self._budget.claim(self):
                return self._keep(question, self._ask(question), card)
        return UNASKED

    def do(self, jobs: Sequence[Job]) -> None:
        """Go through the jobs, as many at once as the model takes, until the run ends."""
        size, lanes = 1, self._concurrency
        if isinstance(self.model, BatchModel):
            size, lanes = self._concurrency, getattr(self.model, "lanes", 1)
        left = deque(jobs[first : first + size] for first in range(0, len(jobs), size))
        if not self.model.concurrent:
            self._serve(left)
            return
        workers = self._workers
        if not isinstance(self.model, BatchModel):
            # Until the model has replied, go singly: a wrong set-up then costs a query or a few.
            workers.wait(workers.start([partial(self._serve, left, until_proven=True)]))
        workers.wait(workers.start([partial(self._serve, left)] * min(lanes, len(left))))
        if isinstance(self.model, BatchModel):
            self._serve(
                deque([jobs])
            )  # A lane may have left a question that another had under way.

    def ask_new(self, questions: Sequence[Question]) -> bool:
        """Ask those that this command has not tried yet, and say whether there were any."""
        new = [question for question in questions if question not in self._asked]
        self.do([methodcaller("__call__", question) for question in new])
        return bool(new)

    def close(self) -> None:
        """Give up the open queries: the folder is about to be unlocked, and may get another writer."""
        with self._lock:
            self._is_closed = True
        if open_now := sum(turn.locked() for turn in list(self._turns.values())):
            self._notify(f"{open_now} queries to {self.model.name} were left unanswered.")

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """Let this thread's waits be ended, and keep a failure of the model as the run's `error`."""
        caller = waiting.CALLER.set(waiting.Caller(self.halt, self._say))
        try:
            yield
        except waiting.Stopped:
            pass
        except ModelError as error:
            self._fail(error)
        finally:
            waiting.CALLER.reset(caller)

    def _serve(self, left: deque[Sequence[Job]], *, until_proven: bool = False) -> None:
        with self._asking():
            while not (self.has_ended or (until_proven and self._breaker.is_proven)):
                with self._lock:
                    if not left:
                        return
                    group = left.popleft()
                if isinstance(self.model, BatchModel):
                    while self._ask_batches(self.model, group):
                        pass
                else:
                    group[0](self)
                self.done.update(group)
                self._workers.report()

    def _ask(self, question: Question) -> Reply:
        """A lost query may have reached the model, so its repeat counts against the cap."""
        for left in reversed(range(TRIES_IF_LOST)):
            try:
                return self.model.ask(question)
            except QueryLost as error:
                cause = str(error)
            if not left or not self._spend():
                break
        return Reply("", "failed", cause)

    def _ask_batches(self, model: BatchModel, jobs: Sequence[Job]) -> bool:
        """Ask all that the jobs can ask without a new reply, and say whether there was any."""
        kinds: dict[object, list[Question]] = defaultdict(list)

        def note(question: Question) -> Reply:
            reply = self._recall(question)
            if not reply and self._claim(question):
                kinds[_kind(question)].append(question)
            return reply or UNASKED

        for job in jobs:
            job(note)
        for questions in kinds.values():
            for first in range(0, len(questions), self._concurrency):
                if self.is_halted:
                    return False
                batch = questions[first : first + self._concurrency]
                for question, reply in zip(batch, model.ask_all(batch), strict=True):
                    self._keep(question, reply)
        return bool(kinds)

    def _claim(self, question: Question) -> bool:
        with self._lock:
            if question in self._asked or not self._spend():
                return False
            self._asked.add(question)
            return True

    def _spend(self) -> bool:
        return not self.has_ended and self._budget.claim()

    def _recall(self, question: Question) -> Reply | None:
        reply = self._own.find(question)
        self._breaker.recall(question, reply)
        return None if reply.outcome == "failed" else reply

    def _fail(self, error: ModelError) -> None:
        self.error = self.error or error
        self.halt.set()

    def _say(self, message: str) -> None:
        now = time.monotonic()
        if now - self._said.get(gist(message), -math.inf) > REMINDER and not self._is_closed:
            self._said[gist(message)] = now
            self._notify(message)

    def _keep(self, question: Question, reply: Reply, card: Card | None = None) -> Reply:
        spoke = reply.outcome in ("answered", "cut_off") and (reply.text or question.options)
        if spoke and (question.logits or question.options) and not reply.log_probs:
            probe = "gain" if question.options else "logits"
            raise ModelError(
                f"{self.model.name} gave no log-probabilities; use a model that does, such as "
                f"one run here as hf:NAME, or leave the {probe} probe out."
            )
        with self._lock:
            if self._is_closed:
                raise waiting.Stopped
            earlier = self._own.find(question)
            self._log.append(self._own, question, reply, card)
            self._budget.pay((reply.usage and reply.usage.cost) or 0)
            # A card that is answered does not show that frames will be.
            is_neutral = card and reply.outcome != "failed"
            error = None if is_neutral else self._breaker.record(question, reply, earlier)
        if self._budget.max_cost is not None and is_unpriced(self.model, reply):
            error = ModelError(
                f"{self.model.name} does not say what a reply used or cost, so no limit on the "
                "cost can hold; use --max-queries instead."
            )
        if isinstance(error, CutOff) and isinstance(self.model, BatchModel):
            self._say(str(error))  # Nothing is paid for, and a small model may only ramble.
        elif error:
            self._fail(error)
        elif reply.outcome in ("failed", "filtered"):
            fate = "failed" if reply.outcome == "failed" else "was filtered"
            self._say(f"A query to {self.model.name} {fate} ({reply.detail or 'no cause given'}).")
        return reply
