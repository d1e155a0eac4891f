"""Naming the record of an edited DDPM image, among a thousand.

python -m benchmarks.provenance runs/provenance
"""

import secrets
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer

from benchmarks.corpus import MODEL, cached, saved_key
from benchmarks.pilot_images import save_all
from gaussmarker import Key, Ledger, Marker, Record
from gaussmarker._common import edits, terminal
from gaussmarker._common.images import read_image
from gaussmarker.generation.files import generate_files
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes.pilot.payload import Message, code_of
from gaussmarker.schemes.pilot.v1.layout import Plan, plan_for
from gaussmarker.verification.verifier import verify_files

IMAGES, RECORDS = 100, 1000
EDITS = {
    "cropped to 75%": edits.crop(0.75, corner=True),
    "rotated 75°": edits.rotate(75),
    "JPEG 75": edits.compress("JPEG", 75),
}
Results = list[dict[str, Any]]


def other_records(like: Record, key: Key, plan: Plan, count: int) -> Iterator[Record]:
    """Records of real messages, whose pictures were not drawn."""
    for _ in range(count):
        serial = secrets.token_bytes(plan.serial_bytes)
        own = {
            "payload": serial,
            "serial": serial,
            "code": code_of(key, plan, Message(b"", serial)),
        }
        names = {"id": secrets.token_hex(16), "pixels_sha256": secrets.token_hex(32)}
        yield like.model_copy(update=own | names)


def tally(results: Results, ids: Sequence[str]) -> dict[str, int]:
    named = [(each, own) for each, own in zip(results, ids, strict=True) if each["record"]]
    return {
        "found": sum(each["status"] == "marked" for each in results),
        "decoded": sum(each["basis"] == "payload" for each in results),
        "named": sum(each["record"]["id"] == own for each, own in named),
        "misnamed": sum(each["record"]["id"] != own for each, own in named),
    }


def verified(marker: Marker, paths: list[str]) -> Results:
    results = verify_files(partial(marker.verify_all, only_sizes=True), paths)
    return [each.as_json() for each in results]


def main(folder: Path) -> None:
    terminal.quieten_libraries()
    source, key = LazyPipeline(MODEL), saved_key(folder / "provenance.key")
    ledger, without = (Ledger(folder / name, create=True) for name in ("all.db", "others.db"))
    marker = Marker(source, key, ledger=ledger)

    def generate() -> Results:
        made = [image.as_json() for image in generate_files(marker, folder / "marked", IMAGES)]
        like, plan = ledger.search(limit=1)[0], plan_for(source.adapter.noise_shape(), 0)
        others = list(other_records(like, key, plan, RECORDS))
        ledger.add(others[len(made) :])
        without.add(others)
        return made

    made = cached(folder / "made.json", generate)
    images, ids = [read_image(each["path"]) for each in made], [each["record"] for each in made]
    draws, rows = np.random.default_rng(), []
    for name, edit in terminal.track(EDITS.items(), "Edits", len(EDITS)):
        paths = save_all((edit(image, draws) for image in images), folder / "edited" / name)
        counts = tally(verified(marker, paths), ids)
        unlisted = verified(Marker(source, key, ledger=without), paths)
        counts["named, its record deleted"] = sum(bool(each["record"]) for each in unlisted)
        rows.append([name, *map(str, counts.values())])
    terminal.print_table([f"Of {len(images)}", *counts], rows)


if __name__ == "__main__":
    typer.run(main)
