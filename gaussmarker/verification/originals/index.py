"""Shortlist the originals that a part of a picture may come from (Jégou et al., 2008).

Each feature is kept as a word, a signature and a coarse place. A copy's feature is compared with
those that have nearly its word, and matches those whose signatures are near. An original ranks by
the matches that agree on one pose.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gaussmarker.verification.comparing.alignment import Array
from gaussmarker.verification.originals.features import Features

Entries = NDArray[Any]
ENTRY = np.dtype(
    [
        ("signature", "<u8"),
        ("word", "<u2"),
        *((name, "u1") for name in ("x", "y", "scale", "angle")),
    ]
)
WORD_BITS, SIGNATURE_BITS = 16, 64
FEATURES = 1500
STEPS_AN_OCTAVE = 16
# So many of a word's least certain bits are probed both ways.
UNCERTAIN_BITS = 5
# A signature is made of so many principal components, and matches if no more bits differ.
COMPONENTS, MOST_DIFFERING = 48, 16
# Only a feature's nearest matches count. A word that is commoner than this tells nothing.
NEAREST, MOST_A_WORD = 64, 5_000
# So many originals are ranked by the whole pose, each by so many of its matches.
RANKED, MOST_MATCHES = 100, 200

_FLIPS = np.array(list(product([0, 1], repeat=UNCERTAIN_BITS)))


def new_basis() -> Array:
    """(129, 80): from a descriptor, with a 1 after it, to values whose signs are its bits.

    The principal components are those of a made-up picture of discs, so none need ship.
    """
    draws, picture = np.random.default_rng(0), np.zeros((400, 400), np.uint8)
    for radius in np.sort(3 / np.sqrt(draws.uniform(0.001, 1, 4000)))[::-1]:
        x, y, level = draws.integers([400, 400, 256]).tolist()
        cv2.circle(picture, (x, y), round(radius), (level,), -1, cv2.LINE_AA)
    descriptors = Features.of(Image.fromarray(picture), 4000).descriptors
    mean = descriptors.mean(0)
    _, spreads, components = np.linalg.svd(descriptors - mean, full_matrices=False)
    mix = np.linalg.qr(draws.standard_normal((SIGNATURE_BITS, COMPONENTS)))[0]
    evened = components[:COMPONENTS] / np.sqrt(spreads[:COMPONENTS, None])
    directions = np.concatenate([components[:WORD_BITS], mix @ evened]).T
    return np.vstack([directions, -mean @ directions]).astype(np.float32)


def _projected(features: Features, basis: Array) -> Array:
    return features.descriptors @ basis[:-1] + basis[-1]


def entries_of(features: Features, basis: Array) -> Entries:
    """Places and scales are in 255ths of the picture's longer side, and angles in 256ths of a turn."""
    bits = np.packbits(_projected(features, basis) > 0, axis=1, bitorder="little")
    entries, unit = np.zeros(len(bits), ENTRY), max(features.size) / 255
    entries["word"] = bits[:, :2].copy().view("<u2")[:, 0]
    entries["signature"] = bits[:, 2:].copy().view("<u8")[:, 0]
    entries["x"], entries["y"] = (features.points.T / unit).round().clip(0, 255)
    entries["scale"] = (
        (128 + STEPS_AN_OCTAVE * np.log2(features.scales / unit)).round().clip(0, 255)
    )
    entries["angle"] = (features.angles * 128 / np.pi).round() % 256
    return entries


def _agreement(ours: Entries, theirs: Entries, weights: Array) -> float:
    """The most weight of other places whose matches agree with the pose that one match gives."""
    here, there = (each["x"] + 1j * each["y"] for each in (ours, theirs))
    octaves = (theirs["scale"].astype(float) - ours["scale"]) / STEPS_AN_OCTAVE
    turns = 2**octaves * np.exp(1j * np.pi / 128 * (theirs["angle"].astype(float) - ours["angle"]))
    expected, seen = turns[:, None] * (here - here[:, None]), there - there[:, None]
    agree = np.abs(seen - expected) <= 1.5 + 0.2 * np.abs(expected)
    agree &= (np.abs(turns / turns[:, None] - 1) < 0.4) & (np.abs(seen) > 1)
    return float((agree @ weights).max())


class Index:
    """The entries of some originals, which are numbered in their order."""

    def __init__(self, basis: Array, entries: Sequence[bytes]) -> None:
        self._basis, self._entries = basis, np.frombuffer(b"".join(entries), ENTRY)
        self._ends = np.cumsum([len(each) // ENTRY.itemsize for each in entries])
        self._order = self._entries["word"].argsort(kind="stable").astype(np.uint32)
        self._signatures = self._entries["signature"][self._order]
        self._counts = np.bincount(self._entries["word"], minlength=1 << WORD_BITS)
        self._starts = self._counts.cumsum() - self._counts

    def _matches(self, features: Features, ours: Entries) -> tuple[Entries, Entries, Array]:
        """Each match's feature, its entry, and its weight. A feature of many matches counts less."""
        uncertain = np.abs(_projected(features, self._basis)[:, :WORD_BITS]).argsort(1)
        probes = ours["word"][:, None] ^ ((1 << uncertain[:, :UNCERTAIN_BITS]) @ _FLIPS.T)
        rows, places, weights = [], [], []
        for row, words in enumerate(probes):
            words = words[self._counts[words] <= MOST_A_WORD]
            counts = self._counts[words]
            listed = np.repeat(self._starts[words] - counts.cumsum() + counts, counts)
            listed += np.arange(len(listed))
            distances = np.bitwise_count(self._signatures[listed] ^ ours["signature"][row])
            near = np.flatnonzero(distances <= MOST_DIFFERING)
            near = near[distances[near].argsort()[:NEAREST]]
            nearness = np.exp(-((distances[near] / (0.6 * MOST_DIFFERING)) ** 2))
            rows.append(np.full(len(near), row))
            places.append(listed[near])
            weights.append(nearness / np.sqrt(1 + nearness.sum()))
        return np.concatenate(rows), self._order[np.concatenate(places)], np.concatenate(weights)

    def ranked(self, features: Features) -> dict[int, float]:
        """The likeliest originals, with the agreement that each has."""
        if not len(features.points):
            return {}
        entries = entries_of(features, self._basis)
        rows, found, weights = self._matches(features, entries)
        ours, theirs = entries[rows], self._entries[found]
        owners = np.searchsorted(self._ends, found, side="right")
        # A first vote goes by the turn alone, in two neighbouring sixteenths.
        turns = (theirs["angle"] - ours["angle"]) // 16
        votes = np.bincount(16 * owners + turns, weights, 16 * len(self._ends)).reshape(-1, 16)
        votes = (votes + np.roll(votes, 1, 1)).max(1)
        scores = {}
        for owner in np.argsort(-votes)[: min(RANKED, np.count_nonzero(votes))].tolist():
            own = np.flatnonzero(owners == owner)
            own = own[np.argsort(-weights[own])[:MOST_MATCHES]]
            scores[owner] = _agreement(ours[own], theirs[own], weights[own])
        return scores
