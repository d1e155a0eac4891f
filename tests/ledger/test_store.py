from datetime import timedelta, timezone

import numpy as np
import pytest
import sqlalchemy as sa

from gaussmarker.errors import LedgerError
from gaussmarker.ledger import Ledger, checked_fields, checked_prompt, store
from gaussmarker.ledger.record import MAX_FIELD_NAME, MAX_FIELD_VALUE, MAX_FIELDS, MAX_PROMPT
from gaussmarker.types import Size
from tests.ledger.samples import AWKWARD, START, connected, record, run_sql


def test_a_record_comes_back_as_it_went_in(ledger):
    fields = {f"{n:🦊>{MAX_FIELD_NAME}}": "\0" * MAX_FIELD_VALUE for n in range(MAX_FIELDS)}
    moment = (START + timedelta(microseconds=7)).astimezone(timezone(timedelta(hours=-5)))
    records = [
        record(0, serial=None, code=b"", payload=b"", prompt="", created=moment),
        record(1, prompt=AWKWARD, model=AWKWARD, fields={AWKWARD: AWKWARD}),
        record(2, settings={AWKWARD: (AWKWARD, 2**64, 1e-300, None)}),
        record(3, prompt="\udc80" * MAX_PROMPT, fields=fields),
    ]
    ledger.add(records)
    assert [ledger.get(each.id) for each in records] == records
    assert ledger.get(records[0].id).as_json()["created"] == "2026-05-03T00:00:00.000007+00:00"


@pytest.mark.parametrize(
    ("check", "value", "cause"),
    [
        (checked_prompt, "a" * (MAX_PROMPT + 1), "20,001 characters"),
        (checked_fields, {str(n): "" for n in range(MAX_FIELDS + 1)}, "33 fields"),
        (checked_fields, {"": "a"}, "cannot name"),
        (checked_fields, {"a" * (MAX_FIELD_NAME + 1): "a"}, "cannot name"),
        (checked_fields, {"a": "a" * (MAX_FIELD_VALUE + 1)}, "1,001 characters"),
        (checked_fields, {"a": 17}, "not text"),
    ],
    ids=range(6),
)
def test_what_a_record_cannot_hold_is_refused_beforehand(check, value, cause):
    with pytest.raises(LedgerError, match=cause):
        check(value)
    with pytest.raises(ValueError, match="validation error"):
        record(**{check.__name__.removeprefix("checked_"): value})


def test_settings_must_be_json():
    with pytest.raises(ValueError, match="not JSON"):
        record(settings={"guidance": float("nan")})


def test_a_batch_is_stored_whole_or_not_at_all(ledger):
    ledger.add([record(0)])
    ledger.add([])
    with pytest.raises(LedgerError, match="already has a record"):
        ledger.add([record(1), record(0), record(2)])
    assert ledger.search() == [record(0)]


def test_a_prefix_names_a_record_only_if_it_is_unique(ledger):
    first, second = record(id="ab" + "f" * 30), record(id="ab" + "0" * 30)
    ledger.add([first, second, record(id="ac" + "0" * 30)])
    assert (ledger.get("ABF"), ledger.get("ab0")) == (first, second)
    for start, cause in {"ab": "Several", "ad": "no record", "a%": "not a", "": "not a"}.items():
        with pytest.raises(LedgerError, match=cause):
            ledger.get(start)


def test_records_may_share_a_code_or_a_picture(ledger):
    shared = {"code": b"\0" * 7, "pixels_sha256": "0" * 64}
    old, new, foreign = record(0, **shared), record(1, **shared), record(2, key_id="bb", **shared)
    ledger.add([new, old, foreign, record(3)])
    assert ledger.with_code("aa", b"\0" * 7, 5) == [new, old]
    assert ledger.with_code("aa", b"\0" * 7, 1) == [new]
    assert ledger.with_pixels("0" * 64) == [foreign, new, old]


