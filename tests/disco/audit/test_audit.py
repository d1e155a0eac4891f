import shutil
import time
from collections import Counter
from dataclasses import replace

import pytest
from filelock import FileLock

from disco import Audit, Probes, Run, Work
from disco.models import Reply
from disco.runs.manifest import RunManifest
from disco.scoring.rules import UNRELATED
from gaussmarker import UserError
from tests.disco.scripted import ScriptedModel, picture_work, scripted_run
from tests.support import GOLDEN

TITLE = "Harbour Lights"


@pytest.fixture
def work(tmp_path):
    return picture_work(tmp_path, TITLE, shade=60)


@pytest.fixture
def audit(work, tmp_path):
    return lambda model, **options: Audit([work], model, tmp_path / "run", **options)


def statuses(run, kind):
    answers = run.answers()
    return set(answers[answers["input"] == kind]["status"])


def verdicts(run):
    return {work.title: work.verdict for work in run.score().works}


def test_a_moved_run_is_scored_again_without_the_model_or_the_sources(tmp_path):
    scripted_run(tmp_path / "old")
    shutil.move(tmp_path / "old/run", tmp_path / "moved")
    shutil.rmtree(tmp_path / "old")
    expected = {TITLE: "recognised", "The Salt Road": "not_recognised"}
    assert verdicts(Run.open(tmp_path / "moved")) == expected


def test_a_version_1_run_still_opens_whole():
    run = Run.open(GOLDEN / "run-1")
    assert verdicts(run) == {TITLE: "recognised"}
    assert statuses(run, "image") == statuses(run, "caption") == {"answered"}


def test_a_version_1_run_that_stopped_early_or_used_other_probes_is_replayed_alike():
    """Which frames and options were asked follows from rules that are part of the format."""
    run = Run.open(GOLDEN / "run-1-probes")
    scores = run.score()
    assert set(run.answers()["status"]) == {"answered", "skipped"}
    assert run.measures()["value"].isna().sum() == 2 * len(run.frames)  # The image's entropies.
    assert [each.verdict for each in scores.works if each.planned_scenes] == [
        "recognised",
        "not_recognised",
    ]
    assert [each.gain for each in scores.gains] == [1, 0]


@pytest.mark.parametrize(("knows", "more"), [({}, 0), ({60: TITLE}, 12 + UNRELATED)])
def test_the_count_in_advance_bounds_what_gets_asked(audit, knows, more):
    model = ScriptedModel(knows)
    count = audit(model).count()
    assert not model.asked
    audit(model).run()
    assert len(model.asked) + len(model.cards) == count.expected + more <= count.at_most
    assert audit(model).count().at_most == 0


def test_a_capped_run_stops_at_the_cap_and_goes_on_from_there(audit):
    model = ScriptedModel({60: TITLE})
    assert verdicts(audit(model).run(max_queries=7)) == {TITLE: "inconclusive"}
    assert (len(model.asked), len(model.cards)) == (5, 2)
    assert verdicts(audit(model).run()) == {TITLE: "recognised"}
    assert len(model.asked) == len(set(model.asked)) == 48 + UNRELATED


