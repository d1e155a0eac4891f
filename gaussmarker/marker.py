"""The front door: a pipeline joined to a key."""

import hashlib
import json
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker.devices import batch_size
from gaussmarker.diffusion import Family, MarkWarning, Source
from gaussmarker.diffusion.cautions import Cautions
from gaussmarker.diffusion.loras import LoraChoice
from gaussmarker.errors import ImageError, ModelError, UserError
from gaussmarker.images import ImageSource, encode_image, read_image
from gaussmarker.keys import Key
from gaussmarker.noise import embed
from gaussmarker.prompts import per_prompt
from gaussmarker.provenance.issuing import Draft, Issuer
from gaussmarker.provenance.results import ImageReading, Setup
from gaussmarker.readers import RestorerChoice
from gaussmarker.schemes.results import Size
from gaussmarker.sizes import MIN_NAMED_CELLS, Sizes
from gaussmarker.verifier import Verifier

if TYPE_CHECKING:
    from gaussmarker.credentials import Signer, Trust
    from gaussmarker.ledger import Ledger, Record

Generators = torch.Generator | Sequence[torch.Generator] | None

# The values of a pipeline's keywords that `generate` can work with.
FIXED_OPTIONS = {"latents": None, "output_type": "pil", "return_dict": True}


@dataclass(frozen=True)
class Generated:
    """Images, with each one's payload, prompt and record.

    Each is None where the image carries no mark, no text was given, or nothing was recorded.
    """

    images: list[Image]
    payloads: list[bytes | None]
    prompts: list[str | None]
    records: "list[Record | None]"
    _issued: list[bytes] = field(repr=False)

    @property
    def files(self) -> list[bytes]:
        """Each image as a PNG file: the very one that was signed and recorded, if it was."""
        return self._issued or [encode_image(image) for image in self.images]


@dataclass(frozen=True)
class Start:
    """Marked noise, packed as the pipeline's `latents` argument wants it, and each row's payload."""

    latents: Tensor
    payloads: list[bytes]
    serials: Sequence[bytes | None]


def _described(item: Any) -> str:
    """Tensors and pictures count by content, and objects such as callbacks by their type."""
    if isinstance(item, Tensor):
        item = item.detach().float().cpu().numpy()
    if isinstance(item, Image | np.ndarray):
        return hashlib.sha256(item.tobytes()).hexdigest()
    return type(item).__name__


def _request(options: dict[str, Any]) -> str:
    """What tells one image from others of the same noise."""
    others = {name: value for name, value in options.items() if name != "prompt"}
    return json.dumps([options["prompt"] or "", others], sort_keys=True, default=_described)


def _repeated(entries: Any, times: int) -> Any:
    if isinstance(entries, Tensor):
        return entries.repeat_interleave(times, dim=0)
    return [entry for entry in entries for _ in range(times)]


