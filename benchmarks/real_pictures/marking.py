"""What a mark in the pixels survives, from saved files.

    python -m benchmarks.real_pictures.marking PICTURES PHOTOGRAPHS OUT

PHOTOGRAPHS is any folder of photographs. Every picture is shrunk to 1,024 pixels, and marked under
four of eight keys, which take turns. OUT keeps the marked files and a ledger of them, which the
other benchmarks read.
"""

import sys
import warnings
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageEnhance
from skimage import metrics

from benchmarks.real_pictures import fit, tallies
from benchmarks.real_pictures.tallies import Outcome, shares
from gaussmarker import Key, Ledger, Marker, MarkWarning, Verifier, find_images
from gaussmarker._common import edits, system, terminal
from gaussmarker._common.images import read_image

KEYS = [Key(secret=bytes([number]) * 32, version=2) for number in range(tallies.KEYS)]
SIDE, ROUNDS = 1024, 4


def median_filter(size: int) -> edits.Edit:
    return lambda image, _: Image.fromarray(cv2.medianBlur(np.asarray(image), size))


def brightness(factor: float) -> edits.Edit:
    return lambda image, _: ImageEnhance.Brightness(image).enhance(factor)


def part(area: float) -> edits.Edit:
    """Keep a share of the area, from a random place, without rescaling."""

    def edit(image: Image.Image, draws: np.random.Generator) -> Image.Image:
        size = (area**0.5 * np.array(image.size)).astype(int)
        corner = draws.integers(image.size - size + 1)
        return image.crop((*corner.tolist(), *(corner + size).tolist()))

    return edit


def tilted_part(most: float, area: float) -> edits.Edit:
    """Tilt by up to `most` degrees, and keep a share of the area, in any shape and place that fit."""

    def edit(image: Image.Image, draws: np.random.Generator) -> Image.Image:
        whole, angle = np.array(image.size), np.radians(draws.uniform(-most, most))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        across = area ** np.linspace(0, 1, 200)
        sizes = (whole * np.column_stack([across, area / across])).round()
        size = draws.choice(sizes[(sizes @ np.abs(turn) <= whole).all(1)])
        spare = whole - np.abs(turn) @ size
        corner = whole / 2 + spare * draws.uniform(-0.5, 0.5, 2) - turn @ size / 2
        matrix = np.column_stack([turn, corner]).flatten().tolist()
        shape = size.astype(int).tolist()
        return image.transform(shape, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC)

    return edit


def then_jpeg(edit: edits.Edit, quality: int) -> edits.Edit:
    return edits.chain(edit, edits.compress("JPEG", quality))


def story(image: Image.Image, draws: np.random.Generator) -> Image.Image:
    """What 9:16 keeps of a 3:2 picture: all of the shorter side, and 3/8 of the longer."""
    share = 3 / 8 if image.width >= image.height else 8 / 3
    return edits.cut(share * image.width / image.height)(image, draws)


BY_HAND = {
    "tilted up to 15°, any shape of 40%, JPEG 85": then_jpeg(tilted_part(15, 0.4), 85),
    "9:16 of 3:2, JPEG 85": then_jpeg(story, 85),
    "3:1, JPEG 85": then_jpeg(edits.cut(3), 85),
}
EDITS = {
    "none": edits.clean(),
    "JPEG 40": edits.compress("JPEG", 40),
    "WebP 60": edits.compress("WEBP", 60),
    "AVIF 50": edits.compress("AVIF", 50),
    "grey": edits.grey(),
    "a median filter of 5": median_filter(5),
    "any rotation, JPEG 85": then_jpeg(edits.rotate_at_random(), 85),
    "half the area, JPEG 85": then_jpeg(part(0.5), 85),
    "a quarter of the area": part(0.25),
    **BY_HAND,
    "JPEG 60, half the area, half the brightness": edits.chain(
        edits.compress("JPEG", 60), edits.chain(part(0.5), brightness(0.5))
    ),
    "320 pixels, JPEG 75": then_jpeg(edits.shrink_to(320), 75),
    "700 pixels, WebP 60": edits.chain(edits.shrink_to(700), edits.compress("WEBP", 60)),
}


@dataclass(frozen=True)
class Marked:
    kind: str
    original: Image.Image
    path: Path
    key: Key
    payload: bytes


def within(picture: Image.Image, side: int) -> Image.Image:
    small = picture.copy()
    small.thumbnail((side, side), Image.Resampling.LANCZOS)
    return small


def originals(pictures: Path, photographs: Path) -> Iterator[tuple[str, str, Image.Image]]:
    for each in fit.usable_pictures(pictures):
        yield "generated", each.path.stem, within(each.image, SIDE)
    for path in find_images([photographs]):
        yield "photographs", Path(path).stem, within(read_image(path), SIDE)


def marked(pictures: Path, photographs: Path, out: Path, rounds: int = 1) -> Iterator[Marked]:
    """What OUT already holds is kept. A picture that is refused ends the run."""
    out.mkdir(parents=True, exist_ok=True)
    warnings.simplefilter("ignore", MarkWarning)
    with Ledger(out / "ledger.db", create=True) as ledger:
        for index, (kind, stem, picture) in enumerate(originals(pictures, photographs)):
            for turn in range(rounds):
                key, name = KEYS[(index + 2 * turn) % len(KEYS)], f"{stem}-{turn}"
                path = out / f"{name}.png"
                if not path.exists():
                    made = Marker(None, key, ledger=ledger).mark([picture], fields={"name": name})
                    path.write_bytes(made.files[0])
                [record] = ledger.search(fields={"name": name}, limit=1)
                yield Marked(kind, picture, path, key, record.payload)


def psnr(*both: Image.Image) -> float:
    return metrics.peak_signal_noise_ratio(*map(np.asarray, both))


def main(pictures: Path, photographs: Path, out: Path) -> None:
    system.reuse_freed_memory()
    columns = defaultdict[str, list[list[Outcome]]](list)
    for index, each in enumerate(marked(pictures, photographs, out, ROUNDS)):
        picture, verify = read_image(each.path), Verifier(each.key).verify
        readings = (verify(edit(picture, np.random.default_rng(index))) for edit in EDITS.values())
        row = [Outcome.of(KEYS.index(each.key), reading, each.payload) for reading in readings]
        for column in each.kind, "all":
            columns[column].append(row)
    cells = (map(shares, zip(*rows, strict=True)) for rows in columns.values())
    terminal.print_table(["Found/payload, %", *columns], zip(EDITS, *cells, strict=True))
    wrong = sum(outcome.wrong for row in columns["all"] for outcome in row)
    print(f"{len(columns['all'])} marked files, and {wrong} wrong payloads.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
