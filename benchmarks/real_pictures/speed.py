"""The processor time to mark, check and verify real pictures, beside decoding them and other readers.

    python -m benchmarks.real_pictures.speed PICTURES

No large model runs here. So the image that needs no top-up is made by adding a key's marked field
faintly to the picture's pixels. It needs `invisible-watermark`, as `rivals` does.
"""

import itertools
import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from time import process_time

import torch
import torch.nn.functional as F
import typer
from PIL import Image

from benchmarks.real_pictures import fit, rivals
from benchmarks.timing import seconds
from gaussmarker import Key, Ledger, Marker
from gaussmarker._common import system, terminal
from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker.issuing.drafts import Mark
from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES
from gaussmarker.schemes.pilot.v2.noise.inject import inject
from gaussmarker.schemes.pilot.v2.reading.views import COLOURS
from gaussmarker.schemes.pilot.v2.scheme import SCHEME

# The added field's deviation, in 8-bit levels.
STRENGTH = 1.5
ROUNDS, SQUARE = 2, (1024, 1024)
DECODING, CHECKING = "decoding its PNG", "checking an image that needs no top-up"
FILES = "marked.png", "plain.png", "plain.jpg"


def as_if_generated(picture: Image.Image, key: Key) -> tuple[Image.Image, Mark]:
    made = inject(torch.randn(1, PLANES, GRID, GRID), key, None, b"", COLOURS.T)
    change = F.interpolate(made.noise, picture.size[::-1], mode="bicubic") * STRENGTH / 127.5
    return to_images(to_pixels([picture]) + change)[0], Mark(
        made.payloads[0], made.serials[0], b"", 2
    )


def processor_time(work: Callable[[], object]) -> float:
    start = process_time()
    work()
    return process_time() - start


def decode(path: Path) -> None:
    with Image.open(path) as image:
        image.load()


def version_2_times(picture: Image.Image, folder: Path, ledger: Ledger) -> dict[str, float]:
    """The jobs take turns, so that a busy machine slows them alike."""
    key, (marked, plain, jpeg) = Key.generate(), (folder / name for name in FILES)
    picture.save(plain)
    picture.save(jpeg, quality=92)
    marker, (generated, mark) = Marker(None, key), as_if_generated(picture, key)
    recording, customers = Marker(None, key, ledger=ledger), map(str, itertools.count())
    marked.write_bytes(marker.mark([plain]).files[0])
    assert marker.verify(marked).payload
    assert not marker.verify(plain).marked
    jobs: dict[str, Callable[[], object]] = {
        DECODING: partial(decode, plain),
        "marking and checking its JPEG": partial(marker.mark, [jpeg]),
        "the same, with a ledger": lambda: recording.mark(
            [jpeg], fields={"customer": next(customers)}
        ),
        "marking and checking its PNG": partial(marker.mark, [plain]),
        "verifying, marked and upright": partial(marker.verify, marked),
        "verifying, unmarked": partial(marker.verify, plain),
    }
    if SCHEME.meets_margin(generated, key, mark):
        jobs[CHECKING] = partial(SCHEME.meets_margin, generated, key, mark)
    rounds = [{name: processor_time(job) for name, job in jobs.items()} for _ in range(ROUNDS)]
    return {name: median(each[name] for each in rounds) for name in jobs}


def rival_times(picture: Image.Image) -> dict[str, float]:
    return {
        f"{method}, on pixels": seconds(partial(rivals.decode, picture, method), 3, process_time)
        for method in rivals.METHODS
    }


def main(folder: Path) -> None:
    terminal.quieten_libraries()
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    torch.set_num_threads(1)
    system.reuse_freed_memory()  # As the command does.
    pictures = [each.image for each in fit.usable_pictures(folder) if each.image.size == SQUARE]
    with (
        tempfile.TemporaryDirectory() as scratch,
        Ledger(Path(scratch, "db"), create=True) as ledger,
    ):
        rounds, rows = [version_2_times(picture, Path(scratch), ledger) for picture in pictures], []
        for name in max(rounds, key=len):
            pairs = ((each[name], each[name] / each[DECODING]) for each in rounds if name in each)
            taken, ratios = zip(*pairs, strict=True)
            rows.append(
                [name, f"{1e3 * median(taken):.0f}", f"{median(ratios):.1f} ({max(ratios):.1f})"]
            )
        others = rival_times(pictures[0])
    rows += [[name, f"{1e3 * taken:.0f}", ""] for name, taken in others.items()]
    terminal.print_table(
        [f"Of {len(pictures)} pictures", "Median ms", "Times decoding (most)"], rows
    )


if __name__ == "__main__":
    typer.run(main)
