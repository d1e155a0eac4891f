"""Other families of model, held against what transformers gives with none of our shortcuts."""

import json

import pytest
import safetensors.torch
import torch
import transformers
from PIL import Image

from disco import open_model
from disco.cli import main
from disco.experiment.dataset import Example
from disco.experiment.tuning import _loss
from disco.models import Question, network, placement
from disco.models.local import LocalModel
from disco.models.processors import load_processor
from gaussmarker import ModelError
from tests.disco.architectures import (
    WORDS,
    gemma,
    internvl,
    llava,
    mllama,
    qwen2_5,
    qwen3,
    qwen3_5,
    saved,
)
from tests.disco.scripted import picture_work


@pytest.fixture(autouse=True)
def _in_float32(monkeypatch):
    monkeypatch.setattr(placement, "best_dtype", lambda _: torch.float32)
    monkeypatch.setattr("gaussmarker._common.devices.best_device", lambda: torch.device("cpu"))


@pytest.fixture
def frames(tmp_path):
    paths = [tmp_path / f"{colour}.jpg" for colour in ("red", "blue")]
    for path in paths:
        Image.new("RGB", (64, 40), path.stem).save(path)
    return paths


def next_log_probs(folder, question, said=""):
    """After the question and the words `said` so far, from a fresh model in one plain pass."""
    processor = load_processor(folder, transformers.AutoConfig.from_pretrained(folder))
    content = [
        *({"type": "image"} for _ in question.images),
        {"type": "text", "text": question.prompt},
    ]
    text = processor.apply_chat_template(
        [{"role": "user", "content": content}], add_generation_prompt=True, enable_thinking=False
    )
    images = [[Image.open(each) for each in question.images]] if question.images else None
    whole = {"crop_to_patches": False} if "InternVL" in type(processor).__name__ else {}
    inputs = processor(text=[f"{text} {said}"], images=images, return_tensors="pt", **whole)
    layers = transformers.AutoModelForImageTextToText.from_pretrained(folder)
    return layers(**inputs).logits[0, -1].log_softmax(-1).tolist()


def test_a_title_is_weighed_where_the_prompt_is_no_start_of_the_finished_chat(frames, tmp_path):
    """Gemma 4's prompt opens a thought that a finished chat leaves out."""
    spec = saved(llava, tmp_path / "model")
    template = tmp_path / "model/chat_template.jinja"
    template.write_text(template.read_text().replace("' assistant' if", "' assistant x y z' if"))
    question = Question("a b", frames[0], 1, options=("c",))
    expected = next_log_probs(tmp_path / "model", question)[WORDS.index("c")]
    assert open_model(spec).ask(question).log_probs == pytest.approx([expected], abs=1e-3)


@pytest.mark.parametrize("family", [llava, gemma, mllama, qwen2_5, qwen3, qwen3_5, internvl])
def test_writing_weighing_and_training_agree_with_a_plain_pass(family, frames, tmp_path):
    folder, (red, blue) = tmp_path / "model", frames
    model = open_model(saved(family, folder))
    questions = [Question("a b", red, 1, (blue,), True), Question("c d e f", blue, 1, (red,), True)]
    for question, reply in zip(questions, model.ask_all(questions), strict=True):
        assert reply.log_probs[0] == pytest.approx(max(next_log_probs(folder, question)), abs=1e-3)

    question = Question("a b", blue, 1, options=("c d", "e"))
    first, second = (next_log_probs(folder, question, said) for said in ("", "c"))
    c, d, e = map(WORDS.index, "cde")
    expected = [first[c] + second[d], first[e]]
    assert model.ask(question).log_probs == pytest.approx(expected, abs=1e-3)
    loss = _loss(model.load(), [Example(question, "c d", ended=False)])
    assert -2 * loss.item() == pytest.approx(expected[0], abs=1e-3)


@pytest.mark.parametrize("family", [llava, gemma, qwen2_5, internvl])
def test_features_read_back_from_disk_give_the_same_reply(family, frames, tmp_path):
    saved(family, tmp_path / "model")
    question = Question("a", frames[0], 3, logits=True)
    first, again = (
        LocalModel(str(tmp_path / "model"), features=tmp_path / "kept") for _ in range(2)
    )
    reply = first.ask(question)
    frames[1].replace(frames[0])  # Only the kept features still know the first picture.
    assert again.ask(question) == reply


def test_a_models_own_beams_and_penalties_do_not_change_its_reply(frames, tmp_path):
    habits = {"num_beams": 3, "repetition_penalty": 3.0, "no_repeat_ngram_size": 1}
    plain = open_model(saved(llava, tmp_path / "plain"))
    fussy = open_model(saved(llava, tmp_path / "fussy", **habits))
    question = Question(" ".join(WORDS[7:]), frames[0], 8, logits=True)
    assert fussy.ask(question) == plain.ask(question)


def test_a_model_without_a_chat_template_is_refused(frames, tmp_path):
    model = saved(llava, tmp_path / "model")
    (tmp_path / "model/chat_template.jinja").unlink()
    with pytest.raises(ModelError, match="no chat template"):
        open_model(model).ask(Question("a", frames[0], 1))


