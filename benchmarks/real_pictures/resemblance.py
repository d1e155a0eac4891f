"""Whether a copy that has lost its mark resembles its record among 100,000, and a stranger none.

    python -m benchmarks.real_pictures.resemblance PICTURES PHOTOGRAPHS OTHERS

The first two arguments are those of `marking`, and those pictures are marked and sought. The rest
of the ledger is random views of the photographs in OTHERS, on which the look-up was tuned. The
strangers are random views of the pictures that are sought, so they show parts of recorded ones.
"""

import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from benchmarks.real_pictures.attacks import public
from benchmarks.real_pictures.marking import KEYS, originals, then_jpeg, within
from gaussmarker import Ledger, Marker, Record, Verifier, find_images
from gaussmarker._common import edits, system, terminal
from gaussmarker._common.images import read_image
from gaussmarker.bench.attacks import steering
from gaussmarker.ledger import fingerprint

RECORDS, STRANGERS, BATCH = 100_000, 2_000, 5_000
SOURCE_SIDE, ATTACK_PSNR = 256, 35
# A view's side, as a share of its photograph's shorter one.
VIEW_SIDES = 0.3, 0.7


def views(pictures: Sequence[Image.Image], seed: int) -> Iterator[Image.Image]:
    """Endless squares of a fingerprint's size, each cut at a random place, size and angle."""
    sources = [np.asarray(within(each, SOURCE_SIDE)) for each in pictures]
    draws, side = np.random.default_rng(seed), 2 * fingerprint.SIDE
    while True:
        source = sources[draws.integers(len(sources))]
        size = np.array(source.shape[1::-1])
        cut = draws.uniform(*VIEW_SIDES) * size.min()
        centre = draws.uniform(0.7 * cut, size - 0.7 * cut)
        matrix = cv2.getRotationMatrix2D(centre, draws.uniform(0, 360), side / cut)
        matrix[:, 2] += side / 2 - centre
        yield Image.fromarray(cv2.warpAffine(source, matrix, (side, side))).reduce(2)


def fill(ledger: Ledger, like: Record, others: Sequence[Image.Image]) -> None:
    records = (
        like.model_copy(update={"id": f"{number:032x}", "fingerprint": fingerprint.of_cells(view)})
        for number, view in zip(range(RECORDS - ledger.count()), views(others, 0), strict=False)
    )
    while batch := list(islice(records, BATCH)):
        ledger.add(batch)


def copies(picture: Image.Image, index: int) -> Iterator[tuple[str, Image.Image]]:
    draws = np.random.default_rng(index)
    yield "150 pixels, JPEG 70", then_jpeg(edits.shrink_to(150), 70)(picture, draws)
    if index % 3 == 1:  # An attack is slow.
        attacked = steering.remove(public(), within(picture, 512), ATTACK_PSNR)
        if not Verifier(KEYS[0]).verify(attacked).marked:
            yield f"its mark removed at {ATTACK_PSNR} dB", attacked


def main(pictures: Path, photographs: Path, others: Path) -> None:
    system.reuse_freed_memory()
    sought = [each for *_, each in originals(pictures, photographs)]
    right, seconds = defaultdict[str, list[bool]](list), []
    with tempfile.TemporaryDirectory() as folder, Ledger(Path(folder, "db"), create=True) as ledger:

        def likeliest(picture: Image.Image) -> str | None:
            start = time.process_time()
            found = ledger.resembling(picture)
            seconds.append(time.process_time() - start)
            return found[0].id if found else None

        marker = Marker(None, KEYS[0], ledger=ledger)
        made = [marker.mark([each])[0] for each in sought]
        fill(ledger, made[0].records[0], [read_image(each) for each in find_images([others])])
        for index, issued in enumerate(made):
            for name, copy in copies(issued.image, index):
                right[name].append(likeliest(copy) == issued.records[0].id)
        for view in islice(views(sought, 1), STRANGERS):
            right["a stranger, which is to resemble none"].append(likeliest(view) is None)
    rows = ([name, f"{sum(row)} of {len(row)}"] for name, row in right.items())
    terminal.print_table([f"Among {RECORDS:,} records", "Right"], rows)
    median, slow, most = 1e3 * np.percentile(seconds, [50, 99, 100])
    print(f"CPU ms a look-up: median {median:.1f}, 99th percentile {slow:.1f}, most {most:.1f}.")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
