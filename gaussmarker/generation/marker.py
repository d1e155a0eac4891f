"""The front door: a pipeline joined to a key."""

import copy
import os
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.devices import batch_size
from gaussmarker._common.images import ImageSource, held, read_editable
from gaussmarker.errors import ImageError, MarkWarning, UserError
from gaussmarker.generation.batches import Batch, Generators, plain_noise
from gaussmarker.generation.delivery import Mark
from gaussmarker.generation.drawing import Drawer
from gaussmarker.generation.edits import parents_of, with_files_held, with_files_read
from gaussmarker.generation.issuing import Draft, Generated, Issuer, marks_of
from gaussmarker.generation.marking import Marking
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.pipelines.loras import LoraChoice
from gaussmarker.pipelines.sizes import Sizes
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dispatch import embed_with, pixel_scheme
from gaussmarker.schemes.keys import Key
from gaussmarker.types import Box, Size
from gaussmarker.verification.results import ImageReading, Setup
from gaussmarker.verification.verifier import Verifier

if TYPE_CHECKING:
    from gaussmarker.credentials import Signer, Trust
    from gaussmarker.ledger import Ledger


@dataclass(frozen=True)
class Start:
    """Marked noise, packed as the pipeline's `latents` argument wants it, and each row's payload."""

    latents: Tensor
    payloads: list[bytes]
    _marks: Sequence[Mark] = field(repr=False)
    _seeds: Sequence[int | None] = field(repr=False)
    _size: Size = field(repr=False)


