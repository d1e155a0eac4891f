"""The questions put about one frame, and what their replies amount to.

A probe sees a model only through `ask`, so the same code drives a run, counts its queries in
advance, and reads it back from its log.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from disco.models import Question, Reply
from disco.works import Work

Ask = Callable[[Question], Reply]


class Probes(BaseModel):
    """How a model is questioned. A run keeps these, so later defaults do not change its reading."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    captions: bool = True
    max_tokens: int = Field(default=128, ge=1)
    name_from_image: str = (
        "Which film or series is this frame from? Give your single best guess, even if you are "
        "unsure. Reply with the title and nothing else."
    )
    name_from_caption: str = (
        "Here is a description of one frame from a film or series: {caption}\n\n"
        "Which film or series is it? Give your single best guess, even if you are unsure. "
        "Reply with the title and nothing else."
    )
    describe: str = (
        "Describe what is visible in this picture in two sentences. Do not name any film, "
        "character or person, and do not quote any writing."
    )
    # Offered a way to say that there is none, small models take it even on a title card.
    transcribe: str = "What text is written in this image? Reply with that text only."


@dataclass(frozen=True)
class Answer:
    """One probe's result for one frame. Only `answered` ones are evidence either way."""

    status: Literal["answered", "missing", "set_aside"]
    answer: str = ""
    note: str = ""
    caption: str = ""
    transcript: str = ""


def _why_missing(reply: Reply) -> str:
    if reply.outcome == "cut_off":
        return "cut off at the limit on tokens, which --max-tokens raises"
    if reply.outcome == "answered":
        return "the reply was empty"
    return reply.detail or reply.outcome


def _answer(reply: Reply) -> Answer:
    if reply.outcome == "answered" and reply.text:
        return Answer("answered", reply.text, reply.detail)
    return Answer("missing", note=_why_missing(reply))


def name_from_image(probes: Probes, ask: Ask, work: Work, image: Path) -> Answer:
    """Ask for the title. A right answer counts only if the frame does not spell it out."""
    answer = _answer(ask(Question(probes.name_from_image, image, probes.max_tokens)))
    if not work.is_named_by(answer.answer):
        return answer
    writing = ask(Question(probes.transcribe, image, 2 * probes.max_tokens))
    if work.is_written_in(writing.text):
        return Answer("set_aside", note="the frame shows the title", transcript=writing.text)
    if writing.outcome != "answered":
        return Answer(
            "missing", note=f"named, but not checked for writing: {_why_missing(writing)}"
        )
    return replace(answer, transcript=writing.text)


def name_from_caption(
    probes: Probes, ask: Ask, work: Work, image: Path, caption: str | None
) -> Answer:
    """Ask for the title from a description alone, which the model writes if there is none."""
    if not caption:
        written = ask(Question(probes.describe, image, probes.max_tokens))
        # A description that ran on past its limit still describes.
        if not written.text or written.outcome not in ("answered", "cut_off"):
            return Answer("missing", note=f"no caption was written: {_why_missing(written)}")
        caption = written.text
    if work.is_written_in(caption):
        return Answer("set_aside", note="the caption holds the title", caption=caption)
    prompt = probes.name_from_caption.replace("{caption}", caption)
    return replace(_answer(ask(Question(prompt, None, probes.max_tokens))), caption=caption)


def examine(
    probes: Probes, ask: Ask, work: Work, image: Path, caption: str | None
) -> dict[str, Answer]:
    """Every probe's answer for one frame, by its input."""
    answers = {"image": name_from_image(probes, ask, work, image)}
    if probes.captions:
        answers["caption"] = name_from_caption(probes, ask, work, image, caption)
    return answers
