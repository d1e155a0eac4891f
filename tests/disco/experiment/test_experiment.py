"""A tiny experiment, on SmolVLM's own processor and architecture with small random weights."""

import json
import shutil
from collections import Counter
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import safetensors.torch
import torch
import transformers

from disco import Probes, Run, run_experiment
from disco.cli import main
from disco.experiment.dataset import WORDINGS, Example, TrainingSet
from disco.experiment.design import NAME, Design, is_trained_on
from disco.experiment.results import ExperimentResults
from disco.models import Question
from disco.probes.cards import TRIES
from gaussmarker import UserError
from gaussmarker._common.weights import initialised
from tests.disco.architectures import llava, saved
from tests.disco.models.test_real_models import SMOLVLM
from tests.disco.scripted import picture_work
from tests.support import GOLDEN

TINY = {"frames": 2, "learning_rate": 0.02}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder, config = (
        tmp_path_factory.mktemp("<b>vlm"),
        transformers.AutoConfig.from_pretrained(SMOLVLM),
    )
    small = {
        "hidden_size": 32,
        "intermediate_size": 32,
        "num_hidden_layers": 1,
        "num_attention_heads": 2,
    }
    config.text_config.update(
        small | {"head_dim": 16, "num_key_value_heads": 2, "initializer_range": 0.3}
    )
    config.vision_config.update(small | {"image_size": 128})
    layers = initialised(lambda: transformers.AutoModelForImageTextToText.from_config(config), 0)
    layers.generation_config = transformers.GenerationConfig.from_pretrained(SMOLVLM)
    layers.save_pretrained(folder)
    sizes = {"size": {"longest_edge": 128}, "max_image_size": {"longest_edge": 128}}
    processor = transformers.AutoProcessor.from_pretrained(SMOLVLM, image_seq_len=4, **sizes)
    processor.save_pretrained(folder)
    return f"hf:{folder}"


@pytest.fixture(scope="module")
def done(model, tmp_path_factory):
    """An experiment that was interrupted in its second pass and resumed, and what it encoded."""
    folder, encoded = tmp_path_factory.mktemp("experiment"), []

    def interrupting(items, description, total):
        if description.startswith("Pass 2"):
            raise KeyboardInterrupt
        return items

    def count(module, *_):
        encoded.extend([1] * type(module).__name__.endswith("VisionEmbeddings"))

    with torch.nn.modules.module.register_module_forward_hook(count):
        with pytest.raises(KeyboardInterrupt):
            run_experiment(model, folder, 4, exposures=(0, 12), track=interrupting, **TINY)
        results = run_experiment(model, folder, 4, exposures=(0, 12), **TINY)
    return SimpleNamespace(folder=folder, results=results, encoded=len(encoded))


def test_training_raises_the_likelihood_of_members_titles_as_the_audit_measures_it(done):
    run = Run.open(done.folder / "run")
    members = [work.id for work in run.works if work.label == "suspect"]
    rows = run.measures().query(f"method == 'gain' and work == about and work in {members}")
    before, after = rows[rows["scene"].map(is_trained_on)].groupby("model")["value"].mean()
    assert after > before + 3


def test_every_method_is_scored_at_each_exposure_on_both_kinds_of_frame(done):
    findings = {(each.exposure, each.frames): each for each in done.results.findings}
    assert set(findings) == {(e, f) for e in (0, 12) for f in ("trained", "other", "all")}
    for finding in findings.values():
        methods = {each.method for each in finding.methods}
        assert methods >= {"gain", "max_renyi_image", "max_renyi_description", "min_k"}
    trained, other = (
        [x.suspect_score for x in findings[12, f].methods] for f in ("trained", "other")
    )
    assert trained != other


def test_each_picture_is_encoded_once_over_training_audits_and_a_restart(done):
    cards = 2 * 2 * TRIES  # At each exposure's start and end. Random weights read none.
    assert done.encoded == 4 * 2 + 2 + cards


