"""The `pilot` scheme on the DDPM, from saved files: detection, payloads and false alarms.

python -m benchmarks.pilot_images runs/pilot
"""

from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer
from PIL import Image

from benchmarks import negatives
from benchmarks.corpus import MODEL, Corpus, Group, cached, corpus
from gaussmarker import Key, Marker
from gaussmarker._common import edits, terminal
from gaussmarker._common.images import read_image
from gaussmarker.pipelines import load_pipeline
from gaussmarker.verification.verifier import verify_files

EDITS = {
    "clean": edits.clean(),
    "mirrored": edits.mirror(),
    "rotated 75°": edits.rotate(75),
    "corner crop to 75%": edits.crop(0.75, corner=True),
    "JPEG 75": edits.compress("JPEG", 75),
    "blur σ 1": edits.blur(1),
    "JPEG 25": edits.compress("JPEG", 25),
    "noise σ 0.05": edits.noise(0.05),
}
Verifier = Callable[[Key], Marker]


def save_all(images: Iterable[Image.Image], folder: Path) -> list[str]:
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for index, image in enumerate(images):
        paths.append(str(folder / f"{index}.png"))
        image.save(paths[-1])
    return paths


def verified(marker: Marker, paths: list[str]) -> list[dict[str, Any]]:
    return [result.as_json() for result in verify_files(marker.verify_all, paths)]


def survival(
    verifier: Verifier, groups: list[Group], edit: edits.Edit, folder: Path
) -> dict[str, int]:
    draws = np.random.default_rng(0)
    pairs: list[tuple[dict[str, Any], str | None]] = []
    for index, group in enumerate(groups):
        edited = save_all((edit(read_image(p), draws) for p in group.paths), folder / str(index))
        pairs += zip(verified(verifier(group.key), edited), group.payloads, strict=True)
    return {
        "images": len(pairs),
        "detected": sum(found["status"] == "marked" for found, _ in pairs),
        "payload read": sum(found["payload"] == true for found, true in pairs),
        "payload wrong": sum(found["payload"] not in (None, true) for found, true in pairs),
    }


def false_alarms(verifier: Verifier, images: Corpus, folder: Path) -> dict[str, list[float]]:
    """The p-values of 1,000 different pictures, dealt out among the four keys."""
    draws = np.random.default_rng(0)
    others = images.marked[1:] + images.marked[:1]
    kinds = {
        "unmarked generations": images.unmarked.paths,
        "photograph patches": save_all(negatives.photo_patches(532, 32, draws), folder / "photos"),
        "flat and striped": save_all(negatives.patterns(180, 32, draws), folder / "patterns"),
    }
    p_values: dict[str, list[float]] = {}
    for index, group in enumerate(images.marked):
        dealt = {kind: paths[index :: len(images.marked)] for kind, paths in kinds.items()}
        dealt["another key's"] = others[index].paths + images.fixed_payload[index].paths
        for kind, paths in dealt.items():
            found = verified(verifier(group.key), paths)
            p_values.setdefault(kind, []).extend(each["p_value"] for each in found)
    return p_values


def report_reading(verifier: Verifier, images: Corpus, folder: Path) -> None:
    rows = []
    for name, edit in terminal.track(EDITS.items(), "Edits", len(EDITS)):
        measure = partial(survival, verifier, images.marked, edit, folder / name)
        counts = cached(folder / f"{name}.json", measure)
        rows.append([name, *map(str, counts.values())])
    terminal.print_table(["Edit", *counts], rows)
    p_values = cached(folder / "negatives.json", partial(false_alarms, verifier, images, folder))
    terminal.print_table(
        ["Negatives", "images", "alarms at 1e-6", "p ≤ 0.01", "smallest p"],
        (
            [
                kind,
                str(len(ps)),
                *(str(sum(p <= a for p in ps)) for a in (1e-6, 0.01)),
                f"{min(ps):.2g}",
            ]
            for kind, ps in p_values.items()
        ),
    )


def main(folder: Path) -> None:
    terminal.quieten_libraries()
    pipe = load_pipeline(MODEL)
    images = corpus(pipe, folder)
    print("\nWith the restorer")
    report_reading(partial(Marker, pipe), images, folder / "restorer")
    print("\nWith whitening alone")
    report_reading(partial(Marker, pipe, restorer=False), images, folder / "whitening")


if __name__ == "__main__":
    typer.run(main)
