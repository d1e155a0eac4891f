"""A marked picture, edited, and what the Verify tab would make of it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL.Image import Image

from gaussmarker import Marker
from gaussmarker._common import edits
from gaussmarker._common.images import read_image
from gaussmarker.errors import ImageError
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.reports.previews import draw_pose
from gaussmarker.reports.stages import draw_noise
from gaussmarker.schemes import registry
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dispatch import schemes_for
from gaussmarker.schemes.inverting import ModelDetector
from gaussmarker.schemes.keys import Key
from gaussmarker.verification.results import ImageReading
from gaussmarker_app.services.pictures import fitted

MOST_PIXELS = 25_000_000  # An edit holds several copies in floating point.


@dataclass(frozen=True)
class Damage:
    """Edits, made in this order. Each default leaves the picture alone.

    Attributes:
        rotation: Degrees, counter-clockwise.
        area: The share of the picture that a crop keeps.
        blur, noise: Standard deviations, in pixels and as a share of the range.
        quality: Of a JPEG; 100 makes none.
    """

    mirror: bool = False
    rotation: float = 0
    area: float = 1
    blur: float = 0
    noise: float = 0
    quality: int = 100

    def _edits(self) -> dict[str, edits.Edit]:
        known = [
            (self.mirror, "mirrored", edits.mirror()),
            (self.rotation, f"turned {self.rotation:g}°", edits.rotate(self.rotation)),
            (self.area < 1, f"cropped to {100 * self.area:g}%", edits.crop(self.area)),
            (self.blur, f"blurred by {self.blur:g} px", edits.blur(self.blur)),
            (self.noise, f"{100 * self.noise:g}% noise", edits.noise(self.noise)),
            (self.quality < 100, f"JPEG {self.quality}", edits.compress("JPEG", self.quality)),
        ]
        return {words: edit for is_chosen, words, edit in known if is_chosen}

    def __str__(self) -> str:
        return ", ".join(self._edits()) or "not edited"

    def done_to(self, image: Image) -> Image:
        """The crop's place and the noise are the same every time."""
        for edit in self._edits().values():
            image = edit(image, np.random.default_rng(0))
        return image


@dataclass(frozen=True)
class Outcome:
    """What one scheme made of its edited picture. Noise is drawn by its first channel.

    Attributes:
        recovered: The noise that running the model backwards gives. A finished picture has none.
        restored: The noise that the detector searches. None too for a paper key with no restorer,
            which is read from the recovered noise.
        usual_fpr: The scheme's own rate, which may be laxer than `fpr`.
    """

    edited: Image
    reading: ImageReading
    fpr: float
    usual_fpr: float
    method: str | None = None
    recovered: Image | None = None
    restored: Image | None = None

    @property
    def score(self) -> float:
        """-log10 of the p-value. From `threshold` up, the picture is marked."""
        return math.log10(1 / self.reading.p_value)

    @property
    def threshold(self) -> float:
        return math.log10(1 / self.fpr)


class StressTest:
    """Mark under a key, edit and read back. Nothing is signed or recorded.

    Args:
        other_keys: They are searched for too, and so take their share of the false alarms.
        fpr: By default the keys' own.
        options: For the pipeline, such as `num_inference_steps`.
    """

    def __init__(
        self,
        source: LazyPipeline,
        key: Key,
        restorer: RestorerChoice,
        other_keys: list[Key],
        fpr: float | None,
        **options: Any,
    ) -> None:
        self._options = options
        self._marker = Marker(source, key, restorer=restorer, other_keys=other_keys)
        self._rates = self._marker.setup(fpr).fpr, registry.scheme(key.scheme).default_fpr
        scheme = schemes_for(key, source.adapter.noise_shape())[0]
        detectors = scheme.detectors(source, key, restorer)
        assert isinstance(detectors[-1], ModelDetector)
        self._method, self._inverting = detectors[0].method, detectors[-1]
        # The last few are kept, so another edit of one draws and marks nothing.
        self._generated = lru_cache(maxsize=8)(self._generate)
        self._marked = lru_cache(maxsize=2)(self._mark)

    def _generate(self, prompt: str, seed: int) -> Image:
        generator = torch.Generator().manual_seed(seed)
        return self._marker.generate(prompt, generator=generator, **self._options).images[0]

    def _mark(self, path: Path) -> Image:
        picture = read_image(path)
        if picture.width * picture.height > MOST_PIXELS:
            raise ImageError(
                f"it has over {MOST_PIXELS // 10**6} megapixels; shrink it first", str(path)
            )
        return self._marker.mark([picture], again=True)[0].image

    def _read(self, picture: Image) -> ImageReading:
        return self._marker.verify(picture, fpr=self._rates[0], thorough=True)

    @torch.no_grad()
    def on_generated(self, damage: Damage, prompt: str, seed: int) -> Outcome:
        edited = damage.done_to(self._generated(prompt, seed))
        [recovered] = self._inverting.inverted([edited])
        restored = self._inverting.restored(edited, recovered)
        return Outcome(
            fitted(edited),
            self._read(edited),
            *self._rates,
            self._method,
            draw_noise(recovered[0]),
            None if restored is None else draw_noise(restored[0]),
        )

    def on_picture(self, damage: Damage, path: Path) -> Outcome:
        """It is marked, edited and read at its full size."""
        edited = damage.done_to(self._marked(path))
        reading = self._read(edited)
        return Outcome(draw_pose(edited, reading), reading, *self._rates)
