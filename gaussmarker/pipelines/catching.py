"""Mark the noise that pipelines draw in this thread.

The stack tells whose a draw is. The first that a pipeline's call makes in the shape of a picture
starts a pass, and its scheduler's draws continue it. All others stay plain. Of diffusers' frames,
only that of the pipeline's `__call__` is read, and only for the call's own keywords.
"""

import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from types import FrameType
from typing import Any, NamedTuple

import torch
from diffusers import ModularPipelineBlocks
from diffusers.modular_pipelines import PipelineState
from torch import Tensor

from gaussmarker.pipelines import draws, packing
from gaussmarker.pipelines.influence import influences
from gaussmarker.pipelines.packing import Order
from gaussmarker.pipelines.spreading import Spread, gaussian, seed_after
from gaussmarker.types import Shape

# Marks the noise (C, H, W) of a row of the batch.
MarkRow = Callable[[Tensor, int], Tensor]
# Given a pass's shape of noise and its call's variables. A text says why the pass stays plain.
Begin = Callable[[Shape, Mapping[str, Any]], MarkRow | str]


class _Origin(NamedTuple):
    call: FrameType
    by_scheduler: bool


@dataclass
class _Pass:
    """`orders` holds how a row lies, by the shape that it is drawn in. `first` is the first draw's."""

    first: torch.Size
    orders: dict[torch.Size, Order | None]
    weights: Tensor
    mark: MarkRow
    rows: int = 0
    spreads: list[Spread] = field(default_factory=list)
    rows_drawn: int = 0


def _origin(frame: FrameType | None) -> _Origin | None:
    """The call that a draw belongs to, if its pipeline, one of its blocks or its scheduler drew."""
    drawer = None
    while frame:
        if frame.f_code.co_varnames[:1] == ("self",):
            owner = frame.f_locals.get("self")
            drawer = owner if drawer is None else drawer
            if frame.f_code.co_name == "__call__" and hasattr(owner, "scheduler"):
                by_scheduler = drawer is owner.scheduler  # type: ignore[union-attr]
                by_pipeline = drawer is owner or isinstance(drawer, ModularPipelineBlocks)
                return _Origin(frame, by_scheduler) if by_scheduler or by_pipeline else None
        frame = frame.f_back
    return None


def _variables(call: FrameType) -> Mapping[str, Any]:
    """A modular pipeline keeps them in its state."""
    own = call.f_locals
    states = [each.values for each in own.values() if isinstance(each, PipelineState)]
    return {**states[0], "self": own["self"]} if states else own


class NoiseCatcher:
    """The marker of one thread's draws.

    Args:
        channels: Of the model's latents.
        fresh: Start from the operating system's randomness, whatever the pipeline drew.

    Attributes:
        saw_steps: Whether a scheduler's draws were marked too.
        obstacle: Why no pass has been marked, if none has.
    """

    def __init__(self, channels: int, begin: Begin, *, fresh: bool = False) -> None:
        self._channels, self._begin, self._fresh = channels, begin, fresh
        self._call: FrameType | None = None
        self._pass: _Pass | None = None
        self.saw_steps = False
        self.obstacle = "drew no noise in the shape of its latents in this block and thread"

    @contextmanager
    def listening(self, classes: Iterable[type] = ()) -> Iterator[None]:
        """`classes` are those of the pipeline and its scheduler."""
        try:
            with draws.answered_by(self._answer, classes):
                yield
        finally:
            self._call = self._pass = None  # A frame holds all of its call's tensors.

    def _answer(self, draw: Callable[[], Tensor]) -> Tensor | None:
        origin = _origin(sys._getframe(1))
        if origin is None:
            return None
        drawn = draw()
        if origin.by_scheduler:
            return self._step(drawn)
        if drawn.ndim > 2 and origin.call is not self._call:
            self._start(drawn.shape, origin.call)
        return self._first(drawn)

    def _start(self, shape: torch.Size, frame: FrameType) -> None:
        call = _variables(frame)
        places = packing.places(shape, self._channels, call)
        if places is None:
            return
        self._call, self._pass = frame, None
        (channels, height, width), scheduler = places.shape, call["self"].scheduler
        weights = influences(scheduler, call, in_pixels=channels == 3)
        if weights is None:
            self.obstacle = (
                f"samples with {type(scheduler).__name__}, whose noise cannot be followed"
            )
            return
        mark = self._begin((channels, height, width), call)
        if isinstance(mark, str):
            self.obstacle = mark
        else:
            self._pass = _Pass(shape[1:], {shape[1:]: Order(places)}, weights, mark)

    def _first(self, drawn: Tensor) -> Tensor:
        current = self._pass
        if not current or current.rows or drawn.shape[1:] != current.first:
            return drawn
        order, rows = current.orders[current.first], drawn.cpu().contiguous()
        assert order
        for index, row in enumerate(rows):
            plain = gaussian(order.places.shape, None) if self._fresh else order.unpacked(row)
            marked = current.mark(plain, index)
            if len(current.weights) > 1:
                current.spreads.append(Spread(marked, current.weights))
                marked = current.spreads[-1].draw(gaussian(plain.shape, seed_after(plain)))
            order.pack(marked, row)
        current.rows = len(rows)
        return rows

    def _step(self, drawn: Tensor) -> Tensor:
        current, shape = self._pass, drawn.shape[1:]
        if not current or not current.spreads:
            return drawn
        if shape not in current.orders:
            first = current.orders[current.first]
            assert first
            places = packing.places_in_step(drawn.shape, first.places)
            current.orders[shape] = None if places is None else Order(places)
        order = current.orders[shape]
        if order is None:
            return drawn
        rows = drawn.cpu().contiguous()
        for row in rows:
            spread = current.spreads[current.rows_drawn % current.rows]
            order.pack(spread.draw(order.unpacked(row)), row)
            current.rows_drawn += 1
        self.saw_steps = True
        return rows
