"""The marks of pipeline calls that draw their own noise."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from PIL.Image import Image
from torch import Tensor

from gaussmarker.errors import UserError
from gaussmarker.generation.batches import described
from gaussmarker.generation.delivery import Mark
from gaussmarker.generation.issuing import marks_of
from gaussmarker.schemes.dispatch import embed_with
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.scheme import Scheme
from gaussmarker.types import Shape, Size
from gaussmarker.verification.verifier import Verifier

# The scheme for noise of a shape, given whether it is added to a picture. None leaves it plain.
Choose = Callable[[Shape, bool], Scheme | None]


@dataclass
class Marking:
    """What was marked within `Marker.marking`. Give it to `Marker.record`, with the images."""

    _key: Key = field(repr=False)
    _choose: Choose = field(repr=False)
    _cell: int
    _payload: bytes | None
    # One text for the user's own call, and one for each row of ours.
    _requests: str | Sequence[str]
    _passes: list[list[Mark]] = field(default_factory=list, repr=False)
    _canvas: Size | None = None

    @property
    def payloads(self) -> list[bytes]:
        """Each row's, in the last pass. There are none if no noise could be marked."""
        return [mark.payload for mark in self._passes[-1]] if self._passes else []

    def _begin(
        self, shape: Shape, call: Mapping[str, Any]
    ) -> Callable[[Tensor, int], Tensor] | None:
        scheme = self._choose(shape, "strength" in call and call.get("image") is not None)
        if scheme is None:
            return None
        marks: list[Mark] = []
        # A later pass gets a serial of its own, even from the same seed.
        subject = [self._requests, len(self._passes), call.get("prompt"), call.get("image")]
        shared = json.dumps(subject, default=described) if isinstance(self._requests, str) else None
        self._passes.append(marks)
        self._canvas = Size(shape[2] * self._cell, shape[1] * self._cell)

        def mark(noise: Tensor, row: int) -> Tensor:
            request = shared or self._requests[row % len(self._requests)]
            marked = embed_with(scheme, noise[None], self._key, self._payload, request)
            marks.extend(marks_of(scheme, self._key, marked))
            return marked.noise[0]

        return mark

    def _marks(self, images: Sequence[Image]) -> list[Mark]:
        """Each image's mark: the last pass's, unless an earlier one's is what it shows."""
        if not self._passes:
            return []
        *earlier, last = self._passes
        if len(images) != len(last):
            raise UserError(
                f"There are {len(images)} images for {len(last)} rows of noise; give each row's, "
                "and open a new block for each batch."
            )
        if not earlier:
            return last
        known = {mark.serial: mark for marks in self._passes for mark in marks if mark.version > 1}
        serials = (Verifier(self._key).verify(image).serial for image in images)
        return [known.get(serial, own) for serial, own in zip(serials, last, strict=True)]
