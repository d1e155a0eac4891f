"""The picture edits of Meta's Omniseal Bench, on our mark in the pixels and on `invisible-watermark`.

    python -m benchmarks.real_pictures.omniseal PICTURES PHOTOGRAPHS MARKED LOG

The edits and their strengths are those of `image_attacks_videoseal.yaml` in
facebookresearch/omnisealbench at bd14139, done by this file's own code. They are tried on the
photographs that `marking` wrote. A run goes on from LOG. `rivals` says what to install.
"""

import json
import sys
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from benchmarks.real_pictures import marking, rivals
from gaussmarker import Verifier
from gaussmarker._common import edits, system, terminal
from gaussmarker._common.edits import Edit
from gaussmarker._common.images import read_image

Picture = Image.Image
Draws = np.random.Generator
# rivaGan takes seconds a reading, which would be hours here.
METHODS = "dwtDct", "dwtDctSvd"
SIDES = 0.32, 0.45, 0.55, 0.63, 0.71, 0.77, 0.84, 0.89, 0.95, 1
FACTORS = 0.1, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2


def middle(picture: Picture, area: float) -> tuple[int, int, int, int]:
    left, top = (round(side * (1 - area**0.5) / 2) for side in picture.size)
    return left, top, picture.width - left, picture.height - top


def in_the_middle_of(original: Picture, area: float) -> Edit:
    """Only the middle is the marked picture's, and the rest is the original's."""

    def edit(picture: Picture, _: Draws) -> Picture:
        mixed, box = original.copy(), middle(picture, area)
        mixed.paste(picture.crop(box), box)
        return mixed

    return edit


def over(other: Picture, _: float) -> Edit:
    """A box of a random aspect and up to the whole area is kept, and another picture fills the rest."""

    def edit(picture: Picture, draws: Draws) -> Picture:
        area = picture.width * picture.height
        width = min(int((area * draws.uniform(0.25, 1.75)) ** 0.5), picture.width - 1)
        size = np.array([width, min(area // width, picture.height - 1)])
        corner = draws.integers(picture.size - size)
        mixed, box = other.resize(picture.size), (*corner.tolist(), *(corner + size).tolist())
        mixed.paste(picture.crop(box), box)
        return mixed

    return edit


def lettered(picture: Picture, _: Draws) -> Picture:
    copy, font = picture.copy(), ImageFont.load_default(0.15 * min(picture.size))
    ImageDraw.Draw(copy).text((0, picture.height / 2), "Lorem Ipsum", "red", font)
    return copy


def perspective(scale: float) -> Edit:
    """Each corner moves inwards by up to this share of half a side."""

    def edit(picture: Picture, draws: Draws) -> Picture:
        corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
        moved = corners + (1 - 2 * corners) * draws.uniform(0, scale / 2, (4, 2))
        start, end = ((each * picture.size).astype(np.float32) for each in (corners, moved))
        matrix = cv2.getPerspectiveTransform(start, end)
        return Image.fromarray(cv2.warpPerspective(np.asarray(picture), matrix, picture.size))

    return edit


def hue(turn: float) -> Edit:
    def edit(picture: Picture, _: Draws) -> Picture:
        colours = cv2.cvtColor(np.asarray(picture, np.float32) / 255, cv2.COLOR_RGB2HSV)
        colours[..., 0] = (colours[..., 0] + 360 * turn) % 360
        return Image.fromarray(
            (255 * cv2.cvtColor(colours, cv2.COLOR_HSV2RGB)).round().astype("u1")
        )

    return edit


def blur(size: int) -> Edit:
    sigma = 0.15 * size + 0.35
    return lambda x, _: Image.fromarray(cv2.GaussianBlur(np.asarray(x), (size, size), sigma))


def mixed(quality: int) -> Edit:
    cropped = edits.chain(marking.part(0.71**2), marking.brightness(0.5))
    return edits.chain(edits.compress("JPEG", quality), cropped)


def rows_for(
    original: Picture, other: Picture
) -> dict[str, tuple[Callable[..., Edit], Sequence[float]]]:
    """Each edit, and its strengths."""
    return {
        "only the middle marked, by area": (partial(in_the_middle_of, original), [0.5]),
        "collage": (partial(over, other), [1]),
        "centre crop, by area": (lambda area: lambda x, _: x.crop(middle(x, area)), [0.05]),
        "sharpness": (lambda f: lambda x, _: ImageEnhance.Sharpness(x).enhance(f), [0.25]),
        "lettering": (lambda _: lettered, [0.15]),
        "mirror": (lambda _: lambda x, _: ImageOps.mirror(x), [1]),
        "median filter": (marking.median_filter, [3, 5]),
        "rotation": (lambda angle: lambda x, _: x.rotate(angle), [5, 10, 30, 45, 90]),
        "resize, by side": (edits.resize, SIDES),
        "crop, by side": (lambda side: marking.part(side**2), SIDES),
        "perspective": (perspective, [step / 10 for step in range(1, 9)]),
        "brightness": (marking.brightness, FACTORS),
        "contrast": (lambda f: lambda x, _: ImageEnhance.Contrast(x).enhance(f), FACTORS),
        "hue": (hue, [step / 10 for step in range(-4, 6)]),
        "grey": (lambda _: edits.grey(), [1]),
        "JPEG": (partial(edits.compress, "JPEG"), range(40, 91, 10)),
        "blur, by kernel": (blur, [3, 5, 9, 13, 17]),
        "JPEG, crop and dimming": (mixed, [40, 60, 80]),
    }


def trial(index: int, each: marking.Marked, other: Picture) -> dict[str, list[list[bool]]]:
    """For each edit and strength, whether each method gave its whole payload."""
    bits, verify = (
        np.random.default_rng(index).integers(2, size=rivals.BITS),
        Verifier(each.key).verify,
    )
    theirs = {method: rivals.encode(each.original, bits.tolist(), method) for method in METHODS}
    ours, results = read_image(each.path), dict[str, list[list[bool]]]()
    for name, (make, strengths) in rows_for(each.original, other).items():
        for edit in map(make, strengths):
            payload = verify(edit(ours, np.random.default_rng(index))).payload
            assert payload in (None, each.payload)
            row = [payload is not None]
            for method, picture in theirs.items():
                copy = edit(picture, np.random.default_rng(index))
                row.append(bool((rivals.decode(copy, method) == bits).all()))
            results.setdefault(name, []).append(row)
    return results


def main(pictures: Path, photographs: Path, out: Path, log: Path) -> None:
    system.reuse_freed_memory()
    made = [
        each for each in marking.marked(pictures, photographs, out) if each.kind == "photographs"
    ]
    done = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    for index in range(len(done), len(made)):
        done.append(trial(index, made[index], made[index - 1].original))
        with log.open("a") as file:
            print(json.dumps(done[-1]), file=file)
    table = []
    for name, (_, strengths) in rows_for(made[0].original, made[0].original).items():
        counts = np.sum([each[name] for each in done], 0).T
        table.append([name, *(", ".join(map(str, each)) for each in (strengths, *counts))])
    terminal.print_table([f"Payloads of {len(done)}", "Strengths", "Ours", *METHODS], table)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
