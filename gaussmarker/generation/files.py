"""Generate into a folder."""

import hashlib
import itertools
import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import torch

from gaussmarker._common import threads
from gaussmarker._common.files import check_folder
from gaussmarker.errors import ImageError, UserError
from gaussmarker.generation.batches import counted, described
from gaussmarker.generation.marker import Marker
from gaussmarker.issuing import notes
from gaussmarker.issuing.drafts import Draft, Terms
from gaussmarker.issuing.folder import Folder
from gaussmarker.issuing.formats import FORMATS, chosen_format
from gaussmarker.issuing.results import Issued, SavedImage, Unmarked
from gaussmarker.ledger.fingerprint import file_sha256

# More would only contend with the drawing thread for the interpreter.
MOST_THREADS = 8


class _Drawn(NamedTuple):
    """Image `number` of a job: its draft and its terms, unless an earlier run saved it."""

    number: int
    task: notes.NumberedImage
    image: tuple[Draft, Terms] | SavedImage


def _by_content(item: Any) -> str:
    if isinstance(item, os.PathLike | bytes):
        return file_sha256(item) or os.fsdecode(item)
    return described(item)


def digest(*parts: Any) -> str:
    text = json.dumps(parts, sort_keys=True, default=_by_content)
    return hashlib.sha256(text.encode()).hexdigest()[:32]


def _next_names(folder: Path, suffix: str) -> Iterator[Path]:
    taken = (re.fullmatch(r"image-(\d+)\.\w+", path.name) for path in folder.iterdir())
    last = max((int(match[1]) for match in taken if match), default=0)
    return (folder / f"image-{number:05}{suffix}" for number in itertools.count(last + 1))


def generate_files(
    marker: Marker, out: str | os.PathLike[str], count: int, **request: Any
) -> Iterator[SavedImage]:
    """Save `count` files for each `prompt`, numbered on from those in the folder `out`.

    They are saved as the result is iterated, and none is ever replaced. While this thread draws a
    batch, others check, encode and sign those before it. Image i starts from `seed + i`. Other
    keywords are those of `Marker.generate`. If a mark cannot be read, its image is left out, and
    `ImageError` is raised once the rest are saved.

    Args:
        job: Your name for the pipeline as it is now, which makes the work resumable. An image that
            `out` and the ledger already hold for this name, key, seed, prompt and keywords is
            reported, and not made again. It needs a seed and a ledger.
    """
    left_out = 0
    for outcome in outcomes_of(marker, out, count, **request):
        if isinstance(outcome, SavedImage):
            yield outcome
        else:
            left_out += 1
    if left_out:
        cause = "their marks cannot be read; the rest are saved, so try other seeds for these"
        raise ImageError(cause, f"{left_out:,} of the images", "mark")


def outcomes_of(
    marker: Marker,
    out: str | os.PathLike[str],
    count: int,
    *,
    prompt: str | Sequence[str] | None = None,
    seed: int | None = None,
    job: str | None = None,
    **request: Any,
) -> Iterator[SavedImage | Unmarked]:
    """`generate_files`, which yields what became of the images that are left out too."""
    prompts = [prompt or ""] if isinstance(prompt, str | None) else prompt
    folder, total = Folder(Path(out), marker.issuer.ledger), counted(count * len(prompts))
    suffix = (chosen_format(request.get("format", "png")) or FORMATS["png"]).suffixes[0]
    if job is not None and (seed is None or folder.ledger is None):
        raise UserError("A job resumes by its seed and its ledger; give both, or leave `job` out.")
    check_folder(folder.path)
    names = _next_names(folder.path, suffix)
    work = None if job is None else digest(job, marker.key.id, request)

    def task(index: int) -> notes.NumberedImage:
        text, own_seed = prompts[index // count], None if seed is None else seed + index
        note = folder.path / notes.FOLDER / f"{digest(work, text, own_seed)}.json"
        return notes.NumberedImage(text, own_seed, names, note if work else None)

    def draw(batch: range) -> Iterator[_Drawn]:
        tasks = list(map(task, batch))
        with folder.locked():
            earlier = [each.earlier(folder) for each in tasks]
        due = [each for each, saved in zip(tasks, earlier, strict=True) if not saved]
        if due:
            seeded = [torch.Generator().manual_seed(x.seed) for x in due if x.seed is not None]
            drafts, terms = marker.draw(
                [x.prompt for x in due], generator=seeded or None, **request
            )
        for index, each, saved in zip(batch, tasks, earlier, strict=True):
            yield _Drawn(index + 1, each, saved or (drafts.pop(0), terms))

    def issue(drawn: _Drawn) -> tuple[notes.NumberedImage, Issued | SavedImage | ImageError]:
        if isinstance(drawn.image, SavedImage):
            return drawn.task, drawn.image
        draft, terms = drawn.image
        [outcome] = marker.issuer.make([marker.issuer.prepare(draft, terms)], terms)
        if isinstance(outcome, ImageError):
            return drawn.task, outcome.of(f"image {drawn.number}")
        return drawn.task, outcome

    # Short jobs go in smaller batches, so that their progress shows.
    size = min(marker.batch_size(request.get("height"), request.get("width")), -(-total // 4))
    batches = (range(first, min(total, first + size)) for first in range(0, total, size))
    drawn, workers = (
        itertools.chain.from_iterable(map(draw, batches)),
        min(threads.cores(), MOST_THREADS),
    )
    return folder.fill(threads.ahead(issue, drawn, size + workers, workers))
