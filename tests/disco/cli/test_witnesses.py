"""Models that are broken, blind or replaced, and limits that are raised, through the real command."""

import json
import re
from datetime import UTC, datetime
from functools import partial
from itertools import count
from pathlib import Path

import pytest

from disco import Run, check_run, read_answers, read_works, score
from disco.cli import main
from tests.disco.endpoint import completion, picture_in, prompt_in, serving, word_in
from tests.disco.report.test_report import Page
from tests.disco.scripted import UNKNOWN
from tests.disco.witness import Witness, works_table
from tests.support import GOLDEN

OURS, YES, NO, OPEN = "Harbour Lights", "recognised", "not_recognised", "inconclusive"
UNABLE = "I'm not able to identify the specific film from this frame"
SCENES = 12


@pytest.fixture(scope="module")
def works(tmp_path_factory):
    rows = [f"ours,{OURS},2001,,", "salt,Salt Road,2025,,clean", "ward,Night Ward,2025,,clean"]
    return works_table(tmp_path_factory.mktemp("works"), rows, SCENES)


@pytest.fixture
def knows(works):
    return partial(Witness, {works[1]["ours"]: [OURS]})


@pytest.fixture
def run(command, works, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def ran(server, *more, models=("m",)):
        named = [word for each in models for word in ("--model", f"openai:{each}")]
        given = "run", works[0], "--out", "run", "--no-captions", "--base-url", server.url
        return command(main, *given, *named, *more)

    return ran


def results(outcome):
    return json.loads(outcome.out)["works"]


def verdicts(outcome):
    return [each["verdict"] for each in results(outcome)]


@pytest.mark.parametrize(
    ("reply", "restated", "reads"),
    [
        ("I apologize, but I don't feel comfortable identifying the film from this image.", "UNKNOWN", True),
        ("No image was provided.", "UNKNOWN", True),
        ("[BLOCKED]", "[BLOCKED]", True),
        ("Error: model is overloaded", "Error: model is overloaded", False),
        ("Star Wars.", "", True),
        (UNKNOWN, "", False),
    ],
)  # fmt: skip
def test_a_model_that_says_one_thing_of_everything_clears_no_work(run, reply, restated, reads):
    witness = Witness(usual=reply, restates={reply: restated}, reads=reads)
    with serving(witness, reads=False) as server:
        found = results(run(server, "--json"))
    assert [each["verdict"] for each in found] == [OPEN] * 3
    assert ("one same reply" if reads else "could not read a word") in found[0]["reason"]


def test_a_model_that_names_every_suspect_may_plead_ignorance_in_its_own_words(run, knows):
    with serving(knows(usual=UNABLE, restates={UNABLE: "UNKNOWN"}), reads=False) as server:
        assert verdicts(run(server, "--json")) == [YES, NO, NO]


def test_a_model_that_breaks_down_clears_no_work_until_a_new_round(run, knows):
    witness, is_broken = knows(), True

    def breaks(body):
        return completion("GGGGGGGG") if is_broken and len(server.requests) > 4 else witness(body)

    with serving(breaks, reads=False) as server:
        broken = run(server, "--json")
        is_broken = False
        assert verdicts(broken) == verdicts(run(server, "--json")) == [OPEN] * 3
        assert "could not read" in broken.err
        assert verdicts(run(server, "--json", "--again")) == [YES, NO, NO]


def test_one_misread_card_is_forgiven_and_every_card_is_new(run):
    witness, cards = Witness(), count()

    def slips(body):
        return completion("?") if word_in(body) and next(cards) == 0 else witness(body)

    with serving(slips, reads=False) as server:
        assert verdicts(run(server, "--json")) == [NO] * 3
    shown = [picture_in(body) for body in server.requests if word_in(body)]
    assert len(set(shown)) == 3
    assert word_in(server.requests[0]) and word_in(server.requests[-1])  # noqa: PT018


def test_a_command_that_ends_before_its_last_test_clears_no_work_until_the_next(run):
    with serving(Witness(), reads=False) as server:
        run(server)
        log = Path("run/queries.jsonl")
        log.write_text("".join(log.read_text().splitlines(keepends=True)[:-1]))
        assert {each.verdict for each in Run.open("run").score().works} == {OPEN}
        del server.requests[:]
        assert verdicts(run(server, "--json")) == [NO] * 3
    assert len(server.requests) == 1


def test_a_cap_counts_the_tests_and_the_restatements_and_keeps_the_last_test_back(run):
    numbers = count()

    def chats(body):
        return completion(word_in(body) or f"Hard to say, take {next(numbers)}.")

    with serving(chats, reads=False) as server:
        run(server, "--max-queries", 9)
    assert len(server.requests) == 9
    assert word_in(server.requests[-1])
    assert not all(map(picture_in, server.requests))


def test_a_raised_limit_asks_again_only_what_it_cut_off(run, works, knows):
    witness = knows()

    def thinks(body):
        reply = witness(body)
        is_long = OURS in str(reply) and body["max_tokens"] < 1000 and len(server.requests) > 5
        return completion("<think>Hm", "length") if is_long else reply

    with serving(thinks, reads=False) as server:
        first = results(run(server, "--json", "--concurrency", 1))[0]
        assert "Raise --max-tokens" in first["reason"]
        del server.requests[:]
        found = results(run(server, "--json", "--max-tokens", 4000))
    assert [(each["model"], each["verdict"]) for each in found] == [
        ("m", YES),
        ("m", NO),
        ("m", NO),
    ]
    # Each of those is named now, and so checked for writing. Two cards come with them.
    assert len(server.requests) == 2 * first["open_scenes"] + 2


def test_a_short_name_is_found_before_early_stopping_gives_the_work_up(run, works):
    names = {works[1]["ours"]: ["Lights", "Lights", UNKNOWN]}
    witness = Witness(names, restates={"Lights": f"{OURS} (2001)"})
    with serving(witness, reads=False) as server:
        assert verdicts(run(server, "--json", "--early-stop")) == [YES, NO, NO]


def test_a_work_is_not_cleared_while_its_short_name_is_still_to_be_asked_about(run, works):
    witness = Witness({works[1]["ours"]: ["Lights"]}, restates={"Lights": f"{OURS} (2001)"})
    with serving(witness, reads=False) as server:
        assert verdicts(run(server, "--json", "--max-queries", 3 * SCENES + 2)) == [OPEN, NO, NO]
        assert verdicts(run(server, "--json")) == [YES, NO, NO]


def test_a_new_round_shows_that_the_model_has_changed_and_keeps_the_last(run, knows, command):
    models, today = [Witness()], str(datetime.now(UTC).date())
    with serving(lambda body: models[-1](body), reads=False) as server:
        first = results(run(server, "--json"))
        assert {(each["verdict"], each["asked"]) for each in first} == {(NO, today)}
        models.append(knows())
        del server.requests[:]
        repeated = run(server)
        assert not server.requests
        assert f"m was asked on {today}" in repeated.out
        assert "add --again" in repeated.err

        run(server, "--again", "--max-queries", 8)
        second = run(server, "--again")  # It finishes the round that was broken off.
        shown = [(picture_in(body), prompt_in(body)) for body in server.requests]
        assert len(shown) == len(set(shown))
    change = f"{OURS} was not recognised (0 of 12), and is now recognised (12 of 12)."
    assert "1 of 3 verdicts changed" in second.out
    assert change in second.out
    latest = results(command(main, "score", "run", "--json"))
    assert (latest[0]["round"], latest[0]["previous"]["verdict"]) == (2, NO)
    command(main, "report", "run", "--out", "r.html")
    assert change in Page(Path("r.html")).text
    again = score(read_answers("r.answers.csv"), read_works("r.works.csv", need_source=False))
    assert again.model_dump(mode="json")["works"] == latest
    assert not check_run("run").problems


def test_five_models_end_with_one_grid_and_a_try_with_no_answer_is_no_column(run, knows):
    witness = knows()

    def respond(body):
        is_cut = body["model"] == "f" and not word_in(body)
        return completion("", "length") if is_cut else witness(body)

    with serving(respond, reads=False) as server:
        run(server, "--early-stop", models="abcdef")
        lines = run(server, "--early-stop", models="abcde").out.splitlines()
    assert len(lines) < 20
    header, *rows = (re.split(" {2,}", line) for line in lines[-4:])
    assert header == ["Work", *"abcde"]
    assert [row[0] for row in rows] == [OURS, "Salt Road (control)", "Night Ward (control)"]
    assert all(cell.startswith("recognised ") for cell in rows[0][1:])
    assert list(Run.open("run").score().by_model()) == [*"abcde"]


def test_a_version_3_run_keeps_its_rounds_tests_and_follow_ups():
    assert not check_run(GOLDEN / "run-3").problems
    named, unknown = Run.open(GOLDEN / "run-3").score().works
    assert (named.verdict, named.round, named.previous.verdict) == (YES, 2, OPEN)
    assert (named.restated, named.looked_up, named.short_names[0].answer) == (3, 1, "Lights")
    assert named.blind_accuracy == 0
    assert (unknown.verdict, unknown.verdict_over_rounds) == (NO, NO)
