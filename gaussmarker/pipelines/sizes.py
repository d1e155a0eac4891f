"""The sizes that a picture may have been generated at.

Nothing here sees a key, so the number of sizes is fixed before any is searched.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from gaussmarker.errors import ModelError
from gaussmarker.pipelines import PipelineAdapter
from gaussmarker.types import Shape, Size

# A picture's own size is tried if its area is within these multiples of the model's own.
OWN_SIZE_AREAS = 1 / 16, 4
MAX_NAMED_AREA = 4096 * 4096
MIN_NAMED_CELLS = 16


def fineness_of(channels: int, cell: int) -> int:
    """How many of version 2's cells lie in one of a model's, each way.

    A cell of 32 pixels and 32 channels holds three planes of 3×3 finer ones.
    """
    return max(1, min(cell // 8, math.isqrt(channels // 3)))


@dataclass(frozen=True)
class Sizes:
    """What a model can make. `step` is None for a model of one size; a cell spans `cell` pixels."""

    model: str
    usual: tuple[Size, ...]
    step: int | None
    cell: int
    channels: int

    @classmethod
    def of(cls, adapter: PipelineAdapter) -> Self:
        channels = adapter.noise_shape()[0]
        return cls(
            adapter.name, adapter.usual_sizes, adapter.size_step, adapter.cell_pixels, channels
        )

    @property
    def own(self) -> Size:
        return self.usual[0]

    def shape(self, canvas: Size) -> Shape:
        return self.channels, canvas.height // self.cell, canvas.width // self.cell

    @property
    def fineness(self) -> int:
        return fineness_of(self.channels, self.cell)

    def finer(self, shape: Shape) -> Shape:
        """Noise of a shape, counted in those finer cells."""
        return shape[0] // self.fineness**2, shape[1] * self.fineness, shape[2] * self.fineness

    def canvas(self, shape: Shape) -> Size:
        return Size(shape[2] * self.cell, shape[1] * self.cell)

    def allows(self, size: Size) -> bool:
        if self.step is None:
            return size == self.own
        whole = size.width % self.step == size.height % self.step == 0
        return (
            whole and min(size) >= MIN_NAMED_CELLS * self.cell and math.prod(size) <= MAX_NAMED_AREA
        )

    def named(self, given: Sequence[tuple[int, int]], recorded: Sequence[Size]) -> list[Size]:
        """The user's sizes, which it must be able to make, and those of a ledger's that it can."""
        sizes = [Size(*size) for size in given]
        for size in sizes:
            if not self.allows(size):
                remedy = (
                    f"give multiples of {self.step}, from {MIN_NAMED_CELLS * self.cell} a side up "
                    "to the area of 4096x4096"
                    if self.step
                    else f"it makes only {self.own}"
                )
                raise ModelError(f"{self.model} cannot have made an image of {size}; {remedy}.")
        return list(dict.fromkeys([*sizes, *filter(self.allows, recorded)]))

    def warnings(self, size: Size) -> list[str]:
        """What verifying will have to be told of a new image. Raises for a size that it cannot read."""
        if size in self.usual:
            return []
        if not self.allows(size):
            raise ModelError(
                f"A {size} image is too small to hold a mark; choose sides of at least "
                f"{MIN_NAMED_CELLS * self.cell}."
            )
        found_unedited = size in self.candidates(size, [])
        when = " once an image has been resized or cropped" if found_unedited else ""
        return [f"{size} is no usual size for this model, so verify needs --size {size}{when}."]

    def candidates(self, picture: Size, named: Sequence[Size]) -> list[Size]:
        """The named sizes, the usual ones, and the picture's own, upright or turned."""
        low, high = (share * math.prod(self.own) for share in OWN_SIZE_AREAS)
        plausible = self.allows(picture) and low <= math.prod(picture) <= high
        own = [picture, Size(*picture[::-1])] if plausible else []
        return list(dict.fromkeys([*named, *self.usual, *own]))
