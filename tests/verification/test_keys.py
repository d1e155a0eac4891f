"""Several keys' marks in one picture, and files that are known by their hash."""

import pytest
from PIL import Image
from skimage import data

from gaussmarker import Ledger, Marker, Verifier
from tests.support import LATENT, key_number

A, K = key_number(1, version=2), key_number(2, version=2)


@pytest.fixture(scope="module")
def twice(tmp_path_factory):
    """A ledger, a picture that was marked under one key, and that copy marked under another."""
    with Ledger(tmp_path_factory.mktemp("keys") / "ledger.db", create=True) as ledger:
        first = Marker(None, A, ledger=ledger).mark([Image.fromarray(data.chelsea())])
        yield ledger, first, Marker(None, K, ledger=ledger).mark(first.files)


@pytest.mark.parametrize("is_edited", [False, True])
def test_the_later_mark_comes_first_and_the_earlier_is_listed_in_any_order(twice, is_edited):
    ledger, first, second = twice
    file = second.images[0].resize((400, 270)) if is_edited else second.files[0]
    one, other = (Verifier(x, other_keys=[y], ledger=ledger) for x, y in ((A, K), (K, A)))
    reading = one.verify(file)
    assert [each.record for each in reading.marks] == [*second.records, *first.records]
    assert [each.match for each in reading.marks] == ["edited" if is_edited else "exact", "edited"]
    assert reading == other.verify(file)


def test_both_keys_are_reported_with_no_ledger(twice):
    _, first, second = twice
    reading = Verifier(A, other_keys=[K]).verify(second.files[0])
    assert {each.payload for each in reading.marks} == {*first.payloads, *second.payloads}


def test_a_recorded_file_is_exact_even_with_a_model_that_cannot_read_it(issued):
    verifier = Verifier(key_number(0), ledger=issued.ledger, model=LATENT)
    reading = verifier.verify(issued.paths[0], only_sizes=True, sizes=[(256, 256)])
    assert (reading.record, reading.match) == (issued.made.records[0], "exact")
    assert (reading.marked, reading.basis, reading.conflict) == (True, "ledger", None)