class Marker:
    """Generate marked images with a diffusers pipeline, and verify images against the key.

    The pipeline and the global random state are left as they were. Threads may share a marker.

    Args:
        pipe: None makes a marker for finished pictures alone.
        restorer: A file made by `train`. By default a pilot key uses the restorer that ships for
            the model, if there is one. False uses none.
        other_keys: Retired keys, which are verified against but never marked with.
        ledger: Every marked image is recorded in it before it is returned, and verifying names
            an image's record.
        keep_prompts: False keeps prompts out of the ledger.
        signer: Signs each file with Content Credentials.
        trust: The roots whose credentials count as trusted.
        mark_version: Write this version of the mark, or raise. By default it is the key's own, or
            version 1 where the noise is too small for that.
        model_version: Your name for the model's revision, for records and credentials.
        own_sampler: Keep a sampler that adds noise as it goes, and mark all of its draws. That is
            the default with version 2, but for DDPM's in 12 steps or fewer. Otherwise the nearest
            sampler that adds none stands in.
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
        mark_version: int | None = None,
        model_version: str | None = None,
        own_sampler: bool | None = None,
    ) -> None:
        self._model = None if pipe is None else LazyPipeline.of(pipe)
        self._mark_version, self._insists = mark_version, bool(own_sampler)
        self._own_sampler = (
            (mark_version or key.version) > 1 if own_sampler is None else own_sampler
        )
        self._verifier = Verifier(
            key,
            other_keys=other_keys,
            ledger=ledger,
            trust=trust,
            restorer=restorer,
            model=self._model,
        )
        self._warnings = WarnOnce()
        # A parent is looked for in its pixels alone, since inverting it could take minutes.
        by_pixels = [each for each in (key, *other_keys) if pixel_scheme(each)]
        parents = (
            Verifier(by_pixels[0], other_keys=by_pixels[1:], ledger=ledger) if by_pixels else None
        )
        self._issuer = Issuer(key, ledger, signer, keep_prompts, parents, model_version)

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
        pipeline = LazyPipeline(model, device=device, dtype=dtype, offload=offload, lora=lora)
        return cls(pipeline, key, **settings)

    @property
    def key(self) -> Key:
        """The key that it marks with."""
        return self._issuer.key

    @property
    def _pipeline(self) -> LazyPipeline:
        if self._model is None:
            raise UserError(
                "This marker has no pipeline, so it only marks finished pictures; give it one."
            )
        return self._model

    @property
    def _drawer(self) -> Drawer:
        adapter = self._pipeline.adapter
        return Drawer(adapter, self._issuer, self._mark_version, self._warnings.give)

    def prepare(self) -> Self:
        """Load the model now, and raise `ModelError` if it cannot be served with this key.

        A service calls it at start-up, so that its first request neither fails nor waits.
        """
        adapter = self._pipeline.adapter
        adapter.load_whole()
        self._drawer.prepare()
        if adapter.inverts:
            self._warnings.give(self._drawer.scheme_for(adapter.noise_shape())[1])
            if not self._own_sampler:
                self._warnings.give(adapter.warnings({}))
        return self

    @contextmanager
    def marking(self, *, payload: bytes | None = None, request: str = "") -> Iterator[Marking]:
        """Mark the noise that your own pipeline calls draw in this thread, within the block.

        A block makes one batch, in one pass or several. Give what it yields to `record`, which
        checks the images. `payload` and `request` are as in `embed`.
        """
        marking, catcher = self._drawer.marking(payload, request)
        with catcher:
            yield marking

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
        adapter = self._pipeline.adapter
        shape = adapter.noise_shape(height, width)
        own_notes = adapter.own_call_warnings()
        scheme, notes = self._drawer.scheme_for(shape)
        notes = own_notes + notes
        noise, seeds = plain_noise(batch_size, shape, generator)
        marked = embed_with(scheme, noise.to(adapter.device), self.key, payload, request)
        self._warnings.give(notes)
        marks, size = marks_of(scheme, self.key, marked), Sizes.of(adapter).canvas(shape)
        return Start(adapter.pack(marked.noise), marked.payloads, marks, seeds, size)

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
        format: str = "png",
        top_up: bool = True,
        parent: ImageSource | None = None,
        **options: Any,
    ) -> Generated:
        """Generate images in one batch, prompt by prompt. Other keywords go to the pipeline.

        With `image`, and perhaps `mask_image` or `strength`, a text-to-image model edits it.

        Args:
            batch_size, num_images_per_prompt: Each prompt gets their product.
            generator: One, or one for each image. A seed repeats an image; with another prompt or
                other options it gets another serial.
            payload: Your own bytes, for a key made with `payload_bits`.
            mark: False starts from plain noise, for comparison.
            fields: Your own text for each image's record, such as {"customer": "17"}.
            format: "png", "jpeg" or "webp". That file is what is checked, signed and recorded.
            top_up: Strengthen a version 2 mark in the pixels, where it is under the margin. With
                False, such an image is handed out as it is, with a warning.
            parent: The picture that these are edits of, if that is not `image` itself, as where
                `image` is an upscaled copy.
        """
        if payload is not None and not mark:
            raise UserError("An unmarked image cannot carry a payload; leave one of the two out.")
        options = with_files_held(options)
        batch = Batch.deal(prompt, batch_size * num_images_per_prompt, with_files_read(options))
        self._issuer.check(batch.prompts, fields or {}, format)
        drawer = self._drawer
        edits = drawer.adapter.edits(batch.options)
        is_spoilt = drawer.adapter.spoils(batch.options) and not self._insists
        if (self._own_sampler and not is_spoilt) or edits or not drawer.adapter.inverts:
            draw = drawer.with_own_sampler
        else:
            draw = drawer.from_given_noise
        drafts = draw(batch, height, width, generator, payload, mark)
        source = held(parent) if parent is not None else options["image"] if edits else None
        parents = parents_of(source, len(drafts))
        drafts = [replace(x, parent=each) for x, each in zip(drafts, parents, strict=True)]
        return self._issuer.issue(drafts, drawer.adapter.name, fields or {}, format, top_up)

    def record(
        self,
        images: Sequence[Image],
        start: Start | Marking,
        *,
        prompt: str | None = None,
        fields: Mapping[str, str] | None = None,
        format: str = "png",
        top_up: bool = True,
        parent: ImageSource | None = None,
        **settings: Any,
    ) -> Generated:
        """Check, sign and record the images that your own pipeline call made, in its order.

        `start` came from `marking` or `latents`. The images may have been upscaled since.
        `parent` is the picture that they are edits of, and other keywords, such as
        `num_inference_steps`, are the records' settings.
        """
        self._issuer.check([prompt], fields or {}, format)
        parent = None if parent is None else held(parent)
        pictures = [read_editable(image) for image in images]
        marks: Sequence[Mark | None]
        seeds: Sequence[int | None]
        if isinstance(start, Marking):
            marks, seeds = self._drawer.marks_in(pictures, start), [None] * len(pictures)
            # Version 2 is checked in each picture, so that may have been cropped too.
            size = start._canvas if any(each and each.version == 1 for each in marks) else None
        elif len(images) == len(start.payloads):
            marks, seeds, size = start._marks, start._seeds, start._size
        else:
            raise UserError(
                f"There are {len(images)} images for {len(start.payloads)} rows of noise; give each row's."
            )
        if size and any(
            abs(each.width * size.height / each.height / size.width - 1) > 0.02 for each in pictures
        ):
            raise UserError(
                f"That noise makes images of {size}; record them before you crop or stretch them."
            )
        drafts = [
            Draft(picture, mark, prompt, settings, {"seed": seed}, parent, size)
            for picture, mark, seed in zip(pictures, marks, seeds, strict=True)
        ]
        return self._issuer.issue(drafts, self._pipeline.name, fields or {}, format, top_up)

    def mark(
        self,
        pictures: Sequence[ImageSource],
        *,
        payload: bytes | None = None,
        fields: Mapping[str, str] | None = None,
        format: str = "png",
        model: str | None = None,
        again: bool = False,
    ) -> Generated:
        """Write version 2 of the mark into the pixels of finished pictures, of any origin.

        Each keeps its size, alpha and colour profile. Raises `ImageError`, before any is recorded,
        for one that cannot be read, is blank or tiny, or already holds this key's mark. Other
        keywords are as for `generate`.

        Args:
            pictures: Paths, files' bytes, open binary files or PIL images.
            model: The model that made them. Only then do their credentials say that one did.
            again: Give a picture that holds this key's mark a new one, as an edit of its record.
        """
        if isinstance(pictures, str | bytes | os.PathLike | Image):
            raise TypeError("mark takes several pictures; pass a list.")
        if self._mark_version == 1:
            raise UserError("Version 1 cannot mark finished pictures; leave the version out.")
        self._issuer.check([], fields or {}, format)
        drafts = [self._issuer.draft_of(each, payload, fields or {}, again) for each in pictures]
        return self._issuer.issue(drafts, model, fields or {}, format)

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
        region: Box | None = None,
        thorough: bool = False,
    ) -> ImageReading:
        """Look for the key's mark, as `Verifier.verify` does with this model."""
        return self._verifier.verify(
            image, fpr=fpr, sizes=sizes, only_sizes=only_sizes, region=region, thorough=thorough
        )

    def verify_all(
        self,
        images: Iterable[ImageSource],
        *,
        fpr: float | None = None,
        sizes: Sequence[tuple[int, int]] = (),
        only_sizes: bool = False,
        region: Box | None = None,
        thorough: bool = False,
    ) -> Iterator[ImageReading | ImageError]:
        """Verify images in batches, yielding in order each one's reading or the reason it has none."""
        return self._verifier.verify_all(
            images, fpr=fpr, sizes=sizes, only_sizes=only_sizes, region=region, thorough=thorough
        )

    def _unrecorded(self) -> Self:
        """A copy that makes records, and leaves it to its caller to add them to the ledger."""
        twin = copy.copy(self)
        twin._issuer = replace(self._issuer, adds_records=False)
        return twin

    def _batch_size_at(self, height: int | None, width: int | None) -> int:
        """How many images of a size `generate_files` makes at once."""
        adapter = self._pipeline.adapter
        return batch_size(
            Sizes.of(adapter).canvas(adapter.noise_shape(height, width)), adapter.device
        )


class WarnOnce:
    """Gives each warning once. Python's own memory of them is wiped whenever a filter changes."""

    def __init__(self) -> None:
        self._given: set[str] = set()

    def give(self, messages: Iterable[str]) -> None:
        for message in messages:
            if message not in self._given:
                warnings.warn(message, MarkWarning, stacklevel=3)
                self._given.add(message)
