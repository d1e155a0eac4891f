"""How often a mark is found inside a screenshot or another larger file, and in a small crop.

    python -m benchmarks.real_pictures.regions PICTURES FITTED PHOTOGRAPHS MARKED [tuning]

FITTED and MARKED are the folders that `fit` and `marking` wrote. The generated pictures get dry
runs, as in `survival`, and the photographs carry real marks. Every file is a JPEG of quality 80.
"""

import io
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.Image import Image

from benchmarks.real_pictures import fit, marking
from benchmarks.screenshots import Files
from gaussmarker import Verifier
from gaussmarker._common import edits, system, terminal
from gaussmarker._common.images import encode_image, read_image
from gaussmarker.bench.dry_run import FPR
from gaussmarker.schemes.detector import Detector
from gaussmarker.schemes.dry_run import original_of
from gaussmarker.schemes.pilot.v2.noise.rebuilding import rebuild
from gaussmarker.types import Box
from gaussmarker.verification.regions.region import shared
from gaussmarker.verification.results import ImageReading
from gaussmarker.verification.search import Search

# Each row's kind of file, how many marks it holds, and whether its search is thorough.
ROWS = {
    "padded": ("padded", 1, False),
    "in a screenshot": ("screenshot", 1, False),
    "in a collage": ("collage", 1, False),
    "each of two in a screenshot": ("screenshot", 2, False),
    "each of two in a collage": ("collage", 2, False),
    "a photograph of a screen": ("screen", 1, True),
    "a quarter, rescaled": ("quarter", 1, True),
}


@dataclass(frozen=True)
class Source:
    picture: Image
    detectors: Sequence[Detector]
    payload: bytes


def dry_runs(pictures: Path, fitted: Path) -> Iterator[Source]:
    usable = fit.usable_pictures(pictures)
    for each in usable:
        rebuilt = rebuild(each.path, fit.directions_without(each, usable))
        original = original_of(
            rebuilt, fit.fold_restorer(fitted, fit.folds_of(usable)[each.family])
        )
        yield Source(each.image, [original.detector], original.payload)


def outcomes(
    sources: Sequence[Source], file: bytes, boxes: Sequence[Box], thorough: bool
) -> list[tuple[bool, bool]]:
    """For each source, whether its key's mark was reported at its place, and with its payload."""
    detectors = [detector for each in sources for detector in each.detectors]
    [reading] = Search(detectors, FPR, thorough=thorough)([io.BytesIO(file)])
    assert isinstance(reading, ImageReading)
    found = []
    for source, box in zip(sources, boxes, strict=True):
        own = [
            each for each in (reading, *reading.others) if each.key_id == source.detectors[0].key.id
        ]
        payloads = [each.payload for each in own if each.region and shared(each.region, box) > 0.8]
        assert set(payloads) <= {None, source.payload}
        found.append((bool(payloads), source.payload in payloads))
    return found


def measure(
    sources: Sequence[Source], others: Sequence[Image], files: Files, reported: bool
) -> list[str]:
    cells = []
    for name, (kind, count, thorough) in ROWS.items():
        results = []
        for index in terminal.track(range(0, len(sources), count), name, len(sources) // count):
            draws = np.random.default_rng([index, reported, *name.encode()])
            chosen = [sources[(index + step) % len(sources)] for step in range(count)]
            if kind == "quarter":
                image = edits.crop(0.25)(chosen[0].picture, draws)
                boxes = [(0, 0, *image.size)]
            else:
                image, boxes = files(
                    kind, [each.picture for each in chosen], others, draws, reported
                )
            results += outcomes(chosen, encode_image(image, "JPEG", quality=80), boxes, thorough)
        found, read = np.sum(results, 0)
        cells.append(f"{found} ({read}) of {len(results)}")
    return cells


def main(pictures: Path, fitted: Path, photographs: Path, marked: Path, reported: bool) -> None:
    system.reuse_freed_memory()
    made = [
        each for each in marking.marked(pictures, photographs, marked) if each.kind == "photographs"
    ]
    real = [
        Source(read_image(each.path), Verifier(each.key)._detectors, each.payload) for each in made
    ]
    dry = list(dry_runs(pictures, fitted))
    with Files() as files:
        columns = [
            measure(sources, [each.picture.reduce(2) for each in others], files, reported)
            for sources, others in ((dry, real), (real, dry))
        ]
    terminal.print_table(
        ["Found (payload)", "Dry runs", "Marked photographs"], zip(ROWS, *columns, strict=True)
    )


if __name__ == "__main__":
    first, second, third, fourth = map(Path, sys.argv[1:5])
    main(first, second, third, fourth, sys.argv[5:] != ["tuning"])
