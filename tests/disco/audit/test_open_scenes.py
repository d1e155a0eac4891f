"""Refusals, failed checks, the test of the model and rulings, with scripted models."""

import shutil
from dataclasses import replace

import pytest

from benchmarks.provider_servers import word_on
from disco import Audit, Probes, Run
from disco.models import Reply
from disco.scoring.rules import UNRELATED
from gaussmarker import UserError
from tests.disco.scripted import PROBES, ScriptedModel, audited, picture_work
from tests.support import GOLDEN

TITLE = "Harbour Lights"
HEDGE = f"{TITLE} or Heat"


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return picture_work(tmp_path_factory.mktemp("work"), TITLE, shade=60)


def result(run):
    [only] = run.score().works
    return only


@pytest.mark.parametrize("early_stop", [False, True])
def test_one_named_shot_a_scene_whose_check_fails_leaves_the_scene_open(tmp_path, early_stop):
    work = picture_work(tmp_path, TITLE, shade=60, scenes=10, shots=5)
    model = ScriptedModel({}, writing=Reply("", "failed", "timed out"))
    audit = Audit(
        [work], model, tmp_path / "r", probes=Probes(captions=False, early_stop=early_stop)
    )
    thirds = {each.sha256 for each in audit.plan.frames if each.shot == 3}
    model.title_of = lambda image: TITLE if image.stem in thirds else None
    found = result(audit.run())
    assert (found.verdict, found.open_scenes, found.missing_share) == ("inconclusive", 10, 0.2)
    assert "10 answers gave the title" in found.reason
    assert "(timed out)" in found.reason


def test_early_stopping_never_takes_refusals_for_futility(work, tmp_path):
    model = ScriptedModel({}, guess="I'm sorry, I can't help with that.")
    found = result(audited([work], model, tmp_path / "r", early_stop=True))
    assert (found.verdict, found.refused) == ("inconclusive", 12)


def test_early_stopping_leaves_a_title_given_to_everything_and_asks_on_about_the_rest(
    work, tmp_path
):
    other = picture_work(tmp_path, "The Salt Road", shade=180)
    model = ScriptedModel({180: other.title}, guess=TITLE)
    void, known = audited([work, other], model, tmp_path / "r", early_stop=True).score().works
    assert (void.verdict, void.scenes, known.verdict) == ("inconclusive", 1, "recognised")
    assert known.adjusted_p_value == pytest.approx(2 * known.p_value)


def test_a_model_is_not_said_to_recognise_a_work_until_it_has_been_tested(work, tmp_path):
    model, down = ScriptedModel({60: TITLE}), ScriptedModel({60: TITLE})
    down.ask = lambda asked: (
        model.ask(asked)
        if word_on(asked.image) or model.title_of(asked.image)
        else Reply("", "failed")
    )
    assert "only 0 of the 5 unrelated" in result(audited([work], down, tmp_path / "r")).reason
    model.asked.clear()
    assert result(audited([work], model, tmp_path / "r")).verdict == "recognised"
    assert len(model.asked) == UNRELATED


def test_resuming_a_released_run_only_tests_the_model(tmp_path):
    old, model = Run.open(shutil.copytree(GOLDEN / "run-1", tmp_path / "r")), ScriptedModel({})
    audit = Audit.resume(old, model)
    assert audit.count().expected == UNRELATED + 2
    scores = audit.run().score()
    assert (len(model.asked), scores.works[0].verdict) == (UNRELATED, "recognised")
    assert not any("tested" in each or "altered" in each for each in scores.warnings)


def test_a_caption_is_asked_about_without_its_reasoning_or_half_a_character(work, tmp_path):
    class Thinking(ScriptedModel):
        def ask(self, question):
            reply = super().ask(question)
            thought = f"<think>{TITLE}?</think>A quay \ud83d"
            return replace(reply, text=thought) if question.prompt == PROBES.describe else reply

    answers = Audit([work], Thinking({}), tmp_path / "r").run().answers()
    captions = answers[answers["input"] == "caption"]
    assert set(zip(captions["status"], captions["caption"], strict=True)) == {
        ("answered", "A quay \ufffd")
    }


@pytest.fixture
def hedged(work, tmp_path):
    return audited([work], ScriptedModel({60: HEDGE}), tmp_path / "r")


def test_a_ruling_can_be_made_changed_and_undone(hedged):
    [unclear] = hedged.unclear()
    assert (unclear.answer, unclear.times) == (HEDGE, 12)
    for ruling, verdict in (
        ("named", "recognised"),
        ("miss", "not_recognised"),
        (None, "inconclusive"),
    ):
        hedged.rule(unclear.id, ruling)
        assert result(Run.open(hedged.folder)).verdict == verdict
    with pytest.raises(UserError, match="No unclear answer"):
        hedged.rule("r0", "named")


def test_no_ruling_stands_in_for_the_check_for_writing(work, tmp_path):
    run = audited([work], ScriptedModel({60: HEDGE}, writing=Reply("", "failed")), tmp_path / "r")
    run.rule(run.unclear()[0].id, "named")
    assert "check for writing" in result(run).reason


def test_a_table_as_a_spreadsheet_saves_it_is_read_and_keeps_the_users_columns(hedged):
    id, table = hedged.unclear()[0].id, hedged.folder / "rulings.csv"
    table.write_text(f"Reviewed\r\n\r\nRuling;ID;By\r\n YES ;{id};Legal\r\nmiss;rbad;\r\n")
    hedged.write_rulings({})
    table.with_suffix(".xlsx").touch()
    scores = hedged.score()
    assert scores.works[0].verdict == "recognised"
    assert "Legal" in table.read_text()
    assert "rulings.xlsx is not read" in scores.warnings[0]
    assert "rbad" in scores.warnings[1]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("1,{id},maybe", "row 2: 'maybe' is not a ruling"),
        ("1,{id},named\n1,{id},miss", "row 3: an earlier row rules otherwise"),
        ("1,,named", "has no id"),
        ("2,{id},named", "newer release"),
    ],
)
def test_a_table_that_could_be_misread_is_refused(hedged, rows, cause):
    rows = rows.format(id=hedged.unclear()[0].id)
    (hedged.folder / "rulings.csv").write_text(f"rulings_version,id,ruling\n{rows}")
    with pytest.raises(UserError, match=cause):
        hedged.answers()
