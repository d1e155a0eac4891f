"""A blind classifier: how well frames' plain statistics tell suspects from controls, with no model.

If it does well, the two sets differ in look, and any method may be seeing that and not training.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

FOLDS, REPEATS = 5, 10


def _statistics(path: Path) -> np.ndarray:
    """Size, compressibility, the spread of hue, saturation and value, and the amount of detail."""
    with Image.open(path) as image:
        shape = np.log([*image.size, path.stat().st_size / (image.width * image.height)])
        pixels = np.asarray(image.resize((128, 128)).convert("HSV"), float) / 255
    spreads = [np.histogram(pixels[..., c], 6, (0, 1))[0] / 128**2 for c in range(3)]
    detail = [np.abs(np.diff(pixels[..., 2], axis=axis)).mean() for axis in (0, 1)]
    return np.concatenate([shape, *spreads, pixels.mean((0, 1)), pixels.std((0, 1)), detail])


def has_enough(suspects: int, works: int) -> bool:
    """Each fold needs a suspect and a control."""
    return min(suspects, works - suspects) >= FOLDS


def blind_scores(works: Sequence[Sequence[Path]], is_suspect: Sequence[bool]) -> list[list[float]]:
    """Each frame's log-odds of being a suspect's, from classifiers that never saw its work."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import RepeatedStratifiedKFold
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    owner = np.repeat(np.arange(len(works)), [len(frames) for frames in works])
    features = np.stack([_statistics(path) for frames in works for path in frames])
    labels, scores = np.array(is_suspect), np.zeros(len(owner))
    folds = RepeatedStratifiedKFold(n_splits=FOLDS, n_repeats=REPEATS, random_state=0)
    for known, _ in folds.split(labels, labels):
        taught = np.isin(owner, known)
        # Balanced, or the labels' shares in a fold would tell against the works left out of it.
        model = make_pipeline(StandardScaler(), LogisticRegression(C=0.1, class_weight="balanced"))
        model.fit(features[taught], labels[owner[taught]])
        scores[~taught] += model.decision_function(features[~taught]) / REPEATS
    return [scores[owner == index].tolist() for index in range(len(works))]
