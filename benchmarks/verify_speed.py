"""The time to verify a clean DDPM image from its file, beside a 50-step inversion of it.

python -m benchmarks.verify_speed
"""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks.corpus import MODEL
from benchmarks.timing import seconds
from gaussmarker import Key, Marker
from gaussmarker._common import terminal
from gaussmarker._common.images import read_image
from gaussmarker._common.pixels import to_pixels
from gaussmarker.generation.files import generate_files
from gaussmarker.pipelines import adapt, load_pipeline

COUNT = 8


def verify_singly(marker: Marker, paths: list[Path]) -> None:
    for path in paths:
        marker.verify(path)


def main(folder: Path) -> None:
    pipe, key = load_pipeline(MODEL), Key.generate()
    paths = [saved.path for saved in generate_files(Marker(pipe, key), folder, COUNT)]
    pixels, adapter = to_pixels([read_image(path) for path in paths]), adapt(pipe)
    jobs: dict[str, tuple[Callable[[], object], int, int]] = {
        "50-step inversion": (lambda: adapter.invert(pixels[:1], 50, 1), 1, 3),
        "whitening": (partial(verify_singly, Marker(pipe, key, restorer=False), paths), COUNT, 3),
        "restorer": (partial(verify_singly, Marker(pipe, key), paths), COUNT, 20),
    }
    times = {name: seconds(job, repeats) / count for name, (job, count, repeats) in jobs.items()}
    terminal.print_table(
        ["Per image", "ms", "times the restorer's"],
        ([name, f"{1e3 * t:.1f}", f"{t / times['restorer']:.0f}"] for name, t in times.items()),
    )


if __name__ == "__main__":
    terminal.quieten_libraries()
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
