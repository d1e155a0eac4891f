"""The p-value rests on two things: each correlation's tail, and the count of correlations."""

import math
from dataclasses import replace

import pytest
import torch
from PIL import Image

from gaussmarker.schemes.pilot.v2.layout import layout_for
from gaussmarker.schemes.pilot.v2.noise.detect import read_noise
from gaussmarker.schemes.pilot.v2.reading import evidence as read, poses, search, views
from gaussmarker.schemes.pilot.v2.reading.search import TIERS, Template, View
from gaussmarker.schemes.pilot.v2.reading.spectrum import Spectrum
from gaussmarker.schemes.pilot.v2.scheme import SCHEME
from gaussmarker.types import Size
from tests.linear import KEY, marked, plain
from tests.support import gaussian, key_number, seeded

TURN = torch.tensor([[0.6, 0.5], [-0.5, 0.6]])


def estimate_of(picture):
    return views.observe(views.scaled_for_reading(picture))[3:]


def rephased(count):
    """Layouts of as many keys, as far as a correlation can tell, and far cheaper to derive."""
    layout = layout_for(KEY)
    for turns in torch.rand(count, *layout.pilot.shape, generator=seeded(0)):
        yield replace(layout, pilot=torch.exp(1j * math.tau * turns))


def stripes():
    line = torch.arange(128) * math.tau / 128
    return (9 * line[:, None] + 5 * line).cos().expand(3, -1, -1)


ESTIMATES = {
    "a picture": lambda: estimate_of(plain()),
    "a grey thumbnail": lambda: estimate_of(plain().convert("L").convert("RGB").resize((50, 70))),
    "stripes": stripes,
}


@pytest.mark.parametrize("name", ESTIMATES)
def test_each_correlation_has_unit_variance_and_a_sub_gaussian_tail_over_keys(name):
    spectrum, tried = Spectrum(ESTIMATES[name](), 4), torch.stack([torch.eye(2), TURN])[None]
    shift, moves = torch.tensor([[0.3, 0.1]]), torch.rand(16, 2, generator=seeded(1))
    z = torch.cat([Template(each).around(spectrum, tried, shift, moves) for each in rephased(300)])
    assert z.square().mean((0, 3)).sub(1).abs().max() < 0.2
    assert z.mean(0).abs().max() < 0.25
    for height in 2, 3, 4:
        assert (z.abs() > height).float().mean() <= 2 * math.exp(-(height**2) / 2)


def test_real_keys_give_unit_variance_too():
    spectrum = Spectrum(estimate_of(plain()))
    templates = (Template(layout_for(key_number(number))) for number in range(16))
    z = torch.cat([each.surfaces(spectrum, poses.WHOLE[:1]) for each in templates])
    assert z.square().mean((0, 2, 3)).sub(1).abs().max() < 0.03


def test_the_surface_of_all_shifts_is_the_correlation_that_refining_takes():
    template, spectrum = Template(layout_for(KEY)), Spectrum(estimate_of(plain()), 4)
    places = torch.randint(128, (20, 2), generator=seeded(0))
    direct = template.around(spectrum, TURN[None, None], torch.zeros(1, 2), places / 128)[0, 0]
    surface = template.surfaces(spectrum, TURN[None])[0][:, *places.T]
    torch.testing.assert_close(surface, direct, atol=2e-3, rtol=0)


def test_the_tiers_share_no_more_than_the_whole_rate():
    shares = search.UPRIGHT_SHARE, search.WHOLE_SHARE, *(tier.share for tier in TIERS)
    assert math.fsum(shares) <= 1


def counted(peak):
    """How many hypotheses a peak's p-value pays for, its share of the rate included."""
    return math.exp(peak.log_p + peak.z**2 / 2) / 2


def test_a_whole_picture_pays_for_every_band_shift_and_flip():
    template, picture = Template(layout_for(KEY)), marked()[0]
    upright, mirrored = (
        View(estimate_of(each)).whole(template)
        for each in (picture, picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT))
    )
    assert counted(upright) == pytest.approx(3 * 128**2 / search.UPRIGHT_SHARE)
    assert counted(mirrored) == pytest.approx(7 * 3 * 128**2 / search.WHOLE_SHARE)


@pytest.mark.parametrize(("thorough", "wholes", "posed"), [(False, 4, 2), (True, 0, 4)])
def test_a_detector_pays_for_every_pass(monkeypatch, thorough, wholes, posed):
    peak, calls = search.Peak(0, 5.0, torch.eye(2), torch.zeros(2), None), []
    monkeypatch.setattr(View, "whole", lambda *_: calls.append("whole") or peak)
    monkeypatch.setattr(View, "posed", lambda *_: calls.append("posed") or [peak])
    [detector] = SCHEME.detectors(None, KEY, None)
    detector, picture = detector.for_small_crops() if thorough else detector, plain().reduce(2)
    *_, last = detector.search(detector.estimate([picture])[0], picture, Size(*picture.size), 1e-6)
    assert (calls.count("whole"), calls.count("posed")) == (wholes, posed)
    used = wholes * (search.UPRIGHT_SHARE + search.WHOLE_SHARE) + posed * search.POSED_SHARE
    assert last.score == pytest.approx(-5 - math.log(used / (1 - read.TAG_SHARE)))


