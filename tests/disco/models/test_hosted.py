import base64
import io
import json
import re
import subprocess
import threading
import time

import pytest
from PIL import Image

from disco import Audit, Probes, open_model
from disco.cli import main
from disco.models import Question, hosted
from disco.models.endpoint import is_this_machine
from disco.models.hosted import RETRIES
from gaussmarker import ModelError
from tests.disco.endpoint import completion, failure, serving, word_in
from tests.disco.scripted import UNKNOWN, picture_work
from tests.support import program

SECRET = "sk-test-0123456789"


@pytest.fixture
def work(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    return picture_work(tmp_path, "Harbour Lights", shade=60)


@pytest.fixture
def audit(work, tmp_path):
    def prepare(server, **options):
        model = open_model("openai:m", base_url=server.url, **options)
        return Audit([work], model, tmp_path / "run", probes=Probes(captions=False))

    return prepare


def test_no_title_file_name_or_metadata_is_sent(audit, work):
    exif = Image.Exif()
    exif[270] = work.title
    Image.open(work.source / "1-1.png").save(work.source / "1-1.png", exif=exif)
    with serving(lambda _: completion(UNKNOWN)) as server:
        audit(server).run()
    assert len(server.requests) == 12
    for request in server.requests:
        picture, text = request["messages"][0]["content"]
        data = base64.b64decode(picture["image_url"]["url"].partition(",")[2])
        assert text["text"] == Probes().name_from_image
        assert b"Harbour" not in data
        assert not Image.open(io.BytesIO(data)).getexif()
        assert request.keys() == {"model", "messages", "max_tokens", "temperature"}


@pytest.mark.parametrize("status", [429, 500, 503])
def test_a_passing_failure_is_retried_then_missing_then_asked_again(audit, tmp_path, status):
    replies = [failure(status, f"busy, {SECRET}")]
    with serving(lambda _: replies[-1]) as server:
        run = audit(server).run(max_queries=2 + 2)
        assert len(server.requests) == 2 * (1 + RETRIES)
        assert set(run.answers()["status"]) == {"missing"}
        replies.append(completion(UNKNOWN))
        assert set(audit(server).run().answers()["status"]) == {"answered"}
    stored = [path for path in (tmp_path / "run").rglob("*") if path.is_file()]
    assert not any(SECRET.encode() in path.read_bytes() for path in stored)


def test_a_time_out_is_missing(audit):
    with serving(lambda _: time.sleep(0.6) or completion(UNKNOWN)) as server:
        answers = audit(server, timeout=0.2).run(max_queries=1 + 2).answers()
    assert set(answers["status"]) == {"missing"}
    assert list(answers["note"]).count("timed out") == 1


@pytest.mark.parametrize(
    "reply",
    [
        completion("", "length"),
        completion("Harbour Lights", "length"),
        completion("Harbour Lights", "odd_new_reason"),
        completion(""),
        completion(None, "content_filter"),
        (200, {"choices": [{"finish_reason": "content_filter"}]}),
        failure(400, "Rejected", "content_policy_violation"),
        completion("Harbour", "content_filter: RECITATION"),
        completion("Harbour", "model_length"),
        failure(400, "Invalid prompt: your prompt was flagged", "invalid_prompt"),
        failure(403, "This model requires moderation and your input was flagged"),
        failure(400, "Could not finish because max_tokens or model output limit was reached."),
    ],
)
def test_a_cut_off_or_filtered_reply_is_missing_and_not_paid_for_twice(audit, reply):
    with serving(lambda _: reply if len(server.requests) > 1 else completion(UNKNOWN)) as server:
        assert list(audit(server).run().answers()["status"]).count("missing") == 11
        assert audit(server).count().expected == 0


@pytest.mark.parametrize("choices", [{}, {"choices": []}])
def test_a_prompt_that_is_blocked_with_no_choices_is_filtered_and_paid_for(audit, choices):
    with serving(lambda _: (200, {"usage": {"prompt_tokens": 700}} | choices)) as server:
        answers = audit(server).run().answers()
        assert audit(server).spent().input_tokens == 12 * 700 + 2 * 500
    assert answers["note"].str.startswith("filtered").all()


def test_a_gemini_model_has_its_price_as_gemini_lists_it():
    listed, plain = (open_model(f"gemini:{x}gemini-2.5-flash").pricing for x in ("models/", ""))
    assert listed.source == plain.source


def test_a_refusal_reaches_the_log_as_one_with_who_gave_it(audit, tmp_path):
    status, reply = completion(None)
    reply["choices"][0]["message"]["refusal"] = "No."
    with serving(
        lambda _: (status, reply | {"model": "m-0613", "id": "r1"}), reads=False
    ) as server:
        audit(server).run(max_queries=1)
    kept = json.loads((tmp_path / "run" / "queries.jsonl").read_text())["reply"]
    assert (kept["outcome"], kept["text"]) == ("refused", "No.")
    assert (kept["served"]["model"], kept["served"]["request_id"]) == ("m-0613", "r1")
    assert kept["usage"]["input_tokens"] == 500


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (failure(401, f"Incorrect API key provided: {SECRET}"), "refused the key"),
        (failure(429, "You exceeded your quota", "insufficient_quota"), "no credit"),
        (failure(404, "No such model"), "has no model"),
        (failure(400, "image_url is only supported by certain models"), "does not see images"),
        ((200, {"error": {"message": f"What is {SECRET}?", "code": 401}}), "What is"),
        ((200, {"hello": 1}), "no chat completion"),
    ],
)
def test_a_lasting_failure_stops_the_run_after_one_request(audit, reply, cause):
    with (
        serving(lambda _: reply, reads=False) as server,
        pytest.raises(ModelError, match=cause) as stop,
    ):
        audit(server).run()
    assert len(server.requests) == 1
    assert SECRET not in str(stop.value)


