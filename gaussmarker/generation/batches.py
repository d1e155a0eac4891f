"""What each image of a batch starts from: its own keywords, and its own plain noise."""

import hashlib
import json
import os
import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.decoding import HeldSource
from gaussmarker._common.images import ImageSource, held, read_image
from gaussmarker.errors import UserError
from gaussmarker.generation.prompts import per_prompt
from gaussmarker.types import Shape

Generators = torch.Generator | Sequence[torch.Generator] | None

# The values of a pipeline's keywords that `Marker.generate` can work with.
FIXED_OPTIONS = {"latents": None, "output_type": "pil", "return_dict": True}
PICTURES = "image", "mask_image", "control_image", "ip_adapter_image"


def _held(value: Any) -> Any:
    """An open file can be read only once, and a parent is read again for its credentials."""
    return held(value) if hasattr(value, "read") else value


def _decoded(name: str, value: Any) -> Any:
    """Pipelines take no files, and most fail on an `image` that is grey or has a palette or alpha."""
    if isinstance(value, list):
        return [_decoded(name, each) for each in value]
    is_odd = name == "image" and isinstance(value, Image) and value.mode != "RGB"
    is_file = isinstance(value, str | bytes | os.PathLike) or hasattr(value, "read")
    return read_image(value) if is_odd or is_file else value


def _parents(image: Any, count: int) -> list[HeldSource | None]:
    """Each new image's parent: the one picture given, or its own of a list. A tensor is none."""
    given = image if isinstance(image, list) else [image]
    given = given if len(given) == count else given[:1] * count
    return [each if isinstance(each, Image | str | bytes | os.PathLike) else None for each in given]


def _repeated(entries: Any, times: int) -> Any:
    if isinstance(entries, Tensor):
        return entries.repeat_interleave(times, dim=0)
    return [entry for entry in entries for _ in range(times)]


def described(item: Any) -> str:
    """Tensors and pictures count by content, and objects such as callbacks by their type."""
    if isinstance(item, Tensor):
        item = item.detach().float().cpu().numpy()
    if isinstance(item, Image | np.ndarray):
        return hashlib.sha256(item.tobytes()).hexdigest()
    return type(item).__name__


@dataclass(frozen=True)
class Batch:
    """A pipeline's keywords but the prompt: `options` for the whole call, and `rows` for each image."""

    prompts: list[str | None]
    options: dict[str, Any]
    rows: list[dict[str, Any]]
    parents: list[HeldSource | None]

    @classmethod
    def deal(
        cls,
        prompt: str | Sequence[str] | None,
        times: int,
        keywords: Mapping[str, Any],
        parent: ImageSource | None,
        edits: Callable[[Mapping[str, Any]], bool],
    ) -> Self:
        """Give each prompt, or each row of embeddings, `times` images. None means the default."""
        options = {name: _held(value) for name, value in keywords.items() if value is not None}
        parent = options["image"] if parent is None and edits(options) else _held(parent)
        options |= {name: _decoded(name, options[name]) for name in PICTURES if name in options}
        for name, fixed in FIXED_OPTIONS.items():
            value = options.pop(name, fixed)
            if isinstance(value, Tensor) or value != fixed:
                raise UserError(
                    f"generate sets {name} itself; leave it out, or call the pipeline yourself "
                    "within marker.marking()."
                )
        if prompt is not None and "prompt_embeds" in options:
            raise UserError("Both prompt and prompt_embeds are given; leave one of the two out.")
        options["prompt"] = prompt or None if isinstance(prompt, str) else prompt
        lists = per_prompt(options)
        count = counted(times * max(map(len, lists.values()), default=1))
        options |= {name: _repeated(entries, times) for name, entries in lists.items()}
        rows = [options | {name: options[name][i] for name in lists} for i in range(count)]
        del options["prompt"]
        return cls([row.pop("prompt") for row in rows], options, rows, _parents(parent, count))

    @property
    def requests(self) -> list[str]:
        """What tells each image from others of the same noise. Its serial depends on this."""
        return [
            json.dumps([prompt or "", row], sort_keys=True, default=described)
            for prompt, row in zip(self.prompts, self.rows, strict=True)
        ]


def counted(count: int) -> int:
    if count < 1:
        raise UserError(f"Cannot make {count} images; ask for at least one.")
    return count


def seed_of(generator: torch.Generator) -> int | None:
    """The seed that repeats its next draw. One that has been drawn from has none."""
    fresh = torch.Generator(generator.device).manual_seed(generator.initial_seed())
    return fresh.initial_seed() if torch.equal(fresh.get_state(), generator.get_state()) else None


def one_each(generator: Generators, count: int) -> Sequence[torch.Generator]:
    """Without any, new ones keep a pipeline from drawing on the global random state."""
    if generator is None:
        return [torch.Generator().manual_seed(secrets.randbits(63)) for _ in range(count)]
    generators = [generator] * count if isinstance(generator, torch.Generator) else generator
    if len(generators) != count:
        raise UserError(
            f"Cannot make {count} images from {len(generators)} generators; "
            "give one generator, or one for each image."
        )
    return generators


def plain_noise(count: int, shape: Shape, generator: Generators) -> tuple[Tensor, list[int | None]]:
    """Unit Gaussian noise (count, C, H, W), and the seed that repeats each row, if one does.

    It is drawn row by row, so that an image's noise does not depend on how images are batched.
    """
    counted(count)
    if generator is None:
        # torch's CPU generator keeps 32 bits of a seed, which would repeat images and serials.
        fresh = np.random.default_rng().standard_normal((count, *shape), dtype=np.float32)
        return torch.from_numpy(fresh), [None] * count
    rows, seeds = [], []
    for each in one_each(generator, count):
        seeds.append(seed_of(each))
        rows.append(torch.randn(shape, generator=each, device=each.device))
    return torch.stack(rows), seeds
