"""Naming an image's record among a thousand, and telling an edit from a transplanted mark.

python -m benchmarks.provenance runs/provenance/ddpm
python -m benchmarks.provenance runs/provenance/latent --model data/small-latent --count 48

Each folder gets a new key and new images, so a threshold set on one can be reported on another.
"""

import secrets
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import typer
from PIL.Image import Image

from benchmarks import negatives, transplants
from benchmarks.corpus import MODEL, cached, saved_key
from benchmarks.pilot_images import save_all
from benchmarks.small_latent.photographs import PROMPTS, SETTINGS
from gaussmarker import Key, Ledger, Marker, Record
from gaussmarker._common import edits, terminal
from gaussmarker._common.images import read_image
from gaussmarker.generation.files import generate_files
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes.pilot.payload import Message, code_of
from gaussmarker.schemes.pilot.restorers import shipped
from gaussmarker.schemes.pilot.v1.plan import Plan, plan_for
from gaussmarker.schemes.pilot.v1.restorer import Restorer
from gaussmarker.verification.verifier import verify_files

RECORDS = 1000
Results = list[dict[str, Any]]


def honest_edits(side: int) -> dict[str, edits.Edit]:
    sigma = max(1, side / 128)
    return {
        "cropped to 75%": edits.crop(0.75, corner=True),
        "rotated 75°": edits.rotate(75),
        "JPEG 75": edits.compress("JPEG", 75),
        "JPEG 25": edits.compress("JPEG", 25),
        "JPEG 2": edits.compress("JPEG", 2),
        f"blur σ {sigma:g}": edits.blur(sigma),
        f"blur σ {2.5 * sigma:g}": edits.blur(2.5 * sigma),
        "noise σ 0.05": edits.noise(0.05),
        "brightness to 3": edits.brighten(3),
        "a square of 0.5 dropped": edits.drop(0.5),
        "mirrored, with a caption": edits.chain(edits.mirror(), edits.caption_bar()),
    }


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


def kept(folder: Path, make: Callable[[], Sequence[Image]]) -> list[str]:
    return cached(folder / "paths.json", lambda: save_all(make(), folder))


def tally(results: Results, ids: Sequence[str]) -> dict[str, int]:
    named = [(each, own) for each, own in zip(results, ids, strict=True) if each["record"]]
    return {
        "found": sum(each["status"] == "marked" for each in results),
        "decoded": sum(each["basis"] == "payload" for each in results),
        "named": sum(each["record"]["id"] == own for each, own in named),
        "misnamed": sum(each["record"]["id"] != own for each, own in named),
        "different_content": sum(
            each["record"]["match"] == "different_content" for each, _ in named
        ),
    }


def main(folder: Path, model: str = MODEL, count: int = 100, deleted: bool = True) -> None:
    terminal.quieten_libraries()
    source, key = LazyPipeline(model), saved_key(folder / "provenance.key")
    adapter, latent = source.adapter, source.adapter.cell_pixels > 1
    prompts, settings = (list(PROMPTS.values()), SETTINGS) if latent else ([""], {})
    ledger, without = (Ledger(folder / name, create=True) for name in ("all.db", "others.db"))
    marker = Marker(source, key, ledger=ledger)

    def generate() -> Results:
        each = count // len(prompts)
        saved = generate_files(marker, folder / "marked", each, prompt=prompts, **settings)
        made = [image.as_json() for image in saved]
        like, plan = ledger.search(limit=1)[0], plan_for(adapter.noise_shape(), 0)
        others = list(other_records(like, key, plan, RECORDS))
        ledger.add(others[len(made) :])
        without.add(others)
        return made

    made = cached(folder / "made.json", generate)
    images, ids = [read_image(each["path"]) for each in made], [each["record"] for each in made]
    draws = np.random.default_rng()
    honest = honest_edits(images[0].width)
    sets: dict[str, Callable[[], Sequence[Image]]] = {
        name: partial(lambda edit: [edit(image, draws) for image in images], edit)
        for name, edit in honest.items()
    }
    sets["transplant: regenerated"] = lambda: [
        transplants.regenerated(adapter, image, draws, each.get("prompt"), **settings)
        for image, each in zip(images, made, strict=True)
    ]
    if not latent and (path := shipped(source.name)):
        photos = list(negatives.photo_patches(len(images), images[0].width, draws))
        restorer = Restorer.load(path, adapter.device)
        sets["transplant: imprinted"] = partial(transplants.imprinted, restorer, images, photos)

    def verified(marker: Marker, paths: list[str]) -> Results:
        return [
            each.as_json()
            for each in verify_files(partial(marker.verify_all, only_sizes=True), paths)
        ]

    rows = []
    for name, make in terminal.track(sets.items(), "Edits", len(sets)):
        paths = kept(folder / "edited" / name, make)
        counts = tally(
            cached(folder / "read" / f"{name}.json", partial(verified, marker, paths)), ids
        )
        if deleted:
            unlisted = partial(verified, Marker(source, key, ledger=without), paths)
            results = cached(folder / "read" / f"{name}, deleted.json", unlisted)
            counts["named, its record deleted"] = sum(bool(each["record"]) for each in results)
        rows.append([name, *map(str, counts.values())])
    terminal.print_table([f"Of {len(images)}", *counts], rows)


if __name__ == "__main__":
    typer.run(main)
