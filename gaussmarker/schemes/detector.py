"""The detector: all that verifying knows of a scheme."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, Literal, NamedTuple, Protocol, Self

from PIL.Image import Image, Resampling
from torch import Tensor

from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import Key
from gaussmarker.types import Size

# A restorer's file; None for the one that ships for the model, if any; False for none.
RestorerChoice = str | os.PathLike[str] | Literal[False] | None
Poses = Literal["whole", "upright", "any"]
# How many regions of a file are worth a search that needs no model.
MOST_REGIONS = 8


class Scaling(NamedTuple):
    """The guess that a picture was generated at `canvas`, and is back at its scale when `fitted`.

    A detector that assumes no size gives the picture's own as its canvas.
    """

    canvas: Size
    fitted: Size
    reducing_gap: float = 3

    def fit(self, picture: Image) -> Image:
        return picture.resize(self.fitted, Resampling.LANCZOS, reducing_gap=self.reducing_gap)


class FrameReader(Protocol):
    """A key's way from a video's frames to evidence, by estimates that may be added up."""

    def estimate(self, picture: Image, *, quick: bool = False) -> Tensor:
        """Of a scaled frame. It must not depend on the key, so one reader's serves all."""

    def total(self, estimates: Sequence[Tensor], of_keyframes: Sequence[Tensor] = ()) -> Tensor:
        """Add up a window's estimates. Those of its keyframes are given again."""

    def search(self, total: Tensor, size: Size, fpr: float, poses: Poses) -> Evidence:
        """Search a sum of estimates. Its p-value counts every pose, tried or not."""

    def gauge(self, evidence: Evidence) -> Callable[[Tensor], float]:
        """A measure of how strongly an estimate shows that mark, in that pose, as a z."""


class Detector(ABC):
    """A key's way from pictures to evidence: scale them, estimate their noise, and search it.

    Attributes:
        version: Of the mark that it reads.
        weights_hash: Stands for the trained parts that it reads with, if there are any.
        needs_model: Whether it runs any of the model that made the picture.
        is_second_look: Whether it may read a payload that its scheme's first detector could not.
        most_regions: How many of the regions that are proposed within a file it searches.
    """

    version = 1
    weights_hash = ""
    needs_model = False
    is_second_look = False
    most_regions = 0

    def __init__(self, key: Key) -> None:
        self.key = key

    @property
    @abstractmethod
    def method(self) -> str:
        """How it reads, in words."""

    @property
    def estimate_kind(self) -> Hashable:
        """Detectors of one kind share a picture's estimate."""
        return type(self)

    @property
    def batch_size(self) -> int:
        """The most pictures that it should be given at once."""
        return 64

    @abstractmethod
    def scalings(self, picture: Size) -> list[Scaling]:
        """The ways to scale a picture, likeliest first."""

    @abstractmethod
    def estimate(self, pictures: Sequence[Image]) -> list[Any]:
        """Recover what `search` needs from scaled pictures. It must not depend on the key."""

    @abstractmethod
    def search(self, estimate: Any, picture: Image, canvas: Size, fpr: float) -> Iterator[Evidence]:
        """Yield the evidence so far after each pass, from cheap to dear.

        Each p-value counts all the passes, so a caller may stop after any. A payload need not be
        read while the p-value is over `fpr`.
        """

    def for_sizes(
        self, given: Sequence[tuple[int, int]], recorded: Sequence[Size], only: bool
    ) -> Self:
        """A detector that also tries the user's sizes and a ledger's, or `only` those."""
        return self

    def for_small_crops(self) -> Self | None:
        """A detector for crops of a quarter to half of the area, which a thorough search adds."""
        return None

    def for_frames(self) -> FrameReader | None:
        """A reader of videos, if its mark can be written into one."""
        return None

    def caveat(self, picture: Size) -> str | None:
        """A sentence on what else to try, where it has found nothing in a picture of this size."""
        return None
