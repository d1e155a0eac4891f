"""From inverted noise to evidence."""

import math
import warnings
from dataclasses import replace
from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker.errors import UserError
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.alignment import Alignment, align
from gaussmarker.schemes.paper.inject import shifted_spectrum
from gaussmarker.schemes.paper.material import (
    RADIUS,
    Material,
    as_embedded,
    disc,
    material_for,
    ring_patterns,
)
from gaussmarker.schemes.paper.network import GatedRestorer, NoiseRestorer, SignRestorer
from gaussmarker.schemes.paper.trained import PaperRestorer
from gaussmarker.types import SMALLEST_P

DEFAULT_RATE = 0.01
DECOY_RINGS = 9999
# Of the false-positive rate. It is kept for the untrained test, so a poor restorer loses little.
UNTRAINED_SHARE = 0.5


def decoded(cells: Tensor, material: Material) -> Tensor:
    """Decrypt cells (B, C, H, W), and take each bit's weighted majority (a tie is 0): (B, bits)."""
    copies = torch.where(material.keystream, -cells, cells).flatten(1)
    votes = copies.new_zeros(len(cells), material.message.numel())
    return votes.index_add_(1, material.slots, copies) > 0


def redrawn(cells: Tensor, material: Material) -> Tensor:
    """The sign maps (B, C, H, W) of the messages that cells of that shape spell."""
    return decoded(cells, material)[:, material.slots].view_as(cells) ^ material.keystream


def bit_accuracy(signs: Tensor, material: Material) -> Tensor:
    """The share (B,) of the message that sign maps (B, C, H, W) have right."""
    return (decoded(signs * 2.0 - 1, material) == material.message.flatten()).float().mean(1)


def _disc_cells(noise: Tensor) -> Tensor:
    spectrum = shifted_spectrum(noise)
    return spectrum[:, disc(*spectrum.shape[1:])]


def ring_score(noise: Tensor, material: Material) -> Tensor:
    """-0.01 times the mean distance (B,) of the ring's cells from the key's pattern."""
    return -0.01 * (_disc_cells(noise) - material.ring).abs().mean(1)


def _directions(cells: Tensor) -> Tensor:
    """The disc's cells (N, 49) as unit vectors, without the mean, which brightness decides."""
    varying = _disc_cells(torch.ones(1, 1, 4 * RADIUS, 4 * RADIUS))[0].abs() < 1
    return F.normalize(torch.view_as_real(cells.cpu()[:, varying]).flatten(1))


@lru_cache(maxsize=4)
def _rings(key: Key, material: Material, decoys: int) -> Tensor:
    """The directions of the key's ring, and then of others that it might as well have had."""
    stream = key.stream("paper/1/decoys", 8 * RADIUS * decoys)
    others = ring_patterns(stream, *material.keystream.shape[1:])
    return _directions(as_embedded(torch.cat([material.ring[None].cpu(), others])))


def ring_test(noise: Tensor, key: Key, material: Material) -> tuple[float, float]:
    """The cosine between the ring in noise (C, H, W) and the key's, and its p-value.

    The paper's distance would not do: a faint pattern is the nearest to all faint noise, so a few
    keys would raise all the false alarms.
    """
    cosines = _rings(key, material, DECOY_RINGS) @ _directions(_disc_cells(noise[None]))[0]
    return float(cosines[0]), rank_p_value(float(cosines[0]), cosines[1:])


@torch.no_grad()
def domain_scores(noise: Tensor, material: Material, restorer: SignRestorer) -> Tensor:
    """What the fuser sees (B, F) of inverted noise (B, C, H, W).

    The bit accuracy and the ring score come first. A gated restorer adds its log odds, and the
    unrestored noise's agreement with the sign map.
    """
    prepared = restorer.prepared(noise)
    levels = restorer.encode(prepared)
    scores = [bit_accuracy(restorer.decode(levels) > 0, material), ring_score(noise, material)]
    if isinstance(restorer, GatedRestorer):
        cells = F.normalize((prepared + noise.sign()).flatten(1))
        scores += [restorer.log_odds(levels), cells @ material.signs.flatten()]
    return torch.stack(scores, dim=1)


def rank_p_value(score: float, negatives: Tensor) -> float:
    """The chance that one more score like the negatives' (N,) is this high: at least 1 / (N + 1).

    Of negatives (E, N) under E edits, it is the chance under the edit that scores highest.
    """
    return (1 + int((negatives >= score).sum(-1).max())) / (1 + negatives.shape[-1])


