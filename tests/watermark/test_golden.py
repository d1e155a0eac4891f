"""Files from version 1 of the formats. If one fails, mend the code: users hold files like them."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from gaussmarker import Key, Marker, detect, embed
from tests.support import GOLDEN
from tests.watermark import second_injector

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
def test_the_golden_images_still_verify(pipe, name, expected):
    reading = Marker(pipe, Key.load(FOLDER / expected["key"])).verify(FOLDER / name)
    assert reading.payload.hex() == expected["payload"]