class Marker:
    """Generate marked images with a diffusers pipeline, and verify images against the key.

    The pipeline and the global random state are left as they were. Threads may share a marker.

    Args:
        restorer: A file made by `train`. By default a pilot key uses the restorer that ships for
            the model, if there is one. False uses none.
        other_keys: Retired keys, which are verified against but never marked with.
        ledger: Every marked image is recorded in it before it is returned, and verifying names
            an image's record.
        keep_prompts: False keeps prompts out of the ledger.
        signer: Signs each file with Content Credentials.
        trust: The roots whose credentials count as trusted.
    """

    def __init__(
        self,
        pipe: Any,
        key: Key,
        *,
        restorer: RestorerChoice = None,
        other_keys: Sequence[Key] = (),
        ledger: "Ledger | None" = None,
        keep_prompts: bool = True,
        signer: "Signer | None" = None,
        trust: "Trust | None" = None,
    ) -> None:
        if isinstance(ledger, str | os.PathLike):
            raise TypeError("Marker takes a Ledger; open one with Ledger(path, create=True).")
        if not all(isinstance(each, Key) for each in (key, *other_keys)):
            raise TypeError("Marker takes a Key; read a key file with Key.load(path).")
        self.key = key
        self._source = Source.of(pipe)
        self._cautions = Cautions()
        self._verifier = Verifier(self._source, [key, *other_keys], restorer, ledger, trust)
        self._issuer = Issuer(key, ledger, signer, keep_prompts)

    @classmethod
    def from_pretrained(
        cls,
        model: str | os.PathLike[str],
        key: Key,
        *,
        device: str | torch.device | None = None,
        dtype: str | torch.dtype | None = None,
        offload: bool = False,
        lora: LoraChoice = None,
        **settings: Any,
    ) -> Self:
        """Use a Hub name, a folder or a .safetensors checkpoint, loaded once it is needed.

        Args:
            device, dtype: By default the accelerator, if there is one, and its fastest precision.
            offload: Keep each network in main memory until it runs.
            lora: One or several .safetensors files, each as PATH or PATH:STRENGTH.
            settings: The keywords of `Marker`.
        """
        source = Source(model, device=device, dtype=dtype, offload=offload, lora=lora)
        return cls(source, key, **settings)

    @property
    def _family(self) -> Family:
        return self._source.family

    @property
    def batch_size(self) -> int:
        """How many images are worth handling at once."""
        return self.batch_size_at()

    def batch_size_at(self, height: int | None = None, width: int | None = None) -> int:
        """The same for images of another size than the model's own."""
        return batch_size(self._size(height, width), self._family.device)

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
        """Make marked noise for your own pipeline call, one row for each image.

        Raises `ModelError` if the pipeline's sampler would erase the mark. `payload` and `request`
        are as in `embed`.
        """
        cautions = self._family.own_call_cautions() + self._size_cautions(height, width)
        noise = self._noise(batch_size, height, width, generator)
        marked = embed(noise, self.key, payload=payload, request=request)
        self._cautions.give(cautions)
        return Start(self._family.pack(marked.noise), marked.payloads, marked.serials)

    def generate(
        self,
        prompt: str | Sequence[str] | None = None,
        *,
        height: int | None = None,
        width: int | None = None,
        batch_size: int = 1,
        num_images_per_prompt: int = 1,
        generator: Generators = None,
        payload: bytes | None = None,
        mark: bool = True,
        fields: Mapping[str, str] | None = None,
        **options: Any,
    ) -> Generated:
        """Generate images in one batch, prompt by prompt. Other keywords go to the pipeline.

        Args:
            batch_size, num_images_per_prompt: Each prompt gets their product.
            generator: One, or one for each image. A seed repeats an image; with another prompt or
                other options it gets another serial.
            payload: Your own bytes, for a key made with `payload_bits`.
            mark: False starts from plain noise, for comparison.
            fields: Your own text for each image's record, such as {"customer": "17"}.
        """
        for name, fixed in FIXED_OPTIONS.items():
            value = options.pop(name, fixed)
            if isinstance(value, Tensor) or value != fixed:
                raise UserError(
                    f"generate sets {name} itself; leave it out, or call the pipeline yourself "
                    "with the noise from marker.latents."
                )
        if payload is not None and not mark:
            raise UserError("An unmarked image cannot carry a payload; leave one of the two out.")
        if prompt is not None and options.get("prompt_embeds") is not None:
            raise UserError("Both prompt and prompt_embeds are given; leave one of the two out.")
        options["prompt"] = prompt or None if isinstance(prompt, str) else prompt
        lists, times = per_prompt(options), batch_size * num_images_per_prompt
        count = times * max(map(len, lists.values()), default=1)
        noise = self._noise(count, height, width, generator)
        options |= {name: _repeated(entries, times) for name, entries in lists.items()}
        rows = [options | {name: options[name][i] for name in lists} for i in range(count)]
        prompts = [row["prompt"] for row in rows]
        self._issuer.check(prompts, fields or {})
        marks: list[tuple[bytes | None, bytes | None]] = [(None, None)] * count
        cautions = []
        if mark:
            cautions = self._family.cautions(options) + self._size_cautions(height, width)
            marked = [
                embed(start[None], self.key, payload=payload, request=_request(row))
                for start, row in zip(noise, rows, strict=True)
            ]
            noise = torch.cat([each.noise for each in marked])
            marks = [(each.payloads[0], each.serials[0]) for each in marked]
        del options["prompt"]
        images = self._family.draw(noise, prompts if any(prompts) else None, **options)
        self._cautions.give(cautions)
        drafts = [
            Draft(image, *both, row) for image, both, row in zip(images, marks, rows, strict=True)
        ]
        return self._issue(drafts, fields or {})

    def record(
        self,
        images: Sequence[Image],
        start: Start,
        *,
        prompt: str | None = None,
        fields: Mapping[str, str] | None = None,
        **settings: Any,
    ) -> Generated:
        """Sign and record the images that your own pipeline call made from `start`, in its order."""
        if len(images) != len(start.payloads):
            raise UserError(
                f"There are {len(images)} images for {len(start.payloads)} rows of noise; give each row's."
            )
        self._issuer.check([prompt], fields or {})
        drafts = [
            Draft(read_image(image), payload, serial, settings | {"prompt": prompt})
            for image, payload, serial in zip(images, start.payloads, start.serials, strict=True)
        ]
        return self._issue(drafts, fields or {})

    def _issue(self, drafts: list[Draft], fields: Mapping[str, str]) -> Generated:
        for index, draft in enumerate(drafts):
            if draft.image.getbbox() is None:
                drafts[index] = replace(draft, payload=None, serial=None)
                warnings.warn(
                    "An image came out black and carries no mark, since a safety checker withheld "
                    "it or half precision overflowed; try another seed or prompt, or float32.",
                    MarkWarning,
                    stacklevel=3,
                )
        files, records = self._issuer.issue(drafts, Sizes.of(self._family), fields)
        return Generated(
            [draft.image for draft in drafts],
            [draft.payload for draft in drafts],
            [draft.options["prompt"] for draft in drafts],
            records,
            files,
        )

    def setup(self, fpr: float | None = None) -> Setup:
        """What this marker verifies with, for a report."""
        return self._verifier.setup(fpr)

    def verify(
        self,
        image: ImageSource,
        *,
        fpr: float | None = None,
        sizes: Sequence[tuple[int, int]] = (),
        only_sizes: bool = False,
    ) -> ImageReading:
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
    ) -> Iterator[ImageReading | ImageError]:
        """Verify images in batches, yielding in order each one's reading or the reason it has none."""
        if isinstance(images, str):
            raise TypeError("verify_all takes several images; pass a list, or use verify.")
        return self._verifier.verify_all(images, fpr, sizes, only_sizes)

    def _size(self, height: int | None, width: int | None) -> Size:
        _, rows, columns = self._family.noise_shape(height, width)
        return Size(columns * self._family.cell_pixels, rows * self._family.cell_pixels)

    def _size_cautions(self, height: int | None, width: int | None) -> list[str]:
        """Say what verifying will have to be told. Raises for a size that it cannot read."""
        size, sizes = self._size(height, width), Sizes.of(self._family)
        if size in sizes.usual:
            return []
        if not sizes.allows(size):
            raise ModelError(
                f"A {size} image is too small to hold a mark; choose sides of at least "
                f"{MIN_NAMED_CELLS * sizes.cell}."
            )
        found_unedited = size in sizes.candidates(size, [])
        when = " once an image has been resized or cropped" if found_unedited else ""
        return [f"{size} is no usual size for this model, so verify needs --size {size}{when}."]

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
