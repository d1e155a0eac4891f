"""What version 2 wrote once, it must always write and read."""

import json

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from gaussmarker import Key, Verifier
from gaussmarker.schemes.pilot.v2.noise.inject import inject
from tests.schemes.pilot.v2 import second_injector
from tests.support import GOLDEN

FOLDER = GOLDEN / "pilot-2"
EXPECTED = json.loads((FOLDER / "expected.json").read_bytes())
VECTORS = load_file(FOLDER / "vectors.safetensors")


@pytest.mark.parametrize("name", EXPECTED["key_ids"])
def test_a_stored_key_is_read_and_written_back_unchanged(name):
    key = Key.load(FOLDER / name)
    assert (key.id, key.version) == (EXPECTED["key_ids"][name], 2)
    assert key.to_bytes() == (FOLDER / name).read_bytes()


@pytest.mark.parametrize("name", EXPECTED["vectors"])
def test_both_injectors_give_the_stored_vector_and_agree_in_every_cell(name):
    """The noise comes from NumPy's frozen generator, and a sample of the marked cells is stored."""
    case, directions = EXPECTED["vectors"][name], VECTORS[f"{name}.directions"]
    shape = [int(side) for side in name.split("x")]
    noise = np.random.RandomState(case["seed"]).standard_normal(shape).astype(np.float32)
    key, own = Key.load(FOLDER / case["key"]), bytes.fromhex(case["own"])
    request = case["request"].encode()

    ours = inject(torch.from_numpy(noise)[None], key, own or None, request, directions)
    serial = second_injector.serial(key.secret, noise, own, request)
    again = second_injector.mark(key.secret, noise, directions.numpy(), own + serial)

    assert ours.serials == [serial] == [bytes.fromhex(case["serial"])]
    stored = VECTORS[f"{name}.marked"]
    np.testing.assert_allclose(ours.noise.flatten()[:: case["stride"]], stored, atol=1e-4)
    np.testing.assert_allclose(ours.noise[0], again, atol=1e-4)


@pytest.mark.parametrize("restorer", [None, False], ids=["restorer", "whitening"])
@pytest.mark.parametrize("name", EXPECTED["images"])
def test_a_stored_picture_gives_its_payload_with_no_model(name, restorer):
    case = EXPECTED["images"][name]
    reading = Verifier(Key.load(FOLDER / case["key"]), restorer=restorer).verify(FOLDER / name)
    assert (reading.payload, reading.mark_version) == (bytes.fromhex(case["payload"]), 2)
