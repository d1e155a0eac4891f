"""The front door: a pipeline joined to a key."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker.devices import batch_size
from gaussmarker.diffusion import Family, Source
from gaussmarker.errors import ImageError, UserError
from gaussmarker.images import ImageSource
from gaussmarker.keys import Key
from gaussmarker.noise import embed
from gaussmarker.readers import RestorerChoice
from gaussmarker.schemes.results import Reading
from gaussmarker.verifier import Verifier

Generators = torch.Generator | Sequence[torch.Generator] | None


@dataclass(frozen=True)
class Generated:
    """Images, and each one's payload, which is None where it was made without a mark."""

    images: list[Image]
    payloads: list[bytes | None]


@dataclass(frozen=True)
class Start:
    """Marked noise, packed as the pipeline's `latents` argument wants it, and each row's payload."""

    latents: Tensor
    payloads: list[bytes]


class Marker:
    """Generate marked images with a diffusers pipeline, and verify images against the key.

    The pipeline and the global random state are left as they were.

    Args:
        restorer: A file made by `train`. By default a pilot key uses the restorer that ships for
            the model, if there is one. False uses none.
    """

    def __init__(self, pipe: Any, key: Key, *, restorer: RestorerChoice = None) -> None:
        if not isinstance(key, Key):
            raise TypeError("Marker takes a Key; read a key file with Key.load(path).")
        self.key = key
        self._source = Source(pipe)
        self._verifier = Verifier(self._source, key, restorer)

    @classmethod
    def from_pretrained(
        cls, model: str | os.PathLike[str], key: Key, *, restorer: RestorerChoice = None
    ) -> Self:
        """Use a Hub name or a folder. The model is loaded, on the best device, once it is needed."""
        return cls(os.fspath(model), key, restorer=restorer)

    @property
    def _family(self) -> Family:
        return self._source.family

    @property
    def batch_size(self) -> int:
        """How many images are worth handling at once."""
        return batch_size(self._family.usual_sizes[0], self._family.device)

    def latents(
        self,
        *,
        height: int | None = None,
        width: int | None = None,
        batch_size: int = 1,
        generator: Generators = None,
        payload: bytes | None = None,
        request: str = "",
    ) -> Start:
        """Make marked noise for your own pipeline call, whose sampler must be deterministic.

        `payload` and `request` are as in `embed`.
        """
        noise = self._noise(batch_size, height, width, generator)
        marked = embed(noise, self.key, payload=payload, request=request)
        return Start(self._family.pack(marked.noise), marked.payloads)

    def generate(
        self,
        prompt: str | None = None,
        *,
        height: int | None = None,
        width: int | None = None,
        batch_size: int = 1,
        generator: Generators = None,
        payload: bytes | None = None,
        mark: bool = True,
        **options: Any,
    ) -> Generated:
        """Generate `batch_size` images. Other keywords go to the pipeline.

        Args:
            generator: One, or one for each image. A seed repeats an image; with another prompt or
                other options it gets another serial.
            payload: Your own bytes, for a key made with `payload_bits`.
            mark: False starts from plain noise, for comparison.
        """
        noise = self._noise(batch_size, height, width, generator)
        payloads: list[bytes | None] = [None] * batch_size
        if mark:
            # Objects such as callbacks count by their type, since their addresses do not repeat.
            request = json.dumps(
                [prompt or "", options], sort_keys=True, default=lambda item: type(item).__name__
            )
            marked = embed(noise, self.key, payload=payload, request=request)
            noise, payloads = marked.noise, list(marked.payloads)
        elif payload is not None:
            raise UserError("An unmarked image cannot carry a payload; leave one of the two out.")
        prompts = [prompt] * batch_size if prompt else None
        return Generated(self._family.draw(noise, prompts, **options), payloads)

    def verify(
        self,
        image: ImageSource,
        *,
        fpr: float | None = None,
        sizes: Sequence[tuple[int, int]] = (),
        only_sizes: bool = False,
    ) -> Reading:
        """Look for the key's mark in a file or a PIL image.

        An image unrelated to the key is called marked with a chance of at most `fpr` (by default
        1e-6, or 0.01 for a paper key). Raises `ImageError` for a file that cannot be read.

        Args:
            sizes: (width, height) that it may have been generated at, besides its own size and
                the model's usual ones.
            only_sizes: Try no others, which is faster.
        """
        [result] = self.verify_all([image], fpr=fpr, sizes=sizes, only_sizes=only_sizes)
        if isinstance(result, ImageError):
            raise result
        return result

    def verify_all(
        self,
        images: Iterable[ImageSource],
        *,
        fpr: float | None = None,
        sizes: Sequence[tuple[int, int]] = (),
        only_sizes: bool = False,
    ) -> Iterator[Reading | ImageError]:
        """Verify images in batches, yielding in order each one's reading or the reason it has none."""
        if isinstance(images, str):
            raise TypeError("verify_all takes several images; pass a list, or use verify.")
        return self._verifier.verify_all(images, fpr, sizes, only_sizes)

    def _noise(
        self, count: int, height: int | None, width: int | None, generator: Generators
    ) -> Tensor:
        """Draw row by row, so that an image's noise does not depend on how images are batched."""
        if count < 1:
            raise UserError(f"Cannot make {count} images; ask for at least one.")
        shape = self._family.noise_shape(height, width)
        if generator is None:
            # torch's CPU generator keeps 32 bits of a seed, which would repeat images and serials.
            fresh = np.random.default_rng().standard_normal((count, *shape), dtype=np.float32)
            return torch.from_numpy(fresh).to(self._family.device)
        generators = [generator] * count if isinstance(generator, torch.Generator) else generator
        if len(generators) != count:
            raise UserError(
                f"Cannot make {count} images from {len(generators)} generators; "
                "give one generator, or one for each image."
            )
        rows = [torch.randn(shape, generator=each, device=each.device) for each in generators]
        return torch.stack(rows).to(self._family.device)
