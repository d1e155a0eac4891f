"""Version 2 with real keys: generate, save, and verify with no model. Then its noise and variety.

    python -m benchmarks.end_to_end runs/end-to-end

The keys are drawn afresh for each folder. Its images are kept, and are read afresh by every run.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from pkgutil import resolve_name
from statistics import median
from typing import Any

import numpy as np
import scipy.stats
import torch

from benchmarks.corpus import Group, group, saved_key
from gaussmarker import Key, Verifier, embed
from gaussmarker._common import terminal
from gaussmarker._common.images import read_image
from gaussmarker.bench import quality
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.types import Size, shape_text

MODEL, KEYS = "data/small-latent", 4
REQUEST: dict[str, Any] = {
    "prompt": "a cat",
    "num_inference_steps": 4,
    "guidance_scale": 1,
    "top_up": False,
}
# How many images each key marks. The first size's also serve to measure variety.
SIZES = {Size(512, 512): 16, Size(768, 512): 6, Size(1024, 1024): 4}
# The exactly known denoisers go no larger than this.
EXACT_SIZE, EXACT_COUNT = Size(512, 512), 5
NOISES = {"sd": (4, 64, 64), "sdxl": (4, 104, 152), "flux": (16, 128, 128)}
DRAWS = 32


def readings_row(name: str, groups: Sequence[Group]) -> list[str]:
    pairs = [
        (Verifier(each.key).verify(path), bytes.fromhex(payload or ""))
        for each in groups
        for path, payload in zip(each.paths, each.payloads, strict=True)
    ]
    scores = [reading.score for reading, _ in pairs]
    counts = (
        len(pairs),
        sum(reading.marked for reading, _ in pairs),
        sum(reading.payload == true for reading, true in pairs),
        sum(reading.payload not in (None, true) for reading, true in pairs),
    )
    return [name, *map(str, counts), f"{median(scores):.0f}", f"{min(scores):.0f}"]


def groups_of(
    pipe: object, folder: Path, keys: Sequence[Key], size: Size, count: int
) -> list[Group]:
    return [
        group(pipe, folder / f"{size}-{index}", count, key, **REQUEST, **size._asdict())
        for index, key in enumerate(keys)
    ]


def exact_rows(folder: Path, keys: Sequence[Key]) -> Iterator[list[str]]:
    for name in resolve_name("tests.pipelines.tiny:ADAPTERS"):
        pipe = resolve_name("tests.pipelines.exact:exact")(name)
        groups = groups_of(pipe, folder / name, keys, EXACT_SIZE, EXACT_COUNT)
        yield readings_row(f"exact {name}, {EXACT_SIZE}", groups)


def noise_row(space: str, shape: tuple[int, int, int]) -> list[str]:
    """Each draw has a key of its own, since it is over keys that marked noise is Gaussian."""
    noise = torch.cat(
        [embed(torch.randn(1, *shape), Key.generate(), space=space).noise for _ in range(DRAWS)]
    )
    channels = noise.transpose(0, 1).flatten(1).double().numpy()
    moments = (
        channels.mean(1),
        channels.var(1) - 1,
        scipy.stats.skew(channels, axis=1),
        scipy.stats.kurtosis(channels, axis=1),
    )
    errors = np.sqrt(np.array([1, 2, 6, 24]) / channels.shape[1])
    worst = np.abs(moments).max(1)
    smallest_p = min(scipy.stats.kstest(each, "norm").pvalue for each in channels)
    cells = (
        f"{value:.4f} ({value / error:.1f})" for value, error in zip(worst, errors, strict=True)
    )
    return [f"{space}, {shape_text(shape)}", *cells, f"{smallest_p:.3f}"]


def variety_row(name: str, made: Group) -> list[str]:
    images = [read_image(path) for path in made.paths]
    variety = quality.variety(quality.features(images).double().numpy())
    likeness = quality.pixel_likeness([image.reduce(2) for image in images])
    interval = f"{variety.value:.3f} ({variety.low:.3f} to {variety.high:.3f})"
    return [name, interval, *(f"{value:.3f}" for value in likeness)]


def main(folder: Path) -> None:
    terminal.quieten_libraries()
    folder.mkdir(parents=True, exist_ok=True)
    keys = [saved_key(folder / f"{index}.key") for index in range(KEYS)]
    model = LazyPipeline(MODEL)
    made = {size: groups_of(model, folder, keys, size, count) for size, count in SIZES.items()}
    rows = [readings_row(f"{MODEL}, {size}", groups) for size, groups in made.items()]
    headers = ["Pipeline", "Images", "Found", "Payload", "Wrong", "Median -ln p", "Least"]
    terminal.print_table(headers, [*rows, *exact_rows(folder, keys)])

    print("\nThe worst channel's distance from a unit Gaussian's, and that in standard errors:")
    headers = ["Marked noise", "Mean", "Variance", "Skew", "Kurtosis", "Least KS p"]
    terminal.print_table(headers, [noise_row(*each) for each in NOISES.items()])

    size, count = next(iter(SIZES.items()))
    plain = group(model, folder / "plain", count, keys[0], mark=False, **REQUEST, **size._asdict())
    sets = {"unmarked": plain} | {f"key {i + 1}": each for i, each in enumerate(made[size])}
    print(f"\nSets of {count} images of one prompt, at {size}:")
    headers = ["Images", "DINOv2 variety", "Pixel correlation", "At the best shift"]
    terminal.print_table(headers, [variety_row(*each) for each in sets.items()])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