def test_an_unknown_model_is_not_called_blind_for_having_vision_in_its_name():
    with serving(lambda _: failure(404, "model 'acme-vision' not found")) as server:
        model = open_model("openai:acme-vision", base_url=server.url)
        with pytest.raises(ModelError, match="has no model"):
            model.ask(Question("Hello?", None, 8))


@pytest.mark.parametrize("reason", ["error", "abort"])
def test_a_reply_that_the_server_broke_off_is_no_answer_and_is_asked_again(audit, reason):
    with serving(lambda _: completion("Harb", reason)) as server:
        assert set(audit(server).run(max_queries=4).answers()["status"]) == {"missing"}
        assert audit(server).count().expected == 12 + 2


@pytest.mark.parametrize(
    "refusal",
    [
        failure(403, "You are not allowed to request logprobs from this model"),
        failure(400, "Logprobs is not enabled for this model"),
    ],
)
def test_a_refusal_of_log_probabilities_is_reported_as_that(work, tmp_path, refusal):
    with serving(lambda body: refusal if "logprobs" in body else completion(UNKNOWN)) as server:
        model = open_model("openai:m", base_url=server.url)
        with pytest.raises(ModelError, match="gave no log-probabilities"):
            Audit([work], model, tmp_path / "run", probes=Probes(extra=("logits",))).run()


def test_openai_is_told_not_to_keep_the_frames(audit, monkeypatch):
    for url in "https://api.openai.com/v1", "https://eu.api.openai.com/v1":
        assert hosted.KEEPS_REQUESTS.match(url)
    with serving(lambda _: completion(UNKNOWN)) as server:
        monkeypatch.setattr(hosted, "KEEPS_REQUESTS", re.compile(re.escape(server.url)))
        audit(server).run(max_queries=1)
    assert server.cards[0]["store"] is False


