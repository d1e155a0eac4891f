"""What `gaussmarker generate` edits, resumes and says of each image."""

from functools import partial
from pathlib import Path

import pytest
from PIL import Image

from gaussmarker import Ledger, Verifier
from gaussmarker.credentials import read_credentials
from tests.cli.using import KEY, SIGNED, lines, photo
from tests.credentials.clock import time_stamp_server
from tests.schemes.tiny import tiny_pipeline
from tests.support import LATENT


def test_a_seeded_generate_run_again_adds_only_what_is_missing(cli):
    tiny_pipeline().save_pretrained("tiny")
    using = "--key", "a.key", "--model", "tiny", "--out", "out", "--ledger", "l.db", *SIGNED
    run = partial(cli, "generate", *using, "--seed", 50, "--steps", 1, "--json", "--count")
    first, second = lines(run(2)), lines(run(6))
    assert second[:2] == [line | {"resumed": True} for line in first]
    with Ledger("l.db") as ledger:
        assert ledger.count() == len(list(Path("out").glob("*.png"))) == 6
    retrained = tiny_pipeline()
    retrained.unet.conv_out.bias.data += 0.1
    retrained.save_pretrained("tiny")
    assert "resumed" not in lines(run(1))[0]


def test_generate_says_where_the_mark_is_or_that_it_is_faint(cli):
    using = "--key", "a.key", "--model", LATENT, "--out", "out", "--seed", 1, "--steps", 2
    run = partial(cli, "generate", *using, "--format", "jpeg")
    faint, topped = run("--no-top-up", "--json"), run()
    [line] = lines(faint)
    assert (faint.code, line["path"], line["mark_in"]) == (0, "out/image-00001.jpg", "noise")
    assert faint.err.splitlines()[-1] == f"out/image-00001.jpg: {line['problem']}"
    assert "Image 1 of" not in faint.err
    assert topped.code == 0
    assert "marked in the noise and the pixels  PSNR" in topped.out


def test_an_edit_names_its_parent_its_provider_and_its_time(cli):
    using = "--key", "a.key", "--model", LATENT, "--out", "out", "--ledger", "l.db", *SIGNED
    run = partial(cli, "generate", *using, "--seed", 1, "--steps", 2, "--json")
    [first] = lines(run())
    mask = Image.new("L", (512, 512))
    mask.paste(255, (0, 0, 512, 384))
    mask.save("mask.png")
    editing = "--image", first["path"], "--strength", 0.75
    with time_stamp_server(Path("clock")) as clock:
        named = "--provider", "Acme", "--model-version", "2", "--time-stamp-url", clock.url
        [redrawn] = lines(run(*editing, *named, "--format", "webp"))
    [inpainted] = lines(run(*editing, "--mask", "mask.png"))
    with Ledger("l.db") as ledger:
        for edit in redrawn, inpainted:
            reading = Verifier(KEY, ledger=ledger).verify(edit["path"])
            assert reading.payload.hex() == edit["payload"] != first["payload"]
            assert (reading.record.id, reading.credentials.derived) == (edit["record"], True)
            settings = reading.record.settings
            assert (settings["parent"], settings["strength"]) == (first["record"], 0.75)
    said = read_credentials(redrawn["path"])
    assert (said.provider, said.model_version, bool(said.time_stamp)) == ("Acme", "2", True)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--mask a.png", "give --image"),
        ("--strength 0.5", "give --image"),
        ("--image a.png --strength 0", "over 0"),
        ("--image a.png --strength nan", "over 0"),
        ("--image gone.png", "gone.png"),
        ("--image a.png --mask tall.png", "same shape"),
        ("--image a.png --mask black.png", "no white"),
    ],
)
def test_a_bad_edit_is_refused_before_the_model_is_loaded(cli, arguments, cause):
    photo().save("a.png")
    photo(size=(100, 300)).save("tall.png")
    Image.new("L", photo().size).save("black.png")
    using = "--key", "a.key", "--model", "./absent", "--out", "out"
    assert cause in cli("generate", *using, *arguments.split()).refusal()
