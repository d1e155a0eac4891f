"""Generating marked images, each beside an unmarked one from the same seed."""

import math
import secrets
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from gaussmarker._common import files
from gaussmarker._common.images import read_image
from gaussmarker.errors import ModelError, UserError
from gaussmarker.types import Size
from gaussmarker_app.services.jobs import Job, Jobs, Upload
from gaussmarker_app.services.ledger import Issued
from gaussmarker_app.services.pictures import Picture, fitted, save_picture
from gaussmarker_app.services.visits import Visit
from gaussmarker_app.services.workspace import Workspace


@dataclass(frozen=True)
class Generation:
    """What one image is drawn from. The payload is in hex, and `start` is a starting image's hash."""

    model: str
    key_id: str
    scheme: str
    canvas: Size
    prompt: str
    strength: float | None
    payload: str | None
    fields: dict[str, str]
    start: str | None = None
    seed: int = 0


@dataclass(frozen=True)
class Pair:
    """`marked` is the very file that was signed and recorded."""

    marked: Picture
    plain: Picture
    start: Picture | None
    issued: Issued


def ask_to_generate(
    jobs: Jobs[Generation, Pair],
    visit: Visit,
    asked: Generation,
    start: Path | None,
    first_seed: int | None,
    count: int,
) -> bool:
    """False if all the images are made already. Two records of one could not be told apart.

    A second press while they are being made adds nothing, even if the seed is left to chance.
    """
    asked = replace(asked, start=files.sha256(start) if start else None)
    with jobs.lock, ExitStack() as stack:
        listed = [job for job in jobs.listed(visit) if not job.error]
        alike = [job for job in listed if replace(job.request, seed=0) == asked]
        is_under_way = not all(job.is_finished for job in alike)
        if first_seed is None:
            if is_under_way:
                return True
            first_seed = secrets.randbits(32)
        used = {job.request.seed for job in alike}
        seeds = [seed for seed in range(first_seed, first_seed + count) if seed not in used]
        jobs.check_room(visit, len(seeds))
        uploads = [Upload(start.name, stack.enter_context(start.open("rb")))] if start else []
        for seed in seeds:
            jobs.add(visit, f"Seed {seed}", replace(asked, seed=seed), uploads)
        return bool(seeds) or is_under_way


def _within(picture: Image.Image, canvas: Size) -> Image.Image:
    """In its own shape, with no more pixels than the canvas has."""
    scale = math.sqrt(canvas.width * canvas.height / (picture.width * picture.height))
    return fitted(picture, max(1, round(scale * max(picture.size))))


def generate_pair(space: Workspace, job: Job[Generation, Pair]) -> Pair:
    """The unmarked image is drawn first, so its failure records nothing."""
    asked, start, folder = job.request, job.upload, job.made
    marker = space.markers.get(asked.scheme)
    if not marker:
        raise UserError("This server has no key of that scheme; choose another.")
    picture = _within(read_image(start), asked.canvas) if start else None
    request: dict[str, Any] = space.pipeline_options | {"prompt": asked.prompt}
    request |= {"image": picture} if picture else asked.canvas._asdict()
    if asked.strength:  # Some pipelines take none.
        request["strength"] = asked.strength
    one, other = (torch.Generator().manual_seed(asked.seed) for _ in range(2))
    plain = marker.generate(generator=other, mark=False, **request).images[0]
    payload = bytes.fromhex(asked.payload) if asked.payload else None
    [made] = marker.generate(
        generator=one, parent=start, payload=payload, fields=asked.fields, **request
    )
    if not made.record:
        raise ModelError(made.problem)
    (folder / "marked.png").write_bytes(made.file)
    return Pair(
        Picture("marked.png", *made.image.size),
        save_picture(plain, folder, "plain"),
        save_picture(picture, folder, "start") if picture else None,
        Issued.of(made.record, made.problem, space.ledger, is_signed=bool(space.signer)),
    )
