"""What version 2 survives on real models' pictures, by dry runs from saved files.

    python -m benchmarks.real_pictures.survival PICTURES FITTED [--whitening | --autoencoder] [--every N]

FITTED is the folder that `fit` wrote. Each picture is read with directions and a restorer that were
fitted without its family, under each of eight keys. Copies are kept in FITTED, and are made only once.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import torch
import typer
from PIL.Image import Image, Resampling

from benchmarks.real_pictures import fit
from benchmarks.real_pictures.marking import BY_HAND
from benchmarks.real_pictures.tallies import KEYS, Outcome, shares
from gaussmarker._common import edits, system, terminal
from gaussmarker._common.devices import best_dtype
from gaussmarker._common.images import read_image
from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker.bench.dry_run import EDITS, search_for
from gaussmarker.pipelines.comfyui import Draw
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dry_run import original_of
from gaussmarker.schemes.pilot.v2.noise.rebuilding import rebuild
from gaussmarker.types import Size
from gaussmarker.verification.results import ImageReading

AUTOENCODER = "stabilityai/sd-vae-ft-mse"
SMALL_AREA = 512 * 512


@cache
def _autoencoder() -> Callable[[torch.Tensor], torch.Tensor]:
    from gaussmarker.pipelines.autoencoders import load_autoencoder

    return load_autoencoder(AUTOENCODER)


def round_trip(image: Image, draws: np.random.Generator) -> Image:
    """At the area of 512×512, as Stable Diffusion 1.5 would. That is harsher than at full size."""
    image = edits.resize(min(1, (SMALL_AREA / image.width / image.height) ** 0.5))(image, draws)
    with torch.autocast("cpu", enabled=best_dtype(torch.device("cpu")) == torch.bfloat16):
        return to_images(_autoencoder()(to_pixels([image])))[0]


def turned_whole(image: Image, draws: np.random.Generator) -> Image:
    return image.rotate(draws.uniform(0, 360), Resampling.BICUBIC, expand=True, fillcolor="white")


def strip(image: Image, draws: np.random.Generator) -> Image:
    """Half the area, at a random aspect and place."""
    share = draws.uniform(0.5, 1)
    width, height = round(image.width * share), round(image.height * 0.5 / share)
    left, top = draws.integers([image.width - width + 1, image.height - height + 1]).tolist()
    return image.crop((left, top, left + width, top + height))


ROWS: dict[str, edits.Edit] = {
    **EDITS,
    "rotated, with its corners kept": turned_whole,
    "crop to 50% at any aspect": strip,
    **BY_HAND,
}
ROUND_TRIP = "512 pixels, then Stable Diffusion's VAE"


def saved_copy(picture: fit.Picture, name: str, folder: Path) -> Path:
    """A PNG file, so that what an edit has left is kept exactly."""
    path = folder / "copies" / picture.path.stem / f"{name.replace('/', ' ')}.png"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        draws = np.random.default_rng([picture.seed, *name.encode()])
        edit = ROWS.get(name, round_trip)
        edit(picture.image, draws).save(path.with_suffix(".part"), "PNG", compress_level=1)
        path.with_suffix(".part").replace(path)
    return path


def main(
    folder: Path, fitted: Path, whitening: bool = False, autoencoder: bool = False, every: int = 1
) -> None:
    """The round trip takes a minute a picture, so it is a run of its own. `every` thins them."""
    system.reuse_freed_memory()
    pictures, names = fit.usable_pictures(folder), [ROUND_TRIP] if autoencoder else ROWS
    folds, table = fit.folds_of(pictures), dict[str, list[tuple[Outcome, bool, float]]]()
    for picture in terminal.track(pictures[::every], "Dry runs", len(pictures[::every])):
        rebuilt = rebuild(picture.path, fit.directions_without(picture, pictures))
        restorer: RestorerChoice = (
            False if whitening else fit.fold_restorer(fitted, folds[picture.family])
        )
        noise = Draw(picture.seed + 1, Size(*picture.image.size), 1).noise(len(rebuilt.noise))[0]
        originals = [original_of(rebuilt, restorer, key) for key in range(1 if whitening else KEYS)]
        runs = [(name, originals, read_image(saved_copy(picture, name, fitted))) for name in names]
        other = original_of(replace(rebuilt, noise=noise), restorer)
        is_small = picture.image.width * picture.image.height <= SMALL_AREA
        for name, keyed, copy in [*runs, ("another seed", [other], picture.image)]:
            for key, original in enumerate(keyed):
                [reading] = search_for([original])([copy])
                assert isinstance(reading, ImageReading)
                outcome = Outcome.of(key, reading, original.payload)
                table.setdefault(name, []).append((outcome, is_small, reading.score))
    rows = []
    for name, results in table.items():
        outcomes, _, scores = zip(*results, strict=True)
        small = [outcome for outcome, is_small, _ in results if is_small]
        wrong = sum(each.wrong for each in outcomes)
        rows.append([name, shares(outcomes), shares(small), str(wrong), f"{np.median(scores):.0f}"])
    terminal.print_table(["Found/payload, %", "All", "512x512", "Wrong", "Median -ln p"], rows)


if __name__ == "__main__":
    typer.run(main)