def lattice_offset(pose, grid, tier):
    """How far a pose is from the nearest one that a tier can reach from a pose of the grid."""
    starts = torch.cat([grid.poses, grid.subdivided(grid.rough)])
    starts = (poses.FLIPS[:, None] @ starts).flatten(0, 1)
    assert len(starts) == grid.count
    starts = starts[(starts - pose).abs().amax((1, 2)) < 2 * search.GAP]
    line = torch.arange(-tier.reach, tier.reach + 1) * search.GAP / tier.division
    around = poses.moved(starts, grid.axes(starts), torch.cartesian_prod(line, line, line))
    return float((around - pose).abs().amax((2, 3)).min())


@pytest.mark.parametrize("size", [Size(384, 384), Size(380, 230), Size(384, 30)], ids=str)
def test_every_pose_and_shift_that_is_correlated_is_one_that_the_p_value_counts(size, monkeypatch):
    calls, around = [], Template.around

    def watched(self, spectrum, tried, shifts, moves):
        z = around(self, spectrum, tried, shifts, moves)
        calls.append((tried, shifts[:, None] + moves, z))
        return z

    monkeypatch.setattr(Template, "around", watched)
    monkeypatch.setattr(search, "FAINT_Z", 0)
    view, grid = View(estimate_of(plain().crop((0, 0, *size)))), poses.grid_for(size)
    peaks = view.posed(Template(layout_for(KEY)), grid)
    for tier, peak, (tried, shifts, z) in zip(TIERS, peaks, calls, strict=True):
        # A group's corners are its farthest poses, and its second is one division from its first.
        for pose in tried[:, [0, 1, -1]].flatten(0, 1):
            assert lattice_offset(pose, grid, tier) < 1e-5
        assert (shifts * tier.shifts).frac().eq(0).all()
        assert abs(peak.z) == float(z.abs().max())
        lattice = grid.count * (2 * tier.reach + 1) ** 3 * tier.shifts**2 * z.shape[2]
        assert counted(peak) == pytest.approx(lattice / tier.share)


def test_a_picture_without_a_hint_of_the_pilot_is_seldom_refined_twice():
    view, grid = View(estimate_of(plain())), poses.grid_for(Size(*plain().size))
    refinements = [len(view.posed(Template(each), grid)) for each in rephased(12)]
    assert refinements.count(2) <= 4


def test_further_keys_look_up_only_the_few_poses_that_are_their_own(monkeypatch):
    looked_up, bands = [], View._bands
    monkeypatch.setattr(View, "_bands", lambda *given: looked_up.append(given[1]) or bands(*given))
    view, grid = View(estimate_of(plain())), poses.grid_for(Size(*plain().size))
    for layout in rephased(3):
        view.posed(Template(layout), grid)
    own = 3 * search.ROUGH_KEPT * len(poses.SUBDIVISION)
    assert sum(map(len, looked_up)) == len(grid.poses) + len(grid.rough) + own


def test_unrelated_keys_find_a_whole_picture_no_more_often_than_promised():
    view = View(estimate_of(marked()[0]))
    p_values = torch.tensor([view.whole(Template(each)).log_p for each in rephased(150)]).exp()
    for rate in 0.3, 0.1, 0.01:
        assert (p_values <= rate).float().mean() <= rate


@pytest.mark.parametrize("kind", ["white", "equal channels", "stripes", "constant"])
def test_unrelated_noise_is_flagged_no_more_often_than_promised(kind):
    noise = {
        "white": gaussian(4, 64, 64),
        "equal channels": 50 * gaussian(1, 64, 64).expand(4, -1, -1),
        "stripes": stripes(),
        "constant": torch.ones(4, 64, 64),
    }[kind]
    found = [read_noise(noise, KEY, each, 1e-6) for each in rephased(50)]
    assert sum(each.p_value <= 0.1 for each in found) <= 5
    assert not any(each.payload for each in found)


def test_reading_noise_sums_correlations_of_unit_variance_however_its_channels_are_mixed():
    """The largest of 128² chi-squared values of 12 degrees lies near 42."""
    mixed = torch.einsum("cd,dhw->chw", 30 * torch.eye(4) + 20, gaussian(4, 128, 128))
    energies = [read_noise(mixed, KEY, each, 1e-6).peak.z ** 2 for each in rephased(30)]
    assert 40 < sum(energies) / len(energies) < 45
