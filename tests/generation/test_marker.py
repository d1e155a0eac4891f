import random
import subprocess
import sys

import numpy as np
import pytest
import torch

from gaussmarker import ImageError, Marker, ModelError, UserError, check, detect, generate_files
from gaussmarker._common import edits
from gaussmarker.schemes.pilot.restorers import shipped
from gaussmarker.schemes.pilot.v1.restorer import Restorer
from tests.support import DDPM, gaussian, key_number, seeded


@pytest.mark.parametrize(
    ("edit", "rotation", "zoom", "mirrored"),
    [
        (edits.clean(), 0, 1, False),
        (edits.resize(8), 0, 1, False),
        (edits.mirror(), 0, 1, True),
        (lambda image, _: image.rotate(90), 90, 1, False),
        (edits.rotate(75), 75, 1, False),
        (edits.crop(0.75, corner=True), 0, 1.14, False),
        (edits.compress("JPEG", 75), 0, 1, False),
        (lambda image, _: image.crop((0, 7, 32, 32)), 0, 1, False),
    ],
)
@pytest.mark.parametrize("restorer", [None, False], ids=["restorer", "whitening"])
def test_an_edited_image_is_found_with_its_pose(
    pipe, made, restorer, edit, rotation, zoom, mirrored
):
    marker = Marker(pipe, key_number(0), restorer=restorer)
    edited = [edit(image, np.random.default_rng(0)) for image in made.images]
    for reading, payload in zip(marker.verify_all(edited), made.payloads, strict=True):
        assert reading.marked
        assert reading.payload in (payload, None)
        assert reading.pose.rotation_deg == pytest.approx(rotation, abs=3)
        assert reading.pose.zoom == pytest.approx(zoom, abs=0.05)
        assert reading.pose.mirrored == mirrored


def test_clean_images_give_their_payloads(marker, made):
    assert [marker.verify(image).payload for image in made.images] == made.payloads


def test_neither_an_unmarked_image_nor_another_keys_is_found(pipe, marker, made):
    plain = marker.generate(generator=seeded(0), mark=False)
    assert plain.payloads == [None]
    assert not marker.verify(plain.images[0])
    assert not Marker(pipe, key_number(1)).verify(made.images[0]).marked


def test_a_seed_repeats_an_image_and_other_settings_change_its_serial(marker):
    first, again, other = (
        marker.generate(generator=seeded(5), num_inference_steps=steps) for steps in (2, 2, 3)
    )
    assert first.images[0].tobytes() == again.images[0].tobytes()
    assert first.payloads == again.payloads != other.payloads


def test_latents_carry_the_payloads_that_they_report(marker):
    start = marker.latents(batch_size=2)
    assert [reading.payload for reading in detect(start.latents, marker.key)] == start.payloads


def test_the_pipeline_and_global_random_state_are_left_alone(pipe):
    def state():
        return (
            pipe.scheduler,
            dict(pipe.scheduler.config),
            pipe.scheduler.timesteps.tolist(),
            (pipe.unet.dtype, pipe.unet.training),
            torch.get_rng_state().tolist(),
            np.random.get_state()[1].tolist(),  # noqa: NPY002
            random.getstate(),
        )

    before = state()
    marker = Marker(pipe, key_number(2))
    marker.verify(marker.generate(num_inference_steps=2).images[0])
    assert state() == before


def test_a_full_search_takes_at_most_four_denoiser_calls(pipe, made):
    calls = []
    with pipe.unet.register_forward_hook(lambda *_: calls.append(1)):
        Marker(pipe, key_number(1), restorer=False).verify(made.images[0])
    assert 0 < len(calls) <= 4


def test_the_shipped_restorer_verifies_without_the_model_or_diffusers(made, tmp_path):
    made.images[0].save(tmp_path / "a.png")
    key_number(0).save(tmp_path / "a.key")
    program = (
        "import sys; from gaussmarker import Key, Marker;"
        f"reading = Marker.from_pretrained({DDPM!r}, Key.load('a.key')).verify('a.png');"
        "print(reading.payload.hex(), 'diffusers' in sys.modules)"
    )
    printed = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert printed.split() == [made.payloads[0].hex(), "False"]


def test_the_restorer_takes_any_size():
    restorer = Restorer.load(shipped(DDPM), torch.device("cpu"))
    assert restorer(gaussian(1, 3, 45, 71)).shape == (1, 3, 45, 71)


def test_a_fresh_paper_key_finds_its_own_images_and_no_others(pipe, made):
    marker = Marker(pipe, key_number(0, scheme="paper"))
    ours, other = marker.verify_all(
        [marker.generate(generator=seeded(0)).images[0], made.images[0]]
    )
    assert (ours.marked, ours.basis, ours.scheme) == (True, "score", "paper")
    assert not other.marked


def test_a_file_that_cannot_be_read_raises(marker, tmp_path):
    with pytest.raises(ImageError, match="No such file"):
        marker.verify(tmp_path / "missing.png")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"prompt": "a fox"}, "no prompt"),
        ({"width": 64}, "32x32"),
        ({"eta": 1.0}, "eta"),
        ({"num_inference_steps": 5000}, "1 to 1000"),
    ],
)
def test_what_the_model_cannot_do_is_refused(marker, options, cause):
    with pytest.raises(ModelError, match=cause):
        marker.generate(**options)


def test_a_markers_key_cannot_be_changed(marker):
    with pytest.raises(AttributeError):
        marker.key = key_number(1)


def test_an_image_of_another_aspect_than_its_noise_is_not_recorded(marker, made):
    with pytest.raises(UserError, match="images of 32x32"):
        marker.record([made.images[0].resize((256, 200))], marker.latents())


def test_files_are_generated_into_a_folder_given_as_text(marker, tmp_path):
    [saved] = generate_files(marker, str(tmp_path), 1, num_inference_steps=1)
    assert list(tmp_path.iterdir()) == [saved.path]


def test_a_request_for_no_images_is_refused(marker, tmp_path):
    with pytest.raises(UserError, match="at least one"):
        list(generate_files(marker, tmp_path / "out", 1, prompt=[]))
    with pytest.raises(UserError, match="at least one"):
        check(marker, count=0)
    assert not (tmp_path / "out").exists()


def test_an_unknown_pipeline_is_refused():
    with pytest.raises(ModelError, match="not supported"):
        Marker(object(), key_number(0))
