import math

import numpy as np
import pytest
import torch
from scipy import stats

from gaussmarker import UserError, detect, embed
from gaussmarker.schemes.pilot.v2.noise.directions import named_directions
from gaussmarker.schemes.pilot.v2.noise.projection import filled, project, with_field
from tests.linear import KEY
from tests.schemes.pilot.v2 import second_injector
from tests.support import gaussian, key_number

SIDES = [(64, 64), (49, 101), (128, 128), (160, 96), (131, 200)]


def shared_waves(side):
    return min(2 * ((side - 1) // 2) + 1, 127)


@pytest.mark.parametrize("sides", SIDES)
def test_the_projection_is_a_partial_isometry_onto_the_waves_that_both_grids_have(sides):
    directions, noise = named_directions("sd").double(), gaussian(4, *sides).double()
    field = project(noise, directions)
    seen = with_field(torch.zeros_like(noise), directions, field)
    torch.testing.assert_close(project(seen, directions), field, atol=1e-5, rtol=0)
    assert float(seen.norm()) == pytest.approx(float(field.norm()), rel=1e-5)
    assert abs(float((seen * (noise - seen)).sum())) < 0.1
    rank = 3 * math.prod(map(shared_waves, sides))
    assert abs(float(field.square().sum()) - rank) < 4 * math.sqrt(2 * rank)


@pytest.mark.parametrize("sides", SIDES)
def test_a_wave_keeps_its_place_in_the_picture_at_every_size(sides):
    def wave(height, width):
        down, across = ((torch.arange(side) + 0.5) / side for side in (height, width))
        return (math.tau * (7 * down[:, None] - 20 * across) + 1).cos() / math.sqrt(height * width)

    field = project(wave(*sides).expand(3, -1, -1), torch.eye(3))
    torch.testing.assert_close(field[0], wave(128, 128), atol=1e-5, rtol=0)


def test_filling_gives_every_frequency_unit_variance_and_never_reaches_the_noise():
    directions, noise = named_directions("sd"), gaussian(4, 64, 80)
    field = filled(noise, directions, gaussian(3, 128, 128, seed=1))
    power = torch.fft.fft2(field, norm="ortho").abs().square()
    assert power.view(3, 4, 32, 4, 32).mean((0, 2, 4)).sub(1).abs().max() < 0.1
    torch.testing.assert_close(with_field(noise, directions, field), noise, atol=1e-4, rtol=0)


@pytest.mark.parametrize(("space", "shape"), [("sd", (4, 64, 72)), ("flux", (16, 128, 128))])
def test_marked_noise_is_white_and_gaussian_in_every_channel_over_keys(space, shape):
    rows = torch.cat(
        [
            embed(gaussian(1, *shape, seed=number), key_number(number), space=space).noise
            for number in range(12)
        ]
    )
    cells = rows.transpose(0, 1).flatten(1).double()
    limit = 4.5 / math.sqrt(cells.shape[1])
    assert min(stats.kstest(channel, "norm").pvalue for channel in cells) > 1e-4
    assert (cells.cov() - torch.eye(len(cells))).abs().max() < math.sqrt(2) * limit
    for axis in 2, 3:
        assert (rows * rows.roll(1, axis)).mean((0, 2, 3)).abs().max() < limit


def test_one_keys_noises_are_nearly_uncorrelated():
    rows = embed(gaussian(12, 4, 64, 64), KEY, space="sd").noise.flatten(1)
    pairs = rows.corrcoef()[*torch.triu_indices(12, 12, 1)]
    assert pairs.square().mean().sqrt() < 2 / math.sqrt(rows.shape[1])


def test_marking_leaves_the_other_directions_as_they_were():
    noise, directions = gaussian(1, 16, 64, 64), named_directions("flux")
    change = (embed(noise, KEY, space="flux").noise - noise)[0].flatten(1)
    assert change.std() > 0.3
    assert (change - directions @ directions.T @ change).abs().max() < 1e-4


@pytest.mark.parametrize("bits", [0, 32, 40])
def test_embed_agrees_with_the_page_on_either_side_of_a_longer_code(bits):
    key, own = key_number(1, payload_bits=bits), bytes(range(bits // 8))
    noise = gaussian(4, 75, 130)
    ours = embed(noise[None], key, payload=own or None, space="sdxl")
    text = own + second_injector.serial(key.secret, noise.numpy(), own)
    again = second_injector.mark(key.secret, noise.numpy(), named_directions("sdxl").numpy(), text)
    np.testing.assert_allclose(ours.noise[0], again, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float64])
def test_noise_keeps_its_precision_and_its_payload(dtype):
    made = embed(gaussian(1, 4, 64, 64).to(dtype), KEY, space="sd")
    [reading] = detect(made.noise, KEY)
    assert (made.noise.dtype, reading.payload, reading.mark_version) == (dtype, made.payloads[0], 2)


@pytest.mark.parametrize(
    ("shape", "bits", "space"),
    [
        ((4, 63, 64), 0, "sd"),
        ((4, 47, 128), 0, "sd"),
        ((4, 64, 64), 72, "sd"),
        ((4, 64, 64), 0, None),
    ],
    ids=["small", "narrow", "long payload", "no space"],
)
def test_version_1_serves_where_version_2_cannot_unless_2_is_asked_for(shape, bits, space):
    key, noise = key_number(0, version=2, payload_bits=bits), gaussian(1, *shape)
    settings = {"space": space, "payload": b"a" if bits else None}
    made = embed(noise, key, **settings)
    assert made.mark_version == 1
    assert made.noise.equal(embed(noise, key, **settings | {"mark_version": 1}).noise)
    with pytest.raises(UserError, match=r"Version 2 .*leave the version out"):
        embed(noise, key, mark_version=2, **settings)


@pytest.mark.parametrize(("space", "said"), [("flux", "16 channels"), ("sd4", "choose one of")])
def test_a_wrong_space_is_refused(space, said):
    with pytest.raises(UserError, match=said):
        embed(gaussian(1, 4, 64, 64), KEY, space=space)
