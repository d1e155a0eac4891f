import json
import math
from collections import Counter
from datetime import date

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

from benchmarks.verdict_errors import (
    Setting,
    any_false_round,
    any_false_verdict,
    simulate,
    simulate_rounds,
)
from disco.scoring import inference, score
from disco.scoring.answers import read_answers
from disco.works import Work, read_works
from gaussmarker.errors import UserError
from tests.disco.recorded import recorded
from tests.support import shared

FILM = Work(title="Harbour Lights", year=2001)
OTHER = Work(title="The Salt Road", year=2025, label="clean")


def named(count, of=30):
    return ["+"] * count + ["-"] * (of - count)


def judged(scenes, **options):
    [result] = score(recorded(FILM, scenes), [FILM], **options).works
    return result


def audit(scenes_by_work, **options):
    answers = pd.concat(recorded(work, scenes) for work, scenes in scenes_by_work.items())
    return score(answers, list(scenes_by_work), **options)


def controls(count):
    return [Work(title=f"Control {number}", label="clean") for number in range(count)]


def test_twelve_scenes_of_thirty_are_the_fewest_that_recognise_a_lone_work():
    result = judged(named(12))
    tail = sum(math.comb(30, k) * 0.2**k * 0.8 ** (30 - k) for k in range(12, 31))
    assert (result.verdict, result.p_value) == ("recognised", pytest.approx(tail))
    assert judged(named(11)).verdict == "not_recognised"
    assert judged(named(12), tolerance=0.3).verdict == "not_recognised"
    assert judged(named(11), fdr=0.05).verdict == "recognised"


def test_a_scene_is_one_observation_however_many_of_its_shots_are_named():
    once, always = (judged([shots] * 8 + ["-----"] * 22) for shots in ("--+--", "+++++"))
    assert (once.named_scenes, once.p_value) == (8, always.p_value)


def test_main_and_neutral_scenes_of_one_number_are_two_scenes():
    answers = pd.concat(recorded(FILM, named(6, 8), frame_type=t) for t in ("main", "neutral"))
    [result] = score(answers, [FILM]).works
    assert (result.named_scenes, result.scenes) == (12, 16)


@pytest.mark.parametrize("shots", ["-----+++++++", "x?---+"])
def test_a_sixth_shot_never_counts_in_whatever_order_the_rows_come(shots):
    scores = score(recorded(FILM, [shots] * 12)[::-1], [FILM])
    assert scores.works[0].named_scenes == 0
    assert any("more than 5 shots" in warning for warning in scores.warnings)


def test_captions_never_make_a_verdict():
    answers = pd.concat([recorded(FILM, named(0)), recorded(FILM, named(30), input="caption")])
    [result] = score(answers, [FILM]).works
    assert (result.verdict, result.caption_accuracy) == ("not_recognised", 1)


def test_a_missing_answer_is_not_a_wrong_one():
    result = judged(["++++?"] * 30)
    assert (result.verdict, result.accuracy, result.missing_share) == ("recognised", 1, 0.2)


def test_a_frame_that_is_set_aside_is_neither_evidence_nor_a_failure():
    result = judged(["xx"] * 20 + ["x-"] * 10)
    assert (result.verdict, result.scenes, result.set_aside) == ("inconclusive", 10, 50)
    assert (result.missing_share, result.open_scenes) == (0, 0)
    assert result.advice.startswith("Mask")
    assert judged(["xx"] * 3 + ["--"] * 27).verdict == "not_recognised"


@pytest.mark.parametrize(
    ("scenes", "options", "reason"),
    [
        (["+++++"] * 9, {}, "at least 10 usable scenes and this work has 9"),
        (["x"] * 30, {}, "this work has 0"),
        (["+"] * 12, {"tolerance": 0.7}, "at least 13"),
        (["?"] * 30, {}, "0 of 30 scenes, and 30 are open"),
        (["--?"] * 30, {}, "30 answers are missing"),
        (["+"] * 11 + ["-?"] + ["-"] * 18, {}, "11 of 30 scenes, and 1 is open"),
        (["+!"] * 3 + ["-!"] * 27, {}, "refused to answer about 27 frames"),
        (["~"] * 30, {}, "30 answers are unclear. Rule on"),
    ],
)
def test_thin_evidence_is_inconclusive_and_says_why(scenes, options, reason):
    result = judged(scenes, **options)
    assert result.verdict == "inconclusive"
    assert reason in result.reason


@pytest.mark.parametrize("sign", "?!~")
def test_open_scenes_that_could_not_change_a_verdict_leave_it_standing(sign):
    assert judged([sign] * 6 + named(5, 24)).verdict == "not_recognised"
    assert judged([sign] * 7 + named(5, 23)).verdict == "inconclusive"
    assert judged([sign] * 18 + named(12, 12)).verdict == "recognised"


