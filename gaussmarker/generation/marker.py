"""The front door: a pipeline joined to a key."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Self

import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common import devices
from gaussmarker._common.decoding import PictureFile
from gaussmarker._common.images import ImageSource, held
from gaussmarker._common.video.animations import Rendered
from gaussmarker._common.video.clip import Clip
from gaussmarker._common.video.opening import is_clip, open_clip
from gaussmarker.errors import UserError
from gaussmarker.generation import drawing
from gaussmarker.generation.batches import Batch, Generators, plain_noise
from gaussmarker.generation.marking import Marking, Versions
from gaussmarker.issuing.drafts import Draft, Mark, Terms, marks_of
from gaussmarker.issuing.formats import SAME
from gaussmarker.issuing.issuer import Issuer, required_pixel_scheme
from gaussmarker.issuing.results import Generated
from gaussmarker.pipelines import LazyPipeline, PipelineAdapter
from gaussmarker.pipelines.loras import LoraChoice
from gaussmarker.pipelines.sizes import Sizes
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dispatch import embed_with
from gaussmarker.schemes.keys import Key
from gaussmarker.types import Size
from gaussmarker.verification.verifier import Verifier

if TYPE_CHECKING:
    from gaussmarker.credentials import Signer, Trust
    from gaussmarker.ledger import Ledger


@dataclass(frozen=True)
class Start:
    """Marked noise, packed as the pipeline's `latents` argument wants it, and each row's payload."""

    latents: Tensor
    payloads: list[bytes]
    marks: Sequence[Mark] = field(repr=False)
    seeds: Sequence[int | None] = field(repr=False)
    canvas: Size = field(repr=False)


def _opened(given: Any, fps: float | None) -> PictureFile | Clip:
    if isinstance(given, list | tuple) or getattr(given, "ndim", 0) == 4:
        return Rendered(given, fps)
    source = held(given)
    return open_clip(source) if is_clip(source) else PictureFile(source)


class Marker(Verifier):
    """A diffusers pipeline joined to a key: it makes marked images, and is their verifier.

    The pipeline and the global random state are left as they were. Threads may share a marker.

    Args:
        pipe: None makes a marker for finished pictures alone.
        restorer, other_keys, trust: As for `Verifier`. Retired keys never mark.
        ledger: Every marked image is recorded in it before it is returned.
        keep_prompts: False keeps prompts out of the ledger.
        signer: Signs each file with Content Credentials.
        mark_version: Write this version of the mark, or raise. By default it is the newest that fits.
        model_version: Your name for the model's revision, for records and credentials.
        own_sampler: Keep a pixel model's DDPM sampler in 12 steps or fewer, where DDIM stands in.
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
        own_sampler: bool = False,
    ) -> None:
        self._model = None if pipe is None else LazyPipeline.of(pipe)
        if pipe is None and isinstance(key, Key):
            required_pixel_scheme(key)
        super().__init__(
            key,
            other_keys=other_keys,
            ledger=ledger,
            trust=trust,
            restorer=restorer,
            model=self._model,
        )
        self.issuer = Issuer(
            key,
            self,
            ledger,
            signer,
            keep_prompts,
            model_version,
            mark_version,
            restorer,
            other_keys,
        )
        self._own_sampler, self._warned = own_sampler, set[str]()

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
        return self.issuer.key

    @property
    def _adapter(self) -> PipelineAdapter:
        if self._model is None:
            raise UserError(
                "This marker has no pipeline, so it only marks finished pictures; give it one."
            )
        return self._model.adapter

    @property
    def _versions(self) -> Versions:
        return Versions(self._adapter, self.issuer, self._warned)

    def prepare(self) -> Self:
        """Load the model now, and raise `ModelError` if it cannot be served with this key.

        A service calls it at start-up, so that its first request neither fails nor waits.
        """
        self._adapter.load_whole()
        self._versions.prepare()
        if self._adapter.inverts:
            self._versions.for_noise(self._adapter.noise_shape(), {})
        return self

    @contextmanager
    def marking(self, *, payload: bytes | None = None, request: str = "") -> Iterator[Marking]:
        """Mark the noise that your own pipeline calls draw in this thread, within the block.

        A block makes one batch, in one pass or several. Give what it yields to `record`, which
        checks the images. `payload` and `request` are as in `embed`.
        """
        marking = Marking(self._versions, payload, request)
        with marking.listening():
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
        adapter = self._adapter
        shape = adapter.noise_shape(height, width)
        noise, seeds = plain_noise(batch_size, shape, generator)
        adapter.as_latents(noise)  # A refusal comes before any warning.
        scheme = self._versions.for_noise(shape, {})
        marked = embed_with(scheme, noise.to(adapter.device), self.key, payload, request)
        marks, size = marks_of(scheme, self.key, marked), Sizes.of(adapter).canvas(shape)
        return Start(adapter.as_latents(marked.noise), marked.payloads, marks, seeds, size)

    def generate(self, prompt: str | Sequence[str] | None = None, **request: Any) -> Generated:
        """Generate, check, sign and record a batch of images. The keywords are those of `draw`.

        Raises `MarkError`, which holds the rest of the batch, if an image's mark cannot be read.
        """
        return self.issuer.issue(*self.draw(prompt, **request))

    def draw(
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
    ) -> tuple[list[Draft], Terms]:
        """Draw a batch for the issuer, prompt by prompt. Other keywords go to the pipeline.

        With `image`, and perhaps `mask_image` or `strength`, a text-to-image model edits it.

        Args:
            batch_size, num_images_per_prompt: Each prompt gets their product.
            generator: One, or one for each image. A seed repeats an image; with another prompt or
                other options it gets another serial.
            payload: Your own bytes, for a key made with `payload_bits`.
            mark: False starts from plain noise, for comparison.
            fields: Your own text for each image's record, such as {"customer": "17"}.
            format: "png", "jpeg", "webp", "avif" or "tiff". That file is checked, signed and recorded.
            top_up: Strengthen a version 2 mark in the pixels, where it is under the margin. With
                False, such an image is handed out as it is, with a warning.
            parent: The picture that these are edits of, if that is not `image` itself, as where
                `image` is an upscaled copy.
        """
        if payload is not None and not mark:
            raise UserError("An unmarked image cannot carry a payload; leave one of the two out.")
        times = batch_size * num_images_per_prompt
        batch = Batch.deal(prompt, times, options, parent, self._adapter.edits)
        terms = Terms(self._adapter.name, fields or {}, format, top_up, device=self._adapter.device)
        self.issuer.check(terms, batch.prompts)
        size = {name: x for name, x in {"height": height, "width": width}.items() if x is not None}
        drafts = drawing.draw(
            self._versions, batch, size, generator, payload, mark, self._own_sampler
        )
        return list(drafts), terms

    def batch_size(self, height: int | None, width: int | None) -> int:
        """How many images of a size the device draws at once."""
        canvas = Sizes.of(self._adapter).canvas(self._adapter.noise_shape(height, width))
        return devices.batch_size(canvas, self._adapter.device)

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
        terms = Terms(self._adapter.name, fields or {}, format, top_up)
        self.issuer.check(terms, [prompt])
        parent = None if parent is None else held(parent)
        pictures = [PictureFile(held(image)).decode() for image in images]
        marks: Sequence[Mark]
        seeds: Sequence[int | None]
        if isinstance(start, Marking):
            marks, seeds = start.marks(pictures), [None] * len(pictures)
            # Version 2 is checked in each picture, so that may have been cropped too.
            size = start.canvas if any(each.version == 1 for each in marks) else None
        elif len(images) == len(start.payloads):
            marks, seeds, size = start.marks, start.seeds, start.canvas
        else:
            raise UserError(
                f"There are {len(images)} images for {len(start.payloads)} rows of noise; give each row's."
            )
        shapes = (each.pages[0].size for each in pictures)
        if size and any(
            abs(x.width * size.height / x.height / size.width - 1) > 0.02 for x in shapes
        ):
            raise UserError(
                f"That noise makes images of {size}; record them before you crop or stretch them."
            )
        drafts = [
            Draft(picture, mark, prompt, settings, {"seed": seed}, parent, size)
            for picture, mark, seed in zip(pictures, marks, seeds, strict=True)
        ]
        return self.issuer.issue(drafts, terms)

    def mark(
        self,
        pictures: Sequence[ImageSource | Sequence[Any]],
        *,
        payload: bytes | None = None,
        fields: Mapping[str, str] | None = None,
        format: str = SAME,
        quality: int | None = None,
        metadata: str = "rights",
        strength: float = 1,
        model: str | None = None,
        again: bool = False,
        device: str | torch.device | None = None,
        names: Sequence[str | None] | None = None,
        fps: float | None = None,
    ) -> Generated:
        """Write version 2 of the mark into the pixels of finished pictures and videos, of any origin.

        Raises `ImageError`, before any is recorded, for one that cannot be read or kept as it is, is
        blank or tiny, or already holds a key's mark. Raises `MarkError`, which holds the rest of the
        batch, for one that cannot be marked unseen. `payload` and `fields` are as for `generate`.

        Args:
            pictures: Paths, files' bytes, open binary files or PIL images, whose metadata is seldom whole.
                A video may also be given as its frames, as one of a video pipeline's `frames`.
            format: "same" keeps each file's own kind, and makes a PNG of a PIL image and an MP4 of
                frames. The others are "png", "jpeg", "webp", "avif" and "tiff".
            quality: Of a lossy file, from 1 to 100. By default it is the source's, or else 95.
            metadata: "rights", "all" or "none".
            strength: Scales the change, from 0.25 to 4, though never until it can be seen.
            model: The model that made them. Only then do their XMP and credentials say that one did.
            again: Give a picture that holds a key's mark a new one, as an edit of its record.
            device: Where the embedder runs. By default that is the accelerator, if there is one.
            names: Each picture's file name, for its record. By default it is that of its path.
            fps: The frames a second of the videos that are given as frames.
        """
        if isinstance(pictures, str | bytes | os.PathLike | Image):
            raise TypeError("mark takes several pictures; pass a list.")
        terms = Terms(model, fields or {}, format, True, again, quality, metadata, strength, device)
        self.issuer.check(terms)
        named = zip(pictures, names, strict=True) if names else ((x, None) for x in pictures)
        drafts = [
            self.issuer.draft_of(_opened(each, fps), payload, terms, name) for each, name in named
        ]
        for draft in drafts:
            self.issuer.refuse_if_marked(draft, terms)
        return self.issuer.issue(drafts, terms)
