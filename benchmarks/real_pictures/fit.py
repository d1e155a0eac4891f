"""Fit version 2's directions and restorer on real models' pictures.

    python -m benchmarks.real_pictures.fit PICTURES OUT

PICTURES holds PNG files from comfyanonymous/ComfyUI_examples, and an `images.csv` with each one's
`file`, `family`, `space`, `channels`, `seed` and `kind`. OUT gets the two files that ship, and for
each fold a restorer that has not seen that fold's families. What OUT already holds is kept.
"""

import csv
import json
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from PIL.Image import Image
from torch import Tensor

from gaussmarker._common import terminal
from gaussmarker._common.images import read_image
from gaussmarker._common.train_loop import TrainContext
from gaussmarker.pipelines.comfyui import Draw
from gaussmarker.schemes.pilot.v2.layout import PLANES
from gaussmarker.schemes.pilot.v2.noise import directions
from gaussmarker.schemes.pilot.v2.noise.projection import on_grid, project
from gaussmarker.schemes.pilot.v2.noise.training import FieldTrainConfig, train_field_restorer
from gaussmarker.schemes.pilot.v2.reading import restorer
from gaussmarker.schemes.pilot.v2.reading.views import observe, scaled_for_reading
from gaussmarker.types import Size

SOURCE = "comfyanonymous/ComfyUI_examples at f9431bb"
USABLE = "whole", "second pass"
FOLDS = 3


@dataclass(frozen=True)
class Picture:
    path: Path
    family: str
    space: str
    channels: int
    seed: int

    @cached_property
    def image(self) -> Image:
        return read_image(self.path)

    @cached_property
    def noise(self) -> Tensor:
        return Draw(self.seed, Size(*self.image.size), 1).noise(self.channels)[0]

    @cached_property
    def pair(self) -> tuple[Tensor, Tensor]:
        return on_grid(self.noise), observe(scaled_for_reading(self.image))[PLANES:]


def usable_pictures(folder: Path) -> list[Picture]:
    with open(folder / "images.csv", newline="") as file:
        return [
            Picture(
                folder / row["file"],
                row["family"],
                row["space"],
                int(row["channels"]),
                int(row["seed"]),
            )
            for row in csv.DictReader(file)
            if row["kind"] in USABLE
        ]


def directions_from(pictures: Sequence[Picture]) -> dict[str, Tensor]:
    return {
        space: directions.fit_directions(each.pair for each in pictures if each.space == space)
        for space in sorted({each.space for each in pictures})
    }


def directions_without(picture: Picture, pictures: Sequence[Picture]) -> dict[str, Tensor]:
    """Fitted without its family; or, where its space has no other, without its seed."""
    others = [each for each in pictures if each.family != picture.family]
    if not any(each.space == picture.space for each in others):
        others = [each for each in pictures if each.seed != picture.seed]
    return directions_from(others)


def folds_of(pictures: Sequence[Picture]) -> dict[str, int]:
    """Each family's fold. The largest go first, each into the fold that is smallest so far."""
    folds, sizes = {}, [0] * FOLDS
    for family, count in Counter(each.family for each in pictures).most_common():
        folds[family] = fold = sizes.index(min(sizes))
        sizes[fold] += count
    return folds


def fold_restorer(out: Path, fold: int) -> Path:
    return out / f"without-fold-{fold}.safetensors"


def train(pictures: Sequence[Picture], path: Path) -> None:
    if not path.exists():
        spaces = directions_from(pictures)
        pairs = [(each.image, project(each.noise, spaces[each.space])) for each in pictures]
        context = TrainContext(path.with_suffix(".work"), terminal.track, terminal.note)
        train_field_restorer(pairs, SOURCE, path, FieldTrainConfig(), context)


def main(folder: Path, out: Path) -> None:
    pictures = usable_pictures(folder)
    out.mkdir(parents=True, exist_ok=True)
    spaces = {
        name: rows.double().round(decimals=4).tolist()
        for name, rows in directions_from(pictures).items()
    }
    content = {
        "format": "gaussmarker-directions",
        "version": 1,
        "fitted_on": SOURCE,
        "spaces": spaces,
    }
    (out / directions.SHIPPED).write_text(json.dumps(content) + "\n")
    train(pictures, out / restorer.SHIPPED)
    folds = folds_of(pictures)
    for fold in range(FOLDS):
        train([each for each in pictures if folds[each.family] != fold], fold_restorer(out, fold))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
