"""The schemes under test: how each one's images are made and read, nothing being done twice."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from PIL.Image import Image
from torch import Tensor

from gaussmarker._common.pixels import to_pixels
from gaussmarker.bench.store import Store, digest, draws_for
from gaussmarker.pipelines import LazyPipeline, PipelineAdapter, inversion
from gaussmarker.schemes.detector import Detector, RestorerChoice
from gaussmarker.schemes.dispatch import embed_with
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.inverting import ModelDetector
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.scheme import Scheme
from gaussmarker.types import MarkedNoise, Size

# A pilot reading tries for its payload only if the image is marked at this rate.
READING_RATE = 0.01
FIELDS = ("score", "p_value", "payload", "bits", "ring")


@dataclass(frozen=True)
class Method:
    """A scheme under test, with its first detector and the one that reads a full inversion."""

    name: str
    scheme: Scheme
    detector: Detector
    inverting: ModelDetector

    @classmethod
    def of(
        cls, name: str, scheme: Scheme, pipeline: LazyPipeline, key: Key, restorer: RestorerChoice
    ) -> Self:
        """It is told the model's own size."""
        own = pipeline.adapter.usual_sizes[:1]
        found = [
            each.for_sizes(own, [], True) for each in scheme.detectors(pipeline, key, restorer)
        ]
        assert isinstance(found[-1], ModelDetector)
        return cls(name, scheme, found[0], found[-1])

    def embed(self, noise: Tensor) -> MarkedNoise:
        return embed_with(self.scheme, noise, self.detector.key)


@dataclass(frozen=True)
class Readings:
    """Arrays (N,), with NaN where a scheme has no such thing.

    Attributes:
        payload: 1 if the whole payload was read, 0 if it was not, and -1 if a wrong one was given.
        bits: The share of the payload's bits that were right. An unread one counts a half.
        seconds: The time that all of them took.
    """

    score: np.ndarray
    p_value: np.ndarray
    payload: np.ndarray
    bits: np.ndarray
    ring: np.ndarray
    seconds: float


def _figures(reading: Evidence, sent: bytes | None) -> list[float]:
    if reading.bit_accuracy is None or reading.ring_score is None:
        read = 0 if reading.payload is None else 1 if sent in (None, reading.payload) else -1
        return [reading.score, reading.p_value, read, 1 if read == 1 else 0.5, math.nan]
    if reading.key.domain == "frequency":  # Ranked by the paper's own score, as Tree-Ring is.
        return [reading.ring_score, reading.p_value, math.nan, math.nan, reading.ring_score]
    accuracy = reading.bit_accuracy
    return [reading.score, reading.p_value, accuracy == 1, accuracy, reading.ring_score]


@dataclass(frozen=True)
class BenchContext:
    """A model and a store. Work is cut into batches, each stored under what it depends on."""

    adapter: PipelineAdapter
    store: Store
    batch: int
    prompt: str | None
    steps: int | None

    def _batches(self, count: int) -> Iterator[slice]:
        return (slice(first, first + self.batch) for first in range(0, count, self.batch))

    def sample(self, noise: Tensor) -> list[Image]:
        def make(rows: Tensor) -> list[Image]:
            options = {"num_inference_steps": self.steps} if self.steps else {}
            prompts = [self.prompt] * len(rows) if self.prompt else None
            return self.adapter.sample(rows, prompts, **options)

        return [
            image
            for rows in noise.split(self.batch)
            for image in self.store.images(digest("draw", rows.tolist()), partial(make, rows))
        ]

    def start(self, method: Method | None, count: int) -> tuple[Tensor, list[bytes | None]]:
        """A set's noise and payloads. Every set has noise of its own."""
        key = method.detector.key if method else None
        draws = draws_for("noise", key.id if key else None, key.domain if key else None)
        noise = torch.from_numpy(draws.standard_normal((count, *self.adapter.noise_shape()), "f4"))
        if method is None:
            return noise, [None] * count
        marked = method.embed(noise)
        return marked.noise, list(marked.payloads)

    def inverted(self, images: Sequence[Image], steps: int) -> Tensor:
        """The full inversion (N, C, H, W) of pictures of the model's size."""
        batches = (images[rows] for rows in self._batches(len(images)))
        return torch.cat([self._inverted(batch, steps)[0] for batch in batches])

    def _inverted(self, images: Sequence[Image], steps: int) -> tuple[Tensor, float]:
        def make() -> dict[str, Tensor]:
            return {"noise": inversion.invert_fully(self.adapter, to_pixels(images), steps)}

        stored, seconds = self.store.timed(digest("invert", steps, images=images), make)
        return stored["noise"].to(self.adapter.device), seconds

    def read(
        self,
        method: Method,
        images: Sequence[Image],
        payloads: Sequence[bytes | None],
        inversion_steps: int | None = None,
    ) -> Readings:
        """Read images as `verify` does when told their size, or from a full inversion."""
        scalings = [method.detector.scalings(Size(*image.size))[0] for image in images]
        fitted = [scaling.fit(image) for scaling, image in zip(scalings, images, strict=True)]
        if inversion_steps:  # These images are as the model made them, and it must see them so.
            fitted = list(images)
        canvases = [scaling.canvas for scaling in scalings]
        parts = [
            self._read(method, fitted[rows], canvases[rows], payloads[rows], inversion_steps)
            for rows in self._batches(len(images))
        ]
        table = torch.cat([figures for figures, _ in parts]).numpy()
        columns = dict(zip(FIELDS, table.T, strict=True))
        return Readings(**columns, seconds=sum(seconds for _, seconds in parts))

    def _read(
        self,
        method: Method,
        pictures: Sequence[Image],
        canvases: Sequence[Size],
        payloads: Sequence[bytes | None],
        steps: int | None,
    ) -> tuple[Tensor, float]:
        detector, key, model = method.detector, method.detector.key, method.inverting
        steps = steps or model.full_inversion_steps
        # The paper scheme and its ablations share one inversion of a picture.
        shown = [model.to_invert(picture) for picture in pictures]
        inverted, inverting = self._inverted(shown, steps) if steps else (None, 0)

        def make() -> dict[str, Tensor]:
            if inverted is None:
                estimates = detector.estimate(pictures)
            else:
                estimates = [model.from_inversion(noise) for noise in inverted]
            rate = max(READING_RATE, model.smallest_rate)
            rows = [
                _figures([*detector.search(estimate, picture, canvas, rate)][-1], sent)
                for estimate, picture, canvas, sent in zip(
                    estimates, pictures, canvases, payloads, strict=True
                )
            ]
            return {"figures": torch.tensor(rows, dtype=torch.float64)}

        name = digest("read", key.id, key.domain, detector.weights_hash, steps, images=pictures)
        stored, reading = self.store.timed(name, make)
        return stored["figures"], inverting + reading
