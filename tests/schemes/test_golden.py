"""Files from version 1 of the formats. If one fails, mend the code: users hold files like them."""

import json
import math

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from gaussmarker import Key, Marker, detect, embed
from gaussmarker.schemes.keys import restorer_beside
from gaussmarker.schemes.paper.read import read as read_paper
from gaussmarker.schemes.paper.trained import PaperRestorer
from tests.schemes.pilot.v1 import second_injector
from tests.support import GOLDEN, LATENT

FOLDER = GOLDEN / "pilot-1"
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes())
VECTORS = load_file(FOLDER / "vectors.safetensors")


@pytest.mark.parametrize("name", EXPECTED["vectors"])
def test_the_golden_vectors_are_made_and_read_as_ever(name):
    key, expected = Key.load(FOLDER / f"{name}.key"), EXPECTED["vectors"][name]
    own = bytes.fromhex(expected["own"])
    marked = embed(VECTORS["noise"], key, payload=own or None)
    torch.testing.assert_close(marked.noise, VECTORS[name], atol=1e-4, rtol=0)
    [reading] = detect(VECTORS[name], key)
    assert (reading.key_id, reading.serial.hex()) == (expected["key_id"], expected["serial"])


@pytest.mark.parametrize("name", EXPECTED["vectors"])
def test_an_injector_written_from_the_specification_gives_the_golden_vectors(name):
    secret = bytes.fromhex(json.loads((FOLDER / f"{name}.key").read_bytes())["secret"])
    text = bytes.fromhex(EXPECTED["vectors"][name]["own"] + EXPECTED["vectors"][name]["serial"])
    marked = second_injector.mark(secret, VECTORS["noise"][0].numpy(), text)
    np.testing.assert_allclose(marked, VECTORS[name][0], atol=1e-4)


@pytest.mark.parametrize(("name", "expected"), EXPECTED["images"].items())
@pytest.mark.parametrize("restorer", [None, False], ids=["restorer", "whitening"])
def test_the_golden_images_still_verify(pipe, restorer, name, expected):
    marker = Marker(pipe, Key.load(FOLDER / expected["key"]), restorer=restorer)
    assert marker.verify(FOLDER / name).payload.hex() == expected["payload"]


@pytest.mark.parametrize(("shape", "serial"), EXPECTED["shapes"].items())
def test_noise_of_other_shapes_is_marked_and_read_as_ever(shape, serial):
    key, sides = Key.load(FOLDER / "serial.key"), tuple(map(int, shape.split("x")))
    noise = VECTORS["noise"].flatten().repeat(100)[: math.prod(sides)].view(1, *sides)
    signs = np.unpackbits(load_file(FOLDER / "signs.safetensors")[shape].numpy()).reshape(sides)
    marked = embed(noise, key).noise[0].numpy()
    assert np.mean((marked > 0) == signs) > 0.9999
    again = second_injector.mark(key.secret, noise[0].numpy(), bytes.fromhex(serial))
    np.testing.assert_allclose(again, marked, atol=1e-3)
    assert detect(torch.from_numpy(signs * 2.0 - 1)[None], key)[0].serial.hex() == serial


@pytest.mark.parametrize(("name", "expected"), EXPECTED["latent images"].items())
def test_the_golden_images_of_the_latent_model_still_verify(name, expected):
    marker = Marker.from_pretrained(LATENT, Key.load(FOLDER / expected["key"]))
    assert marker.verify(FOLDER / name).payload.hex() == expected["payload"]


@pytest.mark.parametrize("name", ["fresh", "imported"])
def test_a_golden_paper_key_marks_as_ever(name):
    marked = embed(VECTORS["noise"], Key.load(GOLDEN / f"paper-1/{name}.key")).noise
    expected = load_file(GOLDEN / "paper-1/vectors.safetensors")[name]
    torch.testing.assert_close(marked, expected, atol=1e-4, rtol=0)


def test_a_golden_paper_restorer_scores_as_ever():
    key = Key.load(GOLDEN / "paper-1/fresh.key")
    stored = PaperRestorer.load(
        restorer_beside(GOLDEN / "paper-1/fresh.key"), key, torch.device("cpu")
    )
    vectors = load_file(GOLDEN / "paper-1/vectors.safetensors")
    reading = read_paper(vectors["fresh"][0], key, 0.5, stored)
    assert [reading.score, reading.p_value] == pytest.approx(vectors["reading"].tolist(), rel=1e-3)


@pytest.mark.parametrize("name", ["gated", "by-edit", "noise"])
def test_each_later_kind_of_paper_restorer_scores_as_ever(name):
    folder = GOLDEN / "paper-2"
    key, expected = (
        Key.load(folder / "PUBLIC.key"),
        json.loads((folder / "expected.json").read_text()),
    )
    stored = PaperRestorer.load(folder / f"{name}.safetensors", key, torch.device("cpu"))
    noise = VECTORS["noise"].flatten()[:3072].view(1, 3, 32, 32)
    [turned] = embed(noise, key).noise.rot90(1, (2, 3))
    reading = read_paper(turned, key, 0.5, stored, turned)
    figures = [reading.score, reading.bit_accuracy, reading.ring_score]
    assert figures == pytest.approx(expected[name], rel=1e-3)