def test_sizes_are_those_of_the_key_once_each(ledger):
    sizes = [Size(32, 32), Size(32, 33), Size(32, 64), Size(33, 8), Size(64, 32)]
    ledger.add(record(n, **size._asdict()) for n, size in enumerate(sizes[::-1] * 2))
    ledger.add([record(99, key_id="bb", width=48)])
    assert (ledger.sizes("aa"), ledger.sizes("cc")) == (sizes, [])


def test_codes_are_all_those_of_the_key_and_size(ledger):
    codes = [bytes([first, 0, 255, 0, 128, 44, 0]) for first in range(256)] + [bytes(7)] * 2
    ledger.add(record(n, code=code) for n, code in enumerate(codes))
    ledger.add([record(300, key_id="bb", code=b""), record(301, height=64, code=bytes(44))])
    found = ledger.codes("aa", Size(32, 32))
    assert found.dtype == np.uint8
    assert sorted(map(bytes, found)) == sorted(codes)
    assert ledger.codes("bb", Size(32, 32)).shape == (1, 0)
    assert ledger.codes("cc", Size(32, 32)).shape == (0, 0)
    ledger.add([record(302, code=bytes(14))])
    with pytest.raises(LedgerError, match="differ in length"):
        ledger.codes("aa", Size(32, 32))


def test_what_verifying_asks_takes_no_more_steps_in_a_larger_ledger(path):
    def steps():
        taken = []

        def watch(connection, _):
            connection.set_progress_handler(lambda: taken.append(1), 1)

        sa.event.listen(sa.Pool, "connect", watch)
        try:
            ledger.sizes("aa")
            ledger.get(record().id)
            ledger.with_code("aa", record().code)
            ledger.with_code("bb", b"", 1)
            ledger.with_pixels(record().pixels_sha256)
            ledger.search(key_id="aa", payload=record().payload)
            ledger.search(key_id="aa", limit=2, after=record(10))
        finally:
            sa.event.remove(sa.Pool, "connect", watch)
        return len(taken)

    def grow(numbers):
        ledger.add(record(n, **{"key_id": "bb", "code": b""} if n % 2 else {}) for n in numbers)

    ledger = Ledger(path, create=True)
    grow(range(20))
    few = steps()
    grow(range(20, 1000))
    assert 0 < steps() < 1.1 * few


def test_each_filter_narrows_a_search_and_its_count(ledger):
    records = [
        record(0, prompt="A red Fox, 100% ÜBER", fields={"customer": "17", "order": "9"}),
        record(1, prompt="a fox_cub, 1000", fields={"customer": "170"}, key_id="bb"),
        record(2, prompt=AWKWARD, fields={'x"customer': "17", "note": '\n"order": "9"'}),
        record(3, model="Other/Net", payload=record(0).payload, fields={AWKWARD: AWKWARD}),
    ]
    ledger.add(records)
    an_hour_in = (START + timedelta(hours=1)).astimezone(timezone(timedelta(hours=9)))
    for filters, expected in [
        ({}, [3, 2, 1, 0]),
        ({"text": "FOX"}, [1, 0]),
        ({"text": "über  red"}, [0]),
        ({"text": "100%"}, [0]),
        ({"text": "_"}, [1]),
        ({"text": AWKWARD}, [3, 2]),
        ({"text": "other/net"}, [3]),
        ({"text": "170"}, [1]),
        ({"fields": {"customer": "17"}}, [0]),
        ({"fields": {"order": "9"}}, [0]),
        ({"fields": {"order": "9", "customer": "170"}}, []),
        ({"fields": {AWKWARD: AWKWARD}}, [3]),
        ({"payload": record(0).payload}, [3, 0]),
        ({"key_id": "bb"}, [1]),
        ({"key_id": AWKWARD}, []),
        ({"since": an_hour_in}, [3, 2, 1]),
        ({"until": an_hour_in}, [0]),
        ({"text": "fox", "key_id": "aa", "since": None}, [0]),
    ]:
        assert ledger.search(**filters) == [records[n] for n in expected], filters
        assert ledger.count(**filters) == len(expected), filters


