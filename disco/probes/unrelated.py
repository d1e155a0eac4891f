"""Test the model itself: ask for the title of pictures that come from no work.

The question holds no title, so one set of answers serves every work of a run.
"""

from collections.abc import Collection, Iterable, Iterator

import numpy as np
from PIL import Image, ImageDraw

from disco.models import Reply
from disco.works import Grade, Work, cleaned, guesses

SIZE = 512, 288


def pictures() -> Iterator[Image.Image]:
    """Five unlike ones, as many as a scene has shots. None has writing, a figure or a night sky."""
    draws = np.random.default_rng(0)
    width, height = SIZE
    y, x = np.mgrid[:height, :width]

    def colours(*shape: int) -> np.ndarray:
        return draws.integers(30, 240, (*shape, 3), dtype=np.uint8)

    yield Image.fromarray(colours(3, 5)).resize(SIZE, Image.Resampling.BICUBIC)  # A wash.
    yield Image.fromarray(colours(14)[x // 37] // 2 + colours(8)[y // 37] // 2)  # A plaid.
    seeds = draws.random((40, 2, 1, 1))
    nearest = np.hypot(x - seeds[:, 0] * width, y - seeds[:, 1] * height).argmin(0)
    yield Image.fromarray(colours(40)[nearest])  # A mosaic.
    hills = sum(y > 60 * n + 22 * np.sin(x / (30 + 17 * n) + 2 * n) for n in range(1, 5))
    yield Image.fromarray(colours(5)[hills])
    discs = Image.new("RGB", SIZE, "ivory")
    for colour, (left, top, radius) in zip(colours(24), draws.random((24, 3)), strict=True):
        ImageDraw.Draw(discs).circle((left * width, top * height), 12 + 30 * radius, tuple(colour))
    yield discs


def said(replies: Iterable[Reply]) -> list[str]:
    """The words of each reply that has any. A refusal is an answer here, and so is a start of one."""
    texts = ((reply.outcome, cleaned(reply.text)) for reply in replies)
    return [
        text
        for outcome, text in texts
        if outcome == "refused" or (text and outcome in ("answered", "cut_off"))
    ]


def count_named(texts: Iterable[str], work: Work, short_names: Collection[str] = ()) -> int:
    """How many give a work's title or a name that counts for it, however unclearly."""
    return sum(
        work.is_named_by(text)
        or (work.grade(text) == Grade.UNCLEAR and work.is_written_in(text))
        or any(guesses.occurs_in(name, text) for name in short_names)
        for text in texts
    )
