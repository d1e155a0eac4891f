"""`gaussmarker generate` on a model that takes prompts."""

import json
from functools import partial
from pathlib import Path

import pytest

from gaussmarker.cli import main
from tests.pipelines.tiny import tiny
from tests.support import key_number


@pytest.fixture
def generate(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key_number(0).save("a.key")
    return partial(command, main, "generate", "--key", "a.key", "--model", "model", "--out", "o")


def test_each_line_of_a_prompts_file_gets_its_images(generate):
    tiny("sd").save_pretrained("model")
    Path("p.txt").write_bytes("\ufeffa\xa0fox\r\n\r\n  \r\n café, at night \r\n".encode())
    settings = "--size", "128x136", "--steps", 5, "--device", "cpu", "--dtype", "float32", "--json"
    steering = "--negative-prompt", "blur", "--guidance", 3
    outcome = generate("--prompts", "p.txt", "--count", 3, "--seed", 7, *settings, *steering)
    made = [json.loads(line) for line in outcome.out.splitlines()]
    assert [each["prompt"] for each in made] == ["a fox"] * 3 + ["café, at night"] * 3
    assert len({each["payload"] for each in made}) == 6
    assert outcome.err == (
        "128x136 is no usual size for this model, so verify needs --size 128x136 once an image "
        "has been resized or cropped.\n"
        "128x136 is too small for version 2 of the mark, so it gets version 1, and verify needs --model.\n"
    )
    fourth = "--prompt", "café, at night", "--seed", 10, *settings
    assert json.loads(generate(*fourth, *steering).out)["payload"] == made[3]["payload"]
    assert json.loads(generate(*fourth).out)["payload"] != made[3]["payload"]


@pytest.mark.parametrize(
    ("content", "more", "cause"),
    [
        (b"\r\n \r\n", [], "holds no prompt"),
        ("a fox".encode("utf-16"), [], "save it as UTF-8"),
        ("a fox".encode("utf-16-le"), [], "save it as UTF-8"),
        ("café".encode("cp1252"), [], "save it as UTF-8"),
        (b"a fox\n" + b"x" * 10_001, [], "Line 2"),
        (b"a fox", ["--prompt", "a hen"], "one of the two"),
        (b"a fox", ["--guidance", "inf"], "give a number"),
        (b"a fox", ["--size", "0x512"], "WIDTHxHEIGHT"),
        (b"a fox", ["--lora", "gone.safetensors"], "no LoRA at"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_expected_failure_is_one_sentence(generate, content, more, cause):
    Path("p.txt").write_bytes(content)
    assert cause in generate("--prompts", "p.txt", *more).refusal()
