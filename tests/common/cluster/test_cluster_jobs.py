"""Both commands on a real scheduler with two worker processes, against one process."""

import json
import os
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import disco
from disco.cli import main as audit_main
from disco.models import Question
from gaussmarker.cli import main
from tests.common.cluster.clusters import API_KEY, running, until
from tests.disco.endpoint import completion, failure, is_unrelated, serving
from tests.disco.scripted import PROBES, UNKNOWN, picture_work
from tests.support import DDPM, key_number, program

pytestmark = pytest.mark.system

USING = "--key", "a.key", "--model", DDPM


@pytest.fixture(autouse=True)
def _in_a_folder_that_no_worker_is_in(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def results(path):
    whole = Path(path).read_text().split("\n")[1:-1] if Path(path).exists() else []
    return [json.loads(line) for line in whole]


def test_killing_a_worker_and_then_the_client_loses_and_repeats_no_result(cluster, command, made):
    key_number(0).save("a.key")
    Path("archive").mkdir()
    for number in range(330):
        made.images[number % 3].rotate(90 * number).save(f"archive/{number:03}.png")
    Image.new("RGB", (40, 30), "teal").save("archive/100 plain.png")
    Path("archive/200 \udcff\n.png").write_text("no picture")
    verify = "verify", *USING, "archive", "--scheduler", cluster.address, "--out", "spread.jsonl"

    with running(program("gaussmarker"), *verify, stdout=subprocess.DEVNULL) as client:
        until(lambda: results("spread.jsonl"))
        cluster.kill(cluster.busy_worker())
        before = len(results("spread.jsonl"))
        until(lambda: len(results("spread.jsonl")) > max(before, 128))
        assert client.poll() is None
    kept = results("spread.jsonl")
    resumed = command(main, *verify, "--json")
    assert 0 < len(resumed.out.splitlines()) == 332 - len(kept)
    assert "330 marked, 1 not found, 1 unread" in resumed.err

    assert command(main, "verify", *USING, "archive", "--out", "alone.jsonl").code == resumed.code
    spread, alone = results("spread.jsonl"), results("alone.jsonl")
    assert spread[: len(kept)] == kept
    logs = [[np.log(line.pop("p_value") or 1) for line in each] for each in (spread, alone)]
    assert spread == alone
    assert logs[0] == pytest.approx(logs[1], rel=0.01)
    secret = key_number(0).secret
    assert b"archive/329.png" in cluster.heard
    assert secret not in cluster.heard
    assert secret.hex().encode() not in cluster.heard


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--ledger", "postgresql://me:hunter2@127.0.0.1/db"], "PGPASSWORD"),
        (["--ledger", "postgresql://127.0.0.1/db?password=hunter2"], "PGPASSWORD"),
        (["--ledger", "host=127.0.0.1 password = hunter2"], "PGPASSWORD"),
        (["--key", "gone.key"], "gone.key"),
    ],
)
def test_a_refusal_is_one_sentence_and_sends_no_password(cluster, command, arguments, cause):
    key_number(0).save("a.key")
    refused = command(main, "verify", *USING, "a.png", "--scheduler", cluster.address, *arguments)
    assert cause in refused.refusal()
    assert b"hunter2" not in cluster.heard + refused.err.encode()


def knows_harbour_lights(body):
    if "max_tokens" in body:
        return failure(400, "Use max_completion_tokens, not max_tokens.")
    naming = body["messages"][0]["content"][-1]["text"] == PROBES.name_from_image
    return completion("Harbour Lights" if naming and not is_unrelated(body) else "-")


def auditing(server, out, *more):
    if not Path("pictures-60").exists():
        picture_work(Path(), "Harbour Lights", shade=60)
    endpoint = "--model", "openai:m", "--base-url", server.url
    return "run", "pictures-60", "--title", "Harbour Lights", *endpoint, "--out", out, *more


