"""Files of tensors with a versioned header and a checksum: restorers and training checkpoints."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

import safetensors.torch
import torch
from pydantic import BaseModel
from torch import Tensor
from torch.optim import Optimizer

from gaussmarker._common import files
from gaussmarker.errors import RestorerError

VERSION = 1
Loaded = TypeVar("Loaded")
Header = TypeVar("Header", bound=BaseModel)


def initialised(build: Callable[[], object], seed: int) -> Any:
    """Build a network from a seed, leaving the global random state as it was."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        return build()


def checksum(header: str, tensors: Mapping[str, Tensor]) -> str:
    digest = hashlib.sha256(header.encode())
    for name, tensor in sorted(tensors.items()):
        digest.update(name.encode() + tensor.cpu().numpy().tobytes())
    return digest.hexdigest()


def prefixed(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}.{name}": tensor for name, tensor in tensors.items()}


def under(prefix: str, tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The inverse of `prefixed`."""
    start = f"{prefix}."
    return {name.removeprefix(start): t for name, t in tensors.items() if name.startswith(start)}


def of_optimiser(optimiser: Optimizer) -> dict[str, Tensor]:
    states = optimiser.state_dict()["state"].items()
    return {f"adam.{index}.{field}": t for index, state in states for field, t in state.items()}


def restore_optimiser(optimiser: Optimizer, tensors: Mapping[str, Tensor]) -> None:
    state: dict[int, dict[str, Tensor]] = defaultdict(dict)
    for name, tensor in under("adam", tensors).items():
        index, field = name.split(".")
        state[int(index)][field] = tensor
    optimiser.load_state_dict(optimiser.state_dict() | {"state": dict(state)})


def save(path: Path, kind: str, header: BaseModel, tensors: Mapping[str, Tensor]) -> None:
    """Write for the owner alone, since weights trained on a key give its mark away."""
    stored = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    text = header.model_dump_json()
    metadata = {"kind": kind, "version": str(VERSION), "header": text}
    data = safetensors.torch.save(stored, metadata | {"checksum": checksum(text, stored)})
    files.replace(path, data, private=True)


def load(path: Path, kind: str, header: type[Header]) -> tuple[Header, dict[str, Tensor]]:
    if not path.is_file():
        raise RestorerError(f"There is no {kind} at {path}; check the path.")
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        found, version = metadata["kind"], int(metadata["version"])
        if version <= VERSION and found == kind:
            tensors = safetensors.torch.load_file(path)
            if metadata["checksum"] != checksum(metadata["header"], tensors):
                raise ValueError("wrong checksum")
            return header.model_validate(json.loads(metadata["header"])), tensors
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError):
        raise RestorerError(
            f"{path} is damaged or is no {kind}; restore it, or delete it and train."
        ) from None
    if version > VERSION:
        raise RestorerError(f"{path} was made by a newer release; upgrade gaussmarker.")
    raise RestorerError(f"{path} is a {found}; give a {kind}.")


def cached(loader: Callable[..., Loaded]) -> Callable[..., Loaded]:
    """Keep what a function loads from a path, its first argument, until that file changes."""
    kept = lru_cache(maxsize=8)(lambda _changed, *arguments: loader(*arguments))

    def load(path: Path, *arguments: object) -> Loaded:
        return kept(path.exists() and path.stat().st_mtime_ns, path, *arguments)

    return load


def kind_of(path: Path) -> str | None:
    """What a file says that it is. If that cannot be told, `load` says why."""
    try:
        with safetensors.safe_open(path, "pt") as file:
            return (file.metadata() or {}).get("kind")
    except (safetensors.SafetensorError, OSError):
        return None


def shipped(name: str) -> Path:
    """A file that comes with the package."""
    package = Path(__file__).parents[1]
    folder = package / "data"  # In a wheel. A checkout keeps it beside the package.
    return (folder if folder.exists() else package.parent / "data") / "restorers" / name