def test_an_answer_stands_though_the_check_for_sight_is_refused(audit):
    def refuse_text_alone(body):
        if len(body["messages"][0]["content"]) == 1:
            return failure(400, "max_tokens or model output limit was reached")
        return completion(word_in(body) or UNKNOWN, prompt_tokens=60)

    with serving(refuse_text_alone, reads=False) as server:
        assert set(audit(server).run().answers()["answer"]) == {UNKNOWN}
    assert len(server.requests) == 12 + 2 + 1


def test_a_server_that_silently_drops_images_stops_the_run(audit):
    def count_words_alone(body):
        words = body["messages"][0]["content"][-1]["text"].split()
        return completion(UNKNOWN, prompt_tokens=20 + len(words))

    with (
        serving(count_words_alone, reads=False) as server,
        pytest.raises(ModelError, match="not see images"),
    ):
        audit(server).run()


def test_parameters_that_a_model_rejects_are_dropped_and_the_answer_says_so(audit):
    def reasoning_model(body):
        rejected = [name for name in ("max_tokens", "temperature") if name in body]
        return failure(400, f"Unsupported: {rejected[0]}") if rejected else completion(UNKNOWN)

    with serving(reasoning_model) as server:
        answers = audit(server).run().answers()
    assert set(answers["note"]) == {"the model refused temperature 0"}
    assert len(server.requests) == 12 + 2
    assert server.requests[-1]["max_completion_tokens"] == 128


def test_an_answer_sent_in_parts_is_read_without_the_thinking(audit):
    parts = [{"type": "thinking", "thinking": "Hm."}, {"type": "text", "text": UNKNOWN}]
    with serving(lambda _: completion(parts)) as server:
        assert set(audit(server).run().answers()["answer"]) == {UNKNOWN}


def test_concurrency_is_used_and_bounded(audit):
    open_now, peaks = [], []

    def slowly(_):
        open_now.append(1)
        peaks.append(len(open_now))
        time.sleep(0.1)
        open_now.pop()
        return completion(UNKNOWN)

    with serving(slowly) as server:
        audit(server).run(concurrency=3)
    assert 1 < max(peaks) <= 3


def test_requests_keep_to_the_rate(audit):
    with serving(lambda _: completion(UNKNOWN)) as server:
        start = time.monotonic()
        audit(server, per_minute=1200).run()
    assert all(arrived - start >= 0.05 * n for n, arrived in enumerate(sorted(server.times)))


@pytest.mark.system
def test_a_killed_command_asks_no_answered_question_twice(command, work, tmp_path):
    reached, killed = threading.Event(), threading.Event()

    def hang_at_the_sixth(_):
        if len(server.requests) == 6:
            reached.set()
            killed.wait(60)
        return completion(UNKNOWN)

    with serving(hang_at_the_sixth) as server:
        arguments = ["run", work.source, "--title", "X", "--out", tmp_path / "run", "--no-captions"]
        arguments += ["--model", "openai:m", "--base-url", server.url, "--concurrency", "1"]
        with subprocess.Popen([program("disco-audit"), *arguments]) as first:
            assert reached.wait(60)
            first.kill()
        killed.set()
        outcome = command(main, *arguments, "--json")
    assert json.loads(outcome.out)["works"][0]["verdict"] == "not_recognised"
    assert len(server.requests) == 12 + 1


@pytest.mark.parametrize(
    ("host", "here"),
    [("127.0.0.1", True), ("[::1]", True), ("localhost", True), ("localhost.invalid", False)],
)
def test_only_loopback_counts_as_this_machine(host, here):
    assert is_this_machine(f"http://{host}:8000/v1") == here


def test_a_secret_in_the_url_is_refused_and_not_repeated():
    with pytest.raises(ModelError, match="OPENAI_API_KEY") as refusal:
        open_model("openai:m", base_url=f"http://me:{SECRET}@127.0.0.1/v1")
    assert SECRET not in str(refusal.value)
