"""What one reply amounts to, before any question about it is asked."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from disco.models import Question, Reply
from disco.works import Grade, Work
from disco.works.cleaning import cites_sources, printable

Ask = Callable[[Question], Reply]
UNASKED = Reply("", "failed", "not asked yet")
CUT_OFF = "cut off at the limit on tokens"


@dataclass(frozen=True)
class Answer:
    """One probe's result for one frame.

    Attributes:
        status: `refused` is the API's own word. A refusal in the reply's text is `answered`.
        unchecked: The frame's check for writing was due, and failed.
        restatement: What the model said that its answer settled on, if it was asked.
        guess: The one other title that the answer gives.
        full_name: What the model said that this guess stands for, if it was asked.
        reading: The grade that follows from those two replies, in place of the rules' own.
        citations: The sources that the server gave with the answer, one to a line.
    """

    status: Literal["answered", "refused", "missing", "looked_up", "set_aside", "skipped"]
    answer: str = ""
    note: str = ""
    caption: str = ""
    transcript: str = ""
    unchecked: bool = False
    restatement: str = ""
    guess: str = ""
    full_name: str = ""
    reading: str = ""
    citations: str = ""

    def grade(self, work: Work) -> Grade | None:
        """None if the model gave no answer that counts."""
        if self.status == "refused":
            return Grade.REFUSED
        if self.status != "answered":
            return None
        return Grade(self.reading) if self.reading else work.grade(self.answer)


def why_missing(reply: Reply) -> str:
    if reply.outcome == "cut_off":
        return CUT_OFF
    if reply.outcome == "answered":
        return "the reply was empty"
    if reply.outcome == "filtered":
        return printable(f"filtered by the provider: {reply.detail}").removesuffix(": ")
    return printable(reply.detail) or reply.outcome


def answer_of(reply: Reply) -> Answer:
    text = printable(reply.text)
    if reply.citations or cites_sources(text):
        return Answer("looked_up", text, citations=printable("\n".join(reply.citations)))
    if reply.outcome == "refused" or (reply.outcome == "answered" and text):
        return Answer(reply.outcome, text, printable(reply.detail))
    return Answer("missing", note=why_missing(reply))
