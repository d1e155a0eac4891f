"""From inverted noise to evidence."""

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker.errors import UserError
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.inject import shifted_spectrum
from gaussmarker.schemes.paper.material import (
    RADIUS,
    Material,
    as_embedded,
    disc,
    material_for,
    ring_patterns,
)
from gaussmarker.schemes.paper.network import GatedRestorer, SignRestorer
from gaussmarker.schemes.paper.trained import PaperRestorer
from gaussmarker.types import SMALLEST_P

DECOY_RINGS = 9999


def bit_accuracy(signs: Tensor, material: Material) -> Tensor:
    """Decrypt sign maps (B, C, H, W), take each bit's majority (a tie is 0), and compare: (B,)."""
    copies = (signs ^ material.keystream).flatten(1) * 2.0 - 1
    votes = copies.new_zeros(len(signs), material.message.numel())
    votes.index_add_(1, material.slots, copies)
    return ((votes > 0) == material.message.flatten()).float().mean(1)


def ring_score(noise: Tensor, patterns: Tensor) -> Tensor:
    """-0.01 times the mean distance of the ring's cells from patterns (P, 49): (B, P)."""
    spectrum = shifted_spectrum(noise)
    return -0.01 * (spectrum[:, disc(*spectrum.shape[1:])][:, None] - patterns).abs().mean(2)


@torch.no_grad()
def domain_scores(noise: Tensor, material: Material, restorer: SignRestorer | None) -> Tensor:
    """What the fuser sees (B, F) of inverted noise (B, C, H, W).

    The bit accuracy and the ring score come first. A gated restorer adds its log odds, and the
    unrestored noise's agreement with the sign map, which is the keener test if nothing has moved.
    """
    ring = ring_score(noise, material.ring[None])[:, 0]
    if restorer is None:
        return torch.stack([bit_accuracy(noise > 0, material), ring], dim=1)
    prepared = restorer.prepared(noise)
    levels = restorer.encode(prepared)
    scores = [bit_accuracy(restorer.decode(levels) > 0, material), ring]
    if isinstance(restorer, GatedRestorer):
        cells = F.normalize((prepared + noise.sign()).flatten(1))
        scores += [restorer.log_odds(levels), cells @ (material.sign_map.flatten() * 2.0 - 1)]
    return torch.stack(scores, dim=1)


def rank_p_value(score: float, negatives: Tensor) -> float:
    """The chance that one more score like the negatives' (N,) is this high: at least 1 / (N + 1)."""
    return (1 + int((negatives >= score).sum())) / (1 + len(negatives))


def smallest_rate(key: Key, material: Material, trained: PaperRestorer | None) -> tuple[float, str]:
    """The lowest false-positive rate that a reading can support, and what sets it."""
    if trained:
        count = len(trained.negatives)
        return 1 / (count + 1), f"was calibrated on {count} negatives"
    if key.domain == "frequency":
        return 1 / (DECOY_RINGS + 1), f"is ranked among {DECOY_RINGS} other rings"
    return 0.5 ** material.message.numel(), f"has {material.message.numel()} message bits"


def read(noise: Tensor, key: Key, fpr: float, trained: PaperRestorer | None = None) -> Evidence:
    """Read one float32 row (C, H, W) of inverted noise.

    With a calibrated restorer, the p-value holds for images like its negatives. Without one it is
    exact for any image unrelated to the key: the message and the ring are then independent of what
    is read.
    """
    channels, height, width = noise.shape
    material = material_for(key, (channels, height, width), noise.device)
    floor, reason = smallest_rate(key, material, trained)
    if fpr < floor:
        raise UserError(
            f"This key {reason}, which cannot support a false-positive rate of {fpr:g}; "
            f"ask for {floor * 1.05:.2g} or more, or use a pilot key."
        )
    scores = domain_scores(noise[None], material, trained.network if trained else None)
    accuracy, ring = scores[0, :2].tolist()
    if trained:
        assert trained.fuser
        score = float(trained.fuser(scores))
        p_value = rank_p_value(score, trained.negatives)
    elif key.domain == "frequency":
        stream = key.stream("paper/1/decoys", 8 * RADIUS * DECOY_RINGS)
        patterns = torch.cat(
            [material.ring[None], ring_patterns(stream, height, width).to(noise.device)]
        )
        nearness = ring_score(noise[None], as_embedded(patterns))[0]
        score, p_value = float(nearness[0]), rank_p_value(float(nearness[0]), nearness[1:])
    else:
        from scipy.stats import binom

        bits = material.message.numel()
        tail = float(binom.sf(round(accuracy * bits) - 1, bits, 0.5))
        score, p_value = accuracy, max(tail, SMALLEST_P)
    return Evidence(key=key, p_value=p_value, score=score, bit_accuracy=accuracy, ring_score=ring)
