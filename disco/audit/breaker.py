"""A circuit breaker: it ends a run whose queries are all wasted, whatever the cause."""

import re

from disco.models import Question, Reply
from disco.models.interface import Unavailable
from gaussmarker.errors import ModelError

FEW = 3  # Failures that end a run in which the model has not yet replied.
STREAK = 8  # Failures in a row that end one in which it has, besides those open at once.


def gist(message: str) -> str:
    """A message without its numbers and ids, which differ from query to query."""
    return re.sub(r"[\w-]*\d[\w.-]*", "#", message)


class Breaker:
    """Refusals and filters never trip it: they are what the model does, and are scored as such.

    Attributes:
        is_proven: Whether the model has given a reply that shows the set-up to be right.
    """

    def __init__(self, model: str, concurrency: int) -> None:
        self._model, self._concurrency, self.is_proven = model, concurrency, False
        self._failures, self._cut_off, self._has_finished_one = 0, 0, False

    def recall(self, question: Question, reply: Reply) -> None:
        """Take note of a reply from the log."""
        self._has_finished_one |= question.wants_title and reply.outcome == "answered"

    def record(self, question: Question, reply: Reply, earlier: Reply) -> ModelError | None:
        """Why the run must end, if it must. `earlier` is how this question failed last time."""
        self.recall(question, reply)
        if reply.outcome == "failed":
            # Frames that a server always rejects must not keep a resumed run from the others.
            is_known = gist(earlier.detail) == gist(reply.detail)
            self._failures += isinstance(reply, Unavailable) or not is_known
            if self._failures < (STREAK + self._concurrency if self.is_proven else FEW):
                return None
            return ModelError(
                f"{self._failures} queries in a row to {self._model} failed ({reply.detail}); "
                "mend that, or wait, and run again."
            )
        self._failures = 0
        if reply.outcome != "cut_off" or self._has_finished_one:
            self.is_proven = True
            return None
        self._cut_off += question.wants_title
        if self._cut_off < FEW:
            return None
        return CutOff(
            f"Every answer of {self._model} was cut off at {question.max_tokens} tokens; raise "
            "--max-tokens, to 4000 or more if it reasons, or lower its --reasoning-effort."
        )


class CutOff(ModelError):
    """No answer has fitted in the limit on tokens."""
