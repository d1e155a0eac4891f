import math

import numpy as np
import pytest
import torch

from gaussmarker.schemes.pilot.inject import write_pilot
from gaussmarker.schemes.pilot.layout import layout_for
from gaussmarker.schemes.pilot.search import Search
from tests.support import gaussian, key_number

CPU = torch.device("cpu")


def placed(points, pose, shift):
    """Where points (2, N), down and right of the frame's centre, lie in the estimate."""
    angle, zoom, mirror = pose
    y, x = points[0] + shift[0], mirror * (points[1] + shift[1])
    cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
    return np.stack([cos * y - sin * x, cos * x + sin * y])


def cells(height, width):
    return np.indices((height, width)).reshape(2, -1) - np.array([[height - 1], [width - 1]]) / 2


def posed_pilot(layout, pose, shift, seed):
    """Noise with the pilot in a pose. It is summed from its waves, so no resampling moves it."""
    _, height, width = shape = layout.plan.shape
    spectrum = torch.fft.fft2(write_pilot(gaussian(*shape, seed=seed), layout), norm="forward")
    points = np.linalg.solve(placed(np.eye(2), pose, (0, 0)), cells(height, width))
    waves, inside = [], True
    for along, side, moved in zip(points, (height, width), shift, strict=True):
        cycles = np.fft.fftfreq(side)
        turns = torch.tensor(np.outer(along - moved + (side - 1) / 2, cycles), dtype=torch.float32)
        waves.append(torch.exp(2j * math.pi * turns))
        inside &= np.abs(along) <= side / 2
    values = ((waves[0] @ spectrum) * waves[1]).sum(2).real
    return (values * torch.from_numpy(inside)).view(shape)


def random_pose(draws, zooms):
    pose = draws.uniform(0, math.tau), draws.uniform(*zooms), draws.choice([-1.0, 1.0])
    return pose, draws.uniform(5, 25, 2)


@pytest.mark.parametrize("shape", [(4, 64, 64), (4, 48, 80)])
@pytest.mark.parametrize(("noise", "most"), [(0, 0.05), (2, 0.17)])
def test_the_last_peak_places_the_frame_between_grid_points(shape, noise, most):
    layout, draws, errors = layout_for(key_number(0), shape, CPU), np.random.default_rng(0), []
    for seed in range(8):
        pose, shift = random_pose(draws, (1, 1.1))
        estimate = posed_pilot(layout, pose, shift, seed) + noise * gaussian(*shape, seed=99 + seed)
        peak = Search(estimate[None], layout).posed()[-1]
        points = cells(*shape[1:])
        found = placed(points, peak.pose, (0, 0)) - placed(points, pose, (0, 0))
        errors.append(np.square(found).sum(0).mean() + np.square(peak.shift - shift).sum())
    assert math.sqrt(np.mean(errors)) < most
