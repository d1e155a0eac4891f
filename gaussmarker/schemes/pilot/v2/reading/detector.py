"""Version 2's detector: the estimates of a picture, and the order in which they are searched."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from typing import Self

import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker.schemes.detector import MOST_REGIONS, Detector, Scaling
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.evidence import NEEDS_MODEL
from gaussmarker.schemes.pilot.v2.layout import (
    MIN_SIDE,
    PLANES,
    Layout,
    layout_for,
)
from gaussmarker.schemes.pilot.v2.reading import views
from gaussmarker.schemes.pilot.v2.reading.evidence import read, template_for
from gaussmarker.schemes.pilot.v2.reading.poses import grids_for, small_crops_for
from gaussmarker.schemes.pilot.v2.reading.restorer import FieldRestorer
from gaussmarker.schemes.pilot.v2.reading.search import (
    POSED_SHARE,
    THOROUGH_KEPT,
    Peak,
    Template,
    View,
)
from gaussmarker.schemes.whiten import whiten_gently
from gaussmarker.types import Size

# Up to this area a mark is faint. Under this side, a latent model's noise got version 1.
SMALL_AREA, SMALL_SIDE = 512 * 768, 8 * MIN_SIDE


@dataclass(frozen=True)
class Views:
    """A picture's estimates. Each is made when a search first needs it.

    Attributes:
        keen: From cheap to dear. They raise faint detail, so a faint change can blind them.
        gentle: At most one, which rests on the picture's strong shapes instead. It sees less of
            the mark, but an attacker must alter those shapes to blind it.
    """

    keen: Sequence[Callable[[], View]]
    gentle: Sequence[Callable[[], View]] = ()


# One pass of a search, and the part of one estimate's false-positive rate that its bounds use.
Pass = tuple[Callable[[], list[Peak]], float]


class FieldDetector(Detector):
    """Version 2's detector, which needs no model and is told no size.

    Args:
        layout, tried: A dry run's layout in place of the key's, and how many it was chosen from.
        is_alone: Whether no model takes a second look after it.
    """

    version, most_regions = 2, MOST_REGIONS
    _small_crops = False

    def __init__(
        self,
        key: Key,
        restorer: FieldRestorer | None,
        *,
        layout: Layout | None = None,
        tried: int = 1,
        is_alone: bool = True,
    ) -> None:
        super().__init__(key)
        self._restorer, self._is_alone = restorer, is_alone
        self._layout, self._tried = layout, tried
        if restorer:
            self.weights_hash = restorer.weights_hash

    @property
    def method(self) -> str:
        return f"version 2 from the pixels, by whitening{' and a learned restorer' * bool(self._restorer)}"

    def scalings(self, picture: Size) -> list[Scaling]:
        return [views.scaling_for(picture)] if min(picture) >= MIN_SIDE else []

    def for_small_crops(self) -> Self:
        twin = copy(self)
        twin._small_crops = True
        return twin

    def caveat(self, picture: Size) -> str | None:
        if self._layout or not self._is_alone:
            return None
        if self.key.version == 1:
            return NEEDS_MODEL
        if picture.width * picture.height <= SMALL_AREA or min(picture) < SMALL_SIDE:
            return "A small picture's mark is faint or of version 1, so the model may be needed; add --model."
        return None

    def estimate(self, pictures: Sequence[Image]) -> list[Views]:
        return [self._views(views.observe(picture)) for picture in pictures]

    def _views(self, observed: Tensor) -> Views:
        keen: list[Callable[[], View]] = [cache(partial(View, observed[PLANES:]))]
        if restorer := self._restorer:
            keen.append(cache(lambda: View(restorer.network(observed[None])[0])))
        return Views(keen, [cache(lambda: View(whiten_gently(observed[:PLANES])))])

    def public_estimates(self, pixels: Tensor) -> Tensor:
        """All its estimates (V, 3, H, W) of scaled pixels (3, h, w), best first, with gradients."""
        planes = views.planes_of(pixels)
        made = self._views(torch.cat([planes, views.whitened(planes)]))
        return torch.stack([view().estimate for view in (*made.keen[::-1], *made.gentle)])

    def search(
        self, estimate: Views, picture: Image, canvas: Size, fpr: float
    ) -> Iterator[Evidence]:
        layout = self._layout or layout_for(self.key)
        passes, shares = zip(*self._passes(estimate, template_for(layout), canvas), strict=True)
        peaks = (each() for each in passes)
        return read(peaks, self.key, layout, canvas, fpr, sum(shares) * self._tried)

    def _passes(self, estimate: Views, template: Template, canvas: Size) -> list[Pass]:
        """Whole pictures go first, with the cheap estimate first. Then the best is tried in every pose."""

        def whole(view: Callable[[], View]) -> Pass:
            return lambda: [view().whole(template)], 1 - POSED_SHARE

        def posed(view: Callable[[], View]) -> Pass:
            return lambda: view().posed(template, grids_for(canvas)), POSED_SHARE

        def small(view: Callable[[], View]) -> Pass:
            return lambda: view().posed(
                template, small_crops_for(canvas), THOROUGH_KEPT
            ), POSED_SHARE

        if self._small_crops:
            return [*map(small, estimate.keen[::-1]), *map(posed, estimate.gentle)]
        return [*map(whole, estimate.keen), posed(estimate.keen[-1]), *map(whole, estimate.gentle)]
