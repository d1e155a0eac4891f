"""How much of a picture matches a thumbnail."""

import cv2
import numpy as np

from gaussmarker.ledger.fingerprint import FIRST_SIDE
from gaussmarker.verification.comparing.alignment import LUMA, Array, resized, smoothed

# Both lie between the honest edits and the transplants of the pictures that they were tuned on.
SAME_PICTURE, OTHER_PICTURE = 0.4, 0.3
# In half-size cells, a picture that is this similar needs no search for a better place.
IN_PLACE = 0.9
# In full-size cells, changed parts are named only if the rest is at least this similar.
LINED_UP = 0.35
# Colours that vary by less than this many of 255 levels, from cell to cell, are flat.
FLAT = 1.0
# It makes a chance agreement count for little.
POWER = 4
# Shading varies over more than this share of the side.
SHADING = 0.08


def blank(seen: Array, recorded: Array) -> Array:
    """1 in and beside what is flat in the picture alone, such as a banner or a burnt-out sky."""
    ours, theirs = (
        cv2.morphologyEx(each, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)).max(2)
        for each in (seen, resized(recorded, len(seen)))
    )
    is_blank = (ours < FLAT) & (theirs > 2 * FLAT)
    return np.asarray(cv2.dilate(is_blank.astype(np.float32), np.ones((5, 5), np.uint8)))


def _vignetted(luma: Array, like: Array, known: Array) -> Array:
    """`luma` (side, side, 1), darkened outwards as far as that brings it closer to `like`."""
    y, x = np.mgrid[-1 : 1 : len(luma) * 1j, -1 : 1 : len(luma) * 1j].astype(np.float32)
    terms = luma * (x**2 + y**2)[..., None] ** np.arange(3, dtype=np.float32)
    fit = np.linalg.lstsq(terms[known > 0], like[known > 0])[0]
    return terms @ fit if fit[0, 0] > 0 and fit[1:].sum() < 0 else luma


def _evenly_lit(luma: Array, known: Array) -> Array:
    """`luma` (side, side, 1) without its broad shading, as of the light on a print."""
    return luma - smoothed(luma[..., 0], len(luma) * SHADING, known)[..., None]


def _agreement(seen: Array, known: Array, recorded: Array) -> float:
    """The mean local correlation of their slopes, over the places where the thumbnail has any."""
    ours, theirs = (
        np.array(np.gradient(smoothed(each, 0.6, known), axis=(0, 1))) for each in (seen, recorded)
    )
    sloped = smoothed((theirs**2).sum((0, 3)), 1, known)
    # At one length, a pasted part's sharp edge does not outweigh the faint slopes beside it.
    ours, theirs = (
        each / np.sqrt((each**2).sum((0, 3), keepdims=True) + FLAT**2) for each in (ours, theirs)
    )
    both, own, other = (
        smoothed(each.sum((0, 3)), 1, known) for each in (ours * theirs, ours**2, theirs**2)
    )
    agreement = (both / np.sqrt(own * other + 1e-6)).clip(0) ** POWER
    weights = known * sloped / (sloped + FLAT**2)
    return float((agreement * weights).sum() / (weights.sum() + 1e-6))


def similarity(seen: Array, known: Array, recorded: Array, side: int = FIRST_SIDE) -> float:
    """From 0 to 1: the best in colour, in grey and evenly lit, with `side` cells a side.

    The default is the size that every fingerprint has, so that one rule judges them all.
    """
    known = (resized(known * (1 - blank(seen, recorded)), side) > 0.7).astype(np.float32)
    seen, recorded = resized(seen, side), resized(recorded, side)
    ours, theirs = (each @ LUMA[:, None] for each in (seen, recorded))
    shaded = _vignetted(theirs, ours, known)
    greys = (ours, theirs), (_evenly_lit(ours, known), _evenly_lit(shaded, known))
    views = (seen, recorded), *((one.repeat(3, 2), other.repeat(3, 2)) for one, other in greys)
    return max(_agreement(one, known, other) for one, other in views)
