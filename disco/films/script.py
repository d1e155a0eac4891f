"""What happens when in a made-up film. All times are in seconds."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gaussmarker.errors import UserError

FADE = 0.75  # to black, and as long again back from it
BLACK = 0.5  # held between the two

_ONSETS = ("b", "br", "d", "dr", "f", "g", "k", "l", "m", "n", "p", "r", "s", "t", "v", "z")
_ENDINGS = ("dor", "lith", "mere", "nock", "rast", "sk", "thorn", "vane", "wick", "x")
_NOUNS = (
    *("Almanac", "Bargain", "Crossing", "Ferry", "Harvest", "Inquest", "Lantern", "Meridian"),
    *("Orchard", "Parade", "Quarry", "Regatta", "Signal", "Thaw", "Vigil", "Winter"),
)


class Span(NamedTuple):
    start: float
    end: float

    def holds(self, time: float) -> bool:
        return self.start <= time < self.end


@dataclass(frozen=True)
class Shot:
    span: Span
    scene: int  # from 1
    number: int  # within its scene, from 1


@dataclass(frozen=True)
class Film:
    seed: int
    title: str
    seconds: float
    shots: tuple[Shot, ...]
    fades: tuple[Span, ...]  # from one scene through black to the next
    credits: tuple[Span, ...]  # opening and closing, or none

    @property
    def scenes(self) -> int:
        return self.shots[-1].scene

    def shot_at(self, time: float) -> Shot | None:
        """The shot on screen, or None during the credits."""
        shot = self.shots[bisect_right(self.shots, time, key=lambda shot: shot.span.start) - 1]
        return shot if shot.span.holds(time) else None

    def light_at(self, time: float) -> float:
        """1 outside fades, down to 0 at black."""
        index = bisect_right(self.fades, time, key=lambda fade: fade.start) - 1
        if index < 0 or not (fade := self.fades[index]).holds(time):
            return 1.0
        return max(0.0, 1 - min(time - fade.start, fade.end - time) / FADE)


def invent_name(rng: np.random.Generator) -> str:
    syllables = (f"{rng.choice(_ONSETS)}{rng.choice(list('aeiou'))}" for _ in range(2))
    return f"{''.join(syllables)}{rng.choice(_ENDINGS)}".capitalize()


def plan_film(
    *, seed: int, seconds: float, scene_seconds: float = 15, credits: bool = True
) -> Film:
    """Lay out scenes of about `scene_seconds`, each of several shots. The title is the seed's."""
    if seed < 0 or not 1 <= seconds < math.inf or not scene_seconds >= 4:
        raise UserError(
            "Cannot make that film; give a seed of 0 or more, a length of at least 1 second "
            "and scenes of at least 4 seconds."
        )
    rng = np.random.default_rng([seed, 0])
    title = f"The {invent_name(rng)} {rng.choice(_NOUNS)}"
    story = Span(0, seconds)
    if credits:
        opening, closing = min(0.1 * seconds, 4 + 0.01 * seconds), min(0.1 * seconds, 360)
        story = Span(opening, seconds - min(closing, 5 + 0.04 * seconds))
    shots, fades = [], []
    count = max(1, round((story.end - story.start) / scene_seconds))
    for scene, span in enumerate(_divide(story, count, rng), 1):
        length = span.end - span.start
        takes = max(1, min(int(length / 2), max(6, int(length / 6))))
        shots += [Shot(part, scene, n) for n, part in enumerate(_divide(span, takes, rng), 1)]
        if scene % 3 == 0:
            fades.append(Span(span.start - FADE - BLACK / 2, span.start + FADE + BLACK / 2))
    cards = (Span(0, story.start), Span(story.end, seconds)) if credits else ()
    return Film(seed, title, seconds, tuple(shots), tuple(fades), cards)


def _divide(span: Span, count: int, rng: np.random.Generator) -> list[Span]:
    ends = rng.uniform(0.75, 1.25, count).cumsum()
    inner = span.start + (span.end - span.start) * ends[:-1] / ends[-1]
    return [Span(*pair) for pair in pairwise([span.start, *inner.tolist(), span.end])]
