"""Whether a genuine copy is accused: a cut-out on any ground, a print, a screen or a tilted crop.

    python -m benchmarks.real_pictures.grounds PHOTOGRAPHS [ROUNDS]

Each photograph is marked whole and as a cut-out, at up to 768 pixels a side. Prints and screens are
simulated, and are searched thoroughly. The counts are of the copies that named their record. The last
column is for the same records as a released ledger holds them, without their transparency.
"""

import sys
import tempfile
import warnings
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont, ImageOps

from benchmarks.real_pictures.changes import (
    SHOWN_SIDE,
    Case,
    Draws,
    Picture,
    is_shown,
    pasted,
    somewhere,
    transplanted,
)
from benchmarks.real_pictures.marking import KEYS, within
from benchmarks.screenshots import composing
from benchmarks.screenshots.scenes import Scene
from gaussmarker import ImageError, Ledger, Marker, MarkWarning, Record, Verifier, find_images
from gaussmarker._common import edits, system, terminal
from gaussmarker._common.images import read_image
from gaussmarker.ledger import fingerprint

PRINT, SCREEN = "a print", "a tilted screen"


def cut_out(picture: Picture, draws: Draws) -> Picture:
    """In RGBA: a blob with a soft edge, a sticker with a white rim, or heavy letters."""
    mask, size = Image.new("L", picture.size), np.array(picture.size)
    style = draws.integers(3)
    if style == 2:
        font = ImageFont.load_default(min(picture.size) / 2.3)
        pen, weight = ImageDraw.Draw(mask), min(picture.size) // 40
        pen.text(tuple(size / 2), "BIG\nSALE", 255, font, "mm", align="center", stroke_width=weight)
    else:
        angles = np.linspace(0, 2 * np.pi, 200)
        waves = sum(np.sin(n * angles + draws.uniform(0, 7)) for n in (2, 3, 5))
        points = size * (
            0.5 + ((0.36 + 0.04 * waves) * np.array([np.cos(angles), np.sin(angles)])).T
        )
        ImageDraw.Draw(mask).polygon(points.ravel().tolist(), 255)
    if style == 1:
        picture = Image.composite(picture, Image.new("RGB", picture.size, "white"), mask)
        mask = mask.filter(ImageFilter.BoxBlur(min(picture.size) / 50)).point(
            lambda x: 255 * (x > 0)
        )
    cut = picture.convert("RGBA")
    cut.putalpha(mask.filter(ImageFilter.GaussianBlur(draws.uniform(0.5, 3))))
    return cut


def laid_on(cut: Picture, ground: Picture | str) -> Picture:
    if isinstance(ground, str):
        ground = Image.new("RGB", cut.size, ground)
    return Image.alpha_composite(ImageOps.fit(ground, cut.size).convert("RGBA"), cut).convert("RGB")


def printed(picture: Picture, draws: Draws) -> Picture:
    """A photograph of a print on a table: duller inks, bent paper, uneven light and some glare."""
    inks = np.asarray(picture, np.float32) / 255
    inks += draws.uniform(0.1, 0.3) * (inks.mean(2, keepdims=True) - inks)
    paper = 20 + 215 * inks ** draws.uniform(0.9, 1.4, 3).astype(np.float32)
    size, margin = np.array(picture.size), draws.uniform(0.04, 0.12)
    across, down = (size * (1 + 2 * margin)).astype(int)
    square = np.array([(0, 0), (1, 0), (1, 1), (0, 1)]) * size
    corners = square + size * (margin + draws.uniform(-0.03, 0.03, (4, 2)))
    back = cv2.getPerspectiveTransform(*np.array([corners, square], np.float32))
    grid = np.dstack(np.meshgrid(np.arange(across), np.arange(down))).astype(np.float32)
    places = cv2.perspectiveTransform(grid, back)
    places += draws.uniform(-0.01, 0.01, 2) * size * np.sin(np.pi * places / size)[..., ::-1]
    table = draws.uniform(40, 140) * np.array([1.2, 1, 0.8])
    pixels = cv2.remap(paper, places, None, cv2.INTER_LINEAR, borderValue=table.tolist())
    x, y = np.moveaxis(grid / [across, down] - 0.5, 2, 0)
    slant, spot = draws.uniform(-0.25, 0.25, 2), draws.uniform(-0.4, 0.4, 2)
    light = 0.95 + slant[0] * x + slant[1] * y - 0.3 * (x**2 + y**2)
    glare = draws.uniform(0, 40) * np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / 0.05)
    pixels = cv2.GaussianBlur(pixels, (0, 0), draws.uniform(0.6, 1.4))
    pixels = pixels * light[..., None] + glare[..., None] + draws.normal(0, 3, pixels.shape)
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def tilted_crop(picture: Picture, draws: Draws) -> Picture:
    turned = picture.rotate(draws.uniform(-5, 5), Image.Resampling.BICUBIC, fillcolor="white")
    left, top = (np.array(picture.size) * draws.uniform(0.03, 0.12, 2)).astype(int).tolist()
    return turned.crop((left, top, picture.width - left, picture.height - top))