@pytest.mark.parametrize("family", [qwen2_5, qwen3_5])
def test_a_picture_leaves_no_trace_on_a_later_question_without_one(family, frames, tmp_path):
    name = saved(family, tmp_path / "model")
    used, fresh = open_model(name), open_model(name)
    used.ask(Question("a", frames[0], 1))
    for question in Question("a b", None, 1, options=("c d e",)), Question("a", None, 3, (), True):
        assert used.ask(question) == fresh.ask(question)


def test_internvl_is_shown_one_tile(frames, tmp_path):
    model = open_model(saved(internvl, tmp_path / "model"))
    assert len(model.ask(Question("a", frames[0], 1, logits=True)).image_entropies) == 4


@pytest.mark.parametrize("family", [gemma, qwen2_5, qwen3, qwen3_5, internvl])
def test_the_command_audits_each_family_with_gain(family, command, tmp_path):
    rows = [
        f"{title},{label},{picture_work(tmp_path, title, shade=shade, scenes=1, shots=1).source}"
        for shade, (title, label) in enumerate([("a b", "suspect"), ("c", "clean")], 1)
    ]
    (tmp_path / "works.csv").write_text("\n".join(["title,label,source", *rows]))
    ran = command(
        main,
        *("run", tmp_path / "works.csv", "--out", tmp_path / "run", "--probe", "gain"),
        *("--model", saved(family, tmp_path / "model"), "--max-tokens", 2, "--no-captions"),
        *("--device", "cpu", "--dtype", "bf16"),
    )
    assert ran.code == 0, ran.err
    log = "".join(path.read_text() for path in tmp_path.glob("run/*.jsonl"))
    entries = [each for each in map(json.loads, log.splitlines()) if "reply" in each]
    assert {each["model"]["precision"] for each in entries} == {"torch.bfloat16 on cpu"}
    assert any(each["reply"].get("log_probs") for each in entries)


@pytest.mark.parametrize("family", [gemma, qwen2_5, qwen3_5, internvl])
def test_a_model_whose_layers_are_fetched_as_needed_gives_the_same_replies(
    family, frames, tmp_path, monkeypatch
):
    """The disk stands in for a second device: accelerate moves the layers by the same hooks."""
    name = saved(family, tmp_path / "model")
    questions = Question("a", frames[0], 3, (), True), Question("a", frames[1], 1, options=("b c",))
    whole = open_model(name)
    expected = [whole.ask(each) for each in questions]
    parts = {f"model.{part}": "disk" for part, _ in whole.load().layers.model.named_children()}
    where = {"device_map": parts | {"model.language_model": "cpu", "lm_head": "cpu"}}
    where["offload_folder"] = tmp_path / "offload"
    monkeypatch.setattr(placement.Placement, "arguments", lambda _: where)
    spread = open_model(name)
    assert any(weight.is_meta for weight in spread.load().layers.parameters())
    assert [spread.ask(each) for each in questions] == expected


def test_features_past_the_memory_for_them_are_forgotten(frames, tmp_path, monkeypatch):
    monkeypatch.setattr(network, "REMEMBERED_BYTES", 4 * 32 * 4)  # one picture's
    model = open_model(saved(gemma, tmp_path / "model"))
    red, blue = (Question("a", frame, 2, logits=True) for frame in frames)
    model.ask(red)
    reply = model.ask(blue)
    frames[0].write_bytes(frames[1].read_bytes())
    assert model.ask(blue) == reply == model.ask(red)


def test_special_tokens_that_mark_reasoning_stay_in_the_reply(tmp_path):
    saved(llava, tmp_path)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tmp_path)
    tokenizer.add_tokens(["[THINK]", "[/THINK]"], special_tokens=True)
    tokenizer.save_pretrained(tmp_path)
    tokens = tokenizer("[THINK] a [/THINK] b </s>", return_tensors="pt")["input_ids"][0]
    assert LocalModel(str(tmp_path)).load().text(tokens) == "[THINK] a [/THINK] b"


@pytest.mark.parametrize("options", [(), ("b",)])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda weights, name: weights[name].mul_(1e6), "overflowed; use --dtype bfloat16"),
        (lambda weights, name: weights.pop(name), "lacks 1 of its tensors"),
    ],
)
def test_a_model_that_would_write_nonsense_is_stopped(change, cause, options, frames, tmp_path):
    model, file = saved(llava, tmp_path / "model"), tmp_path / "model/model.safetensors"
    weights = safetensors.torch.load(file.read_bytes())
    change(weights, next(name for name in weights if "down_proj" in name))
    safetensors.torch.save_file(weights, file)
    with pytest.raises(ModelError, match=cause):
        open_model(model, dtype="float16").ask(Question("a", frames[0], 1, options=options))


def test_a_model_that_brings_its_own_code_is_pointed_to_its_converted_version(tmp_path):
    config = {"model_type": "internvl_chat", "auto_map": {"AutoConfig": "own.Config"}}
    (tmp_path / "config.json").write_text(json.dumps(config))
    with pytest.raises(ModelError, match="ends in -hf"):
        open_model(f"hf:{tmp_path}")
