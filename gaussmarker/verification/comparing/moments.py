"""Compare a picture with the moments of a recorded clip, any of which it may show."""

import numpy as np

from gaussmarker.ledger.fingerprint import FIRST_SIDE, SIDE, Moments
from gaussmarker.verification.comparing import likeness
from gaussmarker.verification.comparing.alignment import Placed, resized
from gaussmarker.verification.results import Match

# So many of the moments that look likest at a glance are compared in full.
MOST_COMPARED = 6
# It is more than a picture needs, since the best of many is taken.
SAME_FOOTAGE = 0.5
# A frame with too few slopes to compare is like a moment that is within this many levels of it.
NEAR = 6


def among_moments(placed: Placed, moments: Moments) -> tuple[Match, float]:
    """The match and the similarity. Only a record that has all its moments can rule a picture out."""
    seen, known = placed.cells(SIDE)
    is_shown = resized(known, FIRST_SIDE) > 0.7
    if not is_shown.any():
        return "cannot_tell", 0
    recorded = np.asarray(moments.cells, np.float32)
    ours, theirs = resized(seen, FIRST_SIDE)[is_shown].ravel(), recorded[:, is_shown]
    theirs = theirs.reshape(len(recorded), -1)
    centred = theirs - theirs.mean(1, keepdims=True)
    glances = centred @ (ours - ours.mean()) / (np.linalg.norm(centred, axis=1) + 1e-6)
    likest = recorded[np.argsort(-glances)[:MOST_COMPARED]]
    similarity = max(likeness.similarity(seen, known, each) for each in likest)
    if similarity >= SAME_FOOTAGE:
        return "edited", similarity
    is_near = np.abs(theirs - ours).mean(1).min() <= NEAR
    if moments.is_complete and similarity < likeness.OTHER_PICTURE and not is_near:
        return "different_content", similarity
    return "cannot_tell", similarity
