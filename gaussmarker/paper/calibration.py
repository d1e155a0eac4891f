"""Fit a paper key's fuser on a model's own images, and calibrate it on more unmarked ones."""

import hashlib

import numpy as np
import torch
from pydantic import BaseModel, Field
from torch import Tensor

from gaussmarker import recovery, weights
from gaussmarker.diffusion import Family
from gaussmarker.fitting import Workshop
from gaussmarker.keys import Key
from gaussmarker.paper.trained import PaperRestorer
from gaussmarker.restorer.damage import damage
from gaussmarker.schemes.paper.fuser import Fuser
from gaussmarker.schemes.paper.inject import inject
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.read import Detector, domain_scores

KIND = "shard of inverted noise"
SHARD = 10


class Calibration(BaseModel, frozen=True):
    """The fuser learns from `examples` marked images and as many unmarked, all edited at random."""

    examples: int = Field(default=100, ge=SHARD)
    negatives: int = Field(default=200, ge=100)
    inversion_steps: int = Field(default=recovery.FULL_INVERSION_STEPS, ge=1)


class _Shard(BaseModel):
    model: str
    role: str
    key_id: str | None
    inversion_steps: int
    index: int


def _inverted(family: Family, key: Key, shard: _Shard, workshop: Workshop) -> Tensor:
    """Generate, edit and invert one shard of images, unless an earlier run did."""
    digest = hashlib.sha256(shard.model_dump_json().encode()).digest()
    path = workshop.folder / f"inverted-{digest[:8].hex()}.safetensors"
    if not path.exists():
        draws = np.random.default_rng(list(digest))
        noise = torch.from_numpy(draws.standard_normal((SHARD, *family.noise_shape()), np.float32))
        if shard.key_id:
            noise = inject(noise, key, None).noise
        pixels, _ = damage(recovery.to_pixels(family.draw(noise, None)), noise, draws)
        inverted = recovery.invert_fully(family, pixels, shard.inversion_steps)
        weights.save(path, KIND, shard, {"noise": inverted})
    return weights.load(path, KIND, _Shard)[1]["noise"].to(family.device)


def calibrate(
    family: Family, key: Key, restorer: PaperRestorer, settings: Calibration, workshop: Workshop
) -> PaperRestorer:
    """Give a restorer its fuser, and the negatives that its p-values are ranks among."""
    material = material_for(key, family.noise_shape(), family.device)

    def scores(role: str, count: int) -> Tensor:
        shards = [
            _Shard(
                model=family.fingerprint,
                role=role,
                key_id=key.id if role == "marked" else None,
                inversion_steps=settings.inversion_steps,
                index=index,
            )
            for index in range(-(-count // SHARD))
        ]
        rows = [
            domain_scores(_inverted(family, key, shard, workshop), material, restorer.network)
            for shard in workshop.track(shards, f"Generating {role} images", len(shards))
        ]
        return torch.cat(rows)[:count]

    fuser = Fuser.fit(scores("marked", settings.examples), scores("unmarked", settings.examples))
    detector = Detector(restorer.network, fuser, fuser(scores("negative", settings.negatives)))
    fitted_to = {"model": family.name, "inversion_steps": settings.inversion_steps}
    return PaperRestorer(restorer.card.model_copy(update=fitted_to), restorer.network, detector)
