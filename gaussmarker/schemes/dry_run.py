"""A detector for the mark that a real picture would have carried, had its noise been marked."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL.Image import Image
from torch import Tensor

from gaussmarker.schemes import catalogue
from gaussmarker.schemes.detector import Detector, RestorerChoice
from gaussmarker.schemes.pilot.v2.noise.directions import named_directions
from gaussmarker.schemes.pilot.v2.noise.rebuilding import Rebuilt, layout_of, rebuild
from gaussmarker.schemes.pilot.v2.reading.detector import FieldDetector
from gaussmarker.schemes.pilot.v2.reading.restorer import restorers_for
from gaussmarker.schemes.pilot.v2.scheme import SCHEME


@dataclass(frozen=True)
class Original:
    """A picture as it was generated. `space` is None if no latent space's noise shows in it."""

    picture: Image
    space: str | None
    payload: bytes
    detector: Detector


def original_of(rebuilt: Rebuilt, restorer: RestorerChoice = None, variant: int = 0) -> Original:
    """Its random choices follow from the noise's seed and the variant, so a dry run repeats."""
    key, layout, payload = layout_of(rebuilt, np.random.default_rng([rebuilt.seed, variant]))
    tried = rebuilt.tried * len(catalogue.versions(SCHEME.name))  # `verify` counts every version.
    detector = FieldDetector(key, restorers_for(restorer), layout=layout, tried=tried)
    return Original(
        rebuilt.picture, rebuilt.space if rebuilt.is_visible else None, payload, detector
    )


def read_original(
    path: Path, space: str | None = None, restorer: RestorerChoice = None, variant: int = 0
) -> Original:
    """Raises `NoNoiseError` for a file whose noise cannot be rebuilt."""
    spaces: Mapping[str, Tensor] | None = (
        {space.strip().lower(): named_directions(space)} if space else None
    )
    return original_of(rebuild(path, spaces), restorer, variant)
