"""A scheme that the package has never heard of, written whole in this file."""

import math

import numpy as np
import pytest
import torch

from gaussmarker import Key, Ledger, Marker, UserError, detect, embed, train
from gaussmarker.schemes import catalogue
from gaussmarker.schemes.evidence import Evidence
from gaussmarker.schemes.inverting import ModelDetector
from gaussmarker.schemes.scheme import Scheme
from gaussmarker.types import MarkedNoise
from tests.schemes.tiny import tiny_pipeline
from tests.support import gaussian, key_number, seeded


class KeyedSigns(Scheme):
    """The key chooses every sign. Hoeffding's inequality bounds the agreement of other noise."""

    name, version = "toy", 1

    def signs(self, key, shape):
        stream = np.frombuffer(key.stream("toy/1/signs", math.prod(shape)), np.uint8)
        return torch.tensor(stream % 2 * 2.0 - 1).float().view(shape)

    def embed(self, noise, key, payload, request):
        marked = noise.abs() * self.signs(key, noise.shape[1:])
        return MarkedNoise(marked, [b"toy"] * len(noise), [None] * len(noise))

    def detect(self, noise, key, fpr):
        z = float((noise.sign() * self.signs(key, noise.shape)).sum()) / noise.numel() ** 0.5
        return Evidence(key=key, p_value=math.exp(-(max(z, 0) ** 2) / 2), score=z)

    def detectors(self, pipeline, key, restorer):
        return [Inverting(pipeline, key)]


class Inverting(ModelDetector):
    def search(self, estimate, picture, canvas, fpr):
        yield SCHEME.detect(estimate, self.key, fpr)


SCHEME = KeyedSigns()


@pytest.fixture
def key(monkeypatch):
    monkeypatch.setitem(catalogue.LOCATIONS, ("toy", 1), f"{__name__}:SCHEME")
    return key_number(0, scheme="toy")


def test_a_new_scheme_marks_records_and_verifies_through_a_marker(key, tmp_path):
    key.save(tmp_path / "toy.key")
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        marker = Marker(tiny_pipeline(), Key.load(tmp_path / "toy.key"), ledger=ledger)
        made, plain = (marker.generate(generator=seeded(0), mark=mark) for mark in (True, False))
        reading = marker.verify(made.images[0])
        assert (reading.marked, reading.scheme, reading.record) == (True, "toy", made.records[0])
        assert not marker.verify(plain.images[0])


def test_it_is_tried_beside_other_schemes_and_on_bare_noise(key):
    pipe = tiny_pipeline()
    [image] = Marker(pipe, key).generate(generator=seeded(0)).images
    assert Marker(pipe, key_number(1), other_keys=[key]).verify(image).key_id == key.id
    assert detect(embed(gaussian(1, 3, 16, 16), key).noise, key)[0].marked


def test_what_it_leaves_out_is_refused_in_words(key, tmp_path):
    with pytest.raises(UserError, match="nothing to train"):
        train(tiny_pipeline(), tmp_path / "restorer", key=key)


def test_a_key_of_an_unknown_scheme_is_not_made():
    with pytest.raises(ValueError, match="no scheme"):
        Key.generate("unheard of")
