"""The sizes that a picture may have been generated at, and the scales to look at it in.

Nothing here sees a key, so the number of framings is fixed before any is searched.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from PIL import Image

from gaussmarker.diffusion import Family
from gaussmarker.errors import ModelError
from gaussmarker.schemes.pilot.search import MAX_ZOOM
from gaussmarker.schemes.results import Shape, Size

# A picture's own size is tried if its area is within these multiples of the model's own.
OWN_SIZE_AREAS = 1 / 16, 4
# A smaller piece of a frame holds too little of the pilot to be worth a search.
SMALLEST_PIECE = 1 / 10
MAX_NAMED_AREA = 4096 * 4096
MIN_NAMED_CELLS = 16


@dataclass(frozen=True)
class Sizes:
    """What a model can make. `step` is None for a model of one size; a cell spans `cell` pixels."""

    model: str
    usual: tuple[Size, ...]
    step: int | None
    cell: int
    channels: int

    @classmethod
    def of(cls, family: Family) -> Self:
        channels = family.noise_shape()[0]
        return cls(family.name, family.usual_sizes, family.size_step, family.cell_pixels, channels)

    @property
    def own(self) -> Size:
        return self.usual[0]

    def shape(self, frame: Size) -> Shape:
        return self.channels, frame.height // self.cell, frame.width // self.cell

    def frame(self, shape: Shape) -> Size:
        return Size(shape[2] * self.cell, shape[1] * self.cell)

    def allows(self, size: Size) -> bool:
        if self.step is None:
            return size == self.own
        whole = size.width % self.step == size.height % self.step == 0
        return (
            whole and min(size) >= MIN_NAMED_CELLS * self.cell and math.prod(size) <= MAX_NAMED_AREA
        )

    def checked(self, named: Sequence[tuple[int, int]]) -> list[Size]:
        sizes = [Size(*size) for size in named]
        for size in sizes:
            if not self.allows(size):
                remedy = (
                    f"give multiples of {self.step}, from {MIN_NAMED_CELLS * self.cell} a side up "
                    "to the area of 4096x4096"
                    if self.step
                    else f"it makes only {self.own}"
                )
                raise ModelError(f"{self.model} cannot have made an image of {size}; {remedy}.")
        return sizes

    def cautions(self, size: Size) -> list[str]:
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


class Framing(NamedTuple):
    """The guess that a picture was generated at `frame`, and is back at its scale when `fitted`."""

    frame: Size
    fitted: Size

    def fit(self, picture: Image.Image) -> Image.Image:
        return picture.resize(self.fitted, Image.Resampling.LANCZOS)


def _mismatch(picture: Size, frame: Size) -> float:
    """How far apart two aspect ratios are, ignoring what rounding to whole pixels explains."""
    return round(
        abs(math.log(picture.width * frame.height / (picture.height * frame.width))) / 0.03
    )


def _likeliest_first(picture: Size, frames: Sequence[Size]) -> list[Size]:
    return sorted(frames, key=lambda frame: (_mismatch(picture, frame), frame != picture))


def posed_framings(picture: Size, frames: Sequence[Size]) -> list[Framing]:
    """For a reader that searches rotation and zoom.

    The picture just fits each frame, upright or after a quarter turn. If that enlarges it more than
    the search can undo, it may be a piece cut out and never resized, so it is also taken as it is.
    """
    framings = []
    for frame in _likeliest_first(picture, frames):
        scales = [min(a / picture.width, b / picture.height) for a, b in (frame, frame[::-1])]
        if min(scales) > MAX_ZOOM and math.prod(picture) >= SMALLEST_PIECE * math.prod(frame):
            scales.append(1)
        framings += [
            Framing(frame, Size(*(max(1, round(side * scale)) for side in picture)))
            for scale in scales
        ]
    return list(dict.fromkeys(framings))


def stretched_framings(picture: Size, frames: Sequence[Size]) -> list[Framing]:
    """For a reader with no search: the picture stretched to each frame of the nearest aspect."""
    ordered = _likeliest_first(picture, frames)
    nearest = _mismatch(picture, ordered[0])
    return [Framing(frame, frame) for frame in ordered if _mismatch(picture, frame) == nearest]