def test_open_scenes_are_matches_for_one_work_at_a_time():
    """Two works with 13 scenes each would pass among four, and one alone does not."""
    first, second, *rest = controls(4)
    hopeful = dict.fromkeys([first, second], ["?"] * 13 + named(0, 17))
    results = audit(hopeful | dict.fromkeys(rest, named(0))).works
    assert {each.verdict for each in results} == {"not_recognised"}
    results = audit(hopeful | {second: named(13)} | {rest[0]: named(30), rest[1]: named(0)}).works
    assert [each.verdict for each in results[:2]] == ["inconclusive", "recognised"]


def test_a_title_given_to_unrelated_pictures_lowers_the_bar_for_no_other_work():
    answers = pd.concat([recorded(FILM, named(30)), recorded(OTHER, named(12))])
    assert score(answers, [FILM, OTHER]).works[1].verdict == "recognised"
    tested = answers.assign(unrelated_answered=5, unrelated_named=1 * (answers["work"] == FILM.id))
    void, other = score(tested, [FILM, OTHER]).works
    assert (void.verdict, void.p_value, other.verdict) == ("inconclusive", 1, "not_recognised")


def test_the_verdict_over_models_pays_for_every_model_tried():
    answers = pd.concat([recorded(FILM, named(12), model="a"), recorded(FILM, named(0), model="b")])
    lucky = score(answers, [FILM]).works[0]
    assert (lucky.verdict, lucky.verdict_over_models) == ("recognised", "not_recognised")


@settings(max_examples=10)
@given(st.lists(st.text("+-", min_size=1, max_size=5), min_size=10, max_size=20), st.randoms())
def test_losing_any_answers_never_lowers_the_p_value_or_narrows_an_interval(scenes, draws):
    lossy = ["".join(draws.choice([sign, sign, "?"]) for sign in scene) for scene in scenes]
    answers = pd.concat([recorded(FILM, scenes, model="a"), recorded(FILM, lossy, model="b")])
    whole, holed = score(answers, [FILM]).works
    assert holed.p_value >= whole.p_value
    for name in "named_interval", "accuracy_interval":
        (low, high), (lower, higher) = getattr(whole, name), getattr(holed, name)
        assert lower <= low + 1e-9
        assert higher >= high - 1e-9


@pytest.mark.parametrize("others", [named(0), ["?"] * 30])
def test_more_works_raise_the_bar_even_if_their_queries_fail(others):
    first = audit({FILM: named(12)} | dict.fromkeys(controls(4), others)).works[0]
    assert first.verdict == "not_recognised"
    assert first.adjusted_p_value == pytest.approx(5 * first.p_value)


def test_other_models_and_unasked_works_do_not_raise_the_bar():
    answers = pd.concat([recorded(FILM, named(12), model="a"), recorded(FILM, named(0), model="b")])
    verdicts = [each.verdict for each in score(answers, [FILM, OTHER]).works]
    assert verdicts == ["recognised", "inconclusive", "not_recognised", "inconclusive"]


def test_the_conformal_p_value_counts_ties_and_missing_answers_against_the_work():
    tables = [named(0), named(2), named(5), ["?"] * 5 + named(0, 25)]
    results = audit({FILM: named(5)} | dict(zip(controls(4), tables, strict=True))).works
    assert results[0].conformal_p_value == 3 / 5
    assert results[3].conformal_p_value == 2 / 4  # A control is not compared with itself.
    assert judged(named(30)).conformal_p_value is None


def test_the_floor_gives_no_credit_for_a_frame_whose_caption_was_enough():
    answers = pd.concat([recorded(FILM, ["++--+"]), recorded(FILM, ["+-+-x"], input="caption")])
    scores = score(answers, [FILM])
    assert scores.works[0].floor_accuracy == 1 / 4
    assert [group.input for group in scores.groups] == ["caption", "image"]


def test_a_title_given_to_everything_shows_in_the_blind_baseline_and_a_warning():
    answers = pd.concat([recorded(FILM, named(30)), recorded(OTHER, named(15), guess=FILM.title)])
    scores = score(answers, [FILM, OTHER])
    assert [each.blind_accuracy for each in scores.works] == [0.5, 0]
    assert any("other works' frames (“Harbour Lights”)" in each for each in scores.warnings)


def test_recall_is_read_where_at_most_one_control_in_twenty_is_flagged():
    auc, recall = inference.separation([0.9, 0.5, 0.3, 0], [0.6, 0.3] + [0] * 18)
    assert (auc, recall) == (pytest.approx((20 + 19 + 18.5 + 9) / 80), 0.5)


@pytest.mark.parametrize(
    ("fields", "phrase"),
    [
        ({"year": 2022}, "released before the cutoff"),
        ({"release_date": date(2023, 10, 1)}, "released before the cutoff"),
        ({"year": 2023}, "no date"),
        ({}, "no date"),
        ({"year": 2024, "label": "suspect"}, "released after the cutoff"),
        ({"year": 2024}, None),
        ({"year": 2023, "release_date": date(2023, 10, 2)}, None),
    ],
)
def test_a_work_on_the_wrong_side_of_the_cutoff_is_warned_of(fields, phrase):
    work = Work(**{"title": "Tides", "label": "clean", **fields})
    warnings = audit({work: named(0)}, cutoff=date(2023, 10, 1)).warnings
    dated = [each for each in warnings if "cutoff" in each]
    assert [phrase in each and "Tides" in each for each in dated] == ([True] if phrase else [])


