"""A user's picture, marked, and the pictures that show what that changed, in one frame of a video."""

import hashlib
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from PIL import Image, ImageChops

from gaussmarker import Ledger, Marker
from gaussmarker._common.media import media_type
from gaussmarker._common.video.opening import picture_of
from gaussmarker.credentials.signing import SIGNABLE
from gaussmarker.issuing.formats import format_of
from gaussmarker_app.services.jobs import Job, Jobs, Upload
from gaussmarker_app.services.ledger import Issued
from gaussmarker_app.services.pictures import Picture, save_picture
from gaussmarker_app.services.visits import Visit

GAIN = 10
DETAIL = 128  # No picture with a shorter side is marked.


@dataclass(frozen=True)
class Marking:
    """The options of `Marker.mark`, with the payload in hex, the key's id and the file's hash."""

    key_id: str
    payload: str | None
    fields: dict[str, str]
    format: Literal["same", "png", "jpeg", "webp"]
    metadata: Literal["rights", "all", "none"]
    strength: float
    model: str | None
    again: bool
    sha256: str = ""


@dataclass(frozen=True)
class MarkedCopy:
    """`file` is the very one that was signed and recorded.

    Attributes:
        details: The square that changed most, before and after, and its difference around grey.
    """

    file: str
    download_name: str
    format: str
    size: int
    issued: Issued
    psnr: float | None
    notes: list[str]
    before: Picture
    after: Picture
    details: list[Picture]


def ask_to_mark(
    jobs: Jobs[Marking, MarkedCopy], visit: Visit, marking: Marking, upload: Upload
) -> bool:
    """False if that very copy is listed, since two records of one copy could not be told apart."""
    marking = replace(marking, sha256=hashlib.sha256(upload.file.read()).hexdigest())
    with jobs.lock:
        listed = [job.request for job in jobs.listed(visit) if not job.error]
        if any(replace(each, again=marking.again) == marking for each in listed):
            return False
        jobs.add(visit, upload.name, marking, [upload])
        return True


def _details(before: Image.Image, after: Image.Image, change: Image.Image) -> list[Image.Image]:
    whole = 0, 0, change.width // DETAIL * DETAIL, change.height // DETAIL * DETAIL
    squares = np.asarray(change.convert("L").convert("F").reduce(DETAIL, whole))
    top, left = (DETAIL * int(each) for each in np.unravel_index(squares.argmax(), squares.shape))
    old, new = (each.crop((left, top, left + DETAIL, top + DETAIL)) for each in (before, after))
    return [old, new, ImageChops.subtract(new, old, 1 / GAIN, 128)]


def marked_copy(marker: Marker, ledger: Ledger, job: Job[Marking, MarkedCopy]) -> MarkedCopy:
    """The unmarked original is deleted once it is marked."""
    asked, upload, folder = job.request, job.upload, job.made
    assert upload
    before = picture_of(upload)
    [made] = marker.mark(
        [upload],
        payload=bytes.fromhex(asked.payload) if asked.payload else None,
        fields=asked.fields,
        format=asked.format,
        metadata=asked.metadata,
        strength=asked.strength,
        model=asked.model,
        again=asked.again,
    )
    assert made.record
    format = format_of(media_type(made.file))
    file = f"marked{format.suffixes[0]}"
    (folder / file).write_bytes(made.file)
    upload.unlink(missing_ok=True)
    after, is_signed = (
        picture_of(made.file),
        bool(marker.issuer.signer) and format.kinds[0] in SIGNABLE,
    )
    details = _details(before, after, ImageChops.difference(before, after))
    return MarkedCopy(
        file,
        f"{upload.stem}-{file}",
        format.name,
        len(made.file),
        Issued.of(made.record, made.problem, ledger, is_signed=is_signed),
        made.psnr,
        list(made.notes),
        save_picture(before, folder, "before"),
        save_picture(after, folder, "after"),
        [save_picture(each, folder, f"detail{index}") for index, each in enumerate(details)],
    )
