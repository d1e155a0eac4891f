"""Version 2's detector: the estimates of a picture, and the order in which they are searched."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice
from typing import Self

import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pixels import to_pixels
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
from gaussmarker.schemes.pilot.v2.reading.evidence import (
    Pass,
    posed_pass,
    read,
    template_for,
    whole_pass,
)
from gaussmarker.schemes.pilot.v2.reading.frames import FieldFrames
from gaussmarker.schemes.pilot.v2.reading.poses import (
    PoseGrid,
    grid_for,
    small_crops_for,
    with_small_crops,
)
from gaussmarker.schemes.pilot.v2.reading.restorer import FieldRestorer, Restorers
from gaussmarker.schemes.pilot.v2.reading.search import (
    SWEEP_KEPT,
    THOROUGH_KEPT,
    Template,
    View,
)
from gaussmarker.schemes.whiten import whiten_gently
from gaussmarker.types import Size

# Up to this area a mark is faint. Under this side, a latent model's noise got version 1.
SMALL_AREA, SMALL_SIDE = 512 * 768, 8 * MIN_SIDE

LazyView = Callable[[], View]


@dataclass(frozen=True)
class Views:
    """A picture's estimates. Each is made when a search first needs it.

    Attributes:
        keen: From cheap to dear. They raise faint detail, so a faint change can blind them.
        gentle: At most one, which rests on the picture's strong shapes instead. It sees less of
            the mark, but an attacker must alter those shapes to blind it.
        pixels: Those of the restorers for a mark in the pixels.
    """

    keen: Sequence[LazyView]
    gentle: Sequence[LazyView] = ()
    pixels: Sequence[LazyView] = ()

    @property
    def in_order(self) -> list[LazyView]:
        """The order in which they are tried on a whole picture, but for the gentle one."""
        return [self.keen[0], *self.pixels, *self.keen[1:]]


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
        restorers: Restorers,
        *,
        layout: Layout | None = None,
        tried: int = 1,
        is_alone: bool = True,
    ) -> None:
        super().__init__(key)
        self._restorers, self._is_alone = restorers, is_alone
        self._layout, self._tried = layout, tried
        self.weights_hash = restorers.weights_hash

    @property
    def method(self) -> str:
        return f"version 2 from the pixels, by whitening{' and learned restorers' * bool(self.weights_hash)}"

    def scalings(self, picture: Size) -> list[Scaling]:
        return [views.scaling_for(picture)] if min(picture) >= MIN_SIDE else []

    def for_small_crops(self) -> Self:
        twin = copy(self)
        twin._small_crops = True
        return twin

    def for_frames(self) -> FieldFrames:
        return FieldFrames(self.key, self._restorers.pixels)

    def caveat(self, picture: Size) -> str | None:
        if self._layout or not self._is_alone:
            return None
        if self.key.version == 1:
            return NEEDS_MODEL
        if picture.width * picture.height <= SMALL_AREA or min(picture) < SMALL_SIDE:
            return "A small picture's mark is faint or of version 1, so the model may be needed; add --model."
        return None

    def estimate(self, pictures: Sequence[Image]) -> list[Views]:
        return [self._views(to_pixels([picture])[0]) for picture in pictures]

    def _views(self, pixels: Tensor) -> Views:
        observed, restorers = views.observed_in(pixels), self._restorers

        def restored(restorer: FieldRestorer) -> LazyView:
            return cache(lambda: View(restorer(observed, pixels)))

        keen: list[LazyView] = [cache(partial(View, observed[PLANES:]))]
        if restorers.noise:
            keen.append(restored(restorers.noise))
        gentle = cache(lambda: View(whiten_gently(observed[:PLANES])))
        return Views(keen, [gentle], [restored(each) for each in restorers.pixels])

    def public_estimates(self, pixels: Tensor) -> Tensor:
        """All its estimates (V, 3, H, W) of scaled pixels (3, h, w), with gradients. Whitening is first."""
        made = self._views(pixels)
        return torch.stack([view().estimate for view in (*made.in_order, *made.gentle)])

    def search(
        self, estimate: Views, picture: Image, canvas: Size, fpr: float
    ) -> Iterator[Evidence]:
        layout = self._layout or layout_for(self.key)
        passes = self._passes(estimate, template_for(layout), canvas)
        return read(passes, self.key, layout, canvas, fpr, self._tried)

    def glance(self, picture: Image, fpr: float) -> Evidence | None:
        """The mark that the search's first and cheapest passes find, which try the whole picture alone."""
        if min(picture.size) < MIN_SIDE:
            return None
        scaled = views.scaled_for_reading(picture)
        [estimate] = self.estimate([scaled])
        passes = self.search(estimate, scaled, Size(*picture.size), fpr)
        *_, found = islice(passes, 1 + len(estimate.pixels))
        return found if found.p_value <= fpr else None

    def _passes(self, estimate: Views, template: Template, canvas: Size) -> list[Pass]:
        """Whole pictures go first, with the cheap estimate first. Then the best are tried in every pose."""
        whole = partial(whole_pass, template=template)

        def posed(view: LazyView, grid: Callable[[Size], PoseGrid], kept: int = SWEEP_KEPT) -> Pass:
            return posed_pass(view, template, partial(grid, canvas), kept)

        if self._small_crops:
            keenest = [*estimate.pixels, *estimate.keen[::-1]]
            small = [posed(each, small_crops_for, THOROUGH_KEPT) for each in keenest]
            return [*small, *(posed(each, grid_for) for each in estimate.gentle)]
        return [
            *map(whole, estimate.in_order),
            *(posed(each, with_small_crops) for each in estimate.pixels),
            posed(estimate.keen[-1], grid_for),
            *map(whole, estimate.gentle),
        ]
