"""What a probe is given about a frame, and what a comparison probe gives back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from disco.works import Work


@dataclass(frozen=True)
class Subject:
    """One frame, among the others of its audit.

    Attributes:
        number: Its place among its work's frames, from 0.
        companions: A frame from each of the work's next few scenes.
        others: The other works, in an order that has nothing to do with their labels.
    """

    work: Work
    image: Path
    caption: str | None
    number: int
    companions: Sequence[Path]
    others: Sequence[Work]

    def scaled(self, side: int) -> Path:
        return self.image.with_stem(f"{self.image.stem}-{side}")


@dataclass(frozen=True)
class Measure:
    """A figure from one frame, or None if its reply is missing. More points to membership.

    Attributes:
        about: The id of the work whose title the figure concerns.
    """

    method: str
    setting: str
    about: str
    value: float | None
