"""Telling an edit from a transplanted mark, and showing the part that was changed.

    python -m benchmarks.real_pictures.changes PICTURES PHOTOGRAPHS

The arguments are those of `marking`. The comparison was tuned on every other picture, and this
reports on the rest. Each is marked at up to 1024 pixels a side, and edited at up to 768.
"""

import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFilter, ImageFont, ImageOps

from benchmarks.real_pictures.marking import KEYS, originals, within
from gaussmarker import Key, Ledger, Marker, Verifier
from gaussmarker._common import edits, system, terminal
from gaussmarker.types import Box
from gaussmarker.verification.comparing.alignment import Placed
from gaussmarker.verification.comparing.comparison import compare

SHOWN_SIDE = 768
Picture = Image.Image
Draws = np.random.Generator


class Case(NamedTuple):
    name: str
    picture: Picture
    part: Box | None = None


def first_fingerprint(picture: Picture) -> bytes:
    """As a version 1 ledger holds it."""
    return b"\x01" + picture.resize((16, 16), Image.Resampling.BOX).tobytes()


def somewhere(picture: Picture, area: float, draws: Draws) -> Box:
    width, height = (round(side * area**0.5) for side in picture.size)
    left, top = draws.integers([picture.width - width + 1, picture.height - height + 1]).tolist()
    return left, top, left + width, top + height


def bannered(picture: Picture, top: float, bottom: float, colour: str) -> Case:
    shown, (width, height) = picture.copy(), picture.size
    box = 0, round(top * height), width, round(bottom * height)
    shown.paste(colour, box)
    font, ink = ImageFont.load_default(width / 12), "black" if colour == "white" else "white"
    ImageDraw.Draw(shown).text((width / 2, (box[1] + box[3]) / 2), "BREAKING NEWS", ink, font, "mm")
    return Case(f"a {colour} banner over {bottom - top:.0%}", shown, box)


def vignetted(picture: Picture) -> Picture:
    shade = Image.radial_gradient("L").resize(picture.size).point(lambda far: 0.8 * far**2 / 255)
    return Image.composite(Image.new("RGB", picture.size), picture, shade)


def pasted(picture: Picture, other: Picture, box: Box) -> Picture:
    shown = picture.copy()
    shown.paste(other.resize((box[2] - box[0], box[3] - box[1])), box)
    return shown


def erased(picture: Picture, box: Box) -> Picture:
    """Filled in from its surroundings by Telea's method, at a quarter of the size for speed."""
    mask = Image.new("L", picture.size)
    mask.paste(255, box)
    small = cv2.inpaint(
        np.asarray(picture.reduce(4)), np.asarray(mask.reduce(4)), 3, cv2.INPAINT_TELEA
    )
    return Image.composite(Image.fromarray(small).resize(picture.size), picture, mask)


def repainted(picture: Picture, other: Picture, box: Box, draws: Draws) -> Picture:
    """Erased, and given the shapes of a piece of another picture in the colours around it."""
    size = box[2] - box[0], box[3] - box[1]
    piece = other.crop(somewhere(other, 0.25, draws)).resize(size)
    shapes = np.asarray(piece, float) - np.asarray(piece.filter(ImageFilter.BoxBlur(min(size) / 4)))
    fade = np.outer(np.hanning(size[1]), np.hanning(size[0]))[..., None] ** 0.25
    return pasted(
        picture, _picture(np.asarray(erased(picture, box).crop(box)) + fade * shapes), box
    )


def _picture(levels: np.ndarray) -> Picture:
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


def honest(picture: Picture, other: Picture, draws: Draws) -> Iterator[Case]:
    yield bannered(picture, 0.84, 1, "red")
    yield bannered(picture, 0, 1 / 3, "white")
    yield bannered(picture, 1 / 3, 2 / 3, "grey")
    yield Case("a vignette", vignetted(picture))
    yield Case("grey", edits.grey()(picture, draws))
    yield Case("sepia", ImageOps.colorize(picture.convert("L"), "#2b1a08", "#fff0d0"))
    vivid = ImageEnhance.Color(ImageEnhance.Contrast(picture).enhance(1.4)).enhance(1.6)
    yield Case("more contrast and colour", vivid)
    box = somewhere(picture, 0.25, draws)
    yield Case("a quarter repainted", repainted(picture, other, box, draws), box)


