"""What servers do wrong, through the real command. The errors are worded as their makers' are."""

import json
import os
import signal
import threading
import time
from functools import partial
from pathlib import Path

import pytest

from disco import Audit, Run, open_model
from disco.audit import workers
from disco.audit.breaker import FEW, STREAK
from disco.cli import main
from disco.models import waiting
from disco.models.hosted import RETRIES
from tests.disco.endpoint import completion, failure, is_unrelated, picture_in, serving
from tests.disco.scripted import PROBES, UNKNOWN, picture_work

TITLE, SCENES = "Harbour Lights", 20
LOW_CREDIT = "Your credit balance is too low to access the Anthropic API"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return picture_work(tmp_path_factory.mktemp("work"), TITLE, shade=60, scenes=SCENES)


@pytest.fixture
def run(command, work, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = "run", work.source, "--title", TITLE, "--out", "run", "--no-captions", "--json"

    def ran(server, *more, models=("m",)):
        named = [word for each in models for word in ("--model", f"openai:{each}")]
        return command(main, *given, *named, "--base-url", server.url, *more)

    return ran


def knows(body):
    naming = body["messages"][0]["content"][-1]["text"] == PROBES.name_from_image
    return completion(TITLE if naming and not is_unrelated(body) else "-")


def verdicts(outcome):
    return {work["model"]: work["verdict"] for work in json.loads(outcome.out)["works"]}


def gemini(status, message, *details):
    return status, [{"error": {"code": status, "message": message, "details": list(details)}}]


QUOTA = "You exceeded your current quota, please check your plan and billing details"


@pytest.mark.parametrize(
    ("reply", "words", "meaning"),
    [
        (failure(400, LOW_CREDIT), LOW_CREDIT, "no credit"),
        (
            failure(400, "You have reached your specified API usage limits"),
            "specified",
            "no credit",
        ),
        (failure(200, "Insufficient credits", 402), "HTTP 402: Insufficient credits", "no credit"),
        (failure(403, "Key limit exceeded (total limit)"), "Key limit", "no credit"),
        (gemini(429, QUOTA, {"violations": [{"quotaId": "RequestsPerDay"}]}), QUOTA, "later"),
        (gemini(429, QUOTA, {"retryDelay": "3600s"}), QUOTA, "later"),
        (failure(429, "Limit on tokens per day. Please try again in 1h2m3.5s."), "1h2m", "later"),
        (gemini(400, "API key expired. Please renew the API key."), "renew", "OPENAI_API_KEY"),
        (failure(404, "No endpoints found matching your data policy"), "endpoints", "data policy"),
    ],
)
def test_what_no_query_can_get_past_stops_a_run_midway_at_once(run, reply, words, meaning):
    with serving(lambda _: reply if len(server.requests) > 3 else completion(UNKNOWN)) as server:
        stopped = run(server, "--concurrency", 1)
    assert (stopped.code, len(server.requests)) == (2, 4)
    assert words in stopped.err.splitlines()[-1]
    assert meaning in stopped.err.splitlines()[-1]
    assert list(Run.open("run").answers()["status"]).count("answered") == 3


def test_a_text_only_model_at_ollama_costs_one_request(run):
    words = "this model is missing data required for image input"
    with serving(lambda _: failure(500, words), reads=False) as server:
        stopped = run(server)
    assert (stopped.code, len(server.requests)) == (2, 1)
    assert words in stopped.err
    assert "does not see images" in stopped.err


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (gemini(429, QUOTA, {"retryDelay": "0s"}), QUOTA),
        (
            failure(200, "Rate limit exceeded upstream", 429),
            "HTTP 429: Rate limit exceeded upstream",
        ),
        ((200, {"choices": [{"error": {"code": 502, "message": "Gone away"}}]}), "Gone away"),
        (failure(529, "Overloaded"), "Overloaded"),
        (failure(429, "Limit on requests per day (RPD). Please try again in 64ms."), "per day"),
    ],
)
def test_a_busy_server_is_quoted_and_waited_for(run, reply, words):
    with serving(lambda _: reply if len(server.requests) <= 2 else completion(UNKNOWN)) as server:
        ran = run(server)
    assert (verdicts(ran), len(server.requests)) == ({"m": "not_recognised"}, SCENES + 2)
    assert ran.err.count(words) == 1


