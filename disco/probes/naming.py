"""DIS-CO's probes: ask for the title, from a frame and from its caption."""

from dataclasses import replace
from pathlib import Path

from disco.models import Question, Reply
from disco.probes import short_names, writing
from disco.probes.answers import UNASKED, Answer, Ask, why_missing
from disco.probes.restating import restated
from disco.probes.samples import Sample
from disco.probes.settings import Probes
from disco.works import KINDS, Grade, Work, cleaned
from disco.works.cleaning import printable


def question(probes: Probes, prompt: str, *images: Path) -> Question:
    return Question(prompt, images[0], probes.max_tokens, images[1:], wants_title=True)


def name_from_images(
    probes: Probes, ask: Ask, recall: Ask, work: Work, prompt: str, *images: Path
) -> Answer:
    """Ask for the title. A right answer counts only if no frame spells it out.

    The frames of an unclear answer are checked too, so that a user can rule on it with no model.
    """
    answer = restated(probes, ask, work, ask(question(probes, prompt, *images)))
    answer = short_names.expanded(probes, recall, work, answer)
    if not may_name(work, answer):
        return answer
    for image in images:
        reply = ask(writing.question(probes, image))
        transcript, is_shown = cleaned(reply.text), None
        if reply.outcome != "refused":
            is_shown = writing.shows_title(probes, ask, work, transcript)
        # Like the title, a short name that counts for it gives the work away.
        if answer.full_name and not is_shown:
            short = Work(title=answer.guess, kind="film")
            is_shown = writing.shows_title(probes, ask, short, transcript)
        if is_shown:
            note = f"the {KINDS[work.kind].picture} shows {KINDS[work.kind].giveaway}"
            return Answer("set_aside", note=note, transcript=transcript)
        why = writing.why_unchecked(work, reply)
        if why or is_shown is None:
            note = f"not checked for writing: {why or UNASKED.detail}"
            if answer.grade(work) != Grade.NAMED:
                return replace(answer, note=note, unchecked=True)
            return Answer("missing", note=f"named, but {note}", unchecked=True)
    return replace(answer, transcript=transcript)


def may_name(work: Work, answer: Answer) -> bool:
    """Whether an answer names the work, or a user may rule that it does."""
    if answer.status != "answered":
        return False
    is_unclear = Grade.UNCLEAR in (answer.grade(work), work.grade(answer.answer))
    return is_unclear or answer.grade(work) == Grade.NAMED


def describe(probes: Probes, ask: Ask, image: Path) -> Reply:
    """One description serves the caption baseline and the logit probes."""
    return ask(Question(probes.describe, image, probes.max_tokens, logits="logits" in probes.extra))


def name_from_caption(probes: Probes, ask: Ask, recall: Ask, sample: Sample) -> Answer:
    """Ask for the title from a description alone, which the model writes if there is none.

    Here and above, `recall` only looks a question up.
    """

    def about(caption: str) -> Question:
        prompt = probes.name_from_caption.replace("{caption}", caption)
        return Question(prompt, None, probes.max_tokens, wants_title=True)

    caption = sample.caption
    if not caption:
        written = describe(probes, ask, sample.image)
        caption = cleaned(written.text)
        # A description that ran on past its limit still describes.
        if not caption or written.outcome not in ("answered", "cut_off"):
            return Answer("missing", note=f"no caption was written: {why_missing(written)}")
        if sample.work.grade(caption) == Grade.REFUSED:
            return Answer("missing", note="no caption was written: refused")
        # A run of version 1 asked about the description as it came, and keeps those answers.
        if caption != written.text and recall(about(written.text)).outcome != "failed":
            caption = written.text
    if sample.work.is_written_in(caption):
        note = f"the caption holds the {KINDS[sample.work.kind].name}"
        return Answer("set_aside", note=note, caption=printable(caption))
    answer = restated(probes, ask, sample.work, ask(about(caption)))
    answer = short_names.expanded(probes, recall, sample.work, answer)
    return replace(answer, caption=printable(caption))
