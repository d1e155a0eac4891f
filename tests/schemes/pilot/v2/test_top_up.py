"""A mark that is written into pixels."""

import json

import numpy as np
import pytest
from PIL import Image
from skimage import data, metrics

from gaussmarker import Key, Verifier
from gaussmarker._common import edits
from gaussmarker._common.images import read_image
from gaussmarker.schemes.pilot.payload import Message
from gaussmarker.schemes.pilot.v2.pixels.margin import Margin
from gaussmarker.schemes.pilot.v2.pixels.top_up import top_ups
from tests.support import GOLDEN

KEY = Key(secret=bytes(range(32)), version=2)
SERIAL, OTHER = b"serial-1", b"serial-2"
PINNED = json.loads((GOLDEN / "topped-up-2" / "expected.json").read_bytes())


def margin_of(serial, in_noise=False):
    return Margin(KEY, Message.of(KEY, serial, serial), in_noise)


def topped_up(picture, margin):
    return next(each for each in top_ups(picture, margin) if margin.is_met(read_image(each)))


def psnr(one, other):
    return metrics.peak_signal_noise_ratio(np.asarray(one), np.asarray(other))


@pytest.fixture(scope="module")
def photograph():
    return Image.fromarray(data.chelsea())


@pytest.fixture(scope="module")
def marked(photograph):
    return topped_up(photograph, margin_of(SERIAL))


def test_the_margin_is_met_by_its_own_serial_alone(photograph, marked):
    assert not margin_of(SERIAL).is_met(photograph)
    assert not margin_of(OTHER).is_met(marked)
    assert psnr(photograph, marked) > 44


@pytest.mark.parametrize(
    "edit",
    [
        edits.clean(),
        edits.compress("JPEG", 50),
        edits.resize(0.5),
        edits.rotate(33),
        edits.corner(0.5),
    ],
    ids=["clean", "JPEG", "halved", "turned", "cropped"],
)
def test_whitening_alone_reads_it_after_an_edit(marked, edit):
    copy = edit(marked, np.random.default_rng(0))
    assert Verifier(KEY, restorer=False).verify(copy).serial == SERIAL


def test_a_picture_gets_no_more_than_it_lacks(photograph, marked):
    margin = margin_of(SERIAL, in_noise=True)
    faint = Image.blend(photograph, marked, 0.6)
    assert not margin.is_met(faint)
    assert (
        psnr(faint, topped_up(faint, margin)) > psnr(photograph, topped_up(photograph, margin)) + 2
    )


def test_a_new_mark_outweighs_a_parents(marked):
    assert Verifier(KEY).verify(topped_up(marked, margin_of(OTHER))).serial == OTHER


def test_a_flat_place_changes_by_a_few_levels_at_most(photograph):
    half_flat = photograph.copy()
    half_flat.paste((90, 140, 200), (0, 0, 451, 120))
    change = np.asarray(topped_up(half_flat, margin_of(SERIAL)), int) - np.asarray(half_flat)
    assert np.abs(change[:105]).max() <= 3 < np.abs(change[130:]).max()


def test_alpha_and_the_colours_under_full_transparency_are_kept(photograph):
    alpha = np.full((300, 451), 255, np.uint8)
    alpha[:, :60] = 0
    picture = Image.fromarray(np.dstack([np.asarray(photograph), alpha]))
    result = np.asarray(topped_up(picture, margin_of(SERIAL)))
    assert np.array_equal(result[..., 3], alpha)
    assert np.array_equal(result[:, :50], np.asarray(picture)[:, :50])


@pytest.mark.parametrize("restorer", [None, False], ids=["restorer", "whitening"])
@pytest.mark.parametrize("name", PINNED)
def test_a_stored_top_up_gives_its_payload(name, restorer):
    key = Key.load(GOLDEN / "pilot-2" / PINNED[name]["key"])
    reading = Verifier(key, restorer=restorer).verify(GOLDEN / "topped-up-2" / name)
    assert reading.payload == bytes.fromhex(PINNED[name]["payload"])
