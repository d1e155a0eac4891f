"""Fit the published restorer's fuser on a model's own images, and calibrate it on unmarked ones."""

import torch
from torch import Tensor

from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.paper.examples import Edited, Examples
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.network import SignRestorer
from gaussmarker.schemes.paper.read import domain_scores
from gaussmarker.schemes.paper.trained import Fuser


def calibrate(
    network: SignRestorer, key: Key, source: Examples, examples: int, negatives: int
) -> tuple[Fuser, Tensor]:
    """The fuser, and its scores (E, N) of the negatives under each standard edit."""
    device = source.adapter.device
    material = material_for(key, source.adapter.noise_shape(), device)

    def scores(images: Edited) -> Tensor:
        batches = images.inverted.flatten(0, 1).split(source.batch)
        return torch.cat([domain_scores(rows.to(device), material, network) for rows in batches])

    marked, unmarked = source.edited("training", examples, key), source.edited("training", examples)
    fuser = Fuser.fit(scores(marked), scores(unmarked))
    return fuser, fuser(scores(source.edited("calibration", negatives))).view(-1, negatives)
