"""How often version 2's whole search gives a small p-value to a key that marked nothing.

    python -m benchmarks.real_pictures.false_alarms PICTURES LOG [PAIRS]

Each pair is a new key, and a real picture or a random crop of one. LOG gets a line for each pair,
and a run goes on from it.
"""

import sys
from itertools import count
from pathlib import Path

import numpy as np

from gaussmarker import Key, find_images
from gaussmarker._common import system, terminal
from gaussmarker._common.images import read_image
from gaussmarker.schemes import registry
from gaussmarker.types import Size

RATES = 0.1, 0.03, 0.01, 0.003, 0.001
# A picture's estimate does not depend on the key, so it is made once for this many.
KEYS_A_PICTURE = 50


def measure(paths: list[str], log: Path, pairs: int) -> list[float]:
    done = [float(line) for line in log.read_text().split()] if log.exists() else []
    scheme = registry.scheme("pilot", 2)
    with log.open("a") as file:
        for group in count(len(done) // KEYS_A_PICTURE):
            if len(done) >= pairs:
                break
            draws, picture = np.random.default_rng(group), read_image(paths[group % len(paths)])
            if group >= len(paths):
                size = (draws.uniform(0.3, 1, 2) * picture.size).astype(int)
                corner = draws.integers(picture.size - size + 1)
                picture = picture.crop((*corner.tolist(), *(corner + size).tolist()))
            keys = [Key(secret=draws.bytes(32), version=2) for _ in range(KEYS_A_PICTURE)]
            detectors = [scheme.detectors(None, key, None)[0] for key in keys]
            [scaling] = detectors[0].scalings(Size(*picture.size))
            scaled = scaling.fit(picture)
            [estimate] = detectors[0].estimate([scaled])
            for detector in detectors[len(done) % KEYS_A_PICTURE :]:
                *_, evidence = detector.search(estimate, scaled, scaling.canvas, max(RATES))
                done.append(evidence.p_value)
                print(evidence.p_value, file=file, flush=True)
    return done


def print_shares(p_values: list[float]) -> None:
    print(f"{len(p_values):,} tried; the smallest p-value is {min(p_values):.2g}.")
    rows = [[f"{rate:g}", f"{np.mean(np.array(p_values) <= rate):.5f}"] for rate in RATES]
    terminal.print_table(["α", "Share with p ≤ α"], rows)


def main(folder: Path, log: Path, pairs: int = 20_000) -> None:
    system.reuse_freed_memory()
    print_shares(measure(list(find_images([folder])), log, pairs))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), *map(int, sys.argv[3:]))
