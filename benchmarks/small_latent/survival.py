"""What a learned VAE leaves of version 1, from saved files. The reader is not told their size.

python -m benchmarks.small_latent.survival runs/latent
"""

from functools import partial
from pathlib import Path
from statistics import median
from typing import Annotated, Any

import numpy as np
import typer

from benchmarks.corpus import Group, cached, group, saved_key
from benchmarks.small_latent.photographs import SETTINGS
from gaussmarker import Marker
from gaussmarker._common import edits, terminal
from gaussmarker._common.images import read_image
from gaussmarker._common.parsing import parse_size
from gaussmarker.cli.options import chosen_restorer
from gaussmarker.pipelines import LazyPipeline

KEYS = 2
EDITS = {
    "clean": edits.clean(),
    "rotated 75°": edits.rotate(75),
    "off-centre crop to 75%": edits.crop(0.75, corner=True),
    "JPEG 50": edits.compress("JPEG", 50),
    "shifted 3 pixels": edits.shift(3),
    "halved": edits.resize(0.5),
    "mirrored": edits.mirror(),
    "turned 180°": edits.rotate(180),
    "cut to 4:3, at 70%": edits.chain(edits.cut(4 / 3), edits.resize(0.7)),
    "halved, JPEG 10": edits.chain(edits.resize(0.5), edits.compress("JPEG", 10)),
    "noise σ 0.2": edits.noise(0.2),
}


def survival(
    markers: list[Marker], groups: list[Group], edit: edits.Edit, folder: Path
) -> dict[str, Any]:
    folder.mkdir(parents=True, exist_ok=True)
    draws, pairs = np.random.default_rng(0), []
    for marker, each in zip(markers, groups, strict=True):
        for path, payload in zip(each.paths, each.payloads, strict=True):
            edit(read_image(path), draws).save(folder / "edited.bmp")
            pairs.append((marker.verify(folder / "edited.bmp"), bytes.fromhex(payload or "")))
    return {
        "images": len(pairs),
        "found": sum(reading.marked for reading, _ in pairs),
        "payload": sum(reading.payload == true for reading, true in pairs),
        "wrong": sum(reading.payload not in (None, true) for reading, true in pairs),
        "median -ln p": round(median(reading.score for reading, _ in pairs)),
    }


def main(
    folder: Path,
    model: str = "data/small-latent",
    count: int = 50,
    size: Annotated[list[str] | None, typer.Option(show_default="512x512, 768x512")] = None,
    restorer: str = "none",
    edit: Annotated[list[str] | None, typer.Option(help="Only these.")] = None,
) -> None:
    terminal.quieten_libraries()
    source, keys = LazyPipeline(model), [saved_key(folder / f"{i}.key") for i in range(KEYS)]
    markers = [Marker(source, key, restorer=chosen_restorer(restorer, None)) for key in keys]
    read, rows = folder / f"read with {Path(restorer).stem}", []
    for text in size or ["512x512", "768x512"]:
        request = SETTINGS | parse_size(text)._asdict()
        groups = [
            group(source, folder / f"{text}-{index}", count // KEYS, key, mark_version=1, **request)
            for index, key in enumerate(keys)
        ]
        for name in terminal.track(edit or EDITS, text, len(edit or EDITS)):
            counts = cached(
                read / f"{text} {name}.json", partial(survival, markers, groups, EDITS[name], read)
            )
            rows.append([text, name, *map(str, counts.values())])
    terminal.print_table(["Size", "Edit", *counts], rows)


if __name__ == "__main__":
    typer.run(main)
