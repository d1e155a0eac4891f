"""Generate into a folder, and verify files: the work behind the commands of those names."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from gaussmarker import files
from gaussmarker.errors import ImageError
from gaussmarker.images import encode_image
from gaussmarker.marker import Marker
from gaussmarker.schemes.results import Reading


def _hex(data: bytes | None) -> str | None:
    return None if data is None else data.hex()


@dataclass(frozen=True)
class SavedImage:
    path: Path
    payload: bytes | None
    prompt: str | None = None

    def as_json(self) -> dict[str, Any]:
        prompt = {"prompt": self.prompt} if self.prompt else {}
        return {"path": str(self.path), "payload": _hex(self.payload), **prompt}


@dataclass(frozen=True)
class FileResult:
    """A file's reading, or the reason that it has none."""

    path: str
    reading: Reading | None = None
    error: str | None = None

    @property
    def status(self) -> str:
        if self.reading is None:
            return "error"
        return "marked" if self.reading.marked else "not_found"

    def as_json(self) -> dict[str, Any]:
        found = {} if self.reading is None else asdict(self.reading)
        return {
            "path": self.path,
            "status": self.status,
            **{name: found.get(name) for name in ("basis", "scheme", "key_id", "p_value", "pose")},
            "size": str(found["size"]) if found.get("size") else None,
            "payload": _hex(found.get("payload")),
            "serial": _hex(found.get("serial")),
            "record": None,
            "credentials": None,
            "error": self.error,
        }


def generate_files(
    marker: Marker,
    folder: Path,
    count: int,
    *,
    prompt: str | Sequence[str] | None = None,
    seed: int | None = None,
    **request: Any,
) -> Iterator[SavedImage]:
    """Save `count` PNG files for each prompt, numbered on from those in the folder.

    None is ever replaced. Image i starts from `seed + i`. Other keywords go to `Marker.generate`.
    """
    folder.mkdir(parents=True, exist_ok=True)
    taken = (re.fullmatch(r"image-(\d+)\.png", path.name) for path in folder.iterdir())
    number = max((int(match[1]) for match in taken if match), default=0)
    prompts = [prompt or ""] if isinstance(prompt, str | None) else prompt
    total = count * len(prompts)
    # Short jobs go in smaller batches, so that their progress shows.
    size = min(marker.batch_size_at(request.get("height"), request.get("width")), -(-total // 4))
    for first in range(0, total, size):
        batch = range(first, min(total, first + size))
        seeded = None if seed is None else [torch.Generator().manual_seed(seed + i) for i in batch]
        made = marker.generate([prompts[i // count] for i in batch], generator=seeded, **request)
        for image, payload, text in zip(made.images, made.payloads, made.prompts, strict=True):
            data = encode_image(image)
            while True:  # Another process may be filling the same folder.
                number += 1
                path = folder / f"image-{number:05}.png"
                try:
                    files.create(path, data)
                    break
                except FileExistsError:
                    continue
            yield SavedImage(path, payload, text or None)


def verify_files(
    marker: Marker,
    paths: Sequence[str],
    *,
    fpr: float | None = None,
    sizes: Sequence[tuple[int, int]] = (),
    only_sizes: bool = False,
) -> Iterator[FileResult]:
    """Verify files in order. One that cannot be read does not stop the rest."""
    results = marker.verify_all(paths, fpr=fpr, sizes=sizes, only_sizes=only_sizes)
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, ImageError):
            yield FileResult(path, error=str(result))
        else:
            yield FileResult(path, result)
