import pytest

from gaussmarker import Ledger, UserError
from gaussmarker_app.services.ledger import Search, find_records, found_to_erase
from tests.ledger.samples import record

FOX = record(1, id="8f3a" * 8, payload=b"\0\xa7\x12\x34", prompt="a fox", fields={"customer": "17"})
OTHERS = [
    record(2, id="1" * 32, prompt="a fox, where x=2", fields={"customer": "Acme 17"}),
    record(3, id="face" * 8, prompt="a badger", fields={}, settings={"source": "rocket.jpg"}),
    record(4, id="2" * 32, prompt="a face", fields={"client": "Acme Ltd", "order": "5"}),
]


@pytest.fixture(scope="module")
def ledger(tmp_path_factory):
    with Ledger(tmp_path_factory.mktemp("searched") / "ledger.db", create=True) as ledger:
        ledger.add([FOX, *OTHERS])
        yield ledger


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        *((text, FOX) for text in (FOX.id, f"Record {FOX.id}", "8F3A", "00a71234")),
        *((text, FOX) for text in ("payload 00a71234", "customer=17", " fox  customer=17 ")),
        ("customer=Acme 17", OTHERS[0]),
        *((text, FOX) for text in ("Customer=17", '"a fox" customer=17')),
        ("rocket", OTHERS[1]),
        ("client=Acme Ltd order=5", OTHERS[2]),
        ("x=2", OTHERS[0]),
        ("faceface", OTHERS[1]),
        ("face", OTHERS[2]),
    ],
)
def test_whatever_a_row_shows_finds_its_record(ledger, text, wanted):
    assert [each.id for each in find_records(ledger, Search(text)).records] == [wanted.id]


def test_a_lone_space_is_an_empty_box(ledger):
    assert find_records(ledger, Search(" ", " ", " ")).total == 4


def test_only_what_a_page_showed_is_erased_and_never_the_whole_ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        ledger.add([FOX, *OTHERS])
        foxes = Search("fox")
        shown = find_records(ledger, foxes).seal
        ledger.add([record(9, prompt="a new fox")])
        for search, seal in (foxes, shown), (Search(), find_records(ledger, Search()).seal):
            with pytest.raises(UserError, match="none was erased"):
                found_to_erase(ledger, search, 0, seal)
        ids = found_to_erase(ledger, foxes, 0, find_records(ledger, foxes).seal)
        assert ids == {FOX.id, OTHERS[0].id, record(9).id}
