"""From a request to images and their marks, with noise that we give or that the pipeline draws."""

import json
from collections.abc import Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from PIL.Image import Image

from gaussmarker.errors import ModelError
from gaussmarker.generation.batches import Batch, Generators, one_each, plain_noise, seed_of
from gaussmarker.generation.delivery import Mark
from gaussmarker.generation.issuing import Draft, Issuer, marks_of
from gaussmarker.generation.marking import Marking
from gaussmarker.pipelines import PipelineAdapter
from gaussmarker.pipelines.sizes import Sizes
from gaussmarker.schemes.dispatch import embed_with, marking_scheme, pixel_scheme
from gaussmarker.schemes.scheme import Scheme
from gaussmarker.types import Shape

if TYPE_CHECKING:
    from gaussmarker.pipelines.catching import NoiseCatcher


@dataclass(frozen=True)
class Drawer:
    """`version` is the one that was asked for, if any. `warn` gives each sentence once."""

    adapter: PipelineAdapter
    issuer: Issuer
    version: int | None
    warn: Callable[[Iterable[str]], None]

    @property
    def _wanted(self) -> int:
        return self.version or self.issuer.key.version

    def scheme_for(self, shape: Shape) -> tuple[Scheme, list[str]]:
        """The version that marks noise of this shape, and what verifying its images will need."""
        key, sizes = self.issuer.key, Sizes.of(self.adapter)
        scheme = marking_scheme(key, shape, self.adapter, self.version)
        notes = scheme.warnings(sizes, sizes.canvas(shape))
        if scheme.version < self._wanted and sizes.cell > 1:
            notes.append(
                f"{sizes.canvas(shape)} is too small for version {key.version} of the mark, so "
                f"it gets version {scheme.version}, and verify needs --model."
            )
        return scheme, notes

    def prepare(self) -> None:
        """Do now what needs the VAE, which must not run in the midst of a pipeline's call."""
        if not self.adapter.inverts:
            self._require_version_2("cannot be inverted")
        if self._wanted > 1 and (scheme := pixel_scheme(self.issuer.key)):
            scheme.in_space(self.adapter)

    def from_given_noise(
        self,
        batch: Batch,
        height: int | None,
        width: int | None,
        generator: Generators,
        payload: bytes | None,
        mark: bool,
    ) -> list[Draft]:
        """Mark the first draw alone, and sample with no others."""
        adapter, key = self.adapter, self.issuer.key
        shape = adapter.noise_shape(height, width)
        noise, seeds = plain_noise(len(batch.rows), shape, generator)
        marks: Sequence[Mark | None] = [None] * len(noise)
        notes: list[str] = []
        if mark:
            scheme, notes = self.scheme_for(shape)
            notes = adapter.warnings(batch.options) + notes
            marked = [
                embed_with(scheme, row[None], key, payload, request)
                for row, request in zip(noise.to(adapter.device), batch.requests, strict=True)
            ]
            noise = torch.cat([each.noise for each in marked])
            marks = [marks_of(scheme, key, each)[0] for each in marked]
        texts = [text or "" for text in batch.prompts]
        images = adapter.sample(noise, texts if any(texts) else None, **batch.options)
        self.warn(notes)
        used = adapter.settings(batch.options)
        return [
            Draft(image, marks[i], batch.prompts[i], batch.rows[i], used | {"seed": seeds[i]})
            for i, image in enumerate(images)
        ]

    def with_own_sampler(
        self,
        batch: Batch,
        height: int | None,
        width: int | None,
        generator: Generators,
        payload: bytes | None,
        mark: bool,
    ) -> list[Draft]:
        """Let the pipeline draw its noise, and mark that as it comes."""
        count, requests = len(batch.rows), batch.requests
        generators = one_each(generator, count)
        size = {name: x for name, x in {"height": height, "width": width}.items() if x is not None}
        edits = self.adapter.edits(batch.options)
        if edits and mark:
            self._require_version_2("starts from an image")
        # Many pipelines that edit one picture can make only one new one of it at a time.
        one_picture = isinstance(batch.options.get("image"), Image)
        apart = edits and one_picture and "prompt_embeds" not in batch.options
        drafts = []
        for rows in [range(i, i + 1) for i in range(count)] if apart else [range(count)]:
            own = [generators[i] for i in rows]
            seeds = [
                None if generator is None or each in own[:i] else seed_of(each)
                for i, each in enumerate(own)
            ]
            marking, catcher = None, None
            if mark:
                texts = [requests[i] for i in rows]
                marking, catcher = self.marking(payload, texts, fresh=generator is None)
            options = (batch.rows[rows[0]] if apart else batch.options) | size
            prompts = [batch.prompts[i] for i in rows]
            images, used = self.adapter.run(prompts, own, options, catcher or nullcontext())
            if catcher and catcher.saw_steps and len(set(own)) < len(own):
                seeds = [None] * len(own)  # The images took turns with a generator.
            marks = self.marks_in(images, marking) if marking else [None] * len(images)
            drafts += [
                Draft(image, each, batch.prompts[i], batch.rows[i], used | {"seed": seed})
                for i, image, each, seed in zip(rows, images, marks, seeds, strict=True)
            ]
        return drafts

    def marking(
        self, payload: bytes | None, requests: str | Sequence[str], *, fresh: bool = False
    ) -> "tuple[Marking, NoiseCatcher]":
        """A catcher of noise, and where the marks that it writes are kept."""
        from gaussmarker.pipelines.catching import NoiseCatcher

        self.prepare()
        sizes = Sizes.of(self.adapter)
        marking = Marking(self.issuer.key, self._choose, sizes.cell, payload, requests)
        return marking, NoiseCatcher(sizes.channels, marking._begin, fresh=fresh)

    def marks_in(self, images: Sequence[Image], marking: Marking) -> list[Mark]:
        """An image whose noise could not be marked gets a mark for its pixels."""
        if marks := marking._marks(images):
            return marks
        self._require_version_2("drew no noise that could be marked")
        request = json.dumps(marking._requests)
        return [self.issuer.pixel_mark(image, marking._payload, request) for image in images]

    def _choose(self, shape: Shape, from_a_picture: bool) -> Scheme | None:
        """Version 1 is not checked before it is handed out, so it serves only where it is sure to."""
        if from_a_picture:
            self._require_version_2("starts from an image")
        if from_a_picture or not self.adapter.inverts:
            scheme, key = pixel_scheme(self.issuer.key), self.issuer.key
            if not scheme or scheme.objection(key, Sizes.of(self.adapter).finer(shape)):
                return None
        chosen, notes = self.scheme_for(shape)
        self.warn(notes)
        return chosen

    def _require_version_2(self, cause: str) -> None:
        key = self.issuer.key
        if self._wanted > 1 and pixel_scheme(key):
            return
        remedy = (
            "ask for it with mark_version=2 or --mark-version 2"
            if pixel_scheme(key)
            else "make a pilot key with up to 64 payload bits"
        )
        raise ModelError(
            f"{self.adapter.name} {cause} here, so only version 2 of the pilot mark can serve; {remedy}."
        )
