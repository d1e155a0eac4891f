"""Compare a picture with records' fingerprints."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Self

import numpy as np
from PIL import Image

from gaussmarker.ledger.fingerprint import FIRST_SIDE, SIDE, moments_in, of_cells, thumbnail
from gaussmarker.types import Outline
from gaussmarker.verification.comparing import changes, likeness
from gaussmarker.verification.comparing.alignment import Array, Placed, smoothed
from gaussmarker.verification.comparing.moments import among_moments
from gaussmarker.verification.comparing.recorded import Recorded, perhaps_clear
from gaussmarker.verification.results import Match

# Fits that differ by less than this in similarity, and in the share that is changed, are tied.
TIED_SIMILARITY, TIED_SHARE = 0.05, 0.005
# So many of the fingerprints that look likest at a glance are compared in full.
MOST_COMPARED = 16
NUDGES = 3
# What was recorded as white is still white at this level.
WHITE = 235


@dataclass(frozen=True)
class Comparison:
    """`parts` are points around each change, in shares of the picture; None if it cannot tell."""

    match: Match
    similarity: float
    parts: list[Outline] | None = None
    changed_share: float = 0.0

    @classmethod
    def of(cls, similarity: float) -> Self:
        if similarity >= likeness.SAME_PICTURE:
            return cls("edited", similarity)
        if similarity < likeness.OTHER_PICTURE:
            return cls("different_content", similarity)
        return cls("cannot_tell", similarity)

    @property
    def is_same_picture(self) -> bool:
        return self.match == "edited"


def _as_recorded(placed: Placed) -> tuple[Array, Array]:
    """Its cells with their colour as coarse as a fingerprint's, and which of them are known."""
    cells, known = placed.cells(SIDE)
    stored = of_cells(Image.fromarray(cells.round().astype(np.uint8)))
    return np.asarray(thumbnail(stored), np.float32), known


def _similarity(seen: Array, known: Array, recorded: Recorded, side: int = FIRST_SIDE) -> float:
    """A cut-out is judged by what it draws, which may be too thin for the coarsest cells."""
    if recorded.is_opaque:
        return likeness.similarity(seen, known, recorded.colours, side)
    return likeness.similarity(
        seen, known * recorded.drawn, recorded.laid_on(seen, known), SIDE // 2
    )


def _aligned(placed: Placed, recorded: Recorded) -> Placed:
    seen, known = placed.cells(SIDE)
    before = _similarity(seen, known, recorded, SIDE // 2)
    if before > likeness.IN_PLACE:
        return placed
    found = placed.searched(recorded.laid_on(seen, known), recorded.drawn)
    return found if _similarity(*found.cells(SIDE), recorded, SIDE // 2) > before else placed


def _with_parts(placed: Placed, recorded: Recorded, similarity: float) -> Comparison:
    """Only what the ground cannot reach is compared, and only if the rest of that lines up."""
    for nudges_left in range(NUDGES, -1, -1):
        seen, known = _as_recorded(placed)
        colours, known = recorded.laid_on(seen, known), known * recorded.solid
        if known.sum() < changes.LEAST_KNOWN:
            return Comparison("edited", similarity)
        # What was painted over is the easiest part to explain, by a filter that blanks everything.
        drawn = known * (1 - likeness.blank(seen, colours))
        fitted = drawn if drawn.sum() >= changes.LEAST_KNOWN else known
        expected, weights = changes.explained(seen, fitted, colours, with_glare=True)
        nudged = placed.nudged(seen, expected, weights) if nudges_left else placed
        if nudged is placed:
            break
        placed = nudged
    changed = changes.changed_cells(seen, known, expected)
    parts = [placed.in_picture(each) for each in changes.parts(changed)]
    if parts and likeness.similarity(seen, known * ~changed, expected, SIDE) < likeness.LINED_UP:
        return Comparison("cannot_tell", similarity)
    unchanged = 1 - float(changed.sum() / known.sum())
    return Comparison("edited", similarity * unchanged, parts, float(changed.mean()))


def _compared(placed: Placed, recorded: Recorded) -> Comparison:
    if len(recorded.colours) == FIRST_SIDE:
        return Comparison.of(_similarity(*placed.cells(SIDE), recorded))
    placed = _aligned(placed, recorded)
    found = Comparison.of(_similarity(*placed.cells(SIDE), recorded))
    return _with_parts(placed, recorded, found.similarity) if found.is_same_picture else found


def compare(placed: Placed, stored: bytes) -> Comparison:
    """A released record that may have been transparent accuses no picture that shows another ground."""
    moments = moments_in(stored)
    if moments:
        return Comparison(*among_moments(placed, moments))
    found, white = _compared(placed, Recorded.of(stored)), perhaps_clear(stored)
    if white is None or found.parts == []:
        return found
    seen, known = placed.cells(SIDE)
    ground, inside = seen[known * white > 0], known * (smoothed(white, 1) < 0.05)
    if found.is_same_picture and (ground.min(1) < WHITE).sum() < changes.LEAST_CELLS:
        return found
    within = 0.0
    if inside.sum() >= changes.LEAST_KNOWN:
        colours = np.asarray(thumbnail(stored).resize((SIDE, SIDE)), np.float32)
        within = likeness.similarity(seen, inside, colours, SIDE // 2)
    is_same = found.is_same_picture or within >= likeness.SAME_PICTURE
    return Comparison("edited" if is_same else "cannot_tell", max(found.similarity, within))


def best_fits(placed: Placed, fingerprints: Collection[bytes]) -> dict[bytes, Comparison]:
    """The fingerprints that fit best, which is all of them if the picture matches none."""
    if len(fingerprints) == 1:
        return {each: compare(placed, each) for each in fingerprints}
    seen, known = placed.cells(SIDE)
    glances = {each: _similarity(seen, known, Recorded.of(each)) for each in fingerprints}
    ranked = sorted(glances, key=glances.__getitem__, reverse=True)
    fits = {each: compare(placed, each) for each in ranked[:MOST_COMPARED]}
    same = [each for each in fits if fits[each].is_same_picture]
    if not same:
        doubts = (fit for fit in fits.values() if fit.match == "cannot_tell")
        return dict.fromkeys(ranked, next(doubts, fits[ranked[0]]))
    close = [each for each in ranked if glances[each] >= glances[same[0]] - TIED_SIMILARITY]
    # One that was not compared in full is not ruled out.
    fits = {each: fits.get(each, Comparison("edited", fits[same[0]].similarity)) for each in close}
    fits = {each: fit for each, fit in fits.items() if fit.is_same_picture}
    least = min((fit.changed_share for fit in fits.values() if fit.parts is not None), default=0)
    return {each: fit for each, fit in fits.items() if fit.changed_share <= least + TIED_SHARE}