def barred(picture: Picture) -> Case:
    shown, (width, height) = picture.copy(), picture.size
    box = 0, round(0.973 * height), width, height
    shown.paste("black", box)
    return Case("changed: a black bar over the bottom 2.7%", shown, box)


def of_whole(marked: Picture, original: Picture, other: Picture, draws: Draws) -> Iterator[Case]:
    yield Case(PRINT, printed(marked, draws))
    yield Case(SCREEN, composing.screen(Scene([marked], [], draws, True))[0])
    yield Case("tilted by up to 5° and cropped", tilted_crop(marked, draws))
    yield barred(marked)
    yield from transplanted(marked, original, other)


def of_cut_out(marked: Picture, original: Picture, other: Picture, draws: Draws) -> Iterator[Case]:
    grounds: dict[str, Picture | str] = {"black": "black", "blue": "blue", "a photograph": other}
    for name, ground in grounds.items():
        yield Case(f"a cut-out on {name}", laid_on(marked, ground))
    middle = marked.crop((*(np.array(marked.size) // 4), *(3 * np.array(marked.size) // 4)))
    box = np.add(somewhere(middle, 0.2, draws), np.tile(marked.size, 2) // 4).tolist()
    yield Case(
        "changed: a cut-out, 5% pasted over", pasted(laid_on(marked, "blue"), other, box), box
    )
    moved = next(transplanted(laid_on(marked, "grey"), laid_on(original, "grey"), other))
    yield Case("transplant: a cut-out's mark, doubled", moved.picture)


def cases(
    photographs: Sequence[Picture], marker: Marker, turn: int
) -> Iterator[tuple[Record, Case]]:
    """Every copy is a JPEG of quality 85. A cut-out that is too plain to be marked is left out."""
    for index, whole in enumerate(photographs):
        draws = np.random.default_rng([index, turn])
        other = photographs[index - 1 - turn % (len(photographs) - 1)]
        for original, copies in (whole, of_whole), (cut_out(whole, draws), of_cut_out):
            try:
                [made] = marker.mark([original], fields={"round": str(turn)})
            except ImageError:
                continue
            for case in copies(made.image, original, other, draws):
                compressed = edits.compress("JPEG", 85)(case.picture, draws)
                yield made.records[0], case._replace(picture=compressed)


def as_released(record: Record) -> Record:
    stored = b"\x02" + record.fingerprint[1 : 1 + fingerprint.COLOUR_BYTES]
    return record.model_copy(update={"fingerprint": stored})


def main(folder: Path, rounds: int = 1) -> None:
    system.reuse_freed_memory()
    warnings.simplefilter("ignore", MarkWarning)
    photographs = [within(read_image(path), SHOWN_SIDE) for path in find_images([folder])]
    counts = defaultdict[str, Counter[str]](Counter)
    with tempfile.TemporaryDirectory() as scratch:
        ledger, released = (Ledger(Path(scratch, name), create=True) for name in "ab")
        for turn in range(rounds):
            marker = Marker(None, KEYS[turn % len(KEYS)], ledger=ledger)
            for record, (name, picture, part) in cases(photographs, marker, turn):
                reading, row = (
                    marker.verify(picture, thorough=name in (PRINT, SCREEN)),
                    counts[name],
                )
                row["tried"] += 1
                if not reading.record:
                    continue
                row["named"] += 1
                row["different_content"] += reading.match == "different_content"
                row["cannot_tell"] += reading.match == "cannot_tell"
                row["parts not told"] += reading.match == "edited" and reading.changed is None
                row["any part shown"] += bool(reading.changed)
                boxes = reading.changed or ()
                row["the part shown"] += bool(part and is_shown(part, boxes, picture.size))
                if name.startswith("a cut-out"):
                    released.add_files([(as_released(record), None)])
                    reading = Verifier(marker.key, ledger=released).verify(picture)
                    is_accused = reading.match == "different_content" or bool(reading.changed)
                    row["released: accused"] += is_accused
    columns = list(dict.fromkeys(name for row in counts.values() for name in row))
    rows = ([name, *(str(row[each]) for each in columns)] for name, row in counts.items())
    terminal.print_table(["Copies", *columns], rows)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *map(int, sys.argv[2:]))
