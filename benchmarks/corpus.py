"""The saved keys and DDPM images that the benchmarks share. What exists is not made again."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gaussmarker import Key, Marker
from gaussmarker._common import files
from gaussmarker.generation.files import generate_files

MODEL = "google/ddpm-cifar10-32"
KEYS = 4


def cached(path: Path, make: Callable[[], Any]) -> Any:
    """The JSON value at `path`, made first if it is not there."""
    if not path.exists():
        files.replace(path, json.dumps(make(), indent=1).encode())
    return json.loads(path.read_bytes())


def saved_key(path: Path, **settings: Any) -> Key:
    """Keys are drawn afresh for each folder, so nobody can have picked them."""
    if not path.exists():
        Key.generate(**settings).save(path)
    return Key.load(path)


@dataclass(frozen=True)
class Group:
    """One key's images, and the payload of each in hex."""

    key: Key
    paths: list[str]
    payloads: list[str | None]


def group(
    pipe: Any, folder: Path, count: int, key: Key, mark_version: int | None = None, **request: Any
) -> Group:
    def make() -> list[dict[str, Any]]:
        made = generate_files(
            Marker(pipe, key, mark_version=mark_version), folder, count, **request
        )
        return [saved.as_json() for saved in made]

    made = cached(folder / "made.json", make)
    return Group(key, [each["path"] for each in made], [each["payload"] for each in made])


@dataclass(frozen=True)
class Corpus:
    marked: list[Group]
    fixed_payload: list[Group]
    unmarked: Group


def corpus(pipe: Any, folder: Path) -> Corpus:
    """128 marked images and 64 with one 16-bit payload, each over four keys, and 96 unmarked."""
    marked, fixed = [], []
    for index in range(KEYS):
        key = saved_key(folder / f"marked-{index}.key")
        marked.append(group(pipe, folder / f"marked-{index}", 32, key))
        key = saved_key(folder / f"fixed-{index}.key", payload_bits=16)
        fixed.append(group(pipe, folder / f"fixed-{index}", 16, key, payload=b"\x00\x11"))
    return Corpus(marked, fixed, group(pipe, folder / "unmarked", 96, marked[0].key, mark=False))
