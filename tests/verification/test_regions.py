"""Marked pictures inside larger files."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, strategies as st
from PIL import Image, ImageDraw, ImageFilter
from skimage import data

from gaussmarker import ImageError, Key, Marker, UserError, Verifier
from gaussmarker._common import edits
from gaussmarker._common.images import read_image
from gaussmarker.cli import main
from gaussmarker.verification.regions.rectangles import rectangles
from gaussmarker.verification.regions.region import WHOLE, Region
from tests.support import GOLDEN

KEY = Key(secret=bytes(range(32)), version=2)
DRAWS = np.random.default_rng(0)
BOX = 60, 400, 511, 700


@pytest.fixture(scope="module")
def made():
    pictures = data.chelsea(), data.rocket()
    return Marker(None, KEY).mark([Image.fromarray(each) for each in pictures])


def page(picture, box=BOX, background="white"):
    """Among text, a button and a rule."""
    file = Image.new("RGB", (720, 1280), background)
    pen = ImageDraw.Draw(file)
    for top in range(20, 1280, 30):
        pen.text((30, top), "Somebody posted this, with a few lines about it", "grey", font_size=22)
    pen.rounded_rectangle((40, 1100, 300, 1170), 20, "royalblue")
    pen.line((0, 90, 720, 90), "grey")
    file.paste(picture.resize((box[2] - box[0], box[3] - box[1])), box[:2])
    return edits.compress("JPEG", 80)(file, DRAWS)


def blurred_behind(picture):
    file = picture.resize((720, 1280)).filter(ImageFilter.GaussianBlur(25))
    file.paste(picture, BOX[:2])
    return file


def photographed(picture, corners):
    """On a dark surround, with these corners."""
    to_shares = np.linalg.inv(Region(corners)._homography)
    matrix = np.diag([*picture.size, 1]) @ to_shares
    data = (matrix / matrix[2, 2]).flatten()[:8].tolist()
    return picture.transform(
        (900, 700), Image.Transform.PERSPECTIVE, data, Image.Resampling.BICUBIC
    )


@pytest.mark.parametrize(
    "compose",
    [page, lambda picture: page(picture, background="black"), blurred_behind],
    ids=["light", "dark", "blurred"],
)
def test_a_picture_inside_a_file_is_found_with_its_place(made, compose):
    reading = Verifier(KEY).verify(compose(made.images[0]))
    assert (reading.payload, reading.others) == (made.payloads[0], ())
    assert reading.region == pytest.approx(BOX, abs=5)
    assert reading.outline[0] == pytest.approx((60 / 720, 400 / 1280), abs=0.01)


@pytest.mark.parametrize("ground", ["black", "white", "royalblue"])
def test_a_round_cut_out_is_found_on_a_much_larger_ground(made, ground):
    picture, file = made.images[0], Image.new("RGB", (900, 700), ground)
    mask = Image.new("L", picture.size)
    ImageDraw.Draw(mask).ellipse((0, 0, *picture.size), 255)
    file.paste(picture, (330, 120), mask)
    reading = Verifier(KEY).verify(edits.compress("JPEG", 85)(file, DRAWS))
    assert reading.payload == made.payloads[0]
    assert reading.region == pytest.approx((330, 120, 781, 420), abs=8)


@pytest.mark.parametrize("gutter", [0, 8])
def test_each_mark_in_a_grid_is_reported_once(made, gutter, tmp_path, command):
    cells = [made.images[0], *(Image.fromarray(each) for each in (data.coffee(), data.astronaut()))]
    file, boxes = Image.new("RGB", (900 + gutter, 600 + gutter), "white"), []
    for index, picture in enumerate([*cells, made.images[1]]):
        left, top = index % 2 * (450 + gutter), index // 2 * (300 + gutter)
        file.paste(picture.resize((450, 300)), (left, top))
        boxes.append([left, top, left + 450, top + 300])
    file.save(path := tmp_path / "grid.png")
    KEY.save(key := tmp_path / "my.key")

    line = json.loads(command(main, "verify", "--key", key, path, "--json").out)
    found = {bytes.fromhex(each["payload"]): each["region"] for each in [line, *line["others"]]}
    assert len(line["others"]) == 1
    for payload, box in zip(made.payloads, boxes[::3], strict=True):
        assert found[payload] == pytest.approx(box, abs=4)
    table = command(main, "verify", "--key", key, path).out
    assert all(payload.hex() in table for payload in made.payloads)


def test_version_1_is_found_inside_a_file_too():
    folder = GOLDEN / "pilot-1"
    name, case = next(iter(json.loads((folder / "expected.json").read_bytes())["images"].items()))
    file = page(read_image(folder / name), (100, 300, 420, 620))
    reading = Verifier(Key.load(folder / case["key"])).verify(file)
    assert (reading.mark_version, reading.region) == (
        1,
        pytest.approx((100, 300, 420, 620), abs=12),
    )


def test_a_user_can_point_where_no_region_is_proposed(made, tmp_path, command):
    file = Image.fromarray(DRAWS.integers(256, size=(1280, 720, 3), dtype=np.uint8))
    mask = Image.new("L", made.images[0].size)
    ImageDraw.Draw(mask).ellipse((-20, -20, 471, 320), 255)
    file.paste(made.images[0], BOX[:2], mask.filter(ImageFilter.GaussianBlur(8)))
    file.save(path := tmp_path / "blended.png")
    KEY.save(key := tmp_path / "my.key")
    pointed = command(
        main, "verify", "--key", key, path, "--region", "[52, 395, 520, 706]", "--json"
    )
    assert json.loads(pointed.out)["region"] == pytest.approx(BOX, abs=6)
    assert not Verifier(KEY).verify(page(made.images[0]), region=(0, 720, 720, 1280))
    assert (
        "not a region" in command(main, "verify", "--key", key, path, "--region", "1,2,3").refusal()
    )


def test_a_region_that_cannot_be_searched_is_refused(made):
    with pytest.raises(UserError, match="not a region"):
        Verifier(KEY).verify(made.images[0], region=(50, 50, 20, 90))
    with pytest.raises(ImageError, match="outside a picture of 451x300"):
        Verifier(KEY).verify(made.images[0], region=(500, 0, 900, 300))


def test_a_turned_quarter_needs_the_thorough_search_which_not_found_suggests(made):
    quarter = made.images[1].rotate(25).crop((200, 90, 520, 304)).resize((640, 428))
    missed = Verifier(KEY).verify(quarter)
    assert not missed
    assert "--thorough" in missed.caveat
    assert Verifier(KEY).verify(quarter, thorough=True).payload == made.payloads[1]


def test_a_thorough_search_undoes_a_perspective(made):
    file = photographed(made.images[1], ((120, 110), (790, 70), (810, 610), (100, 560)))
    reading = Verifier(KEY).verify(file, thorough=True)
    assert reading.payload == made.payloads[1]
    assert reading.region == pytest.approx((100, 70, 810, 610), abs=8)


def test_the_shares_of_all_searches_add_up_to_the_rate_and_thorough_changes_no_other(made):
    def shares(file, thorough):
        search = Verifier(KEY)._search(None, (), False, None, thorough)
        return [each.share for each in search._open_ahead(file).stills[0].regions]

    for file in made.images[0], page(made.images[0]):
        plain, thorough = shares(file, False), shares(file, True)
        assert thorough[: len(plain)] == plain
        assert math.fsum(plain) < math.fsum(thorough) == pytest.approx(1)


def test_a_plain_photograph_has_no_region_to_search():
    assert rectangles(Image.fromarray(data.chelsea()), 8) == []


@given(st.integers(1, 700), st.integers(1, 700), st.integers(0, 2**16))
def test_proposals_lie_within_any_file(width, height, seed):
    cells = np.random.default_rng(seed).integers(256, size=(3, 4, 3), dtype=np.uint8)
    file = Image.fromarray(cells).resize((width, height), Image.Resampling.NEAREST)
    file = edits.noise(0.02)(file, np.random.default_rng(seed))
    for left, top, right, bottom in rectangles(file, 8):
        assert 0 <= left < right <= width
        assert 0 <= top < bottom <= height


def test_a_regions_corners_are_those_of_its_cut_out():
    region = Region(((10, 20), (200, 5), (220, 140), (0, 160)))
    assert np.array(region.in_shares_of(WHOLE, (1, 1))) == pytest.approx(np.array(region.corners))
    assert region.part(Region.of((0, 0, *region.size))) == region
