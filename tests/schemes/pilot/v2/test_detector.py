import math

import pytest
import torch
from PIL import Image, ImageOps

from gaussmarker import ImageError, Verifier
from gaussmarker.schemes.pilot.v2.layout import layout_for
from gaussmarker.schemes.pilot.v2.noise.directions import named_directions
from gaussmarker.schemes.pilot.v2.noise.inject import write_pilot
from gaussmarker.schemes.pilot.v2.noise.projection import project, with_field
from tests.linear import KEY, marked, painted, plain
from tests.support import gaussian, key_number

BICUBIC = Image.Resampling.BICUBIC
CORNERS = torch.tensor([[0.0, 0], [1, 0], [1, 1], [0, 1]])
SQUARE, WIDE = (128, 128), (96, 144)


@pytest.fixture(scope="module")
def verifier():
    return Verifier(KEY)


def assert_placed(reading, payload, outline, degrees=0, mirrored=False):
    assert (reading.payload, reading.basis, reading.mark_version) == (payload, "payload", 2)
    assert reading.pose.mirrored == mirrored
    assert abs((reading.pose.rotation_deg - degrees + 180) % 360 - 180) < 1
    torch.testing.assert_close(torch.tensor(reading.outline), outline, atol=0.02, rtol=0)


def turned_corners(picture, degrees, mirrored):
    """In pixels from the centre."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    corners = (CORNERS - 0.5) * torch.tensor([(-1) ** mirrored * picture.width, picture.height])
    return corners @ torch.tensor([[cos, -sin], [sin, cos]])


@pytest.mark.parametrize("expand", [False, True], ids=["corners cut", "corners kept"])
@pytest.mark.parametrize(
    ("cells", "degrees", "mirrored"),
    [
        (SQUARE, 2, False),
        (SQUARE, 45, True),
        (SQUARE, -90, False),
        (SQUARE, 163, False),
        (WIDE, 44, False),
        (WIDE, 90, True),
        (WIDE, -112, True),
        (WIDE, 180, False),
    ],
)
def test_a_turned_picture_gives_its_payload_pose_and_outline(
    verifier, cells, degrees, mirrored, expand
):
    picture, payload = marked(KEY, *cells)
    turned = (ImageOps.mirror(picture) if mirrored else picture).rotate(degrees, BICUBIC, expand)
    outline = turned_corners(picture, degrees, mirrored) / torch.tensor(turned.size) + 0.5
    assert_placed(verifier.verify(turned), payload, outline, degrees, mirrored)


@pytest.mark.parametrize(
    "box",
    [
        (0, 0, 272, 272),
        (192, 0, 384, 384),
        (0, 180, 384, 384),
        (50, 120, 370, 360),
        (3, 2, 380, 384),
        (70, -40, 454, 344),
        (0, -48, 384, 432),
        (-30, -30, 414, 414),
    ],
    ids=["corner", "right half", "lower half", "oblong", "trimmed", "shifted", "bars", "border"],
)
def test_a_crop_gives_its_payload_and_where_the_rest_would_lie(verifier, box):
    picture, payload = marked()
    cropped = picture.crop(box)
    reading = verifier.verify(cropped)
    outline = (384 * CORNERS - torch.tensor(box[:2])) / torch.tensor(cropped.size)
    assert_placed(reading, payload, outline)
    assert reading.pose.zoom == pytest.approx(384 / math.sqrt(math.prod(cropped.size)), abs=0.02)


@pytest.mark.parametrize(
    ("cells", "degrees", "size", "mirrored"),
    [
        (SQUARE, 10, (336, 252), False),
        (SQUARE, -5, (352, 300), False),
        (SQUARE, 3, (288, 360), False),
        (SQUARE, -15, (200, 310), True),
        (SQUARE, 12, (370, 300), False),
        (SQUARE, 0, (384, 128), False),
        (WIDE, 4, (262, 262), False),
        (WIDE, -14, (330, 176), False),
        (WIDE, 0, (162, 288), True),
    ],
)
def test_a_tilted_crop_of_any_shape_gives_its_payload_and_true_pose(
    verifier, cells, degrees, size, mirrored
):
    picture, payload = marked(KEY, *cells)
    turned = (ImageOps.mirror(picture) if mirrored else picture).rotate(degrees, BICUBIC)
    corner = (torch.tensor(picture.size) - torch.tensor(size)) // 2
    cropped = turned.crop((*corner.tolist(), *(corner + torch.tensor(size)).tolist()))
    outline = turned_corners(picture, degrees, mirrored) / torch.tensor(size) + 0.5
    assert_placed(verifier.verify(cropped), payload, outline, degrees, mirrored)


@pytest.mark.parametrize("size", [(683, 384), (150, 1100), (3000, 130), (128, 128), (77, 64)])
def test_a_whole_picture_is_read_at_any_size_and_stretch(verifier, size):
    picture, payload = marked()
    assert_placed(verifier.verify(picture.resize(size, Image.Resampling.LANCZOS)), payload, CORNERS)


@pytest.mark.parametrize("cells", [(64, 64), (48, 171), (200, 152)])
def test_noise_of_any_size_carries_the_holders_own_bits(cells):
    key = key_number(1, version=2, payload_bits=64)
    picture, _ = marked(key, *cells, payload=b"customer")
    assert Verifier(key).verify(picture).payload == b"customer"


def test_a_grey_copy_keeps_its_payload(verifier):
    picture, payload = marked()
    assert verifier.verify(picture.convert("L")).payload == payload


def test_a_copied_pilot_gives_no_payload(verifier):
    noise, directions, layout = (
        gaussian(4, 128, 128, seed=5),
        named_directions("sd"),
        layout_for(KEY),
    )
    field = write_pilot(project(noise, directions), layout.cells, layout.pilot)
    reading = verifier.verify(painted(with_field(noise, directions, field)))
    assert (reading.marked, reading.basis, reading.payload) == (True, "pilot", None)


def test_neither_a_plain_picture_nor_another_keys_is_found(verifier):
    for picture in plain(), marked(key_number(1, version=2))[0]:
        reading = verifier.verify(picture)
        assert (reading.marked, reading.payload, reading.mark_version) == (False, None, None)
        assert reading.p_value > 0.01


@pytest.mark.parametrize(
    ("size", "colour"),
    [((300, 300), "black"), ((48, 48), "white"), ((6000, 48), "teal"), ((49, 147), "grey")],
)
def test_a_flat_picture_of_any_shape_is_not_found(verifier, size, colour):
    reading = verifier.verify(Image.new("RGB", size, colour))
    assert (reading.marked, reading.p_value) == (False, 1)
    assert math.isfinite(reading.score)


@pytest.mark.parametrize("size", [(1, 1), (2, 900), (47, 47), (4000, 47)])
def test_a_tiny_or_thin_picture_is_refused_or_not_found(verifier, size):
    [outcome] = verifier.verify_all([plain().resize(size)])
    assert "too small" in str(outcome) if isinstance(outcome, ImageError) else not outcome.marked
