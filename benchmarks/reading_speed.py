"""The processor time to verify real pictures with no model, beside decoding them and other readers.

    python -m benchmarks.reading_speed PICTURES

No large model runs here, so the marked copy is made by adding a key's marked field faintly to the
picture's pixels. It needs `invisible-watermark`, as `real_pictures.rivals` does.
"""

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
from gaussmarker import Key, Verifier
from gaussmarker._common import system, terminal
from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES
from gaussmarker.schemes.pilot.v2.noise.inject import inject
from gaussmarker.schemes.pilot.v2.reading.views import COLOURS

# The added field's deviation, in 8-bit levels.
STRENGTH = 1.5
ROUNDS, SQUARE = 3, (1024, 1024)
DECODING = "decoding the marked file"


def marked_copy(picture: Image.Image, key: Key) -> Image.Image:
    field = inject(torch.randn(1, PLANES, GRID, GRID), key, None, b"", COLOURS.T).noise
    change = F.interpolate(field, picture.size[::-1], mode="bicubic") * STRENGTH / 127.5
    return to_images(to_pixels([picture]) + change)[0]


def processor_time(work: Callable[[], object]) -> float:
    start = process_time()
    work()
    return process_time() - start


def decode(path: Path) -> None:
    with Image.open(path) as image:
        image.load()


def version_2_times(picture: Image.Image, folder: Path) -> dict[str, float]:
    """The jobs take turns, so that a busy machine slows them alike."""
    key, marked, plain = Key.generate(), folder / "marked.png", folder / "plain.png"
    marked_copy(picture, key).save(marked)
    picture.save(plain)
    verify = Verifier(key).verify
    assert verify(marked).payload
    assert not verify(plain).marked
    jobs: dict[str, Callable[[], object]] = {
        DECODING: partial(decode, marked),
        "Verifier, marked and upright": partial(verify, marked),
        "Verifier, unmarked": partial(verify, plain),
    }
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
    with tempfile.TemporaryDirectory() as scratch:
        rounds, rows = [version_2_times(picture, Path(scratch)) for picture in pictures], []
        for name in rounds[0]:
            taken, ratios = zip(*((r[name], r[name] / r[DECODING]) for r in rounds), strict=True)
            rows.append(
                [name, f"{1e3 * median(taken):.0f}", f"{median(ratios):.1f} ({max(ratios):.1f})"]
            )
        others = rival_times(pictures[0])
    rows += [[name, f"{1e3 * taken:.0f}", ""] for name, taken in others.items()]
    terminal.print_table(
        [f"Of {len(pictures)} PNG files", "Median ms", "Times decoding (most)"], rows
    )


if __name__ == "__main__":
    typer.run(main)
