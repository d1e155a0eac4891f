"""The scheme: one version of one way to write a mark and to find it again."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol, runtime_checkable

import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pictures import Values
from gaussmarker._common.train_loop import TrainContext
from gaussmarker.errors import UserError
from gaussmarker.pipelines import LazyPipeline, PipelineAdapter
from gaussmarker.pipelines.sizes import Sizes
from gaussmarker.schemes.change import Change, Mark
from gaussmarker.schemes.detector import Detector, RestorerChoice
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.known import Framed, KnownMark
from gaussmarker.types import MarkedNoise, Shape, Size


class HeldOut(NamedTuple):
    """Counts under one edit, of images that a training never saw.

    Of the `marked`, so many were found `untrained` and so many `trained`. Of the `unmarked`, the
    trained key took `false_alarms` for marked.
    """

    edit: str
    marked: int
    untrained: int
    trained: int
    unmarked: int
    false_alarms: int


class Scheme(Protocol):
    """One version of one way of marking. It needs only `embed`, `detect` and `detectors`.

    Attributes:
        has_serials: Whether each image carries its own message, which a ledger can help to read.
        key_free_restorer: Whether one restorer serves every key.
    """

    name: str
    version: int
    default_fpr: float = 1e-6
    has_serials: bool = False
    key_free_restorer: bool = True

    def embed(self, noise: Tensor, key: Key, payload: bytes | None, request: bytes) -> MarkedNoise:
        """Mark unit Gaussian noise (B, C, H, W) of float32 or wider."""

    def detect(self, noise: Tensor, key: Key, fpr: float) -> Evidence:
        """Search one estimate (C, H, W). A payload need not be read if the p-value is over `fpr`."""

    def detectors(
        self, pipeline: LazyPipeline | None, key: Key, restorer: RestorerChoice
    ) -> list[Detector]:
        """From cheap to dear. There may be none that works without a model."""

    def beside(self, evidence: Evidence) -> list[Evidence]:
        """The key's further payloads in the picture that this one was read from, as in a blend."""
        return []

    def objection(self, key: Key, shape: Shape | None = None) -> str | None:
        """Why an earlier version must serve this key or noise, to follow the words "Version 2"."""
        return None

    def in_space(self, space: str | PipelineAdapter | None) -> "Scheme | None":
        """The scheme as it marks a named latent space's noise, or a model's. None if it must know."""
        return self

    def warnings(self, sizes: Sizes, canvas: Size) -> list[str]:
        """What verifying will have to be told of a new image. Raises for a size that it cannot read."""
        return sizes.warnings(canvas)

    def code(self, key: Key, shape: Shape, payload: bytes, serial: bytes) -> bytes:
        """How the ledger lists an image's payload and serial."""
        return b""

    def stages(self, noise: Tensor, key: Key) -> tuple[Tensor, Tensor, Tensor]:
        """Cells (B, C, H, W) plain, after the spatial stage and after the frequency one, to be shown."""
        return noise, noise, self.embed(noise, key, None, b"").noise

    def train(
        self,
        pipeline: LazyPipeline | None,
        key: Key | None,
        out: Path,
        context: TrainContext,
        /,
        **settings: Any,
    ) -> list[HeldOut] | None:
        raise UserError(f"The {self.name} scheme has nothing to train; use its key as it is.")


@runtime_checkable
class PixelScheme(Scheme, Protocol):
    """A scheme whose mark can be measured in a finished picture, and written into one."""

    def through(self, encode: Callable[[Tensor], Tensor], cell_pixels: int) -> Scheme:
        """The scheme as it marks the noise of a VAE that encodes as `PipelineAdapter.encode` does."""

    def new_payload(self, key: Key, payload: bytes | None, request: bytes) -> tuple[bytes, bytes]:
        """The payload and the serial for a picture that has no marked noise."""

    def finds_mark(
        self, shown: Image, key: Key, restorer: RestorerChoice = None
    ) -> Evidence | None:
        """A cheap look for a mark of the key in a whole picture, at any size, mirror or quarter turn."""

    def reads(self, shown: Image, key: Key, mark: Mark, restorer: RestorerChoice = None) -> bool:
        """Whether verifying would give this very mark."""

    def meets_margin(
        self, shown: Image, key: Key, mark: Mark, restorer: RestorerChoice = None
    ) -> bool:
        """Whether it would, and the mark is strong enough to be handed out."""

    def e_values(
        self, framed: Framed, key: Key, marks: Sequence[KnownMark], restorer: RestorerChoice = None
    ) -> list[float]:
        """The evidence for each mark. Its mean is at most 1 if the picture owes nothing to that mark."""

    def changes(
        self,
        pictures: Sequence[Image],
        key: Key,
        marks: Sequence[Mark],
        *,
        strength: float = 1,
        device: str | torch.device | None = None,
        restorer: RestorerChoice = None,
    ) -> list[Iterator[Change]]:
        """For each picture, the least change that meets the margin, and then stronger ones.

        None of them can be seen. Pictures are 8-bit sRGB, in L, LA, RGB or RGBA.
        """

    def frame_change(
        self,
        frame: Image,
        key: Key,
        mark: Mark,
        *,
        strength: float = 1,
        device: str | torch.device | None = None,
        restorer: RestorerChoice = None,
    ) -> Values:
        """The levels of a change to a video's frame. No strength makes it one that is seen."""
