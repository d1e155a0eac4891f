from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from gaussmarker import Ledger, UserError
from gaussmarker.types import Size
from gaussmarker_app.services.ledger import (
    Issued,
    RecordedJobs,
    Search,
    find_records,
    found_to_erase,
)
from gaussmarker_app.services.visits import Visits
from gaussmarker_app.services.workers import Workers
from tests.app.servers import ended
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
        found = found_to_erase(ledger, foxes, 0, find_records(ledger, foxes).seal)
        assert found.keys() == {FOX.id, OTHERS[0].id, record(9).id}


@dataclass
class Order:
    fields: dict[str, str]
    record_id: str | None


@dataclass
class Copy:
    issued: Issued


@pytest.fixture
def shop(tmp_path):
    """Ada has two records and Bob one. Each has a failed job too, and a visit with a typed name."""

    def work(job):
        if not job.request.record_id:
            raise UserError("No.")
        return Copy(Issued(job.request.record_id, Size(1, 1), False, None, []))

    visits = Visits(tmp_path / "visits")
    ada, bob = visits.seen("a" * 32), visits.seen("b" * 32)
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        jobs = RecordedJobs("marked", Order, Copy, work, Workers(1), ledger=ledger)
        for visit, name, numbers in (ada, "Ada", [1, 2]), (bob, "Bob", [3]):
            made = [record(number, fields={"customer": name}) for number in numbers]
            ledger.add(made)
            for id in *(each.id for each in made), None:
                jobs.add(visit, "a.png", Order({"customer": name}, id))
            visit.edit("marked", {"fields": f"customer={name}\n", "strength": 2})
            ended(jobs, visit)
        yield SimpleNamespace(ledger=ledger, jobs=jobs, visits=visits, ada=ada, bob=bob)


def test_a_job_is_listed_only_while_the_ledger_has_its_record(shop):
    stamp = shop.jobs.stamp(shop.ada)
    shop.ledger.delete([record(1).id])
    assert [job.request.record_id for job in shop.jobs.listed(shop.ada)] == [record(2).id, None]
    assert shop.jobs.stamp(shop.ada) != stamp
    shop.ledger.add([record(1)])
    assert len(shop.jobs.listed(shop.ada)) == 3


def test_a_customers_name_leaves_the_visits_with_their_last_record(shop):
    erased = {record(1).id: {"customer": "Ada"}, record(3).id: {"customer": "Bob"}}
    shop.ledger.delete(erased)
    shop.jobs.forget(shop.visits, erased)
    assert not [each for each in shop.visits.folder.rglob("*.json") if "Bob" in each.read_text()]
    assert shop.bob.values("marked") == {"strength": 2}
    assert shop.ada.values("marked")["fields"] == "customer=Ada\n"
    assert len(list(shop.ada.folder.rglob("job.json"))) == 2
