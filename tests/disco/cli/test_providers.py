"""Presets, the models file and money, against stand-ins that keep their own bills."""

import json
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path

import pytest

import disco
from benchmarks import provider_servers as servers
from benchmarks.provider_servers import DIALECTS, KEY, StandIn
from disco.cli import main
from disco.models import PROVIDERS, Provider, Question
from gaussmarker import UserError
from tests.disco.endpoint import completion, serving
from tests.disco.scripted import PROBES, UNKNOWN, ScriptedModel, picture_work

WORKS, SCENES = 2, 10
SECRET = "sk-0123456789abcdef"


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return servers.catalogue(tmp_path_factory.mktemp("works"), WORKS, SCENES, scale=2)


@pytest.fixture
def run(command, table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for provider in PROVIDERS.values():
        monkeypatch.delenv(provider.key_variable, raising=False)
        monkeypatch.delenv(provider.url_variable or "NONE", raising=False)
    monkeypatch.setenv("STAND_IN_KEY", KEY)
    return partial(command, main, "run", table, "--out", "run", "--json")


def logged(folder="run"):
    paths = Path(folder).glob("**/queries.jsonl")
    return [json.loads(line) for path in paths for line in path.read_text().splitlines()]


@pytest.mark.parametrize("name", PROVIDERS)
def test_a_preset_sends_its_own_key_and_tallies_as_its_server_does(run, monkeypatch, name):
    monkeypatch.setenv(PROVIDERS[name].key_variable, KEY)
    with servers.serving(StandIn(name)) as server:
        url = server.url.removesuffix(PROVIDERS[name].path)
        given = "--model", server.spec, "--base-url", url
        assert run(*given, "--max-queries", 6).code == 0
        spent = json.loads(run(*given, "--dry-run").out)["spent"]
    assert spent == {
        "replies": 6,
        "input_tokens": server.input_tokens,
        "output_tokens": server.output_tokens,
        "dollars": pytest.approx(server.dollars),
        "unpriced": 6 if name == "ollama" else 0,
    }
    served = logged()[0]["reply"]["served"]
    assert served["request_id"].startswith("header" if DIALECTS[name].id_header else "body")
    assert served["provider"] == ("Acme Cloud" if name == "openrouter" else "")


def test_a_limit_on_cost_holds_over_models_and_resumes_and_buys_titles_first(run):
    with ExitStack() as stack:
        two = [stack.enter_context(servers.serving(StandIn(n))) for n in ("openai", "anthropic")]
        given = "--models", servers.models_file(Path("models.toml"), two), "--concurrency", 2
        for limit in 0.005, 0.005, 0.02:
            ran = run(*given, "--max-cost", limit)
            in_flight = sum(2 * each.dearest for each in two)
            assert limit <= sum(each.dollars for each in two) <= limit + in_flight
    assert "raise --max-cost" in ran.err
    assert {max(each.paid.values()) for each in two} == {1}
    assert PROBES.describe not in {line["prompt"] for line in logged()}


def test_the_estimate_is_near_the_bill_after_ten_queries(run):
    with servers.serving(StandIn("gemini")) as server:
        given = "--models", servers.models_file(Path("models.toml"), [server])
        run(*given, "--max-queries", 10)
        plan = json.loads(run(*given, "--dry-run").out)
        run(*given)
    assert plan["spent"]["dollars"] + plan["cost"] == pytest.approx(server.dollars, rel=0.25)


def test_an_unknown_price_is_said_and_allows_no_limit_until_the_user_gives_one(run):
    with serving(lambda _: completion(UNKNOWN)) as server:
        given = "--model", "openai:my-vlm", "--base-url", server.url
        assert json.loads(run(*given, "--dry-run").out)["cost"] is None
        assert "price of my-vlm is not known" in run(*given, "--max-cost", 1).refusal()
        assert "cost that is not known" in run(*given, "--max-queries", 3).err
        Path("m.toml").write_text('[models."openai:my-vlm"]\nprice = {input = 2000, output = 0}')
        ran = run(*given, "--models", "m.toml", "--max-cost", 6, "--concurrency", 1)
    assert (len(server.requests), len(server.cards)) == (2, 4)
    assert "cost $6.00" in ran.err


def test_a_limit_on_cost_stops_a_server_that_counts_no_tokens(run):
    with serving(lambda _: completion("Up", prompt_tokens=None)) as server:
        ran = run("--model", "openai:gpt-4o", "--base-url", server.url, "--max-cost", 1)
    assert (ran.code, len(server.requests)) == (2, 1)
    assert "--max-queries" in ran.err


def test_a_cap_goes_across_the_works_and_leaves_unfinished_ones_inconclusive(tmp_path):
    knows = {60: "Harbour Lights", 120: "The Salt Road"}
    works = [picture_work(tmp_path, name, shade=shade, shots=3) for shade, name in knows.items()]
    works.append(picture_work(tmp_path, "Night Ward", shade=180, shots=3))
    model, reports = ScriptedModel(knows), []
    model.concurrent = False
    group = disco.AuditGroup(works, [model], tmp_path / "run")
    # In each of nine scenes: two namings with their checks, and three misses. Then the model's tests.
    [result] = group.run(max_queries=9 * (2 * 2 + 3) + 5 + 2, progress=reports.append)
    scores = {each.title: each for each in result.run.score().works}
    assert [scores[name].named_scenes for name in knows.values()] == [9, 9]
    assert {scores[name].verdict for name in knows.values()} == {"recognised"}
    assert reports[-1].queries == len(model.asked) + 2
    [begun] = disco.AuditGroup(works, [model], tmp_path / "begun").run(max_queries=15)
    assert {each.verdict for each in begun.run.score().works} == {"inconclusive"}


def test_a_models_file_gives_each_its_settings_and_no_key_goes_astray(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", SECRET)
    monkeypatch.setenv("OPENAI_ORG_ID", "org-ours")
    with serving(lambda _: completion("Up")) as routed, serving(lambda _: completion("Up")) as own:
        Path("m.toml").write_text(
            f"""\ufeff[models.routed]
            model = "openrouter:acme/vl"
            base_url = "{routed.url}"
            key_variable = "STAND_IN_KEY"
            reasoning_effort = "high"
            max_tokens = 4000
            extra_body.provider.order = ["acme"]
            headers.X-Title = "Audit"
            header_variables.Gateway-Auth = "STAND_IN_KEY"
            [models.own]
            model = "openai:vl"
            base_url = "{own.url}"
            """.replace("\n", "\r\n")
        )
        options = "--reasoning-effort", "low", "--max-tokens", 200, "--no-captions"
        ran = run("--models", "m.toml", *options)
    assert (ran.code, ran.err.count("keeps its models file's max_tokens of 4000")) == (0, 1)
    body, headers = routed.requests[0], routed.headers[0]
    assert body["provider"] == {"data_collection": "deny", "order": ["acme"]}
    assert (body["reasoning"], body["max_tokens"]) == ({"effort": "high"}, 4000)
    assert (headers["x-title"], headers["gateway-auth"]) == ("Audit", KEY)
    assert own.requests[0]["reasoning_effort"] == "low"
    for sent in map(str, (headers, own.headers[0])):
        assert SECRET not in sent
        assert "org-ours" not in sent
    assert not any(KEY in path.read_text() for path in Path("run").glob("*/*.json*"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("reasoning_efort = 'low'", "models.b.reasoning_efort; write reasoning_effort"),
        ("price = {input = 1, ouput = 2}", "write output"),
        ("price = {input = 1}", "price.output"),
        ("rate = 0", "rate"),
        (f"api_key = '{SECRET}'", "seems to hold a key in models.b.api_key"),
        (f"key_variable = '{SECRET}'", "seems to hold a key"),
        (f"headers.Authorization = 'Bearer {SECRET}'", "seems to hold a key"),
        ("key_variable = 'my key'", "name of an environment variable"),
        ("key_variable = 'NOT_SET'", "NOT_SET holds none"),
        ("", "ANTHROPIC_API_KEY holds none"),
        ("reasoning_effort = 'low'", "would ignore a reasoning effort"),
        ("json_schema = true", "would ignore a JSON schema"),
        ("extra_body.model = 'other'", "sets model"),
        ("[model.c]", "write models"),
        ("rate = ", "is not TOML"),
    ],
)
def test_a_wrong_setting_is_refused_before_any_query_to_any_model(run, line, cause):
    with serving(lambda _: completion("Up")) as server:
        entry = f"base_url = '{server.url}'\nmodel = "
        Path("m.toml").write_text(
            f"[models.a]\n{entry}'openai:a'\n[models.b]\n{entry}'anthropic:b'\n{line}"
        )
        refusal = run("--models", "m.toml").refusal()
    assert cause in refusal
    assert SECRET not in refusal
    assert not server.requests


@pytest.mark.parametrize(
    ("version", "cause"), [("'1'", None), ("2", "upgrade"), ("'one'", "write version = 1")]
)
def test_a_models_files_version_is_read_or_refused_with_the_true_cause(tmp_path, version, cause):
    (tmp_path / "m.toml").write_text(f"version = {version}\n[models.a]\nmodel = 'openai:a'")
    with pytest.raises(UserError, match=cause) if cause else nullcontext():
        assert list(disco.read_models(tmp_path / "m.toml")) == ["a"]


def test_one_address_is_not_given_the_keys_of_two_providers(run):
    with serving(lambda _: completion("Up")) as server:
        given = "--model", "openai:a", "--model", "gemini:b", "--base-url", server.url
        assert "gemini or openai" in run(*given).refusal()


def test_a_local_server_that_passes_frames_on_needs_consent(run):
    with serving(lambda _: completion("Up")) as server:
        ran = run("--model", "ollama:qwen3-vl:235b-cloud", "--base-url", server.url)
    assert (ran.code, server.requests) == (2, [])
    assert "go to the cloud of ollama" in ran.err


def test_a_group_resumes_from_its_folder_alone(table, tmp_path):
    models = [ScriptedModel({}, name=name) for name in "ab"]
    probes = disco.Probes(captions=False)
    disco.AuditGroup(disco.read_works(table), models, tmp_path, probes=probes).run(max_queries=11)
    group = disco.AuditGroup.resume(tmp_path, models)
    asked = sum(len(each.asked) for each in models)
    assert asked + sum(len(each.cards) for each in models) == 11
    assert sum(each.queries.expected - 2 for each in group.estimate()) == 2 * WORKS * SCENES - asked
    assert [each.error for each in group.run()] == [None, None]
    assert [len(each.asked) for each in models] == [WORKS * SCENES] * 2


def test_a_provider_can_be_added_to_the_registry(monkeypatch):
    monkeypatch.setenv("ACME_KEY", KEY)
    with serving(lambda _: completion("Up")) as server:
        monkeypatch.setitem(PROVIDERS, "acme", Provider(server.url, "ACME_KEY"))
        assert disco.open_model("acme:vl").ask(Question("Hello?", None, 8)).text == "Up"
    assert server.logins == [f"Bearer {KEY}"]