def untrained_floor(key: Key, material: Material) -> tuple[float, str]:
    """The lowest false-positive rate that the untrained test can support, and what sets it."""
    if key.domain == "frequency":
        return 1 / (DECOY_RINGS + 1), f"is ranked among {DECOY_RINGS} other rings"
    return 0.5 ** material.message.numel(), f"has {material.message.numel()} message bits"


def calibrated_floor(trained: PaperRestorer) -> float:
    """The lowest rate at which a restorer with a fuser can find a mark."""
    share = 1 - UNTRAINED_SHARE if trained.is_calibrated_by_edit else 1
    return 1 / (trained.negatives.shape[-1] + 1) / share


@torch.no_grad()
def restore(
    noise: Tensor, encoded: Tensor, network: NoiseRestorer, material: Material
) -> Alignment:
    """The default restorer: estimate the noise (C, H, W) behind an inversion, and move it back."""
    return align(network(network.prepared(noise[None], encoded[None]))[0], material)


def _untrained(noise: Tensor, key: Key, material: Material) -> Evidence:
    accuracy = float(bit_accuracy(noise[None] > 0, material))
    if key.domain == "frequency":
        score, p_value = ring_test(noise, key, material)
    else:
        from scipy.stats import binom

        bits = material.message.numel()
        tail = float(binom.sf(round(accuracy * bits) - 1, bits, 0.5))
        score, p_value = accuracy, max(tail, SMALLEST_P)
    ring = float(ring_score(noise[None], material))
    return Evidence(key=key, p_value=p_value, score=score, bit_accuracy=accuracy, ring_score=ring)


def _with_noise_restorer(untrained: Evidence, restored: Alignment, material: Material) -> Evidence:
    """Fuse the domains by Fisher's rule. A key's ring is independent of its sign map."""
    _, ring = ring_test(restored.noise, untrained.key, material)
    product = min(0, restored.log_p_value) + math.log(ring)
    fused = product + math.log1p(-product) - math.log(1 - UNTRAINED_SHARE)
    log_p_value = min(fused, math.log(untrained.p_value / UNTRAINED_SHARE))
    return replace(
        untrained,
        p_value=max(math.exp(min(0, log_p_value)), SMALLEST_P),
        score=-log_p_value,
        bit_accuracy=float(bit_accuracy(redrawn(restored.noise[None], material), material)),
    )


def _with_fuser(untrained: Evidence, scores: Tensor, trained: PaperRestorer) -> Evidence:
    assert trained.fuser
    score = float(trained.fuser(scores))
    p_value = rank_p_value(score, trained.negatives)
    if trained.is_calibrated_by_edit:
        p_value = min(1, p_value / (1 - UNTRAINED_SHARE), untrained.p_value / UNTRAINED_SHARE)
        score = -math.log(p_value)
    return replace(untrained, p_value=p_value, score=score, bit_accuracy=float(scores[0, 0]))


def read(
    noise: Tensor,
    key: Key,
    fpr: float,
    trained: PaperRestorer | None = None,
    encoded: Tensor | None = None,
) -> Evidence:
    """Read one float32 row (C, H, W) of inverted noise. The default restorer needs `encoded` too.

    With a fuser, the p-value holds for images like its negatives. Otherwise it holds for any image
    unrelated to the key: the message and the ring are then independent of what is read.
    """
    channels, height, width = noise.shape
    material = material_for(key, (channels, height, width), noise.device)
    untrained = _untrained(noise, key, material)
    if trained:
        network = trained.network
        if isinstance(network, NoiseRestorer):
            assert encoded is not None
            restored = restore(noise, encoded, network, material)
            return _with_noise_restorer(untrained, restored, material)
        if fpr >= calibrated_floor(trained):
            return _with_fuser(untrained, domain_scores(noise[None], material, network), trained)
        warnings.warn(
            f"The restorer of key {key.id} has {trained.negatives.shape[-1]} negatives, too few for "
            f"a rate of {fpr:.2g}, so the key is read untrained; the default recipe has no such limit.",
            stacklevel=1,
        )
    floor, reason = untrained_floor(key, material)
    if fpr < floor:
        raise UserError(
            f"This key {reason}, which cannot support a false-positive rate of {fpr:g}; "
            f"ask for {floor * 1.05:.2g} or more, or use a pilot key."
        )
    return untrained
