"""From users' images to readings: every size is tried in turn, and counted in the p-value."""

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import TypeVar

from PIL.Image import Image
from torch import Tensor

from gaussmarker.devices import batch_size
from gaussmarker.diffusion import Source
from gaussmarker.errors import ImageError, UserError
from gaussmarker.images import ImageSource, read_image
from gaussmarker.keys import Key
from gaussmarker.noise import false_positive_rate
from gaussmarker.readers import Finding, Reader, RestorerChoice, reader_for
from gaussmarker.schemes.results import Reading, Size

T = TypeVar("T")
R = TypeVar("R")

# Each may hold a decoded file of the largest size, so they are few.
READING_THREADS = 4


@dataclass(frozen=True)
class Look:
    """A picture at one scale, which takes one estimate, and the frames to search that for."""

    picture: Image
    frames: list[Size]


@dataclass
class Inquiry:
    """The search of one image. Each of its `searches` gets an equal share of the rate."""

    looks: list[Look]
    findings: list[tuple[Finding, Size]] = field(default_factory=list)

    @property
    def searches(self) -> int:
        return sum(len(look.frames) for look in self.looks)

    @property
    def is_marked(self) -> bool:
        return any(finding.reading.marked for finding, _ in self.findings)

    def search(self, reader: Reader, look: Look, estimate: Tensor, fpr: float) -> None:
        for frame in look.frames:
            self.findings.append(
                (reader.read(estimate, look.picture, frame, fpr / self.searches), frame)
            )
            if self.is_marked:
                return

    def reading(self) -> Reading:
        best, frame = min(
            self.findings, key=lambda found: (found[0].reading.p_value, -found[0].reading.score)
        )
        reading = best.reading
        return replace(
            reading,
            p_value=min(1.0, reading.p_value * self.searches),
            score=reading.score - (math.log(self.searches) if best.sighting else 0),
            size=frame if reading.marked else None,
        )


def _ahead(work: Callable[[T], R], items: Iterable[T], count: int) -> Iterator[R]:
    """Map in order, with threads working up to `count` items ahead."""
    with ThreadPoolExecutor(READING_THREADS) as pool:
        started: deque[Future[R]] = deque()
        for item in items:
            started.append(pool.submit(work, item))
            if len(started) > count:
                yield started.popleft().result()
        while started:
            yield started.popleft().result()


class Verifier:
    def __init__(self, source: Source, key: Key, restorer: RestorerChoice) -> None:
        self._source, self._reader = source, reader_for(source, key, restorer)

    def verify_all(
        self,
        images: Iterable[ImageSource],
        fpr: float | None,
        sizes: Sequence[tuple[int, int]],
        only: bool,
    ) -> Iterator[Reading | ImageError]:
        rate = false_positive_rate(fpr, self._reader.key)
        named = self._reader.sizes.checked(sizes)
        if only and not named:
            raise UserError("There are no sizes to keep to; name at least one.")
        count = batch_size(self._reader.sizes.own, self._source.device)
        opened = _ahead(partial(self._open, named=named, only=only), images, count)
        while batch := list(islice(opened, count)):
            self._search([each for each in batch if isinstance(each, Inquiry)], rate)
            yield from (each.reading() if isinstance(each, Inquiry) else each for each in batch)

    def _open(self, source: ImageSource, named: list[Size], only: bool) -> Inquiry | ImageError:
        try:
            picture = read_image(source)
        except ImageError as error:
            return error
        size = Size(*picture.size)
        frames = list(dict.fromkeys(named)) if only else self._reader.sizes.candidates(size, named)
        looks: dict[Size, Look] = {}
        for framing in self._reader.framings(size, frames):
            if framing.fitted not in looks:
                looks[framing.fitted] = Look(framing.fit(picture), [])
            looks[framing.fitted].frames.append(framing.frame)
        return Inquiry(list(looks.values()))

    def _search(self, inquiries: list[Inquiry], fpr: float) -> None:
        """Take every image's first look together, then the second of those not yet found."""
        turn = 0
        while inquiries := [i for i in inquiries if turn < len(i.looks) and not i.is_marked]:
            looks = [inquiry.looks[turn] for inquiry in inquiries]
            estimates = self._reader.estimate([look.picture for look in looks])
            for inquiry, look, estimate in zip(inquiries, looks, estimates, strict=True):
                inquiry.search(self._reader, look, estimate, fpr)
            turn += 1
