"""The small trained latent model: sizes, a learned VAE, and the commands that must work on it."""

import json
import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, strategies as st

from gaussmarker import Marker, ModelError, UserError, train
from gaussmarker._common import edits
from gaussmarker.cli import main
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes.pilot.v1 import detector
from gaussmarker.schemes.pilot.v1.detector import posed_scalings
from gaussmarker.schemes.pilot.v1.search import MAX_ZOOM, MIN_ZOOM
from gaussmarker.types import Size
from tests.schemes.tiny import tiny_pipeline
from tests.support import DDPM, LATENT, key_number, seeded

WIDE = Size(768, 512)


@pytest.fixture(scope="module")
def source():
    return LazyPipeline(LATENT)


@pytest.fixture(scope="module")
def marker(source):
    return Marker(source, key_number(0), mark_version=1)


@pytest.fixture(scope="module")
def wide(marker):
    return marker.generate("a cat", **WIDE._asdict(), num_inference_steps=8, generator=seeded(0))


@pytest.mark.parametrize(
    "edit",
    [
        edits.clean(),
        edits.shift(3),
        edits.chain(edits.resize(0.5), edits.compress("JPEG", 50)),
        edits.chain(edits.cut(1), edits.resize(1.3)),
        edits.rotate(75),
        edits.rotate(180),
        lambda image, _: image.rotate(90, expand=True).resize((400, 600)),
        lambda image, _: image.crop((301, 150, 651, 430)),
    ],
    ids=[
        "clean",
        "shift",
        "small JPEG",
        "square",
        "rotated",
        "upside down",
        "on its side",
        "a piece",
    ],
)
def test_an_edited_image_is_read_without_being_told_its_size(marker, wide, edit):
    reading = marker.verify(edit(wide.images[0], np.random.default_rng(0)))
    assert (reading.payload, reading.size) == (wide.payloads[0], WIDE)


def test_undoing_the_pose_in_pixels_strengthens_the_payload(marker, wide, monkeypatch):
    found, again = [], detector.PilotDetector._look_again
    monkeypatch.setattr("gaussmarker.schemes.pilot.signs.decode", lambda *_: None)
    monkeypatch.setattr(
        detector.PilotDetector,
        "_look_again",
        lambda *given: found.append(again(*given)) or found[-1],
    )
    monkeypatch.setattr("gaussmarker.verification.search.rectangles", lambda *_: [])
    marker.verify(wide.images[0])
    marker.verify(edits.chain(edits.rotate(75), edits.shift(3))(wide.images[0], None))
    clean, edited = found
    sent = clean.attempts[0][1].sign()
    first, *_, last = ((soft * sent).mean() / (soft * sent).std() for _, soft in edited.attempts)
    assert last > 1.2 * first


def test_every_size_is_counted_in_the_p_value(marker, wide):
    image = wide.images[0].resize((600, 400))
    one = marker.verify(image, sizes=[WIDE], only_sizes=True)
    more = marker.verify(image, sizes=[WIDE, (512, 512), (640, 640)], only_sizes=True)
    # The wide frame is tried upright and turned, and each square one once. Version 2 has two looks.
    assert one.score - more.score == pytest.approx(math.log(6 / 4))
    assert more.p_value == pytest.approx(1.5 * one.p_value, rel=1e-6, abs=0)


def test_an_unusual_size_is_found_unedited_and_else_once_it_is_named(marker):
    made = marker.generate(width=320, height=192, num_inference_steps=6, generator=seeded(1))
    enlarged = made.images[0].resize((350, 210))
    assert marker.verify(made.images[0]).payload == made.payloads[0]
    assert not marker.verify(enlarged)
    assert marker.verify(enlarged, sizes=[(320, 192)]).payload == made.payloads[0]


