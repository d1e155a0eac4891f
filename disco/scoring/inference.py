"""The statistics, on counts alone.

Nothing is assumed about why an answer is missing: each bound fills it in the way that weakens
the bound's claim.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import optimize, stats

from disco.scoring.rules import CONFIDENCE, FALSE_POSITIVES, FDR, TOLERANCE

Floats = NDArray[np.float64]


def scene_p_value(named: ArrayLike, scenes: ArrayLike, tolerance: float) -> Floats:
    """P(X >= named) for X ~ Binomial(scenes, tolerance)."""
    return stats.binom.sf(np.asarray(named) - 1, scenes, tolerance)


@cache
def would_pass(asked: int, planned: int, named: int, more: int) -> bool:
    """Whether a work alone would pass with `more` scenes named, if all were like those asked."""
    expected = round(min(1, (named + more) / asked) * planned)
    return bool(scene_p_value(expected, planned, TOLERANCE) <= FDR)


def adjust(p_values: ArrayLike) -> Floats:
    """The least false discovery rate at which Benjamini and Hochberg's rule flags each work."""
    return np.atleast_1d(stats.false_discovery_control(p_values, method="bh"))


def conformal_p_value(accuracy: float, controls: ArrayLike) -> float | None:
    """Bound the chance that a work like the controls ranks this high among them. Ties count."""
    others = np.asarray(controls)
    return float(1 + (others >= accuracy).sum()) / (others.size + 1) if others.size else None


def interval(least: ArrayLike, most: ArrayLike, scenes: ArrayLike) -> tuple[Floats, Floats]:
    """Clopper and Pearson's interval for a share that lies between `least` and `most` as observed.

    Each scene is one observation. For a share of frames that is the worst case, in which all
    shots of a scene agree.
    """
    count, tail = np.asarray(scenes), (1 - CONFIDENCE) / 2
    fewest, greatest = np.asarray(least) * count, np.asarray(most) * count
    low = stats.beta.ppf(tail, fewest, count - fewest + 1)
    high = stats.beta.isf(tail, greatest + 1, count - greatest)
    return np.where(fewest > 0, low, 0.0), np.where(greatest < count, high, 1.0)


def separation(
    suspects: Sequence[float], controls: Sequence[float]
) -> tuple[float, float] | tuple[None, None]:
    """The AUC, and the best recall of a threshold that flags at most 5% of the controls."""
    if not suspects or not controls:
        return None, None
    from sklearn.metrics import auc, roc_curve

    labels = [1] * len(suspects) + [0] * len(controls)
    false, true, _ = roc_curve(labels, [*suspects, *controls], drop_intermediate=False)
    return float(auc(false, true)), float(true[false <= FALSE_POSITIVES].max())


def auc_interval(auc: float, suspects: int, controls: int) -> tuple[float, float]:
    """Newcombe's score interval, which unlike a bootstrap keeps its width at an AUC of 1."""
    z, others = stats.norm.isf((1 - CONFIDENCE) / 2), (suspects + controls) / 2 - 1

    def excess(true: float) -> float:
        spread = 1 + others * ((1 - true) / (2 - true) + true / (1 + true))
        return (auc - true) ** 2 - z**2 * true * (1 - true) * spread / (suspects * controls)

    inside = float(np.clip(auc, 1e-9, 1 - 1e-9))
    return (
        optimize.brentq(excess, 0, inside) if auc > 0 else 0.0,
        optimize.brentq(excess, inside, 1) if auc < 1 else 1.0,
    )
