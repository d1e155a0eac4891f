"""The real SmolVLM, in this process and behind `transformers serve`."""

import json
import shutil
import socket
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
import skimage.data
import torch
import transformers
from huggingface_hub import snapshot_download
from PIL import Image, ImageDraw, ImageFont
from torch.nn.modules.module import register_module_forward_hook

from disco import Probes, Run, open_model
from disco.cli import main
from disco.models import Question
from gaussmarker import ModelError
from gaussmarker._common.devices import best_dtype
from tests.support import program

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"


def card(path, colour, text=""):
    image = Image.new("RGB", (512, 288), colour)
    ImageDraw.Draw(image).text((256, 144), text, "white", ImageFont.load_default(56), anchor="mm")
    image.save(path)
    return path


@pytest.fixture(scope="module")
def model():
    return open_model(f"hf:{SMOLVLM}")


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    """A red and a blue picture. The tests share them, since encoding one takes seconds."""
    folder = tmp_path_factory.mktemp("cards")
    return [card(folder / f"{colour}.jpg", colour) for colour in ("red", "blue")]


def test_each_frame_is_encoded_once_and_never_taken_for_another(model, cards):
    prompts = "What colour is this? One word.", "Name the colour of this picture in one word."
    encodings = []
    model.unload()  # It forgets the frames that it has encoded.

    def count(module, *_):
        encodings.extend([1] * type(module).__name__.endswith("VisionEmbeddings"))

    with register_module_forward_hook(count):
        replies = [model.ask(Question(p, image, 12)) for image in cards for p in prompts]
    assert len(encodings) == 2
    for reply, colour in zip(replies, ["red", "red", "blue", "blue"], strict=True):
        assert colour in reply.text.lower()


def test_a_batch_gives_each_question_the_reply_and_figures_that_it_gets_alone(model, cards):
    prompts = "What colour is this? One word.", "Colour? One word."
    questions = [Question(*each, 6, logits=True) for each in zip(prompts, cards, strict=True)]
    for together, question in zip(model.ask_all(questions), questions, strict=True):
        alone = model.ask(question)
        assert (together.text, together.outcome) == (alone.text, alone.outcome)
        assert together.log_probs == pytest.approx(alone.log_probs, abs=0.15)
        assert together.image_entropies == pytest.approx(alone.image_entropies, abs=0.5)
        assert len(alone.image_entropies) == 64
        # The entropy of order 1/2 is at least that of order ∞, which is −ln of the top chance.
        assert all(h >= -p for h, p in zip(alone.entropies, alone.log_probs, strict=True))


def test_a_reply_is_weighed_as_it_was_written(model, cards):
    question = Question("Colour? One word.", cards[1], 6, logits=True)
    written = model.ask(question)
    options = "A very long way from right", written.text, "Red."
    weighed = model.ask(replace(question, logits=False, options=options)).log_probs
    assert weighed[1] == pytest.approx(sum(written.log_probs[:-1]), abs=0.15)
    assert weighed[0] < weighed[2] < weighed[1]


def test_two_frames_in_a_question_are_both_seen(model, cards):
    red, blue = cards
    question = Question("Which colours do you see?", red, 6, options=("Red and blue",))
    both, one = (model.ask(replace(question, more_images=(x,))).log_probs for x in (blue, red))
    assert both[0] > one[0]


def test_one_question_that_cannot_be_put_spoils_no_other_in_its_batch(model):
    replies = model.ask_all([Question(text, None, 2) for text in ("<image> Hello", "Hello")])
    assert [reply.outcome == "failed" for reply in replies] == [True, False]


def test_the_model_transcribes_a_title_card(model, tmp_path):
    image = card(tmp_path / "card.jpg", "black", "Harbour Lights")
    assert "harbour lights" in model.ask(Question(Probes().transcribe, image, 32)).text.lower()


def test_a_reply_that_runs_out_of_tokens_is_cut_off(model):
    assert model.ask(Question("Tell a long story about the sea.", None, 2)).outcome == "cut_off"


def test_a_text_only_model_is_refused_before_it_is_loaded(tmp_path):
    transformers.GPT2Config().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="vision-language"):
        open_model(f"hf:{tmp_path}")


@pytest.fixture
def server(tmp_path):
    """SmolVLM behind a real server, with image splitting off as in our local runs."""
    folder = tmp_path / "smolvlm"
    shutil.copytree(
        snapshot_download(SMOLVLM, ignore_patterns="onnx/*"), folder, copy_function=_link
    )
    settings = folder / "preprocessor_config.json"
    changed = json.loads(settings.read_bytes()) | {"do_image_splitting": False}
    settings.unlink()
    settings.write_text(json.dumps(changed))
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    dtype = str(best_dtype(torch.device("cpu"))).removeprefix("torch.")
    options = ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", dtype]
    with subprocess.Popen([program("transformers"), "serve", folder, *options]) as process:
        try:
            for _ in range(600):
                with socket.socket() as client:
                    if process.poll() is not None or not client.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.25)
            yield f"openai:{folder}", f"http://127.0.0.1:{port}/v1"
        finally:
            process.terminate()


def _link(source, target):
    Path(target).symlink_to(Path(source).resolve())


@pytest.mark.system
def test_an_audit_through_a_real_server_sets_a_burned_in_title_aside(command, server, tmp_path):
    still = Image.fromarray(skimage.data.rocket())
    ImageDraw.Draw(still).text((20, 20), "THE SALT ROAD", "white", ImageFont.load_default(26))
    (tmp_path / "stills").mkdir()
    still.save(tmp_path / "stills/1.png")
    work = (
        tmp_path / "stills",
        "--title",
        "The Salt Road",
        "--out",
        tmp_path / "run",
        "--no-captions",
    )
    outcome = command(main, "run", *work, "--model", server[0], "--base-url", server[1], "--json")
    assert json.loads(outcome.out)["works"][0]["verdict"] == "inconclusive"
    assert Run.open(tmp_path / "run").answers()["status"][0] == "set_aside"
    # This server takes a request for log-probabilities, and answers without them.
    refused = command(
        main, "run", *work, "--model", server[0], "--base-url", server[1], "--probe", "logits",
        "--max-tokens", 4,
    )  # fmt: skip
    assert refused.code == 2
    assert "gave no log-probabilities" in refused.err
