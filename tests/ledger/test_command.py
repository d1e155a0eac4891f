import csv
import io
import json
from datetime import UTC, datetime, timedelta

import pytest

from gaussmarker._common import terminal
from gaussmarker.cli.ledger import app
from gaussmarker.errors import LedgerError
from gaussmarker.ledger import Ledger, export, period
from tests.ledger.samples import AWKWARD, record

FOX = record(0, prompt="a red fox", fields={"customer": "17"})
ODD = record(23, prompt=AWKWARD, fields={"note": "[bold]a=b"})
LATE = record(24, key_id="bb")
UNAMBIGUOUS = "13/05/2026", "05/13/2026", "13.05.2026", "20260513", "Wed 13 May 2026"


@pytest.fixture
def run(command, path):
    Ledger(path, create=True).add([FOX, ODD, LATE])
    return lambda *words: command(lambda line: terminal.run(app, line), *words, "--ledger", path)


def ids(outcome):
    assert outcome.code == 0
    return [json.loads(line)["id"] for line in outcome.out.splitlines()]


def test_a_list_says_where_the_next_page_starts(run):
    first = run("list", "--limit", 2, "--json")
    assert ids(first) == [LATE.id, ODD.id]
    assert "2 of 3 records; the next are at --offset 2" in first.err
    assert ids(run("list", "--offset", 2, "--json")) == [FOX.id]


def test_a_record_is_shown_without_its_code_or_fingerprint(run):
    shown = json.loads(run("show", ODD.id[:6], "--json").out)
    assert (shown["payload"], shown["prompt"]) == (ODD.payload.hex(), AWKWARD)
    assert not {"code", "fingerprint"} & shown.keys()


def test_a_prompt_cannot_drive_the_terminal(run):
    for outcome in (run("list"), run("show", ODD.id)):
        assert all(line.isprintable() for line in outcome.out.split("\n"))
        assert "DROP TABLE" in outcome.out
        assert "[bold]a=b" in outcome.out


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["FOX", "red"], [FOX]),
        (["--field", "note=[bold]a=b"], [ODD]),
        (["--payload", FOX.payload.hex().upper()], [FOX]),
        (["--key-id", "BB"], [LATE]),
        (["--since", "3 May 2026", "--until", "2026-05-03"], [ODD, FOX]),
        (["--since", "2026-05-04 01:00+02:00"], [LATE, ODD]),
        (["wolf"], []),
    ],
)
def test_a_search_finds_what_matches(run, words, expected):
    assert ids(run("search", *words, "--json")) == [each.id for each in expected]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--since", "03/05/2026"], "may be 3 May or 5 March"),
        (["--since", "Sun 3.5.2026 2pm"], "may be 3 May or 5 March"),
        (["--since", "3 May"], "which year"),
        (["--since", "1/2/26"], "which century"),
        (["--since", "2027", "--until", "2026"], "swap"),
        (["--payload", "fox"], "not hex"),
        (["--field", "customer"], "no value"),
        (["--field", "a=1", "--field", "a=2"], "two values"),
    ],
)
def test_an_unclear_filter_is_refused(run, words, cause):
    assert cause in run("search", *words).refusal()


@pytest.mark.parametrize(
    ("text", "start", "end"),
    [
        ("2026", (2026, 1, 1), (2027, 1, 1)),
        ("February 2026", (2026, 2, 1), (2026, 3, 1)),
        ("May 3rd, 2026", (2026, 5, 3), (2026, 5, 4)),
        (" 13  may 2026 2pm", (2026, 5, 13, 14), (2026, 5, 13, 15)),
        *((text, (2026, 5, 13), (2026, 5, 14)) for text in UNAMBIGUOUS),
        ("05/05/2026", (2026, 5, 5), (2026, 5, 6)),
        ("Sun May 3 08:49:57 UTC 2026", (2026, 5, 3, 8, 49, 57), (2026, 5, 3, 8, 49, 58)),
        ("2026-05", (2026, 5, 1), (2026, 6, 1)),
        ("2026/5/3 23:00 -0330", (2026, 5, 4, 2, 30), (2026, 5, 4, 2, 31)),
        (
            "2026-05-03T14:30:05.000007+00:00",
            (2026, 5, 3, 14, 30, 5, 7),
            (2026, 5, 3, 14, 30, 5, 8),
        ),
        ("2026-05-03 14:30 UTC+2", (2026, 5, 3, 12, 30), (2026, 5, 3, 12, 31)),
        ("2026-05-03T14:30:05Z", (2026, 5, 3, 14, 30, 5), (2026, 5, 3, 14, 30, 6)),
    ],
)
def test_a_date_covers_all_the_time_that_it_names(text, start, end):
    assert period(text) == (datetime(*start, tzinfo=UTC), datetime(*end, tzinfo=UTC))


