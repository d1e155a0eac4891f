"""The methods beside naming: multiple choice, two from the logits, and the title's likelihood."""

import re
from collections.abc import Iterator, Sequence
from statistics import fmean

from disco.models import Question
from disco.probes.answers import Ask
from disco.probes.naming import describe
from disco.probes.samples import Measure, Sample
from disco.probes.settings import Probes
from disco.works import Work
from gaussmarker.errors import UserError

LETTERS = "ABCD"
PERCENTS = 10, 100  # K, in MaxRényi-K% and Min-K%.
OTHER_TITLES = 5  # Weighed for each frame, besides its own.
# A capital A that opens a sentence is an article.
_LETTER = re.compile(r"(?:^|\b(?i:answer|option|is)\b)\W*([A-D])(?:\s*[^\w\s'’-]|\s*$)")


def _in_turn(total: int, turn: int, count: int) -> list[int]:
    """The places of the `turn`th helping of `count` items, going round and round `total`."""
    count = min(count, total)
    return [(turn * count + each) % total for each in range(count)]


def options(probes: Probes, sample: Sample) -> list[str]:
    """Four titles. Over a work's frames, the right one takes each place in turn."""
    work = sample.work
    offered = [*probes.decoys, *(other.title for other in sample.others.nearest)]
    pool = [title for title in dict.fromkeys(offered) if not work.is_named_by(title)]
    if len(pool) < len(LETTERS) - 1:
        raise UserError(
            f"Multiple choice needs three wrong titles for {work.title}; audit more works, or "
            "give some with --decoy."
        )
    titles = [pool[at] for at in _in_turn(len(pool), sample.number, len(LETTERS) - 1)]
    titles.insert(sample.number % len(LETTERS), work.title)
    return titles


def is_chosen(work: Work, place: int, reply: str) -> bool:
    """Whether a reply picks the work, by its letter or, if it gives none, by its title."""
    letter = _LETTER.search(reply.strip())
    return letter[1] == LETTERS[place] if letter else work.is_named_by(reply)


def _choice(probes: Probes, ask: Ask, sample: Sample) -> Iterator[Measure]:
    work, titles = sample.work, options(probes, sample)
    listed = "\n".join(f"{letter}. {title}" for letter, title in zip(LETTERS, titles, strict=True))
    prompt = probes.choose.replace("{options}", listed)
    reply = ask(Question(prompt, sample.image, probes.max_tokens))
    right = float(is_chosen(work, titles.index(work.title), reply.text))
    answered = reply.outcome == "answered" and reply.text
    yield Measure("choice", "", work.id, right if answered else None)


def lowest_mean(values: Sequence[float], percent: int) -> float | None:
    return fmean(sorted(values)[: max(1, len(values) * percent // 100)]) if values else None


def _logits(probes: Probes, ask: Ask, sample: Sample) -> Iterator[Measure]:
    """MaxRényi-K% (Li et al., 2024) and Min-K% (Shi et al., 2024): how sure at the least sure."""
    reply = describe(probes, ask, sample.image)
    sureness = {
        "max_renyi_image": [-entropy for entropy in reply.image_entropies],
        "max_renyi_description": [-entropy for entropy in reply.entropies],
        "min_k": list(reply.log_probs),
    }
    for method, values in sureness.items():
        for percent in PERCENTS:
            yield Measure(method, f"{percent}%", sample.work.id, lowest_mean(values, percent))


def _gain(probes: Probes, ask: Ask, sample: Sample) -> Iterator[Measure]:
    """The log-likelihood of the frame's own title and a few others. The gain is their contrast."""
    if not sample.others:
        raise UserError("The gain probe compares works; audit controls beside this one.")
    places = _in_turn(len(sample.others), sample.number, OTHER_TITLES)
    works = [sample.work, *(sample.others[at] for at in places)]
    titles = tuple(work.title for work in works)
    reply = ask(Question(probes.name_from_image, sample.image, probes.max_tokens, options=titles))
    for work, value in zip(works, reply.log_probs or [None] * len(works), strict=True):
        yield Measure("gain", "", work.id, value)


def measure_baselines(probes: Probes, ask: Ask, sample: Sample) -> Iterator[Measure]:
    for name, probe in ("gain", _gain), ("logits", _logits), ("choice", _choice):
        if name in probes.extra:
            yield from probe(probes, ask, sample)
