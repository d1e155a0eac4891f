"""The default restorer's search for the sign map, and the bound on its false alarms."""

import math

import kornia
import numpy as np
import pytest
import torch

from gaussmarker.schemes.paper import alignment
from gaussmarker.schemes.paper.alignment import align
from gaussmarker.schemes.paper.contrast import blurred
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.read import redrawn
from tests.support import gaussian, key_number, seeded

CPU = torch.device("cpu")
KEY = key_number(0, scheme="paper")


@pytest.mark.parametrize("shape", [(3, 32, 32), (4, 64, 64), (4, 40, 72)])
@pytest.mark.parametrize(
    ("angle", "zoom", "shift", "mirrored"),
    [(75, 1, (0, 0), False), (0, 1.16, (2.3, -1.6), False), (-141, 1.25, (-1, 2), True)],
)
def test_a_faint_map_is_redrawn_whole_from_any_pose(shape, angle, zoom, shift, mirrored):
    material = material_for(KEY, shape, CPU)
    signs = material.signs.flip(2) if mirrored else material.signs
    pose = (torch.tensor([each]).float() for each in (angle, shift, (zoom, zoom)))
    moved = kornia.geometry.Affine(*pose)(signs[None])
    found = align((moved + gaussian(1, *shape))[0], material)
    assert found.log_p_value < -50
    assert redrawn(found.noise[None], material).eq(material.sign_map).float().mean() > 0.95


@pytest.mark.parametrize("smoothness", [0.1, 3])
def test_unrelated_noise_is_flagged_no_more_often_than_promised(smoothness):
    material = material_for(KEY, (3, 16, 16), CPU)
    noise = blurred(gaussian(150, 3, 16, 16), smoothness)
    p_values = np.exp([align(each, material).log_p_value for each in noise])
    assert np.mean(p_values <= 0.5) > 0.05
    assert all(np.mean(p_values <= rate) <= rate for rate in (0.5, 0.1, 0.02))


@pytest.mark.parametrize("cells", [1, 2, 3, 10, 100])
def test_the_tail_bound_holds_however_few_cells_carry_the_weight(cells):
    signs = torch.randint(2, (20_000, cells), generator=seeded(0)) * 2 - 1
    scores = signs.sum(1) / math.sqrt(cells)
    for score in scores.unique():
        bound = alignment.TAIL_FACTOR * torch.special.ndtr(-score)
        assert (scores >= score).float().mean() <= bound + 3 * math.sqrt(bound / len(scores))


def test_a_blank_picture_gives_no_evidence():
    assert align(torch.zeros(3, 32, 32), material_for(KEY, (3, 32, 32), CPU)).log_p_value > 0
