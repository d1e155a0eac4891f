"""The margin: how strongly a picture and its edited copies should show a mark, and what that takes."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from PIL import Image
from torch import Tensor

from gaussmarker._common.images import encode_image
from gaussmarker._common.pixels import to_pixels
from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES
from gaussmarker.schemes.pilot.v2.pixels.meter import Meter, Scores
from gaussmarker.schemes.pilot.v2.reading.restorer import FieldRestorer
from gaussmarker.schemes.pilot.v2.reading.views import observed_in, scaled_for_reading

THUMBNAIL_SIDE = 320
# The JPEG that the margin allows for, by a square picture's side. A small one's blocks span many cells.
QUALITIES = {128: 95, 256: 80, 512: 40}
# A copy's name, and whether it is read by the restorer or by whitening alone.
Trial = tuple[str, bool]


@dataclass(frozen=True)
class Need:
    """Scores that any one of some trials must reach."""

    scores: Scores
    trials: Sequence[Trial]


def _either(copy: str) -> tuple[Trial, Trial]:
    return (copy, False), (copy, True)


MARGIN = (
    # A picture that is marked today must be read in ten years, with no trained part.
    Need(Scores(pilot=6.5, payload=17), [("clean", False)]),
    Need(Scores(pilot=7.5, payload=14), _either("compressed")),
    Need(Scores(half_inner=8, half_payload=15), _either("clean")),
)
# A change also aims at these, where they can be had unseen.
AIMS = (
    Need(Scores(pilot=6.5, payload=15), _either("thumbnail")),
    Need(Scores(payload=16.5, half_inner=6.5), _either("compressed")),
    Need(Scores(pilot=6.5, payload=16), _either("grey")),
)
# How far the pilot must stand above another of the same key, so that it is the one that is read.
LEAD = 3
# A lower peak is no other pilot, but the highest of many chance ones.
LEAST_RIVAL = 6


def _compressed(picture: Image.Image, quality: int) -> Image.Image:
    return Image.open(io.BytesIO(encode_image(picture, "JPEG", quality=quality)))


def _harshest_quality(picture: Image.Image) -> int:
    side = math.sqrt(picture.width * picture.height)
    return round(np.interp(side, [*QUALITIES], [*QUALITIES.values()]))


def _thumbnail(picture: Image.Image) -> Image.Image:
    scale = min(1, max(THUMBNAIL_SIDE / max(picture.size), GRID / min(picture.size)))
    size = round(scale * picture.width), round(scale * picture.height)
    return _compressed(picture.resize(size, reducing_gap=1.5), 75)


class Trials:
    """The scores of one picture, as it is seen, and of its copies. Each is measured when first asked for."""

    def __init__(self, seen: Image.Image, meter: Meter, restorer: FieldRestorer | None) -> None:
        scaled = cache(lambda: scaled_for_reading(seen))
        copies: dict[str, Callable[[], Image.Image]] = {
            "clean": scaled,
            "grey": lambda: scaled().convert("L").convert("RGB"),
            "compressed": lambda: scaled_for_reading(_compressed(seen, _harshest_quality(seen))),
            "thumbnail": lambda: scaled_for_reading(_thumbnail(seen)),
        }

        @cache
        def observed(copy: str) -> tuple[Tensor, Tensor]:
            pixels = to_pixels([copies[copy]()])[0]
            return observed_in(pixels), pixels

        @cache
        def scores(copy: str, is_restored: bool) -> Scores:
            if not is_restored:
                return meter.scores(observed(copy)[0][PLANES:])
            return meter.scores(restorer(*observed(copy))) if restorer else Scores()

        self.meter, self.scores = meter, scores
        self.rival = cache(lambda: meter.rival(observed("clean")[0][PLANES:]))

    @property
    def has_rival(self) -> bool:
        """A strong mark's own side lobes are no rival."""
        z = self.rival().z
        return z >= LEAST_RIVAL and z >= self.scores("clean", False).pilot / 2

    @property
    def lead(self) -> float:
        return self.scores("clean", False).pilot - self.rival().z

    def meets_margin(self) -> bool:
        def reaches(need: Need, trial: Trial) -> bool:
            pairs = zip(self.scores(*trial), need.scores, strict=True)
            return all(found >= wanted for found, wanted in pairs if wanted)

        if not all(any(reaches(need, trial) for trial in need.trials) for need in MARGIN):
            return False
        return not self.has_rival or self.lead >= LEAD


def share_to_reach(wanted: float, before: float, after: float) -> float:
    """The multiple of a change that takes a score to `wanted`. Scores grow about as the change does."""
    if before >= wanted:
        return 0
    if after <= before:
        return math.inf
    return (wanted - before) / (after - before)


def share_for(need: Need, before: Trials | None, after: Trials, enough: float = 0) -> float:
    """The least multiple of a change that meets a need. With no `before`, the picture had no mark.

    Once it is known to be within `enough`, the dearer trials are left out.
    """
    least = math.inf
    for trial in need.trials:
        first = before.scores(*trial) if before else Scores()
        triples = zip(need.scores, first, after.scores(*trial), strict=True)
        least = min(least, max(share_to_reach(*each) for each in triples if each[0]))
        if least <= enough:
            break
    return least