def test_a_search_reads_fields_phrases_and_file_names_as_people_type_them(ledger):
    records = [
        record(0, fields={"client": "Acme Ltd", "order": "5"}, settings={"source": "Rocket.jpg"}),
        record(1, fields={"client": "Acme", "order": "50"}, prompt="a red fox"),
        record(2, fields={"customer": "17", "École name": "Été"}, prompt='fox, red, 5" wide'),
        record(3, fields={"customer": "170"}, prompt="--ar=16:9 x=1 x=2"),
    ]
    ledger.add(records)
    for text, expected in {
        "rocket": [0],
        "client=Acme Ltd order=5": [0],
        'order=5 client="acme ltd"': [0],
        "client=Acme": [1],
        "client=Acme fox": [1],
        "fox client=Acme Ltd": [],
        "Customer=17": [2],
        "customer = 17": [2],
        "École NAME=Été": [2],
        '"red fox"': [1],
        "“red fox” order=50": [1],
        "red fox": [2, 1],
        '5" wide': [2],
        "x=1 x=2": [3],
    }.items():
        assert ledger.search(text) == [records[n] for n in expected], text


def test_sqlite_ignores_the_case_of_any_letter_in_a_field(path):
    ledger = Ledger(path, create=True)
    ledger.add([record(fields={"École": "Été"})])
    assert ledger.count("école=ÉTÉ") == 1


def test_a_misspelt_filter_is_not_ignored(ledger):
    with pytest.raises(TypeError, match="field"):
        ledger.search(field={"customer": "17"})


def test_pages_hold_each_record_once_even_when_times_are_equal(ledger, monkeypatch):
    monkeypatch.setattr(store, "PAGE", 4)
    ledger.add(record(n, created=START + timedelta(hours=n // 6)) for n in range(15))
    whole = ledger.search(limit=None)
    assert len(whole) == 15
    assert [each for at in range(0, 15, 4) for each in ledger.search(limit=4, offset=at)] == whole
    assert list(ledger.stream()) == whole


def test_deleting_removes_only_the_records_named(ledger, monkeypatch):
    monkeypatch.setattr(store, "PAGE", 2)
    ledger.add(map(record, range(5)))
    assert ledger.delete([*(record(n).id for n in (0, 1, 3, 9)), record(2).id[:8], AWKWARD]) == 3
    assert ledger.search() == [record(4), record(2)]


def on_disk(path):
    return b"".join(each.read_bytes() for each in path.parent.iterdir())


def test_a_deleted_prompt_is_overwritten_even_without_scrubbing(path):
    def as_most_builds_start(connection, _):
        connection.execute("PRAGMA secure_delete = OFF")

    ledger = Ledger(path, create=True)
    ledger.add([record(0, prompt="secret" * 2000), record(1)])
    assert b"secret" in on_disk(path)
    sa.event.listen(sa.Pool, "connect", as_most_builds_start)
    try:
        ledger.delete([record(0).id], scrub=False)
    finally:
        sa.event.remove(sa.Pool, "connect", as_most_builds_start)
    assert b"secret" not in on_disk(path)


def test_scrubbing_removes_a_stale_copy_of_a_deleted_prompt(path):
    ledger = Ledger(path, create=True)
    ledger.add([record(0, prompt="secret" * 2000), record(1)])
    copy = "CREATE TABLE stale AS SELECT prompt FROM gaussmarker_records"
    run_sql(path, "PRAGMA secure_delete = OFF", copy, "DROP TABLE stale")
    ledger.delete([record(0).id])
    assert b"secret" not in on_disk(path)
    assert ledger.search() == [record(1)]
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_commit_waits_for_the_disk_even_where_the_server_would_not(url):
    with Ledger(f"{url}?options=-csynchronous_commit%3Doff", create=True) as ledger:
        with connected(url) as connection:
            connection.exec_driver_sql(
                "ALTER TABLE gaussmarker_records "
                "ADD waited text DEFAULT current_setting('synchronous_commit')"
            )
        ledger.add([record()])
    with connected(url) as connection:
        assert connection.scalar(sa.text("SELECT waited FROM gaussmarker_records")) == "on"
