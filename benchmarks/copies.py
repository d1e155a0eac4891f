"""What `mark`'s copies cost: the size of a JPEG's, and the time and memory that large ones take.

    python -m benchmarks.copies PHOTOGRAPHS

PHOTOGRAPHS is a folder of JPEG files. The large pictures are mosaics of them, at quality 90.
"""

import math
import os
import subprocess
import sys
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from statistics import median
from time import process_time

import pyvips
import torch
from PIL import Image

from gaussmarker import Key, Ledger, Marker, find_images
from gaussmarker._common import system
from gaussmarker._common.images import encode_image, read_image

KEY = Key(secret=bytes(32))
TILE = 1024


def print_sizes(paths: list[str]) -> None:
    marker, pictures = Marker(None, KEY), [read_image(path) for path in paths]
    sets = {"as they are": [Path(path).read_bytes() for path in paths]}
    for quality in 60, 80:
        sets[f"at quality {quality}"] = [encode_image(x, "JPEG", quality=quality) for x in pictures]
    for name, files in sets.items():
        with warnings.catch_warnings(action="ignore"):
            copies = marker.mark(files)
        ratios = [len(copy.file) / len(file) for copy, file in zip(copies, files, strict=True)]
        print(f"{len(files)} JPEGs {name}: {median(ratios):.2f} times the size,", end=" ")
        print(f"at most {max(ratios):.2f}; {sum(map(bool, copies.problems))} faint")


def mosaic(paths: list[str], size: tuple[int, int], out: Path) -> Path:
    tiles = cycle([read_image(path).resize((TILE, TILE)) for path in paths])
    whole = Image.new("RGB", size)
    for top in range(0, size[1], TILE):
        for left in range(0, size[0], TILE):
            whole.paste(next(tiles), (left, top))
    whole.save(out, quality=90)
    return out


def seconds(work: Callable[[], object]) -> float:
    """Of the processor, over all threads: the least of three runs."""
    times = []
    for _ in range(3):
        start = process_time()
        work()
        times.append(process_time() - start)
    return min(times)


def print_times(name: str, data: bytes, marker: Marker) -> None:
    options = {"Q": 90, "subsample_mode": "on"}  # As the source is.
    copying = seconds(lambda: pyvips.Image.new_from_buffer(data, "").jpegsave_buffer(**options))
    marking = seconds(lambda: marker.mark([data], fields={"time": str(process_time())}))
    print(f"{name}: marked in {marking:.2f} s, and copied by libvips in {copying:.2f} s")


def peak_mb(*arguments: object) -> int:
    """Of the command, in a process of its own."""
    program = "from gaussmarker.cli import main; main()"
    command = [sys.executable, "-c", program, *map(str, arguments)]
    child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    assert status == 0, "A picture was not marked, or its mark was not found."
    return math.ceil(usage.ru_maxrss * 1024 / 1e6)


def main(photographs: str, folder: Path) -> None:
    paths = list(find_images([photographs]))
    KEY.save(folder / "key")
    using = "--key", folder / "key", "--ledger", folder / "ledger.db"
    # A child's peak starts from its parent's, so nothing large is held here until they have run.
    for name, size in ("24", (6000, 4000)), ("159", (15400, 10300)):
        source = folder / f"{name}.jpg"
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(mosaic, paths, size, source).result()
        print(
            f"Marking {name} megapixels: {peak_mb('mark', *using, source, '--out', folder / 'out')} MB"
        )
    print(f"Verifying five of those: {peak_mb('verify', *using, *[folder / 'out/159.jpg'] * 5)} MB")
    system.reuse_freed_memory()
    torch.set_num_threads(1)
    plain = (folder / "24.jpg").read_bytes()
    profiled = pyvips.Image.new_from_buffer(plain, "").jpegsave_buffer(
        Q=90, subsample_mode="on", profile="p3"
    )
    with Ledger(folder / "other.db", create=True) as ledger:
        for name, data in ("24 megapixels", plain), ("With a colour profile", profiled):
            print_times(name, data, Marker(None, KEY, ledger=ledger))
    print_sizes(paths)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(sys.argv[1], Path(temporary))
