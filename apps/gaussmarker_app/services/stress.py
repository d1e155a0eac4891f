"""A marked picture, edited, and what the Verify tab would make of it."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import ImageOps
from PIL.Image import Image

from gaussmarker import Marker
from gaussmarker._common import edits
from gaussmarker._common.images import read_image
from gaussmarker.errors import ImageError
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.reports.previews import draw_pose
from gaussmarker.reports.stages import draw_noise
from gaussmarker.reports.wording import Tone, drawn, in_words
from gaussmarker.schemes import registry
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dispatch import schemes_for
from gaussmarker.schemes.inverting import ModelDetector
from gaussmarker.schemes.keys import Key
from gaussmarker_app.services.pictures import Picture, save_picture

MOST_PIXELS = 25_000_000  # An edit holds several copies in floating point.


@dataclass(frozen=True)
class Damage:
    """Edits, made in this order. Each default leaves the picture alone.

    Attributes:
        rotation: Degrees, counter-clockwise.
        cuts: The shares that a crop takes from the left, the top, the right and the bottom.
        blur, noise: Standard deviations, in pixels and as a share of the range.
        quality: Of a JPEG; 100 makes none.
    """

    mirror: bool = False
    rotation: float = 0
    cuts: tuple[float, float, float, float] = 0, 0, 0, 0
    blur: float = 0
    noise: float = 0
    quality: int = 100

    def _crop(self, image: Image, _: np.random.Generator) -> Image:
        left, top, right, bottom = (
            int(share * side) for share, side in zip(self.cuts, image.size * 2, strict=True)
        )
        return ImageOps.crop(image, (left, top, right, bottom))

    def _edits(self) -> dict[str, edits.Edit]:
        left, top, right, bottom = self.cuts
        kept = f"{1 - left - right:.0%} of its width and {1 - top - bottom:.0%} of its height"
        known = [
            (self.mirror, "mirrored", edits.mirror()),
            (self.rotation, f"turned {self.rotation:g}°", edits.rotate(self.rotation)),
            (any(self.cuts), f"cropped to {kept}", self._crop),
            (self.blur, f"blurred by {self.blur:g} px", edits.blur(self.blur)),
            (self.noise, f"{100 * self.noise:g}% noise", edits.noise(self.noise)),
            (self.quality < 100, f"JPEG {self.quality}", edits.compress("JPEG", self.quality)),
        ]
        return {words: edit for is_chosen, words, edit in known if is_chosen}

    def __str__(self) -> str:
        return ", ".join(self._edits()) or "not edited"

    def done_to(self, image: Image) -> Image:
        """The noise is the same every time."""
        for edit in self._edits().values():
            image = edit(image, np.random.default_rng(0))
        return image


@dataclass(frozen=True)
class Trial:
    """What to stress: the visit's own picture, by its job's id, or else what the model draws.

    Attributes:
        setup: The model and the detectors, so that a restart with others asks for a new trial.
    """

    setup: str
    damage: Damage
    picture: str | None
    prompt: str
    seed: int


@dataclass(frozen=True)
class Outcome:
    """What one scheme made of its edited picture. Noise is drawn by its first channel.

    Attributes:
        basis: The reading's, if the mark was found.
        tone: The one that Verify would give.
        score: -log10 of the p-value. From `threshold` up, the picture is marked.
        usual_threshold: The scheme's own, which may be laxer.
        drawn: What the lines on the edited picture mean.
        recovered: The noise that running the model backwards gives. A finished picture has none.
        restored: The noise that the detector searches. None too for a paper key with no restorer,
            which is read from the recovered noise.
    """

    edited: Picture
    basis: str | None
    pose: str
    tone: Tone
    score: float
    threshold: float
    usual_threshold: float
    method: str
    drawn: str
    recovered: Picture | None = None
    restored: Picture | None = None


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
        self.method, self._inverting = detectors[0].method, detectors[-1]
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
                f"it has over {MOST_PIXELS // 10**6} megapixels; shrink it first", path.name
            )
        return self._marker.mark([picture], again=True)[0].image

    def _outcome(self, edited: Image, folder: Path, *, outlined: bool) -> Outcome:
        reading = self._marker.verify(edited, fpr=self._rates[0], thorough=True)
        shown = draw_pose(edited, reading) if outlined else edited
        score, threshold, usual = (-math.log10(each) for each in (reading.p_value, *self._rates))
        return Outcome(
            save_picture(shown, folder, f"{self._marker.key.scheme}_edited"),
            reading.basis if reading.marked else None,
            str(reading.pose),
            in_words(reading).tone,
            abs(score),
            threshold,
            usual,
            self.method,
            drawn(reading),
        )

    @torch.no_grad()
    def on_generated(self, trial: Trial, folder: Path) -> Outcome:
        """A crop is enlarged until it covers the model's canvas, since that may be tiny."""
        whole = self._generated(trial.prompt, trial.seed)
        edited = ImageOps.cover(trial.damage.done_to(whole), whole.size)
        on_canvas = edited.resize(whole.size)
        [recovered] = self._inverting.inverted([on_canvas])
        noises = {
            "recovered": recovered,
            "restored": self._inverting.restored(on_canvas, recovered),
        }
        pictures: dict[str, Any] = {
            name: save_picture(draw_noise(noise[0]), folder, f"{self._marker.key.scheme}_{name}")
            for name, noise in noises.items()
            if noise is not None
        }
        return replace(self._outcome(edited, folder, outlined=False), **pictures)

    def on_picture(self, damage: Damage, path: Path, folder: Path) -> Outcome:
        """It is marked, edited and read at its full size."""
        return self._outcome(damage.done_to(self._marked(path)), folder, outlined=True)
