"""The ledger with version 2 of the mark, alone and beside version 1."""

import pytest
import torch
from PIL import Image, ImageOps

from gaussmarker import Ledger, Verifier, embed
from gaussmarker._common.decoding import PictureFile
from gaussmarker.issuing.drafts import Draft, Terms, marks_of
from gaussmarker.issuing.issuer import Issuer
from gaussmarker.schemes import registry
from gaussmarker.schemes.pilot.v2.layout import layout_for
from gaussmarker.schemes.pilot.v2.noise.directions import named_directions
from gaussmarker.schemes.pilot.v2.noise.inject import write_pilot
from gaussmarker.schemes.pilot.v2.noise.projection import project, with_field
from tests.linear import KEY, painted
from tests.support import gaussian, key_number


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as opened:
        yield opened


def issue(ledger, seed, *, key=KEY, version=2, cells=(128, 128)):
    """Mark a seed's noise, and record its picture."""
    made = embed(gaussian(1, 4, *cells, seed=seed), key, space="sd", mark_version=version)
    [mark] = marks_of(registry.scheme("pilot", version), key, made)
    draft = Draft(PictureFile(painted(made.noise[0], seed=1000 + seed)).decode(), mark)
    issued = Issuer(key, Verifier(key, restorer=False), ledger).issue([draft], Terms("linear", {}))
    return issued.images[0], issued.records[0]


def faint_copy(key=KEY):
    """Seed 0's mark with its pilot whole, and too little of its payload to decode."""
    noise = embed(gaussian(1, 4, 128, 128), key, space="sd").noise[0]
    weak, directions = 0.085 * noise + gaussian(4, 128, 128, seed=50), named_directions("sd")
    spectrum, cells = torch.fft.fft2(project(noise, directions)), layout_for(key).cells
    pilot = spectrum[:, *cells.T].T.sgn()
    return painted(
        with_field(weak, directions, write_pilot(project(weak, directions), cells, pilot))
    )


def test_an_untouched_picture_is_matched_exactly_and_its_record_tells_its_size(ledger):
    picture, record = issue(ledger, 0, cells=(96, 144))
    reading = Verifier(KEY, ledger=ledger).verify(picture)
    assert (reading.record, reading.match, reading.size) == (record, "exact", picture.size)
    assert record.settings["mark_version"] == 2


@pytest.mark.parametrize(
    "edit",
    [
        lambda picture: picture.resize((200, 300)),
        lambda picture: ImageOps.mirror(picture).rotate(25, Image.Resampling.BICUBIC, expand=True),
        lambda picture: picture.crop((130, 0, 432, 230)),
    ],
    ids=["stretched", "turned", "cropped"],
)
def test_an_edited_picture_is_matched_with_its_own_record(ledger, edit):
    (picture, record), _ = (issue(ledger, seed, cells=(96, 144)) for seed in (0, 1))
    reading = Verifier(KEY, ledger=ledger).verify(edit(picture))
    assert (reading.record, reading.match, reading.basis) == (record, "edited", "payload")


def test_a_mark_on_another_picture_is_called_different_content(ledger):
    _, record = issue(ledger, 0)
    noise = embed(gaussian(1, 4, 128, 128), KEY, space="sd").noise[0]
    reading = Verifier(KEY, ledger=ledger).verify(painted(noise, share=0.15, seed=9))
    assert (reading.record, reading.match) == (record, "different_content")


def test_a_faint_payload_is_identified_among_both_versions_records_and_never_guessed(ledger):
    faint = faint_copy()
    assert Verifier(KEY).verify(faint).basis == "pilot"
    for seed, version in (1, 2), (2, 2), (0, 1):
        issue(ledger, seed, version=version)
    reading = Verifier(KEY, ledger=ledger).verify(faint)
    assert (reading.marked, reading.record, reading.payload) == (True, None, None)
    _, record = issue(ledger, 0)
    reading = Verifier(KEY, ledger=ledger).verify(faint)
    assert (reading.basis, reading.record, reading.payload) == ("ledger", record, record.payload)


def test_one_key_may_have_codes_of_two_lengths_at_one_size(ledger):
    """Version 1 has a shorter code for small noise."""
    key = key_number(3)
    made = embed(gaussian(1, 3, 32, 32), key)
    [mark] = marks_of(registry.scheme("pilot", 1), key, made)
    picture, record = issue(ledger, 0, key=key)
    Issuer(key, Verifier(key, restorer=False), ledger).issue(
        [Draft(PictureFile(picture.rotate(90)).decode(), mark)], Terms("", {})
    )
    assert len(mark.code) != len(record.code)
    assert Verifier(key, ledger=ledger).verify(faint_copy(key)).record == record
