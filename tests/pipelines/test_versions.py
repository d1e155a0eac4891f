"""Version 2 of the mark through pipelines, and the choice between the versions."""

import json

import pytest
import torch

from gaussmarker import Marker, MarkWarning, UserError, Verifier, detect, embed
from gaussmarker.cli import main
from gaussmarker.pipelines import adapt, load_pipeline
from gaussmarker.schemes.pilot.v2.noise import directions
from gaussmarker.schemes.pilot.v2.reading.detector import FieldDetector
from tests.linear import KEY
from tests.pipelines.exact import exact
from tests.pipelines.tiny import ADAPTERS
from tests.support import LATENT, gaussian, key_number, seeded

SIZE = {"height": 512, "width": 512}


@pytest.fixture(scope="module")
def latent():
    return load_pipeline(LATENT, dtype="float32")


@pytest.mark.parametrize("name", ADAPTERS)
def test_every_family_gives_its_payload_to_a_verifier_with_no_model(name):
    marker = Marker(exact(name), KEY)
    made = marker.generate("a fox", num_inference_steps=8, generator=seeded(0), **SIZE)
    reading = Verifier(KEY).verify(made.images[0])
    assert (reading.payload, reading.mark_version) == (made.payloads[0], 2)


def test_a_new_keys_latents_are_detected_without_their_directions(latent):
    start = Marker(latent, KEY).latents(batch_size=2, generator=seeded(0))
    readings = detect(start.latents, KEY)
    assert [(x.payload, x.mark_version) for x in readings] == [(x, 2) for x in start.payloads]
    assert not any(detect(start.latents, key_number(1, version=2)))


def test_a_key_of_version_1_writes_version_2_unless_its_own_is_asked_for(latent):
    old = key_number(0)
    asked = Marker(latent, old, mark_version=1).latents(generator=seeded(0))
    assert asked.latents.cpu().equal(embed(gaussian(1, 4, 64, 64), old, mark_version=1).noise)
    start = Marker(latent, old).latents(generator=seeded(0))
    assert start.latents.equal(Marker(latent, KEY).latents(generator=seeded(0)).latents)
    assert not asked.latents.equal(start.latents)


def test_small_noise_gets_version_1_with_a_warning_unless_2_is_asked_for(latent):
    small = {"height": 256, "width": 256, "generator": seeded(0)}
    with pytest.warns(MarkWarning) as warned:
        start = Marker(latent, KEY).latents(**small)
    assert any("too small for version 2" in str(each.message) for each in warned)
    assert [each.mark_version for each in detect(start.latents, KEY)] == [1]
    with pytest.raises(UserError, match="Version 2 needs noise"):
        Marker(latent, KEY, mark_version=2).latents(**small)


def test_generate_writes_the_version_that_is_asked_for(command, tmp_path):
    key_number(0).save(key := tmp_path / "old.key")
    options = "--model", LATENT, "--out", tmp_path, "--steps", 4, "--seed", 0, "--json"
    made = json.loads(command(main, "generate", "--key", key, "--mark-version", 1, *options).out)
    found = json.loads(
        command(main, "verify", "--key", key, "--model", LATENT, "--json", made["path"]).out
    )
    assert (found["payload"], found["mark_version"]) == (made["payload"], 1)


def test_directions_are_worked_out_once_and_again_if_their_file_is_damaged(cache, monkeypatch):
    first = directions.directions_of(adapt(exact("sd")))
    torch.testing.assert_close(first.T @ first, torch.eye(3), atol=1e-5, rtol=0)
    [stored] = cache.rglob("directions/*")
    with monkeypatch.context() as patch:
        patch.delattr(directions, "from_autoencoder")
        assert directions.directions_of(adapt(exact("sd"))).equal(first)
    stored.write_bytes(stored.read_bytes()[:-5])
    torch.testing.assert_close(directions.directions_of(adapt(exact("sd"))), first)


def test_a_second_look_through_the_vae_reads_what_the_pixels_do_not_show(latent, monkeypatch):
    marker = Marker(latent, KEY)
    made = marker.generate("", num_inference_steps=8, generator=seeded(0))
    views = FieldDetector._views
    monkeypatch.setattr(FieldDetector, "_views", lambda self, seen: views(self, 0 * seen))
    assert not Verifier(KEY).verify(made.images[0])
    reading = marker.verify(made.images[0])
    assert (reading.payload, reading.mark_version) == (made.payloads[0], 2)
