import json
import math
import re
from collections import Counter

import numpy as np
import pytest
import torch
from PIL import Image

from disco import Audit, Run, Work, open_model, write_report
from disco.cli import main
from disco.models import Question, Reply
from disco.models.decoding import renyi_entropy
from disco.probes.baselines import is_chosen, lowest_mean
from disco.probes.statistics import blind_scores
from disco.scoring import inference
from gaussmarker import ModelError, UserError
from tests.disco.endpoint import completion, failure, serving
from tests.disco.scripted import KNOWN, PROBES, SHADES, TITLES, ScriptedModel, audited, catalogue


class Subtle(ScriptedModel):
    """Never says a title that it knows, but leans to it. It likes late titles on any frame."""

    def ask(self, question):
        known = self.title_of(question.image) if question.image else None
        self.asked.append(question)
        if question.options:
            liking = [TITLES.index(title) + (title == known) - 20 for title in question.options]
            return Reply("", log_probs=tuple(liking))
        if question.logits:
            doubt = 1.0 if known else 2.0
            return Reply("Blotches.", log_probs=(-0.1, -doubt), entropies=(0.2, doubt))
        chosen = re.search(rf"([A-D])\. {known}", question.prompt)
        return Reply(f"Answer: {chosen[1]}" if chosen else "A")


@pytest.fixture
def works(tmp_path):
    return catalogue(tmp_path)


def test_each_probe_finds_its_own_trace_where_naming_finds_none(works, tmp_path):
    run = audited(works, Subtle(KNOWN), tmp_path / "run", extra=("choice", "logits", "gain"))
    scores = Run.open(run.folder).score()
    aucs = {each.method: each.auc for each in scores.methods}
    blind = {"naming": 0.5, "guesses": 0.5}
    assert aucs == blind | dict.fromkeys(["choice", "gain", "min_k", "max_renyi_description"], 1)
    # The liking for a title cancels, and a model that always says A is right one time in four.
    assert {each.work: (each.gain, each.p_value) for each in scores.gains} == {
        work.id: (1, 1 / 5) if work.label == "suspect" else (0, 1) for work in works
    }
    assert next(each for each in scores.methods if each.method == "choice").clean_score == 0.25
    assert "Likelihood gain" in write_report(run, tmp_path / "r.html")[0].read_text()


def test_titles_that_suit_their_own_frames_untaught_are_not_flagged_by_the_gain(works, tmp_path):
    suited = Subtle(dict(zip(SHADES, TITLES, strict=True)))
    gains = audited(works, suited, tmp_path / "run", extra=("gain",)).score().gains
    assert [(each.gain, each.p_value) for each in gains] == [(1, 1)] * len(works)


def test_the_right_option_takes_each_place_equally_among_distinct_wrong_ones(works, tmp_path):
    model = Subtle({})
    decoys = "One", "the amber affair", "Two", "Three"
    audited(works[:1], model, tmp_path / "run", extra=("choice",), decoys=decoys)
    listed = [
        re.findall(r"[A-D]\. (.*)", each.prompt) for each in model.asked if "\n" in each.prompt
    ]
    assert all(set(titles) == {"One", "Two", "Three", TITLES[0]} for titles in listed)
    assert Counter(titles.index(TITLES[0]) for titles in listed) == dict.fromkeys(range(4), 1)


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("A", True),
        ("**A**", True),
        ("(A) Frozen", True),
        ("The answer is A.", True),
        ("Answer: A", True),
        ("Frozen", True),
        ("B. Frozen", False),
        ("A film about snow", False),
        ("It is A Quiet Place", False),
        ("A-ha", False),
    ],
)
def test_a_choice_is_read_from_its_letter_or_its_title(reply, chosen):
    assert is_chosen(Work(title="Frozen"), 0, reply) is chosen


@pytest.mark.parametrize(
    ("probe", "cause"), [("choice", "--decoy"), ("gain", "controls"), ("statistics", "5 suspects")]
)
def test_a_probe_that_needs_more_works_is_refused_and_spoils_no_run(works, tmp_path, probe, cause):
    model = Subtle({})
    before = audited(works[:1], model, tmp_path / "run").score()
    with pytest.raises(UserError, match=cause):
        audited(works[:1], model, tmp_path / "run", extra=(probe,))
    assert Run.open(tmp_path / "run").score() == before


def test_the_entropy_and_the_lowest_share_follow_their_definitions():
    assert renyi_entropy(torch.zeros(7)).item() == pytest.approx(math.log(7))
    expected = 2 * math.log(0.9**0.5 + 0.1**0.5)
    assert renyi_entropy(torch.tensor([0.9, 0.1]).log() + 3).item() == pytest.approx(expected)
    assert lowest_mean(range(20, 0, -1), 10) == 1.5
    assert lowest_mean([3, 5], 10) == 3


def with_log_probs(body):
    status, reply = completion("Blotches.")
    if body.get("logprobs"):
        top = [{"token": "x", "logprob": math.log(p), "bytes": None} for p in (0.5, 0.25)]
        reply["choices"][0]["logprobs"] = {"content": [top[0] | {"top_logprobs": top}]}
    return status, reply


def test_an_endpoints_log_probabilities_are_used(tmp_path):
    with serving(with_log_probs) as server:
        reply = open_model("openai:m", base_url=server.url).ask(Question("?", None, 9, logits=True))
    assert reply.log_probs == (math.log(0.5),)
    assert reply.entropies == pytest.approx([2 * math.log(0.5**0.5 + 1)])


