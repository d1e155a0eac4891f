"""The three methods of `invisible-watermark` on the same pictures and edits as our marks.

    pip install --no-deps invisible-watermark PyWavelets onnxruntime
    python -m benchmarks.real_pictures.rivals PICTURES LOG

Each picture gets 32 random bits, the most that rivaGan holds. It counts as found if so many are
read right that chance would do as well once in a million. A run goes on from LOG.
"""

import json
import sys
from functools import cache
from importlib import import_module
from pathlib import Path
from time import process_time
from types import ModuleType
from typing import Any

import numpy as np
from PIL.Image import Image, fromarray
from scipy import stats

from benchmarks.real_pictures import fit, marking
from benchmarks.real_pictures.tallies import Outcome, shares
from gaussmarker._common import terminal
from gaussmarker.bench.dry_run import EDITS, FPR

BITS = 32
NEEDED = stats.binom.isf(FPR, BITS, 0.5) + 1
# Each is tried on every n-th picture, since rivaGan takes seconds a reading.
METHODS = {"dwtDct": 1, "dwtDctSvd": 1, "rivaGan": 4}
# It refuses a picture of less area.
LEAST_AREA = 256 * 256


@cache
def _library() -> ModuleType:
    library = import_module("imwatermark")
    library.WatermarkEncoder.loadModel()
    return library


def _bgr(picture: Image) -> np.ndarray:
    return np.ascontiguousarray(np.asarray(picture)[..., ::-1])


def encode(picture: Image, bits: list[int], method: str) -> Image:
    encoder = _library().WatermarkEncoder()
    encoder.set_watermark("bits", bits)
    return fromarray(encoder.encode(_bgr(picture), method)[..., ::-1])


def decode(picture: Image, method: str) -> np.ndarray:
    if picture.width * picture.height < LEAST_AREA:
        factor = (LEAST_AREA / picture.width / picture.height) ** 0.5
        picture = picture.resize(
            (int(picture.width * factor) + 1, int(picture.height * factor) + 1)
        )
    return np.asarray(_library().WatermarkDecoder("bits", BITS).decode(_bgr(picture), method))


def trial(index: int, picture: Image, method: str) -> dict[str, Any]:
    bits, start = np.random.default_rng([index, BITS]).integers(2, size=BITS), process_time()
    marked = encode(picture, bits.tolist(), method)
    seconds = process_time() - start if picture.size == (1024, 1024) else None
    copies = (edit(marked, np.random.default_rng(index)) for edit in EDITS.values())
    right = [int((decode(copy, method) == bits).sum()) for copy in copies]
    psnr = marking.psnr(picture, marked)
    return {"method": method, "index": index, "right": right, "psnr": psnr, "seconds": seconds}


def main(folder: Path, log: Path) -> None:
    pictures, columns = fit.usable_pictures(folder), []
    done = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    for method, stride in METHODS.items():
        own = [each for each in done if each["method"] == method]
        for index in range(stride * len(own), len(pictures), stride):
            own.append(trial(index, pictures[index].image, method))
            with log.open("a") as file:
                print(json.dumps(own[-1]), file=file)
        rows = np.array([each["right"] for each in own]).T
        columns.append([shares([Outcome(0, n >= NEEDED, n == BITS) for n in row]) for row in rows])
        psnr = np.mean([each["psnr"] for each in own])
        seconds = np.median([each["seconds"] for each in own if each["seconds"]])
        print(f"{method}: {len(own)} pictures, {psnr:.1f} dB, {seconds:.2f} s to mark 1024x1024.")
    terminal.print_table(["Found/payload, %", *METHODS], zip(EDITS, *columns, strict=True))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
