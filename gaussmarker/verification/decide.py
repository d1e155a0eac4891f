"""From evidence to a verdict. This is the only place where a reading is called marked."""

import math
from dataclasses import fields, replace
from typing import Any

import numpy as np
from torch import Tensor

from gaussmarker.errors import UserError
from gaussmarker.schemes import registry
from gaussmarker.schemes.dispatch import checked_noise, schemes_for
from gaussmarker.schemes.evidence import Codes, Evidence
from gaussmarker.schemes.keys import Key
from gaussmarker.types import SMALLEST_P, Basis, Outline, Pose, Reading, Size
from gaussmarker.verification.regions.region import WHOLE
from gaussmarker.verification.results import ImageReading
from gaussmarker.verification.tracing import Trace, Traced

WRONG_RECORD_RATE = 1e-4
# A pilot this strong is worth a pass through the ledger, whose payloads may add enough to it.
FUSION_GATE = 0.01
# The share of the false-positive rate that the fused test takes from the pilot's own.
FUSION_SHARE = 0.1
# A bound on the chance that another picture has the hash of any record.
SAME_HASH = 2.0**-128


def false_positive_rate(fpr: float | None, key: Key) -> float:
    """The rate that was asked for, checked, or the scheme's default."""
    if fpr is None:
        return registry.scheme(key.scheme).default_fpr
    if not 0 < fpr < 1:
        raise UserError(f"The false-positive rate is {fpr}; give one between 0 and 1, like 1e-6.")
    return fpr


def fused(pilot: float, payload: float) -> float:
    """Fisher's rule for two p-values, the second of which holds whatever the first is."""
    product = max(pilot * payload, SMALLEST_P)
    return product * (1 - math.log(product))


def decide(
    evidence: Evidence,
    fpr: float,
    searches: float = 1,
    trace: Trace | None = None,
    codes: Codes | None = None,
) -> ImageReading:
    """Judge the best evidence of `searches`, each of which had an equal share of the rate.

    With a ledger's `trace` and `codes`, a recorded payload that fits adds to the evidence, and a
    marked image's record is named where that is safe.
    """
    p_value, guess = min(1.0, evidence.p_value * searches), None
    has_serials = registry.scheme(evidence.key.scheme).has_serials
    if codes and has_serials and p_value <= max(fpr, FUSION_GATE):
        guess = None if evidence.payload else evidence.identify(codes)
        together = fused(p_value, guess[1] if guess else 1)
        p_value = min(1.0, p_value / (1 - FUSION_SHARE), together / FUSION_SHARE)
    score = evidence.score_among(searches)
    scores: dict[str, Any] = {
        "bit_accuracy": evidence.bit_accuracy,
        "ring_score": evidence.ring_score,
    }
    if p_value > fpr:
        return ImageReading(False, p_value, score, **scores)
    basis = "payload" if evidence.payload else evidence.basis
    traced, record_p_value = trace.exact(evidence.key) if trace else Traced(), None
    # A recorded picture may hold its parent's mark too.
    if traced.record and evidence.serial in (None, traced.record.serial):
        basis = "ledger" if basis == "pilot" else basis
        evidence = replace(evidence, payload=traced.record.payload, serial=traced.record.serial)
    elif trace:
        if guess and guess[1] <= WRONG_RECORD_RATE:
            basis, (evidence, record_p_value) = "ledger", guess
        traced = Traced()
        if evidence.code and evidence.outline:
            traced = trace.compared(evidence.key.id, evidence.code, evidence.outline)
    size = evidence.canvas
    if size is None and traced.record:
        size = Size(traced.record.width, traced.record.height)
    return ImageReading(
        True,
        p_value,
        score,
        basis=basis,
        payload=evidence.payload,
        serial=evidence.serial,
        pose=evidence.pose,
        size=size,
        outline=evidence.outline,
        scheme=evidence.key.scheme,
        key_id=evidence.key.id,
        mark_version=evidence.version,
        record_p_value=record_p_value,
        code=traced.record.code if traced.record else evidence.code,
        **scores,
        **vars(traced),
    )


def _of_record(
    traced: Traced, basis: Basis, p_value: float, outline: Outline, pose: Pose
) -> ImageReading:
    record = traced.record
    assert record
    return ImageReading(
        True,
        p_value,
        -math.log(p_value),
        basis=basis,
        payload=record.payload,
        serial=record.serial,
        pose=pose,
        size=Size(record.width, record.height),
        outline=outline,
        scheme=record.scheme,
        key_id=record.key_id,
        mark_version=record.settings.get("mark_version", 1),
        code=record.code,
        **vars(traced),
    )


def by_its_hash(traced: Traced) -> ImageReading:
    """A picture that has a record's very pixels is that image, even if no detector can read it."""
    return _of_record(traced, "ledger", SAME_HASH, WHOLE, Pose())


def by_its_test(
    traced: Traced, basis: Basis, p_value: float, outline: Outline, picture: Size
) -> ImageReading:
    """A record whose own mark has passed its test, at an outline in a picture of this size."""
    corners = np.multiply(outline, picture)
    across, down = (corners[[1, 2]] - corners[[0, 3]]).mean(0), (corners[2:] - corners[:2]).mean(0)
    area = float(np.linalg.det([across, down])) / math.prod(picture)
    degrees = round(math.degrees(math.atan2(*down)), 1)
    pose = Pose(180.0 if degrees == -180 else degrees, round(abs(area) ** 0.5, 3), area < 0)
    return replace(_of_record(traced, basis, p_value, outline, pose), record_p_value=p_value)


def detect(noise: Tensor, key: Key, *, fpr: float | None = None) -> list[Reading]:
    """Read each row of (B, C, H, W): marked noise, or an estimate of it made without the key.

    A row unrelated to the key is called marked with a chance of at most `fpr`: by default 1e-6,
    or 0.01 for a paper key. Version 2 of the `pilot` mark is found in noise as it was marked, and
    in any pose only from a picture.
    """
    rate, rows = false_positive_rate(fpr, key), checked_noise(noise).float()
    schemes, readings = schemes_for(key, (rows.shape[1], rows.shape[2], rows.shape[3])), []
    for row in rows:
        found = (each.detect(row, key, rate / len(schemes)) for each in schemes)
        best = decide(min(found, key=lambda each: (each.p_value, -each.score)), rate, len(schemes))
        readings.append(
            Reading(**{each.name: getattr(best, each.name) for each in fields(Reading)})
        )
    return readings