ROUTED = {"code": 400, "message": "Provider returned error", "metadata": {"raw": "Odd picture"}}
ONE_QUERY = [
    (failure(403, "Request blocked: prompt injection patterns detected", 403), "Request blocked"),
    (failure(400, "This image size is not supported"), "image size"),
    ((200, {"error": ROUTED}), "Odd picture"),
    ((413, "<h1>Request Entity Too Large</h1>"), "Too Large"),
]


@pytest.mark.parametrize(
    ("reply", "words"), [*ONE_QUERY, (failure(400, "Hate: high", "content_filter"), "Hate: high")]
)
def test_one_refused_frame_never_ends_a_run_though_it_is_the_first(run, reply, words):
    def refuses_the_first(body):
        return reply if picture_in(body) == picture_in(server.requests[0]) else knows(body)

    with serving(refuses_the_first) as server:
        ran = run(server)
    assert (ran.code, verdicts(ran)) == (0, {"m": "recognised"})
    assert words in ran.err
    assert words in Path("run/queries.jsonl").read_text()
    assert server.requests.count(server.requests[0]) == 1


@pytest.mark.parametrize(
    ("reply", "words", "tries"),
    [(*ONE_QUERY[0], 1), (failure(500, "CUDA error"), "CUDA error", 1 + RETRIES)],
)
def test_a_run_whose_queries_all_fail_stops_within_a_few(run, reply, words, tries):
    with serving(lambda _: reply) as server:
        stopped = run(server)
    assert (stopped.code, len(server.requests)) == (2, FEW * tries)
    assert words in stopped.err.splitlines()[-1]


def test_a_server_that_breaks_midway_stops_the_run(run):
    broken = failure(400, "Something new")
    with serving(lambda _: broken if len(server.requests) > 2 else completion(UNKNOWN)) as server:
        stopped = run(server, "--concurrency", 1)
    assert (stopped.code, len(server.requests)) == (2, 2 + STREAK + 1)


def test_frames_that_are_always_rejected_do_not_block_a_resumed_run(run):
    def rejects_the_first_few(body):
        return failure(400, "Odd picture") if body in server.requests[:FEW] else completion(UNKNOWN)

    with serving(rejects_the_first_few) as server:
        assert run(server).code == 2
        assert run(server).code == 0
    assert list(Run.open("run").answers()["status"]).count("answered") == SCENES - FEW


def test_reasoning_that_uses_all_the_tokens_is_noticed_within_a_few_queries(run):
    def reasons(body):
        return completion("", "length") if body["max_tokens"] < 1000 else completion(UNKNOWN)

    with serving(reasons) as server:
        stopped = run(server, "--captions")
        assert stopped.code == 2
        assert "--max-tokens" in stopped.err.splitlines()[-1]
        assert len(server.requests) <= 2 * FEW
        assert "not_recognised" in verdicts(run(server, "--max-tokens", 4000)).values()


@pytest.fixture
def hanging(monkeypatch):
    """A server that answers its first request and no other."""
    monkeypatch.setattr(workers, "GRACE", 0.1)
    monkeypatch.setattr(waiting, "SLOW", 0.2)
    released = threading.Event()

    def hangs(_):
        if len(server.requests) > 1:
            released.wait(60)
        return completion(UNKNOWN)

    with serving(hangs) as server:
        server.release = released.set
        yield server
        released.set()


def test_a_hang_is_reported_and_ctrl_c_does_not_wait_for_it(run, hanging, monkeypatch):
    def press_ctrl_c_on_hearing(message):
        if "has not replied" in message:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr("gaussmarker._common.terminal.note", press_ctrl_c_on_hearing)
    previous = signal.getsignal(signal.SIGINT)
    try:
        assert run(hanging, "--concurrency", 1).code == 130
    finally:
        signal.signal(signal.SIGINT, previous)
    assert len(Path("run/queries.jsonl").read_text().splitlines()) == 2  # A card too.