def local(picture: Picture, other: Picture, draws: Draws) -> Iterator[Case]:
    changes: dict[str, Callable[[Box], Picture]] = {
        "5% pasted over": lambda box: pasted(picture, other, box),
        "5% repainted": lambda box: repainted(picture, other, box, draws),
        "5% erased": lambda box: erased(picture, box),
    }
    for name, change in changes.items():
        box = somewhere(picture, 0.05, draws)
        yield Case(name, change(box), box)


def harmless(picture: Picture, draws: Draws) -> Iterator[Case]:
    yield Case("JPEG 50", edits.compress("JPEG", 50)(picture, draws))
    yield Case("halved", edits.resize(0.5)(picture, draws))
    yield Case("rotated by any angle", edits.rotate_at_random()(picture, draws))
    turned = picture.rotate(draws.uniform(2, 20), Image.Resampling.BICUBIC, True, fillcolor="white")
    yield Case("tilted, on white", turned)


def transplanted(picture: Picture, original: Picture, other: Picture) -> Iterator[Case]:
    """By someone who has the unmarked original, and by someone who has only the marked picture."""
    cover, levels = np.asarray(other.resize(picture.size)), np.asarray(picture, float)
    mark = levels - np.asarray(original.resize(picture.size, Image.Resampling.LANCZOS))
    yield Case("transplant: the mark, doubled", _picture(cover + 2 * mark))
    detail = levels - np.asarray(picture.filter(ImageFilter.GaussianBlur(max(picture.size) / 96)))
    yield Case("transplant: the fine detail", _picture(cover + detail.clip(-8, 8)))


def cases(half: Sequence[Picture], ledger: Ledger) -> Iterator[tuple[Key, Picture, Case]]:
    """Mark and record each picture, and give its key and marked self with each edit."""
    for index, original in enumerate(half):
        key, draws = KEYS[index % len(KEYS)], np.random.default_rng(index)
        [issued] = Marker(None, key, ledger=ledger).mark([original]).images
        picture = within(issued, SHOWN_SIDE)
        other = within(half[index - len(half) // 2], SHOWN_SIDE)
        for case in (
            *honest(picture, other, draws),
            *local(picture, other, draws),
            *harmless(picture, draws),
            *transplanted(picture, original, other),
        ):
            yield key, issued, case


def is_shown(part: Box, boxes: Sequence[Box], size: tuple[int, int]) -> bool:
    """The boxes cover a quarter of the part, and beyond it no more than twice its area."""
    drawn = np.zeros(size[::-1], bool)
    for left, top, right, bottom in boxes:
        drawn[top:bottom, left:right] = True
    within = drawn[part[1] : part[3], part[0] : part[2]]
    return bool(within.mean() >= 0.25 and drawn.sum() - within.sum() <= 2 * within.size)


def main(pictures: Path, photographs: Path) -> None:
    system.reuse_freed_memory()
    half = [each for *_, each in originals(pictures, photographs)][1::2]
    counts = defaultdict[str, Counter[str]](Counter)
    with tempfile.TemporaryDirectory() as folder, Ledger(Path(folder, "db"), create=True) as ledger:
        for key, issued, (name, picture, part) in cases(half, ledger):
            reading, row = Verifier(key, ledger=ledger).verify(picture), counts[name]
            if reading.record and reading.outline:
                boxes = reading.changed or ()
                row["named"] += 1
                row["different_content"] += reading.match == "different_content"
                row["any part shown"] += reading.match == "edited" and bool(boxes)
                row["the part shown"] += bool(part and is_shown(part, boxes, picture.size))
                earlier = compare(Placed.of(picture, reading.outline), first_fingerprint(issued))
                row["different_content, version 1"] += not earlier.is_same_picture
    columns = list(dict.fromkeys(name for row in counts.values() for name in row))
    rows = ([name, *(str(row[each]) for each in columns)] for name, row in counts.items())
    terminal.print_table([f"Of {len(half)}", *columns], rows)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
