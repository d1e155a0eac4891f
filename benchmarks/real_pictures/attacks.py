"""Removing and forging version 2 on purpose, by gradients through everything that is public.

    python -m benchmarks.real_pictures.attacks removal PICTURES FITTED
    python -m benchmarks.real_pictures.attacks pixel-removal PICTURES PHOTOGRAPHS MARKED
    python -m benchmarks.real_pictures.attacks forgery PICTURES PHOTOGRAPHS MARKED

FITTED and MARKED are the folders that `fit` and `marking` wrote. Removal is by dry runs, as in
`survival`. It attacks every third picture, beginning with the second, since the defence was tuned on
those that begin with the first. Pixel removal attacks every third file that `mark` wrote.
Forgery copies the marks of real keys onto photographs, and verifies those with the ledger.
"""

from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import typer
from PIL import ImageOps

from benchmarks.real_pictures import fit, marking
from benchmarks.real_pictures.tallies import KEYS, Outcome, shares
from gaussmarker import Key, Ledger, Marker, Verifier, find_images
from gaussmarker._common import system, terminal
from gaussmarker._common.images import read_image
from gaussmarker.bench.attacks import steering
from gaussmarker.bench.attacks.catalogue import FORGERY_PSNR, REMOVAL_PSNRS
from gaussmarker.bench.dry_run import search_for
from gaussmarker.schemes import registry
from gaussmarker.schemes.dry_run import original_of
from gaussmarker.schemes.pilot.v2.noise.rebuilding import rebuild
from gaussmarker.verification.results import ImageReading

COLLECTED, COVERS, SIDE = (1, 4, 16), 3, 768
# A mark in the pixels is itself this faint, so fainter changes are tried on it too.
PIXEL_PSNRS = *REMOVAL_PSNRS, 48
app = typer.Typer(callback=system.reuse_freed_memory)


def public() -> steering.Steerable:
    """The detector that anyone can run. Its estimates do not depend on its key."""
    [detector] = registry.scheme("pilot", 2).detectors(None, Key.generate(), None)
    assert isinstance(detector, steering.Steerable)
    return detector


def print_removal(table: dict[int, list[Outcome]], psnrs: dict[int, list[float]]) -> None:
    rows = (
        [str(psnr), f"{np.mean(psnrs[psnr]):.1f}", shares(row), str(sum(r.wrong for r in row))]
        for psnr, row in table.items()
    )
    terminal.print_table(["Allowed dB", "Measured", "Found/payload, %", "Wrong"], rows)


@app.command()
def removal(folder: Path, fitted: Path) -> None:
    pictures, table = fit.usable_pictures(folder), defaultdict[int, list[Outcome]](list)
    psnrs = defaultdict[int, list[float]](list)
    for picture in pictures[1::3]:
        rebuilt = rebuild(picture.path, fit.directions_without(picture, pictures))
        restorer = fit.fold_restorer(fitted, fit.folds_of(pictures)[picture.family])
        originals = [original_of(rebuilt, restorer, key) for key in range(KEYS)]
        for psnr in REMOVAL_PSNRS:
            attacked = steering.remove(public(), picture.image, psnr)
            psnrs[psnr].append(marking.psnr(picture.image, attacked))
            for key, original in enumerate(originals):
                [reading] = search_for([original])([attacked])
                assert isinstance(reading, ImageReading)
                table[psnr].append(Outcome.of(key, reading, original.payload))
    print_removal(table, psnrs)


@app.command()
def pixel_removal(folder: Path, photographs: Path, out: Path) -> None:
    made = list(marking.marked(folder, photographs, out))
    table, psnrs = defaultdict[int, list[Outcome]](list), defaultdict[int, list[float]](list)
    for each in made[1::3]:
        picture, verifier = read_image(each.path), Verifier(each.key)
        for psnr in PIXEL_PSNRS:
            attacked = steering.remove(public(), picture, psnr)
            psnrs[psnr].append(marking.psnr(picture, attacked))
            key = marking.KEYS.index(each.key)
            table[psnr].append(Outcome.of(key, verifier.verify(attacked), each.payload))
    print_removal(table, psnrs)


@app.command()
def forgery(folder: Path, photographs: Path, out: Path) -> None:
    made = [each for each in marking.marked(folder, photographs, out) if each.kind == "generated"]
    paths, counts = list(find_images([photographs])), defaultdict[int, Counter[str]](Counter)
    with Ledger(out / "ledger.db") as ledger:
        for number, key in enumerate(marking.KEYS):
            known = [read_image(each.path) for each in made if each.key == key]
            more = [each.original for each in made if each.key != key][number::2]
            more = [ImageOps.contain(each, (SIDE, SIDE)) for each in more]
            known += (
                Marker(None, key, ledger=ledger).mark(more[: COLLECTED[-1] - len(known)]).images
            )
            verifier = Verifier(key, ledger=ledger)
            detector = public()
            for count in COLLECTED:
                shared = steering.shared_by(detector, known[:count])
                for path in paths[number::KEYS][:COVERS]:
                    cover = ImageOps.contain(read_image(path), (SIDE, SIDE))
                    reading = verifier.verify(steering.forge(detector, cover, shared, FORGERY_PSNR))
                    counts[count].update(
                        tried=1,
                        found=reading.marked,
                        payload=bool(reading.payload),
                        named=bool(reading.record),
                        different_content=reading.match == "different_content",
                    )
    rows = ([str(count), *(str(int(n)) for n in row.values())] for count, row in counts.items())
    terminal.print_table(["Images collected", *counts[1]], rows)


if __name__ == "__main__":
    app()
