"""Why a work has no verdict: the counts, the cause and the next step."""

from collections.abc import Iterator
from typing import Any

from disco.probes.answers import CUT_OFF, UNASKED
from disco.scoring.rules import MIN_UNRELATED, UNRELATED, Caution, scenes_needed

LONGEST_NOTE = 200
_MASK = "Mask that writing in the frames, and run the audit again."
_GO_ON = "Run the audit again to ask the rest."


def reason(work: Any, tolerance: float, fdr: float) -> Caution | None:
    """For a row of tallies with its verdict."""
    if work.verdict != "inconclusive":
        return None
    if work.unrelated_named > 0:
        return Caution(
            f"The model also gave this title for {work.unrelated_named:.0f} of {UNRELATED} "
            "unrelated pictures, so it may say so of anything.",
            "Check that the pictures reach it and that nothing tells it the title, or audit "
            "another model.",
        )
    if not work.testable:
        aside = f", with {_count(work.set_aside, 'frame')} set aside for showing the title"
        return Caution(
            f"A verdict needs at least {scenes_needed(tolerance, fdr)} usable scenes and this work "
            f"has {work.planned:.0f}{aside if work.set_aside else ''}.",
            _MASK if work.set_aside else "Audit more of it.",
        )
    named = f"It was named in {work.named_scenes} of {work.scenes} scenes"
    if work.adjusted_p_value <= fdr:
        return Caution(
            f"{named}, but the model answered about only {work.unrelated_answered:.0f} of the "
            f"{UNRELATED} unrelated pictures that test it, and a verdict needs {MIN_UNRELATED}.",
            "Run the audit again, with a higher --max-tokens if those replies were cut off.",
        )
    if work.open_scenes:
        named += f", and {work.open_scenes} {_be(work.open_scenes)} open"
    by_weight = sorted(_open_answers(work), reverse=True)
    causes = [*_doubts(work), *(cause for _, cause in by_weight)]
    facts = " ".join(each.fact for each in causes)
    return Caution(f"{named}. {facts}", " ".join(dict.fromkeys(each.advice for each in causes)))


def _doubts(work: Any) -> Iterator[Caution]:
    if work.cannot_read:
        yield Caution(
            "The model could not read a word in large letters just before or after it answered, "
            "so its misses show nothing.",
            "Check that the model works and that pictures reach it, and ask a new round with --again.",
        )
    if work.one_reply:
        yield Caution(
            "The model gave most frames, and unrelated pictures too, one same reply, so its misses "
            "show nothing.",
            "Read that reply, and mend its cause and ask a new round with --again, or audit "
            "another model.",
        )
    if work.untested and not work.open_missing:
        yield Caution(
            "The tests of the model are not finished, so its misses do not count.", _GO_ON
        )
    if work.aside_scenes:
        yield Caution(
            f"In {_count(work.aside_scenes, 'scene')} more, a frame that shows the title was set "
            "aside, which could hide that the model knows the work.",
            _MASK,
        )


def _open_answers(work: Any) -> Iterator[tuple[int, Caution]]:
    """Each kind of answer that leaves scenes open, with how many of them those scenes hold."""
    if count := work.open_refused:
        fact = f"The model refused to answer about {_count(count, 'frame')}, which says nothing"
        yield (
            count,
            Caution(f"{fact} of what it knows.", "Audit a model or a version that answers."),
        )
    if count := work.open_looked_up:
        fact = f"The model looked up {_count(count, 'answer')}, which says nothing of its memory."
        yield count, Caution(fact, "Turn its search off, and ask a new round with --again.")
    if count := work.open_unclear:
        fact = f"{_count(count, 'answer')} {_be(count)} unclear."
        if work.open_name:
            fact += f" It is not settled whether “{work.open_name}” stands for this work."
        yield count, Caution(fact, "Rule on unclear answers with `disco-audit rule`.")
    if count := work.open_unchecked:
        fact = f"{_count(count, 'answer')} gave the title, but the check for writing in the frame"
        note = work.unchecked_note
        yield count, Caution(f"{fact} failed{_quoted(note)}.", _remedy(note))
    if count := work.open_missing:
        fact = f"{_count(count, 'answer')} {_be(count)} missing{_quoted(work.missing_note)}."
        yield count, Caution(fact, _remedy(work.missing_note))


def _remedy(note: object) -> str:
    if str(note).endswith(CUT_OFF):
        return "Raise --max-tokens, which asks again only what was cut off."
    return _GO_ON if str(note).endswith(UNASKED.detail) else "Mend the cause and run again."


def _be(number: int) -> str:
    return "is" if number == 1 else "are"


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def _quoted(note: object) -> str:
    if not isinstance(note, str) or not note:
        return ""
    cause = " ".join(note.rpartition("not checked for writing: ")[2].split())
    return f" ({cause[:LONGEST_NOTE]}{'…' * (len(cause) > LONGEST_NOTE)})"
