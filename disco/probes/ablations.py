"""Naming again, with one thing changed: the number of frames, their size, or the wording."""

from collections.abc import Iterator
from pathlib import Path

from disco.probes.answers import Ask
from disco.probes.naming import name_from_images
from disco.probes.samples import Measure, Sample
from disco.probes.settings import Probes
from disco.works import Grade


def measure_ablations(probes: Probes, ask: Ask, recall: Ask, sample: Sample) -> Iterator[Measure]:
    """Each ablation in use is measured at the verdict's own setting too, which costs no query."""
    work, image, usual = sample.work, sample.image, probes.name_from_image

    def named(ablation: str, setting: object, prompt: str, *images: Path) -> Measure:
        answer = name_from_images(probes, ask, recall, work, prompt, *images)
        grade = answer.grade(work)
        value = float(grade == Grade.NAMED) if grade else None
        return Measure(ablation, str(setting), work.id, value)

    if probes.frame_counts:
        yield named("frames", 1, usual, image)
    for count in sorted(set(probes.frame_counts)):
        if len(more := sample.companions[: count - 1]) == count - 1:
            yield named("frames", count, probes.name_from_images, image, *more)
    for side in sorted(set(probes.sides)):
        yield named("side", side, usual, sample.scaled(side))
    if probes.sides:
        yield named("side", "full", usual, image)
    for prompt in dict.fromkeys([usual, *probes.wordings] if probes.wordings else []):
        yield named("wording", prompt, prompt, image)
