"""Naming again, with one thing changed: the number of frames, their size, or the wording."""

from collections.abc import Iterator
from pathlib import Path

from disco.probes.naming import Ask, name_from_images
from disco.probes.settings import Probes
from disco.probes.subjects import Measure, Subject


def turn_knobs(probes: Probes, ask: Ask, subject: Subject) -> Iterator[Measure]:
    """Each knob in use is measured at the verdict's own setting too, which costs no query."""
    work, image, usual = subject.work, subject.image, probes.name_from_image

    def named(knob: str, setting: object, prompt: str, *images: Path) -> Measure:
        answer = name_from_images(probes, ask, work, prompt, *images)
        value = float(work.is_named_by(answer.answer)) if answer.status == "answered" else None
        return Measure(knob, str(setting), work.id, value)

    if probes.frame_counts:
        yield named("frames", 1, usual, image)
    for count in sorted(set(probes.frame_counts)):
        if len(more := subject.companions[: count - 1]) == count - 1:
            yield named("frames", count, probes.name_from_images, image, *more)
    for side in sorted(set(probes.sides)):
        yield named("side", side, usual, subject.scaled(side))
    if probes.sides:
        yield named("side", "full", usual, image)
    for prompt in dict.fromkeys([usual, *probes.wordings] if probes.wordings else []):
        yield named("wording", prompt, prompt, image)