def test_a_resumed_training_ends_where_an_unbroken_one_does(done, model, tmp_path):
    run_experiment(model, tmp_path, 4, exposures=(3,), **TINY)
    whole, resumed = (
        safetensors.torch.load_file(folder / "adapters/3/adapter_model.safetensors")
        for folder in (tmp_path, done.folder)
    )
    torch.testing.assert_close(whole, resumed)
    assert all("text_model" in name for name in whole)


def test_the_command_reads_a_moved_experiment_back_and_refuses_another(
    done, model, command, tmp_path
):
    shutil.copytree(done.folder, tmp_path, dirs_exist_ok=True)
    asked = (tmp_path / "run/queries.jsonl").read_bytes()
    same = "experiment", "--out", tmp_path, "--model", model, "--films", 4, "--frames", 2
    same += "--exposure", 0, "--exposure", 12, "--learning-rate", 0.02
    assert json.loads(command(main, *same, "--json").out) == done.results.model_dump(mode="json")
    assert "Likelihood gain" in command(main, *same).out
    assert (tmp_path / "run/queries.jsonl").read_bytes() == asked
    assert "<b>vlm" not in (tmp_path / "report.html").read_text()
    other = command(main, *same, "--seed", 1)
    assert other.code == 2
    assert "seed" in other.err


def test_a_version_1_experiment_is_drawn_alike_and_its_training_resumes(tmp_path):
    golden, out, said = GOLDEN / "experiment-1", tmp_path / "out", []
    go = partial(run_experiment, saved(llava, tmp_path / "vlm"), out, 4, frames=2)
    go(exposures=(0,))
    old, new = (Design.model_validate_json((x / NAME).read_bytes()) for x in (golden, out))
    assert (new.works, new.recipe.keys()) == (old.works, old.recipe.keys())

    checkpoint = "checkpoint.safetensors"
    shutil.copy(golden / checkpoint, out)
    go(exposures=(2,), report=said.append)
    assert said[0].startswith("Pass 2 of 2")
    before, after = (safetensors.torch.load_file(x / checkpoint) for x in (golden, out))
    assert after.keys() == before.keys()


def test_version_1_results_are_read_and_written_unchanged():
    text = (GOLDEN / "experiment-1/results.json").read_text()
    assert ExperimentResults.model_validate_json(text).model_dump(mode="json") == json.loads(text)


def test_an_experiment_from_a_newer_release_is_refused(tmp_path):
    text = (GOLDEN / "experiment-1" / NAME).read_text()
    (tmp_path / NAME).write_text(text.replace('"version": 1', '"version": 2'))
    with pytest.raises(UserError, match="newer release"):
        Design.model_validate_json(text).check_against(tmp_path)


def test_a_users_works_are_split_at_random_whatever_their_labels(model, tmp_path):
    works = [picture_work(tmp_path, f"Film {n}", shade=50 * n, scenes=5, shots=2) for n in range(4)]
    with pytest.raises(UserError, match="Film 0 has 5 scenes"):
        run_experiment(model, tmp_path / "out", works, frames=6, exposures=(0,))
    run_experiment(model, tmp_path / "out", works, frames=2, exposures=(0,))
    run = Run.open(tmp_path / "out/run")
    assert Counter(work.label for work in run.works) == {"suspect": 2, "clean": 2}
    assert Counter(frame.scene for frame in run.frames) == {1: 4, 2: 4}


def test_a_pass_gives_non_members_titles_as_often_as_members_and_never_with_a_picture():
    frames = [(Path(f"{work}{n}.jpg"), work) for work in "ABC" for n in range(5)]
    habit = Example(Question("Describe it.", Path("other.jpg"), 1), "A tree.")
    steps = TrainingSet(frames, list("XYZ"), [habit], seed=0).steps(1)
    examples = [each for step in steps for batch in step for each in batch]
    titled = [(each.question.image, each.reply) for each in examples if each != habit]
    assert Counter(titled) == dict.fromkeys(frames, 1) | {(None, title): 5 for title in "XYZ"}
    assert habit in examples
    assert Probes().name_from_image not in WORDINGS