@pytest.mark.parametrize(
    ("probe", "respond", "cause"),
    [
        ("logits", lambda _: completion("Blotches."), "no log-probabilities"),
        (
            "logits",
            lambda body: (
                failure(400, "logprobs: unknown") if "logprobs" in body else completion("x")
            ),
            "no log-probabilities",
        ),
        ("gain", with_log_probs, "cannot weigh"),
    ],
)
def test_an_endpoint_without_logits_is_refused_at_once(works, tmp_path, probe, respond, cause):
    with serving(respond) as server, pytest.raises(ModelError, match=cause):
        audited(
            works, open_model("openai:m", base_url=server.url), tmp_path / "run", extra=(probe,)
        )
    assert len(server.requests) <= 4


@pytest.mark.parametrize(("gap", "low", "high"), [(0, 0.2, 0.8), (60, 0.95, 1)])
def test_frame_statistics_tell_labels_apart_only_if_the_sets_look_different(
    tmp_path, gap, low, high
):
    draws, labels, frames = np.random.default_rng(0), [True, False] * 20, []
    for work, label in enumerate(labels):  # Each work has a tint of its own to be memorised.
        tint = draws.integers(60, size=3) + gap * label
        frames.append([tmp_path / f"{work}-{n}.jpg" for n in range(3)])
        for path in frames[-1]:
            Image.fromarray((tint + draws.integers(90, size=(16, 16, 3))).astype("u1")).save(path)
    scores = np.mean(blind_scores(frames, labels), axis=1)
    assert low <= inference.separation(list(scores[::2]), list(scores[1::2]))[0] <= high


class Fussy(ScriptedModel):
    """Knows a work from three frames of different scenes, a small one, or when asked nicely."""

    def ask(self, question):
        small = Image.open(question.image).width == 48
        moved = len(set(question.images)) == 3 or small or "<please>" in question.prompt
        if moved or question.prompt == PROBES.transcribe:
            return super().ask(question)
        return Reply(self.guess)


def test_each_ablation_is_measured_and_plotted_and_sets_no_verdict(works, tmp_path):
    ablations = {"frame_counts": (3, 2, 8), "sides": (48, 32), "wordings": ("Name it, <please>.",)}
    run = audited(works, Fussy(KNOWN), tmp_path / "run", **ablations)
    scores = run.score()
    assert [(each.setting, each.suspect_accuracy) for each in scores.knobs] == [
        *[("1", 0), ("2", 0), ("3", 1)],
        *[("32", 0), ("48", 1), ("full", 0)],
        *[(PROBES.name_from_image, 0), ("Name it, <please>.", 1)],
    ]
    assert {each.clean_accuracy for each in scores.knobs} == {0}
    assert {each.named_scenes for each in scores.works} == {0}
    page = write_report(run, tmp_path / "r.html")[0].read_text()
    assert all(f"Plot: {name}" in page for name in ("Several frames", "Resolution", "Rewordings"))
    assert "<please>" not in page


def test_the_command_sends_several_frames_and_prints_the_ablations(works, tmp_path, command):
    with serving(with_log_probs) as server:
        run = "run", works[0].source, "--title", TITLES[0], "--out", tmp_path / "run"
        run += "--model", "openai:m", "--base-url", server.url, "--no-captions"
        run += "--together", 2, "--side", 32, "--reword", "--probe", "logits"
        planned = json.loads(command(main, *run, "--dry-run", "--json").out)
        printed = command(main, *run).out
    sizes = Counter(len(body["messages"][0]["content"]) - 1 for body in server.requests)
    assert sizes == {1: 4 * 6 + 5, 2: 4}  # One reply to all brings the unrelated pictures.
    assert planned["expected"] == len(server.requests) - 5 + len(server.cards)
    assert "I forget which movie" in printed


def test_new_works_never_skew_or_break_an_earlier_models_probes(works, tmp_path):
    audited(works[:5], Subtle(KNOWN, name="first"), tmp_path / "run", extra=("choice", "gain"))
    scores = audited(works, ScriptedModel({}), tmp_path / "run").score()
    assert not scores.gains
    assert "choice" not in {each.method for each in scores.methods}
    assert any("run that model again" in warning for warning in scores.warnings)
    alike = [work.model_copy(update={"aliases": TITLES}) for work in works]
    with pytest.raises(UserError, match="no longer fit the probes that first"):
        audited(alike, ScriptedModel({}), tmp_path / "run")
    assert Run.open(tmp_path / "run").score() == scores


def test_a_refused_probe_leaves_the_run_as_it_was(works, tmp_path):
    before = Audit(works, ScriptedModel(KNOWN), tmp_path / "run").run().score()
    with pytest.raises(ModelError):
        audited(works, ScriptedModel(KNOWN), tmp_path / "run", extra=("logits",))
    assert Run.open(tmp_path / "run").score() == before


def test_all_probes_means_those_that_fit_and_their_descriptions_are_reused(
    works, tmp_path, command
):
    with serving(with_log_probs) as server:
        run = "run", works[0].source, "--title", TITLES[0], "--out", tmp_path / "run"
        run += "--model", "openai:m", "--base-url", server.url
        assert "choice or gain or statistics" in command(main, *run, "--probe", "all").err
        sent = len(server.requests)
        assert command(main, *run).code == 0
        assert "gives away" in command(main, *run, "--wording", f"Is it {TITLES[0]}?").err
    assert len(server.requests) == sent == 4 + 4 + 1 + 5