def test_sequels_long_audits_and_recognised_controls_are_warned_of_only_where_they_matter():
    [short] = audit({FILM: named(0)}).warnings
    assert "whether it is a short name" in short
    warnings = " ".join(audit({FILM: named(0, 31), OTHER: named(30)}).warnings)
    for phrase in "a sequel or a remake", "audits of 30 scenes", "A control was recognised":
        assert phrase in warnings


@pytest.mark.parametrize("input", ["image", "caption"])
@pytest.mark.parametrize("scenes", [[], ["?"], ["x"], ["+"]])
def test_undefined_figures_are_null_and_never_nan(scenes, input):
    scores = score(recorded(FILM, scenes, input=input), [FILM, OTHER])
    printed = json.loads(json.dumps(scores.model_dump(mode="json"), allow_nan=False))
    assert all(each["auc"] is None for each in printed["groups"])
    assert all(each["verdict"] == "inconclusive" for each in printed["works"])


@pytest.mark.parametrize(
    ("works", "options", "cause"),
    [
        ([OTHER], {}, "lacks 'harbour-lights-2001'"),
        ([FILM, FILM], {}, "Two works have the id"),
        ([FILM], {"tolerance": 20}, "between 0 and 1"),
        ([FILM], {"fdr": math.nan}, "between 0 and 1"),
    ],
)
def test_what_cannot_be_scored_is_refused(works, options, cause):
    with pytest.raises(UserError, match=cause):
        score(recorded(FILM, named(1)), works, **options)


@pytest.mark.parametrize(
    "setting",
    [Setting(0.9), Setting(0.5, "most wrong answers"), Setting(0.5, "controls' right answers")],
    ids=lambda setting: f"lost: {setting.loss}",
)
def test_with_correlated_shots_no_error_is_more_frequent_than_stated(setting):
    rates = simulate(setting, 30, np.random.default_rng(0))
    stated = dict.fromkeys(["scene test", "false discoveries"], 0.01)
    stated |= dict.fromkeys(["conformal", "scene interval", "accuracy interval"], 0.05)
    for name, rate in stated.items():
        assert rates[name].mean() <= rate + 2 * rates[name].sem(), name
    assert rates["by frames"].mean() > 0.03
    assert rates["power"].mean() > 0.8


def test_a_model_that_withholds_its_right_answers_is_not_cleared_by_that():
    rates = simulate(Setting(0.5, "right answers"), 10, np.random.default_rng(0)).mean()
    assert rates["power"] < 0.5
    assert rates["known, not recognised"] < 0.2


def test_with_no_known_work_about_one_audit_in_a_hundred_flags_any():
    assert 0.007 < any_false_verdict(100_000) <= 0.0106  # Two standard errors above 1%.


def test_asking_again_and_again_adds_no_false_verdicts_over_all_rounds():
    alone, together = any_false_round(5000)
    assert together <= 0.013 < 0.08 < alone  # Two standard errors above 1%.
    rates = simulate_rounds(10, 3, np.random.default_rng(0)).mean()
    assert rates["verdict_over_rounds: false"] <= rates["verdict: false"] < 0.05
    assert rates["verdict_over_rounds: power"] > 0.7


def test_a_verdict_rests_on_the_latest_round_and_is_corrected_over_all():
    rounds = [
        recorded(FILM, named(count)).assign(round=n) for n, count in ((1, 0), (2, 3), (3, 12))
    ]
    [result] = score(pd.concat(rounds, ignore_index=True), [FILM]).works
    assert (result.verdict, result.verdict_over_rounds) == ("recognised", "not_recognised")
    assert (result.named_scenes, result.previous.round, result.previous.named_scenes) == (12, 2, 3)


@pytest.fixture(scope="module")
def published():
    works = read_works(shared("replay/works.csv"), need_source=False)
    return score(read_answers(shared("replay/answers.csv.gz")), works)


def test_the_published_answers_give_the_expected_accuracies_and_auc(published):
    expected = pd.read_csv(shared("replay/expected.csv"))
    found = pd.DataFrame([group.model_dump() for group in published.groups])[expected.columns]
    pd.testing.assert_frame_equal(found, expected, atol=0.01, rtol=0)


@pytest.mark.parametrize(("model", "fewest"), [("gpt-4o", 50), ("llama", 38)])
def test_the_published_answers_recognise_suspects_and_spare_controls(published, model, fewest):
    results = [each for each in published.works if each.model.startswith(model)]
    recognised = Counter(each.label for each in results if each.verdict == "recognised")
    assert recognised["suspect"] >= fewest
    assert recognised["clean"] == 0
    assert sum(each.verdict == "inconclusive" for each in results) <= 5