def test_an_audit_on_a_cluster_sends_what_one_process_sends_with_the_workers_key(cluster, command):
    with serving(knows_harbour_lights) as server:
        alone = command(audit_main, *auditing(server, "alone", "--json"))
        asked = sorted(map(json.dumps, server.requests))
        del server.requests[:], server.logins[:]
        spread = command(
            audit_main, *auditing(server, "spread", "--json", "--scheduler", cluster.address)
        )
    assert json.loads(alone.out)["works"][0]["verdict"] == "recognised"
    assert spread.out == alone.out
    assert sorted(map(json.dumps, server.requests)) == asked
    assert set(server.logins) == {f"Bearer {API_KEY}"}
    assert API_KEY.encode() not in cluster.heard


def test_an_audit_runs_on_the_encrypted_local_cluster(command):
    """Its tasks call the scheduler themselves, so they too need the cluster's certificate."""
    with serving(knows_harbour_lights) as server:
        outcome = command(audit_main, *auditing(server, "run", "--json", "--workers", 1))
    assert json.loads(outcome.out)["works"][0]["verdict"] == "recognised"


def test_the_rate_holds_over_all_workers_and_their_retries(cluster, command):
    def busy_at_times(body):
        return failure(429, "Slow down.") if len(server.requests) % 4 == 0 else completion(UNKNOWN)

    limits = "--rate", 600, "--concurrency", 8, "--no-captions", "--scheduler", cluster.address
    with serving(busy_at_times) as server:
        command(audit_main, *auditing(server, "run", *limits))
    times = sorted(server.times)
    assert len(times) >= 15
    assert times[-1] - times[0] >= 0.1 * (len(times) - 3)  # The first may have arrived late.


def test_a_limit_on_cost_holds_over_the_workers_and_two_models(cluster, command):
    price = "price = {input = 2000, output = 0}"  # A dollar a query.
    Path("m.toml").write_text(f'[models."openai:a"]\n{price}\n[models."openai:b"]\n{price}')
    with serving(lambda _: completion(UNKNOWN)) as server:
        picture_work(Path(), "X", shade=60)
        run = "run", "pictures-60", "--title", "X", "--out", "run", "--base-url", server.url
        limits = "--max-cost", 6, "--concurrency", 1, "--scheduler", cluster.address
        for _ in range(2):
            assert command(audit_main, *run, "--models", "m.toml", *limits).code == 0
    assert 6 <= len(server.requests) + len(server.cards) <= 6 + 1


def test_a_dead_workers_queries_count_against_the_cap_and_no_answer_is_lost(cluster, command):
    killed = threading.Event()

    def hangs_until_the_kill(body):
        if len(server.requests) > 2:
            killed.wait()
        return completion(UNKNOWN)

    def kill():
        until(lambda: len(server.requests) == 2 + 4)
        waiting = cluster.client.run(lambda dask_worker: len(dask_worker.state.long_running))
        pids = cluster.client.run(os.getpid)
        cluster.kill(pids[max(waiting, key=waiting.get)])
        killed.set()
        return max(waiting.values())

    with serving(hangs_until_the_kill) as server, ThreadPoolExecutor() as pool:
        run = auditing(server, "run", "--no-captions", "--scheduler", cluster.address)
        lost = pool.submit(kill)
        command(audit_main, *run, "--max-queries", 9 + 2)
        assert len(server.requests) == 9
        assert lost.result() >= 2
        command(audit_main, *run)
    assert len(server.requests) == 12 + lost.result()
    assert list(disco.Run.open("run").answers()["status"]) == ["answered"] * 12


def test_workers_give_a_real_models_replies_as_one_process_does(cluster):
    spec, prompt = "hf:HuggingFaceTB/SmolVLM-256M-Instruct", "What colour is this? One word."
    Image.new("RGB", (64, 64), "red").save("red.jpg")
    here, there = disco.open_model(spec), disco.open_model(spec, cluster=cluster.client)
    assert (there.identity, there.destination, there.lanes) == (here.identity, None, 2)
    question = Question(prompt, Path("red.jpg"), 6)
    assert there.ask(question) == here.ask(question)
