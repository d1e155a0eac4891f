"""Mark the noise that pipeline calls draw, and keep each image's mark."""

import json
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from torch import Tensor

from gaussmarker._common.pictures import Picture
from gaussmarker.errors import MarkWarning, ModelError, UserError
from gaussmarker.generation.batches import described
from gaussmarker.issuing.drafts import Mark, marks_of
from gaussmarker.issuing.issuer import Issuer
from gaussmarker.pipelines import PipelineAdapter
from gaussmarker.pipelines.sizes import Sizes
from gaussmarker.schemes.dispatch import embed_with, marking_scheme, pixel_scheme
from gaussmarker.schemes.scheme import PixelScheme, Scheme
from gaussmarker.types import Shape, Size, shape_text

if TYPE_CHECKING:
    from gaussmarker.pipelines.catching import NoiseCatcher


@dataclass(frozen=True)
class Versions:
    """The choice of the mark's version for a model's noise. `warned` holds the warnings given."""

    adapter: PipelineAdapter
    issuer: Issuer
    warned: set[str]

    @property
    def _second(self) -> PixelScheme | None:
        """Version 2, unless the key or the user rules it out."""
        return None if self.issuer.mark_version == 1 else pixel_scheme(self.issuer.key)

    def warn(self, messages: Iterable[str]) -> None:
        """Give each warning once. Python's own memory of them is wiped whenever a filter changes."""
        for message in messages:
            if message not in self.warned:
                warnings.warn(message, MarkWarning, stacklevel=3)
                self.warned.add(message)

    def prepare(self) -> None:
        """Do now what needs the VAE, which must not run in the midst of a pipeline's call."""
        if not self.adapter.inverts:
            self.require_second("cannot be inverted")
        if self._second:
            self._second.in_space(self.adapter)

    def for_noise(self, shape: Shape, options: Mapping[str, Any]) -> Scheme:
        """The version that marks noise of this shape. It warns of what verifying will need."""
        sizes = Sizes.of(self.adapter)
        scheme = marking_scheme(self.issuer.key, shape, self.adapter, self.issuer.mark_version)
        self.warn(scheme.warnings(sizes, sizes.canvas(shape)))
        if scheme.version > 1:
            return scheme
        self.warn(self.adapter.untested(options))
        if self._second and sizes.cell > 1:
            too_small = f"{sizes.canvas(shape)} is too small for version 2 of the mark"
            self.warn([f"{too_small}, so it gets version 1, and verify needs --model."])
        return scheme

    def for_call(self, shape: Shape, call: Mapping[str, Any]) -> Scheme | None:
        """The same for a pipeline's call. None where the mark must go into the pixels instead."""
        is_edit = "strength" in call and call.get("image") is not None
        if is_edit or not self.adapter.inverts:
            second = self.require_second("starts from an image")
            if second.objection(self.issuer.key, Sizes.of(self.adapter).finer(shape)):
                return None
        return self.for_noise(shape, call)

    def require_second(self, cause: str) -> PixelScheme:
        if self._second:
            return self._second
        remedy = "make a pilot key with up to 64 payload bits"
        if pixel_scheme(self.issuer.key):
            remedy = "leave the version out"
        raise ModelError(
            f"{self.adapter.name} {cause}, so only version 2 of the pilot mark can serve; {remedy}."
        )


@dataclass
class Marking:
    """The marks that a block of `Marker.marking` wrote. Give it to `Marker.record`, with the images.

    Attributes:
        requests: One text for the user's own call, and one for each row of ours.
        canvas: The size of the last pass's images.
    """

    versions: Versions = field(repr=False)
    payload: bytes | None
    requests: str | Sequence[str]
    canvas: Size | None = None
    _passes: list[list[Mark]] = field(default_factory=list, repr=False)
    _catcher: "NoiseCatcher | None" = field(default=None, repr=False)

    @property
    def payloads(self) -> list[bytes]:
        """Each row's, in the last pass. There are none if no noise could be marked."""
        return [mark.payload for mark in self._passes[-1]] if self._passes else []

    @property
    def saw_steps(self) -> bool:
        """Whether a scheduler's draws were marked too."""
        return bool(self._catcher and self._catcher.saw_steps)

    def listening(self, *, fresh: bool = False) -> AbstractContextManager[None]:
        from gaussmarker.pipelines.catching import NoiseCatcher

        adapter = self.versions.adapter
        self.versions.prepare()
        self._catcher = NoiseCatcher(adapter.noise_shape()[0], self._begin, fresh=fresh)
        return self._catcher.listening(adapter.classes)

    def marks(self, pictures: Sequence[Picture]) -> list[Mark]:
        """Each image's mark: the last pass's, unless an earlier one's is what it shows."""
        issuer, looks = self.versions.issuer, [each.pages[0].look for each in pictures]
        if not self._passes:
            assert self._catcher
            name, cause = self.versions.adapter.name, self._catcher.obstacle
            self.versions.require_second(cause)
            self.versions.warn([f"{name} {cause}, so only its images' pixels can be marked."])
            return [issuer.pixel_mark(x.pixels_sha256, self.payload, self.requests) for x in looks]
        *earlier, last = self._passes
        if len(looks) != len(last):
            raise UserError(
                f"There are {len(looks)} images for {len(last)} rows of noise; give each row's, "
                "and open a new block for each batch."
            )
        if not earlier:
            return last
        known = {mark.serial: mark for marks in self._passes for mark in marks if mark.version > 1}
        readings = (issuer.verifier.verify_version(look.shown, 2) for look in looks)
        serials = (reading.serial if reading else None for reading in readings)
        return [known.get(serial, own) for serial, own in zip(serials, last, strict=True)]

    def _begin(
        self, shape: Shape, call: Mapping[str, Any]
    ) -> Callable[[Tensor, int], Tensor] | str:
        scheme, key = self.versions.for_call(shape, call), self.versions.issuer.key
        if scheme is None:
            return f"draws noise of {shape_text(shape)}, which is too small to hold the mark"
        requests = self.requests
        if isinstance(requests, str):  # A later pass gets a serial of its own, even from one seed.
            subject = [requests, len(self._passes), call.get("prompt"), call.get("image")]
            requests = [json.dumps(subject, default=described)]
        marks: list[Mark] = []
        self._passes.append(marks)
        self.canvas = Sizes.of(self.versions.adapter).canvas(shape)

        def mark(noise: Tensor, row: int) -> Tensor:
            marked = embed_with(
                scheme, noise[None], key, self.payload, requests[row % len(requests)]
            )
            marks.extend(marks_of(scheme, key, marked))
            return marked.noise[0]

        return mark
