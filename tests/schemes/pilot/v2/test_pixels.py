"""A mark that is written into pixels."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from skimage import data, metrics

from gaussmarker import Key, UserError, Verifier
from gaussmarker._common import edits
from gaussmarker._common.images import read_image
from gaussmarker._common.pixels import LEVEL
from gaussmarker.schemes.change import applied
from gaussmarker.schemes.pilot.v2.pixels.host import Host
from gaussmarker.schemes.pilot.v2.pixels.marking import MOST_VISIBILITY
from gaussmarker.schemes.pilot.v2.scheme import SCHEME
from tests.support import GOLDEN, key_number, shared

KEY = Key(secret=bytes(range(32)), version=2)
SERIAL, OTHER = b"serial-1", b"serial-2"
PINNED = [
    (folder, name, said)
    for folder in ("topped-up-2", "embedded-2")
    for name, said in json.loads((GOLDEN / folder / "expected.json").read_bytes()).items()
]


def mark_of(serial, in_noise=False):
    return SimpleNamespace(payload=serial, serial=serial, in_noise=in_noise)


def change_for(picture, serial=SERIAL, in_noise=False, **settings):
    return next(SCHEME.changes([picture], KEY, [mark_of(serial, in_noise)], **settings)[0])


def marked_copy(picture, serial=SERIAL, **settings):
    return change_for(picture, serial, **settings).applied(picture)


def psnr(one, other):
    return metrics.peak_signal_noise_ratio(np.asarray(one), np.asarray(other))


def serial_in(picture, **settings):
    return Verifier(KEY, **settings).verify(picture).serial


def visibility(picture, change):
    levels = torch.from_numpy(change.levels).permute(2, 0, 1)[None]
    return float(Host.of(picture).eye.visibility(levels * LEVEL))


@pytest.fixture(scope="module")
def photograph():
    return Image.fromarray(data.astronaut())


@pytest.fixture(scope="module")
def marked(photograph):
    return marked_copy(photograph)


@pytest.fixture(scope="module")
def logo():
    picture = Image.new("RGBA", (1280, 1280))
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((330, 200, 950, 760), 90, "firebrick")
    pen.circle((640, 480), 170, "gold")
    pen.text((640, 950), "NORTH", "navy", ImageFont.load_default(230), "mm")
    return picture.reduce(2)


def test_the_margin_is_met_by_its_own_serial_alone(photograph, marked):
    assert SCHEME.meets_margin(marked, KEY, mark_of(SERIAL))
    assert not SCHEME.meets_margin(photograph, KEY, mark_of(SERIAL))
    assert not SCHEME.meets_margin(marked, KEY, mark_of(OTHER))


def test_whitening_alone_reads_it_when_clean(marked):
    assert serial_in(marked, restorer=False) == SERIAL


@pytest.mark.parametrize(
    "edit",
    [
        edits.compress("JPEG", 40),
        edits.compress("WEBP", 60),
        edits.grey(),
        edits.chain(edits.shrink_to(320), edits.compress("JPEG", 75)),
        edits.chain(edits.rotate(33), edits.compress("JPEG", 85)),
        edits.chain(edits.corner(0.6), edits.compress("JPEG", 80)),
        edits.corner(0.25),
    ],
    ids=["JPEG", "WebP", "grey", "thumbnail", "turned", "cropped", "a quarter"],
)
def test_its_payload_survives_an_edit(marked, edit):
    assert serial_in(edit(marked, np.random.default_rng(0))) == SERIAL


def test_a_picture_gets_no_more_than_it_lacks(photograph, marked):
    faint = Image.blend(photograph, marked, 0.6)
    assert psnr(faint, marked_copy(faint, in_noise=True)) > psnr(photograph, marked) + 2


def test_strength_scales_the_change_up_to_a_limit_that_none_passes(photograph):
    weak, usual = (visibility(photograph, change_for(photograph, strength=s)) for s in (0.5, 1))
    assert weak == pytest.approx(usual / 2, rel=0.2)
    [strongest] = SCHEME.changes([photograph], KEY, [mark_of(SERIAL)], strength=4)[0]
    assert usual < visibility(photograph, strongest) < MOST_VISIBILITY + 0.01
    assert psnr(photograph, strongest.applied(photograph)) > 41


@pytest.mark.parametrize("strength", [0, -1, 5, float("nan")])
def test_a_senseless_strength_is_refused(photograph, strength):
    with pytest.raises(UserError, match="strength"):
        change_for(photograph, strength=strength)


@pytest.mark.parametrize("pose", [None, Image.Transpose.FLIP_LEFT_RIGHT, Image.Transpose.ROTATE_90])
def test_a_new_mark_over_a_parents_is_the_one_that_is_read(photograph, pose):
    parent = marked_copy(photograph, strength=4)
    child = marked_copy(parent if pose is None else parent.transpose(pose), OTHER)
    assert serial_in(child) == OTHER
    assert serial_in(edits.rotate(20)(child, None)) == OTHER


def test_a_mark_that_a_model_drew_inverted_is_strengthened_as_it_is(photograph):
    levels = change_for(photograph).levels
    faint = applied(photograph, -0.6 * levels)
    topped_up = marked_copy(faint, in_noise=True)
    added = np.asarray(topped_up.resize((256, 256)), float) - np.asarray(faint.resize((256, 256)))
    assert (added * levels).sum() < 0
    assert serial_in(edits.compress("JPEG", 50)(topped_up, None)) == SERIAL


def test_a_glance_finds_the_keys_mark_and_no_other(photograph, marked):
    copy = edits.compress("JPEG", 60)(ImageOps.mirror(marked).resize((400, 300)), None)
    assert SCHEME.finds_mark(copy, KEY).serial == SERIAL
    assert SCHEME.finds_mark(copy, key_number(1)) is None
    assert SCHEME.finds_mark(photograph, KEY) is None
    assert SCHEME.finds_mark(marked.resize((20, 20)), KEY) is None


def test_a_batch_gets_the_changes_that_each_picture_gets_alone(photograph, logo):
    pictures, marks = [photograph, logo], [mark_of(SERIAL), mark_of(OTHER)]
    together = SCHEME.changes(pictures, KEY, marks)
    for changes, picture, mark in zip(together, pictures, marks, strict=True):
        alone = change_for(picture, mark.serial)
        np.testing.assert_allclose(next(changes).levels, alone.levels, atol=0.1)


@pytest.mark.parametrize("colour", [(90, 140, 200), (255, 255, 255), (6, 4, 14)])
def test_a_flat_place_changes_by_about_a_level(photograph, colour):
    half_flat = photograph.copy()
    half_flat.paste(colour, (0, 0, 512, 200))
    change = np.asarray(marked_copy(half_flat), int) - np.asarray(half_flat)
    assert change[:180].std() < 1.25


@pytest.mark.parametrize("size", [(128, 128), (1500, 140), (200, 2100)])
@pytest.mark.parametrize("mode", ["RGB", "L", "LA"])
def test_any_shape_and_mode_is_kept(photograph, size, mode):
    picture = photograph.resize(size).convert(mode)
    copy = marked_copy(picture)
    assert (copy.size, copy.mode) == (size, mode)
    assert 41 < psnr(picture.convert("RGB"), copy.convert("RGB")) < 60


def test_alpha_and_the_colours_under_full_transparency_are_kept(logo):
    before, after = np.asarray(logo), np.asarray(marked_copy(logo))
    hidden = before[..., 3] == 0
    assert np.array_equal(after[..., 3], before[..., 3])
    assert np.array_equal(after[hidden], before[hidden])


def test_a_logo_is_judged_on_its_visible_pixels_and_found_once_trimmed(logo):
    copy, opaque = marked_copy(logo), np.asarray(logo)[..., 3] == 255
    visible = (np.asarray(each)[opaque][:, :3] for each in (logo, copy))
    assert psnr(*visible) > 45
    assert serial_in(copy.crop(copy.getbbox())) == SERIAL


@pytest.mark.parametrize("name", ["logo.png", "line-art.png"])
def test_a_reference_drawing_is_marked_faintly_and_found_in_64_colours(name):
    picture = Image.open(shared("faults") / name)
    copy = read_image(marked_copy(picture))
    assert psnr(read_image(picture), copy) > 48
    assert Verifier(KEY).verify(copy.quantize(64)).marked


def test_dither_keeps_parts_of_a_level():
    grey = Image.new("RGB", (64, 64), (100, 100, 100))
    change = np.broadcast_to(np.float32([0.25, -0.5, 1.125]), (4, 4, 3)).copy()
    assert np.asarray(applied(grey, change)).mean((0, 1)).tolist() == [100.25, 99.5, 101.125]


@pytest.mark.parametrize(("folder", "name", "said"), PINNED)
def test_a_stored_mark_gives_its_payload(folder, name, said):
    key = Key.load(GOLDEN / "pilot-2" / said["key"])
    for restorer in [None] if said.get("needs_restorer") else [None, False]:
        reading = Verifier(key, restorer=restorer).verify(GOLDEN / folder / name)
        assert reading.payload == bytes.fromhex(said["payload"])