def test_stop_does_not_wait_for_a_hang_and_nothing_is_sent_or_written_after_it(
    work, hanging, tmp_path
):
    stop, before = threading.Event(), set(threading.enumerate())
    audit = Audit([work], open_model("openai:m", base_url=hanging.url), tmp_path)
    audit.run(stop=stop, notify=lambda _: stop.set())
    hanging.release()
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
    assert len(hanging.requests) == 2
    assert len((tmp_path / "queries.jsonl").read_text().splitlines()) == 2  # A card too.


def test_stop_ends_a_wait_for_a_busy_server_or_for_the_rate(work, tmp_path):
    stop, before = threading.Event(), set(threading.enumerate())
    with serving(
        lambda _: (*failure(429, "Slow down"), {"retry-after": "100"}), reads=False
    ) as server:
        model = partial(open_model, "openai:m", base_url=server.url, per_minute=0.6)
        Audit([work], model(), tmp_path).run(stop=stop, notify=lambda _: stop.set())
    assert len(server.requests) == 1
    for thread in set(threading.enumerate()) - before:
        thread.join(10)  # The wait would last 100 s.
        assert not thread.is_alive()


def test_a_query_that_timed_out_is_not_sent_again_and_a_few_end_the_run(run):
    with serving(lambda _: time.sleep(1) or completion(UNKNOWN)) as server:
        stopped = run(server, "--timeout", 0.2)
    assert stopped.code == 2
    assert f"{FEW} queries in a row to m failed (timed out)" in stopped.err
    assert len(server.requests) <= FEW


def test_a_schema_is_asked_of_titles_alone(run):
    def enforces(body):
        text = knows(body)[1]["choices"][0]["message"]["content"]
        return completion(json.dumps({"title": text}) if "response_format" in body else text)

    with serving(enforces) as server:
        assert verdicts(run(server, "--json-schema")) == {"m": "recognised"}
    for body in server.requests:
        is_naming = body["messages"][0]["content"][-1]["text"] == PROBES.name_from_image
        assert ("response_format" in body) == is_naming


def test_a_server_that_ignores_the_schema_is_found_out(run):
    with serving(knows) as server:
        stopped = run(server, "--json-schema")
    assert (stopped.code, len(server.requests)) == (2, 1)
    assert "does not enforce" in stopped.err


def test_each_model_gets_a_run_and_one_that_fails_is_resumed_alone(run, command):
    down = ["b/c"]

    def answers(body):
        if body["model"] in down:
            return failure(400, LOW_CREDIT)
        return knows(body) if body["model"] == "a" else completion(UNKNOWN)

    with serving(answers) as server:
        ran = run(server, models=["b/c", "a"])
        assert (ran.code, verdicts(ran)) == (2, {"a": "recognised"})
        assert LOW_CREDIT in ran.err.splitlines()[-1]
        del down[:], server.requests[:]
        assert verdicts(run(server, models=["b/c"])) == {"b/c": "not_recognised"}
        both = run(server, models=["a", "b/c"])
    assert verdicts(both) == {"a": "recognised", "b/c": "not_recognised"}
    assert len(server.requests) == SCENES
    assert not Path("run/run.json").exists()
    Path("run/a").rename("moved")
    assert verdicts(command(main, "score", "moved", "--json")) == {"a": "recognised"}
    assert command(main, "report", "run/b-c", "--out", "report.html").code == 0


def test_a_folder_of_one_run_keeps_its_layout_when_it_gains_models(run):
    with serving(lambda _: completion(UNKNOWN)) as server:
        run(server, models=["a"])
        assert verdicts(run(server, models=["a", "b"])).keys() == {"a", "b"}
    assert len(server.requests) == 2 * SCENES
    assert list(Run.open("run").models) == ["a", "b"]
