import json

import pytest

from disco import Audit, Probes, Run, read_answers, read_works, score, write_report
from disco.cli import main
from disco.models import Reply
from disco.scoring.rules import UNRELATED
from disco.scoring.stopping import anytime_p_value
from gaussmarker import UserError
from tests.disco.endpoint import completion, is_unrelated, serving
from tests.disco.scripted import PROBES, ScriptedModel, picture_work

KNOWN, UNKNOWN = "Harbour Lights", "The Salt Road"
EARLY = Probes(early_stop=True, captions=False)


@pytest.fixture
def works(tmp_path):
    shades = {KNOWN: 60, UNKNOWN: 180}
    return [picture_work(tmp_path, t, shade=s, scenes=30, shots=3) for t, s in shades.items()]


def test_an_audit_leaves_a_scene_at_its_first_match_and_a_work_once_decided(works, tmp_path):
    model = ScriptedModel({60: KNOWN})
    audit = Audit(works, model, tmp_path / "run", probes=EARLY)
    known, unknown = audit.run().score().works
    assert (known.verdict, unknown.verdict) == ("recognised", "not_recognised")
    assert known.frames == known.scenes == known.named_scenes < 10
    assert unknown.frames == 3 * unknown.scenes < 30
    assert known.planned_scenes == 30
    assert known.named_interval is None
    assert known.p_value == anytime_p_value([True] * known.scenes, 30) > 0.2**known.scenes
    assert len(model.asked) == 2 * known.frames + unknown.frames + UNRELATED
    assert audit.count().at_most == 0


def test_a_capped_audit_goes_on_to_the_same_end(works, tmp_path):
    whole, broken = ScriptedModel({60: KNOWN}), ScriptedModel({60: KNOWN})
    expected = Audit(works, whole, tmp_path / "whole", probes=EARLY).run().score()
    audit = Audit(works, broken, tmp_path / "broken", probes=EARLY)
    assert {each.verdict for each in audit.run(max_queries=4).score().works} == {"inconclusive"}
    assert audit.run().score() == expected
    assert len(broken.asked) == len(whole.asked)


def test_failures_are_never_taken_for_futility(works, tmp_path):
    model = ScriptedModel({})
    model.ask = lambda _: Reply("", "filtered")
    for each in Audit(works, model, tmp_path / "run", probes=EARLY).run().score().works:
        assert (each.verdict, each.scenes) == ("inconclusive", 30)


def test_exported_answers_are_scored_alike_and_refused_without_their_order(works, tmp_path):
    run = Audit(works, ScriptedModel({60: KNOWN}), tmp_path / "run", probes=EARLY).run()
    page = write_report(run, tmp_path / "r.html")[0].read_text()
    assert "asked, out of 30" in page
    answers = read_answers(tmp_path / "r.answers.csv")
    listed = read_works(tmp_path / "r.works.csv", need_source=False)
    assert score(answers, listed).works == run.score().works
    asked = answers[answers["status"] != "skipped"]
    for tampered in answers.drop(columns="turn"), asked, answers.assign(turn=1):
        with pytest.raises(UserError, match="stopped early"):
            score(tampered, listed)


def test_the_command_stops_early_and_a_whole_audit_then_repeats_no_query(works, tmp_path, command):
    def knows(body):
        naming = body["messages"][0]["content"][-1]["text"] == PROBES.name_from_image
        return completion(KNOWN if naming and not is_unrelated(body) else "-")

    with serving(knows) as server:
        run = "run", works[0].source, "--title", KNOWN, "--out", tmp_path / "run", "--json"
        run += "--model", "openai:m", "--base-url", server.url
        early = json.loads(command(main, *run, "--early-stop").out)["works"][0]
        assert early["verdict"] == "recognised"
        assert len(server.requests) - UNRELATED == 2 * early["scenes"] <= 10
        assert "one or the other" in command(main, *run, "--early-stop", "--reword").err
        command(main, *run, "--no-captions")
        assert len(server.requests) == 2 * 90 + UNRELATED
    assert list(Run.open(tmp_path / "run").models) == ["m", "m (2)"]