def test_a_log_cut_at_any_byte_loses_only_what_was_cut(audit, tmp_path):
    expected = audit(ScriptedModel({60: TITLE})).run().answers().drop(columns="time")
    log = tmp_path / "run/queries.jsonl"
    whole = log.read_bytes()
    for length in [0, 1, whole.index(b"\n") - 1, whole.index(b"\n") + 1, len(whole) // 2]:
        log.write_bytes(whole[:length])
        model = ScriptedModel({60: TITLE})
        audit(model).run()
        assert len(model.asked) == 48 + UNRELATED - max(0, whole[:length].count(b"\n") - 1)
        assert Run.open(tmp_path / "run").answers().drop(columns="time").equals(expected)


def test_whatever_changes_an_answer_is_asked_anew(audit):
    audit(ScriptedModel({})).run()
    retrained = ScriptedModel({})
    retrained.identity["weights"] = "other"
    assert audit(retrained).count().expected == 36 + 2
    assert audit(ScriptedModel({}), probes=Probes(max_tokens=9)).count().expected == 36 + 2
    assert (
        audit(ScriptedModel({}), probes=Probes(name_from_image="Film?")).count().expected == 12 + 2
    )


def test_one_run_holds_several_models(audit):
    audit(ScriptedModel({60: TITLE}, name="a")).run()
    works = audit(ScriptedModel({}, name="b")).run().score().works
    assert {w.model: w.verdict for w in works} == {"a": "recognised", "b": "not_recognised"}


def test_a_second_try_with_other_settings_does_not_hide_the_first(audit):
    audit(ScriptedModel({})).run()
    audit(ScriptedModel({60: TITLE}), probes=Probes(max_tokens=9)).run()
    works = audit(ScriptedModel({}), probes=Probes(captions=False)).run().score().works
    assert [(w.model, w.verdict) for w in works] == [
        ("scripted", "not_recognised"),
        ("scripted (2)", "recognised"),
    ]


def test_mending_a_title_asks_only_for_the_checks_that_it_makes_necessary(work, tmp_path):
    model, probes = ScriptedModel({60: TITLE}), Probes(captions=False)
    Audit(
        [Work(title="Harbor Lihgts", source=work.source)], model, tmp_path / "r", probes=probes
    ).run()
    assert verdicts(Audit([work], model, tmp_path / "r", probes=probes).run()) == {
        TITLE: "recognised"
    }
    shown = [each for each in model.asked if each.image]
    assert len(shown) == len(set(shown)) == 24 + UNRELATED


def test_a_scene_with_main_and_neutral_shots_counts_once(tmp_path):
    work = picture_work(tmp_path, TITLE, shade=60, shots=2)
    table = work.source / "frames.csv"
    table.write_text(table.read_text().replace(",2,main", ",2,neutral"))
    assert Audit([work], ScriptedModel({}), tmp_path / "r").run().score().works[0].scenes == 12


def test_a_run_cannot_lie_among_its_own_frames(work):
    with pytest.raises(UserError, match="elsewhere"):
        Audit([work], ScriptedModel({}), work.source / "run")


def test_a_frame_that_shows_the_title_is_no_evidence(audit):
    run = audit(ScriptedModel({60: TITLE}, writing="HARBOUR LIGHTS\nreel 2")).run()
    assert statuses(run, "image") == {"set_aside"}
    assert verdicts(run) == {TITLE: "inconclusive"}


def test_a_named_frame_that_could_not_be_checked_for_writing_is_missing(audit):
    run = audit(ScriptedModel({60: TITLE}, writing=Reply("", "failed"))).run()
    assert statuses(run, "image") == {"missing"}


def test_a_caption_that_holds_the_title_never_reaches_the_model(audit, work):
    table = work.source / "frames.csv"
    header, *rows = table.read_text().splitlines()
    table.write_text("\n".join([f"{header},caption", *(f"{r},A still of {TITLE}" for r in rows)]))
    model = ScriptedModel({})
    assert statuses(audit(model).run(), "caption") == {"set_aside"}
    assert len(model.asked) == 12
    assert not any(TITLE in question.prompt for question in model.asked)


def test_equal_questions_are_asked_once_even_side_by_side(audit):
    class OneCaption(ScriptedModel):
        def ask(self, question):
            return replace(super().ask(question), text="Colours.")

    model = OneCaption({})
    audit(model).run(concurrency=8)
    assert sum(question.image is None for question in model.asked) == 1


def test_frames_leave_this_machine_only_when_allowed(audit):
    model = ScriptedModel({})
    model.destination = "elsewhere"
    with pytest.raises(UserError, match="Nothing was sent to elsewhere"):
        audit(model).run()
    assert not model.asked
    audit(model).run(allow_sending=True)
    assert model.asked


def test_a_bad_source_is_reported_before_any_work_is_done(work, tmp_path):
    (tmp_path / "film.mp4").write_text("no video")
    with pytest.raises(UserError, match=r"film\.mp4"):
        Audit(
            [work, Work(title="B", source=tmp_path / "film.mp4")], ScriptedModel({}), tmp_path / "r"
        )
    assert not (tmp_path / "r").exists()


def test_another_audits_folder_is_refused(audit, tmp_path):
    audit(ScriptedModel({})).run()
    with pytest.raises(UserError, match="other works"):
        Audit([picture_work(tmp_path, "B", shade=9)], ScriptedModel({}), tmp_path / "run")


def test_two_audits_cannot_share_a_folder(audit, tmp_path):
    prepared = audit(ScriptedModel({}))
    with FileLock(tmp_path / "run/.lock"), pytest.raises(UserError, match="Another audit"):
        prepared.run()


@pytest.mark.parametrize(
    ("transcript", "status"),
    [("The Art of the Art of", "answered"), (f"{TITLE} and", "set_aside"), ("", "missing")],
)
def test_a_transcript_that_runs_on_is_a_check_and_an_empty_one_is_none(audit, transcript, status):
    model = ScriptedModel({60: TITLE}, writing=Reply(transcript, "cut_off"))
    assert statuses(audit(model).run(), "image") == {status}


def test_one_picture_under_many_scene_numbers_is_one_scene(audit, work):
    for scene in range(2, 13):
        shutil.copy(work.source / "1-1.png", work.source / f"{scene}-1.png")
    [score] = audit(ScriptedModel({60: TITLE})).run().score().works
    assert (score.scenes, score.verdict) == (1, "inconclusive")


def test_frames_that_are_removed_after_their_answers_are_owned_up_to(audit, work):
    model = ScriptedModel({60: TITLE})
    assert not any("removed" in each for each in audit(model).run().score().warnings)
    (work.source / "1-1.png").unlink()
    assert audit(model).run().score().warnings[0].startswith("Frames were removed")


class SpreadScript(ScriptedModel):
    """Its batches overlap, as those of a cluster's workers do."""

    lanes = 3

    def ask_all(self, questions):
        time.sleep(0.01)
        return [self.ask(each) for each in questions]


def test_batches_asked_at_once_leave_no_question_out_and_ask_none_twice(tmp_path):
    first = picture_work(tmp_path, "The Salt Road", shade=60, scenes=4)
    works = [first, Work(title="Harbour Lights", source=first.source)]  # They share each question.
    alone, spread = ScriptedModel({60: "Harbour Lights"}), SpreadScript({60: "Harbour Lights"})
    for model in alone, spread:
        Audit(works, model, tmp_path / "run").run()
        (tmp_path / "run/queries.jsonl").unlink()
    assert Counter(spread.asked) == Counter(alone.asked)


def test_a_renamed_model_is_one_model_even_where_an_earlier_release_listed_it_twice(audit):
    model = ScriptedModel({60: TITLE})
    audit(model).run(max_queries=5)
    model.name = "renamed"
    folder = audit(model).run().folder
    manifest = RunManifest.load(folder)
    assert list(manifest.models) == ["renamed"]
    manifest.models = {"scripted": manifest.models["renamed"], **manifest.models}
    manifest.save(folder)
    assert [each.model for each in Run.open(folder).score().works] == ["renamed"]