def test_yesterday_is_the_day_that_ends_as_today_starts():
    before = datetime.now(UTC)
    yesterday, today = period("Yesterday"), period("today")
    assert yesterday.end - yesterday.start == today.end - today.start == timedelta(days=1)
    assert yesterday.start < before - timedelta(hours=23)
    assert yesterday.end <= today.start <= datetime.now(UTC)
    assert before < today.end


@pytest.mark.parametrize(
    "text",
    [
        *("3 May 26", "May 2026 14:30", "now", "2026-02-30", "2026-13", "32 May 2026"),
        *("2026-05-03 25:00", "9999", "0000", "", "2026-05-03 2pm CST", "3 pm 2026", "Monday"),
    ],
)
def test_what_is_not_clearly_one_date_is_refused(text):
    with pytest.raises(LedgerError, match="write it like"):
        period(text)


def test_deleting_needs_consent(run, path, monkeypatch):
    def answer(text, at_a_terminal=True):
        typed = io.StringIO(text)
        typed.isatty = lambda: at_a_terminal
        monkeypatch.setattr("sys.stdin", typed)
        return run("delete", FOX.id[:8])

    assert "--yes" in answer("y\n", at_a_terminal=False).refusal()
    assert answer("n\n").code == 1
    assert "no record" in run("delete", FOX.id, "0" * 32, "--yes").refusal()
    assert Ledger(path).count() == 3
    assert "Deleted 1 record." in answer("y\n").out
    assert json.loads(run("delete", ODD.id[:8], "--yes", "--json").out) == {"deleted": [ODD.id]}
    assert Ledger(path).search() == [LATE]


def test_deleting_takes_a_field_and_a_date_but_never_nothing(run, path):
    def deleted(*options):
        return json.loads(run("delete", *options, "--yes", "--json").out)["deleted"]

    for unclear in [], ["--key-id", ""], [FOX.id, "--field", "customer=17"]:
        assert "either by their ids" in run("delete", *unclear, "--yes").refusal()
    assert "Deleting 2 records" in run("delete", "--until", "2026-05-03").refusal()
    assert deleted("--field", "customer=1") == []
    assert deleted("--field", "customer=17", "--until", "2026-05-02") == []
    assert deleted("--field", "customer=17", "--until", "2026-05-03") == [FOX.id]
    assert deleted("--until", "2026-05-03") == [ODD.id]
    assert Ledger(path).search() == [LATE]


def test_deleting_says_when_it_has_left_a_field_in_another_case(run):
    assert "still finds" in run("delete", "--field", "Customer=17", "--yes").err
    assert run("delete", "--field", "customer=17", "--yes").err == ""


def test_json_lines_hold_the_matching_records_exactly(run, tmp_path):
    out = tmp_path / "out.jsonl"
    assert json.loads(run("export", "--out", out, "--key-id", "aa", "--json").out)["records"] == 2
    assert list(map(json.loads, out.read_text().splitlines())) == [ODD.as_json(), FOX.as_json()]
    assert out.stat().st_mode & 0o777 == 0o600


def test_no_csv_cell_is_a_formula(tmp_path):
    guarded = ["=1+1", "+1", "-1", "@A1", "\t=1", "\r=1", " =1", "＝1", "'=1"]
    records = [
        record(prompt=text, fields={"=a": text}) for text in [*guarded, 'a,"b"\n狐', "\0\udc80"]
    ]
    export(records, tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    expected = [*(f"'{text}" for text in guarded), 'a,"b"\n狐', r"\x00\udc80"]
    assert [row["prompt"] for row in rows] == expected
    assert [json.loads(row["fields"]) for row in rows] == [each.fields for each in records]


def test_a_failed_export_leaves_the_old_file(tmp_path):
    def failing():
        yield FOX
        raise OSError(28, "No space left on device")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(LedgerError, match="No space left"):
        export(failing(), tmp_path / "out.csv")
    assert [each.read_text() for each in tmp_path.iterdir()] == ["old"]


def test_an_export_needs_a_known_format_and_spares_the_ledger(run, path):
    assert ".csv or .jsonl" in run("export", "--out", path.with_name("out.xlsx")).refusal()
    assert "the ledger itself" in run("export", "--out", path).refusal()