def test_an_unmarked_image_of_a_known_size_takes_two_denoiser_calls(
    source, marker, wide, monkeypatch
):
    steps, invert = [], source.adapter.invert
    monkeypatch.setattr(
        source.adapter, "invert", lambda *given: steps.append(given[1]) or invert(*given)
    )
    other = Marker(source, key_number(1))
    assert not other.verify(
        wide.images[0].crop((0, 0, 512, 512)), sizes=[(512, 512)], only_sizes=True
    )
    assert steps == [2]


def test_threads_each_get_their_own_answer(marker, wide):
    images = [wide.images[0], wide.images[0].resize((40, 3)), wide.images[0].rotate(180)]
    with ThreadPoolExecutor(3) as pool:
        readings = list(pool.map(marker.verify, images))
    assert [each.payload for each in readings] == [wide.payloads[0], None, wide.payloads[0]]
    assert abs(readings[2].pose.rotation_deg) == pytest.approx(180, abs=1)


def test_a_paper_key_is_found_at_a_usual_size_after_resizing(source):
    marker = Marker(source, key_number(0, scheme="paper"))
    made = marker.generate(**WIDE._asdict(), num_inference_steps=6, generator=seeded(0))
    assert marker.verify(made.images[0].resize((450, 300)), fpr=1e-6).size == WIDE


@given(
    frame=st.sampled_from([Size(512, 512), WIDE, Size(832, 1216)]),
    kept=st.tuples(st.floats(0.7, 1), st.floats(0.35, 1)).flatmap(st.permutations),
    scale=st.floats(0.3, 3),
    turned=st.booleans(),
)
def test_some_framing_brings_any_usual_crop_within_the_searchs_zoom(frame, kept, scale, turned):
    sides = [round(side * share * scale) for side, share in zip(frame, kept, strict=True)]
    picture = Size(*sides[:: -1 if turned else 1])
    zooms = [scale * each.fitted.width / picture.width for each in posed_scalings(picture, [frame])]
    assert any(MIN_ZOOM <= zoom <= MAX_ZOOM for zoom in zooms)


def test_sizes_that_the_model_cannot_make_are_refused(marker, wide):
    with pytest.raises(ModelError, match="multiples of 8"):
        marker.verify(wide.images[0], sizes=[(500, 500)])
    with pytest.raises(UserError, match="name at least one"):
        marker.verify(wide.images[0], only_sizes=True)
    with pytest.raises(ModelError, match="only 32x32"):
        Marker.from_pretrained(DDPM, key_number(0)).verify(wide.images[0], sizes=[(64, 64)])


def test_a_restorer_trains_on_latents_and_reads_other_sizes(tmp_path):
    from gaussmarker.pipelines import load_pipeline

    pipe = load_pipeline(LATENT)
    pipe.unet.register_to_config(sample_size=16)  # Smaller pairs, to be quick.
    train(pipe, tmp_path / "r", pairs=32, steps=80, width=8, batch=8, prompts=["a cat"])
    marker = Marker(pipe, key_number(0), restorer=tmp_path / "r")
    made = marker.generate(width=256, height=256, num_inference_steps=6, generator=seeded(0))
    assert marker.verify(made.images[0])


def test_check_says_that_the_mark_works_and_by_what_margin(command):
    settings = "--count", 1, "--steps", 6, "--prompt", "a cat", "--json"
    outcome = command(main, "check", "--model", LATENT, *settings)
    found = json.loads(outcome.out)
    assert (outcome.code, found["works"], found["size"]) == (0, True, "512x512")
    assert all(trial["least_margin"] > 10 for trial in found["trials"])


def test_check_says_when_a_model_loses_the_mark(command, tmp_path):
    pipe = tiny_pipeline()
    pipe.unet.conv_out.bias.data -= 100  # Every picture comes out white.
    pipe.save_pretrained(tmp_path)
    outcome = command(main, "check", "--model", tmp_path, "--count", 1)
    assert outcome.code == 1
    assert "does not work" in outcome.out
