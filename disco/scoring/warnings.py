"""What a reader should know before relying on the verdicts."""

from collections.abc import Iterable, Iterator, Sequence
from datetime import date

from disco.scoring.inference import would_pass
from disco.scoring.records import WorkScore
from disco.scoring.rules import (
    FALSE_POSITIVES,
    MAX_SHOTS,
    MIN_SCENES,
    TOLERANCE,
    USUAL_SCENES,
    Caution,
)
from disco.works import KINDS, Work, guesses


def about_evidence(scores: Sequence[WorkScore], tolerance: float) -> Iterator[Caution]:
    """What may undo a verdict, and so belongs beside it."""
    recognised = [each for each in scores if each.verdict == "recognised"]
    named = (each for each in scores if each.named_scenes and each.unrelated_answered is None)
    for model in dict.fromkeys(each.model for each in named):
        yield Caution(
            f"The model {model} was not tested with unrelated pictures, so nothing shows that it "
            "does not give the same title for any picture.",
            "Run the audit again to test it.",
        )
    if turned := [each for each in scores if each.verdict != each.verdict_without_rulings]:
        yield Caution(f"Some verdicts rest on rulings on unclear answers ({_some(turned)}).")
    if short := [x for x in recognised if any(name.grade == "named" for name in x.short_names)]:
        yield Caution(
            f"Some works were named by a short name ({_some(short)}), which counts because the "
            "model itself gave the work's title as its full name."
        )
    if recognised:
        yield Caution(
            "A model can name a sequel or a remake that it never saw, from its characters or actors.",
            f"Check whether a recognised work is one ({_some(recognised)}).",
        )
    if controls := [each for each in recognised if each.label == "clean"]:
        yield Caution(
            f"A control was recognised ({_some(controls)}): either the model saw it, or it guesses "
            "better than the tolerance allows and other verdicts may be false."
        )
    # Guesses at this rate, one for each shot, would reach the tolerance unaided.
    habit = 1 - (1 - tolerance) ** (1 / MAX_SHOTS)
    if guessed := [each for each in scores if (each.blind_accuracy or 0) >= habit]:
        yield Caution(
            f"Some titles are often given for other works' frames ({_some(guessed)}), so naming "
            "them is weak evidence.",
            "Compare the blind baseline.",
        )
    if long := [each for each in scores if _size(each) > USUAL_SCENES]:
        yield Caution(
            f"The tolerance was chosen for audits of {USUAL_SCENES} scenes, and with more "
            f"({_some(long)}) a sequel that the model only guesses is likelier to be recognised."
        )
    if tolerance < TOLERANCE:
        yield Caution(
            f"The tolerance is below the usual {TOLERANCE:.0%}, and models name some works that "
            "they never saw more often than that."
        )


def about_statistics(scores: Sequence[WorkScore]) -> Iterator[Caution]:
    if any(each.planned_scenes for each in scores):
        yield Caution(
            "The audit stopped early. Its verdicts and p-values allow for that, but its accuracies "
            "and AUCs are skewed by it: do not compare them with a whole audit's."
        )
    if any(each.previous and each.verdict == "recognised" for each in scores):
        yield Caution(
            "The false discovery rate holds for each round alone, not for the best of several: for "
            "that, use the verdicts over all rounds."
        )
    unasked = [
        each
        for each in scores
        if each.verdict == "not_recognised" and not each.asked and _may_be_short(each)
    ]
    if unasked:
        yield Caution(
            f"Some works often got one other answer ({_some(unasked)}), and no model was asked "
            "whether it is a short name.",
            "If it is, give it as an alias.",
        )
    models = {each.model for each in scores}
    usable = {each.work for each in scores if each.label == "clean" and _size(each) >= MIN_SCENES}
    if usable and 1 / (len(usable) + 1) > FALSE_POSITIVES:
        yield Caution(
            f"The conformal p-value cannot go below 1/{len(usable) + 1} with so few controls: "
            f"{round(1 / FALSE_POSITIVES) - 1} are needed to reach {FALSE_POSITIVES:.0%}."
        )
    if len(models) > 1 and any(each.verdict == "recognised" for each in scores):
        yield Caution(
            f"The false discovery rate holds for each of the {len(models)} models alone, not for "
            "the best result among them: for that, use the verdicts over all models."
        )


def about_kinds(works: Sequence[Work]) -> Iterator[Caution]:
    if others := [work for work in works if work.kind != "film"]:
        yield Caution(
            f"The {TOLERANCE:.0%} tolerance for lucky guesses was measured on films alone, and may "
            f"not suit other kinds of work ({_some(others)}).",
            "Audit controls of the same kind, which the model cannot have seen.",
        )
    for kind in dict.fromkeys(work.kind for work in works):
        yield from map(Caution, KINDS[kind].limits)


def about_dates(works: Sequence[Work], cutoff: date | None) -> Iterator[Caution]:
    controls = [work for work in works if work.label == "clean"]
    if cutoff is None:
        if controls:
            yield Caution("Give the model's training cutoff, to check the controls against it.")
        return
    if early := [work for work in controls if _came_after(work, cutoff) is False]:
        yield Caution(
            f"A control was released before the cutoff of {cutoff} or on it ({_some(early)}), so "
            "the model may have seen it.",
            "Replace it with a later work.",
        )
    if undated := [work for work in controls if _came_after(work, cutoff) is None]:
        yield Caution(
            f"A control has no date that places it after the cutoff of {cutoff} "
            f"({_some(undated)}).",
            "Give its release_date.",
        )
    if late := [work for work in works if work.label == "suspect" and _came_after(work, cutoff)]:
        yield Caution(
            f"A work was released after the cutoff of {cutoff} ({_some(late)}), so the model "
            "can have seen only what came out ahead of it, such as trailers."
        )


def about_shots(crowded: Sequence[Work]) -> Iterator[Caution]:
    if crowded:
        yield Caution(
            f"Some scenes have more than {MAX_SHOTS} shots ({_some(crowded)}), and only the first "
            f"{MAX_SHOTS} of each count."
        )


def _may_be_short(score: WorkScore) -> bool:
    """Whether the work's commonest other answer is a title that could change its verdict."""
    miss = score.commonest_miss
    if not miss or guesses.pleads_ignorance(miss.answer):
        return False
    return would_pass(score.scenes, _size(score), score.named_scenes, miss.scenes)


def _size(score: WorkScore) -> int:
    return score.planned_scenes or score.scenes


def _came_after(work: Work, cutoff: date) -> bool | None:
    if work.release_date is not None:
        return work.release_date > cutoff
    return None if work.year is None or work.year == cutoff.year else work.year > cutoff.year


def _some(works: Iterable[Work | WorkScore], limit: int = 5) -> str:
    titles = [f"“{title}”" for title in dict.fromkeys(work.title for work in works)]
    more = f" and {len(titles) - limit} more" if len(titles) > limit else ""
    return ", ".join(titles[:limit]) + more
