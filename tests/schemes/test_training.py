"""Training, through the real commands, on a real but tiny untrained pipeline."""

import json
import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest
import torch

from gaussmarker import Marker, RestorerError, UserError, train
from gaussmarker._common import train_loop
from gaussmarker._common.train_loop import TrainContext
from gaussmarker.cli import main
from gaussmarker.schemes.augmentation import damage
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.read import bit_accuracy
from gaussmarker.schemes.paper.sign_maps import SignTrainConfig, damaged, train_sign_restorer
from gaussmarker.schemes.pilot.restorers import shipped
from gaussmarker.schemes.pilot.v1.restorer import Restorer
from tests.schemes.tiny import tiny_pipeline
from tests.support import DDPM, gaussian, key_number, seeded

CPU = torch.device("cpu")
SMALL = {"pairs": 32, "width": 8, "batch": 8}


@pytest.fixture
def cli(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny_pipeline().save_pretrained("tiny")
    return partial(command, main)


def test_training_raises_the_held_out_correlation(tmp_path, monkeypatch):
    monkeypatch.setattr(train_loop, "CHECKPOINT_STEPS", 10)
    lines = []
    train(tiny_pipeline(), tmp_path / "r", steps=100, report=lines.append, **SMALL)
    first, *_, last = (float(line.split("correlation ")[1].split()[0]) for line in lines)
    assert last > first + 0.2


@pytest.mark.parametrize("inversion", [False, True])
def test_an_interrupted_training_ends_where_an_unbroken_one_does(tmp_path, monkeypatch, inversion):
    monkeypatch.setattr(train_loop, "CHECKPOINT_STEPS", 4)
    pipe, settings = tiny_pipeline(), {"steps": 10, "inversion": inversion, **SMALL}
    state = torch.get_rng_state()
    train(pipe, tmp_path / "whole", **settings)

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(pipe, tmp_path / "broken", report=interrupt, **settings)
    lines = []
    train(pipe, tmp_path / "broken", report=lines.append, **settings)
    assert [line.split()[1] for line in lines] == ["8", "10"]
    whole, broken = (Restorer.load(tmp_path / n, CPU).network for n in ("whole", "broken"))
    torch.testing.assert_close(broken.state_dict(), whole.state_dict(), atol=0, rtol=0)
    assert torch.equal(torch.get_rng_state(), state)
    marker = Marker(pipe, key_number(0), restorer=tmp_path / "whole")
    assert not marker.verify(marker.generate(mark=False, generator=seeded(0)).images[0])


def test_a_damaged_or_foreign_checkpoint_is_refused(tmp_path):
    pipe, out = tiny_pipeline(), tmp_path / "r"
    train(pipe, out, steps=1, **SMALL)
    with pytest.raises(RestorerError, match="already exists"):
        train(pipe, out, steps=1, **SMALL)
    out.unlink()
    with pytest.raises(RestorerError, match="differs in steps"):
        train(pipe, out, steps=2, **SMALL)
    checkpoint = tmp_path / "r.work/checkpoint.safetensors"
    data = checkpoint.read_bytes()
    for broken in data[:-9], data[:-1] + bytes([data[-1] ^ 1]), b"":
        checkpoint.write_bytes(broken)
        with pytest.raises(RestorerError, match="damaged"):
            train(pipe, out, steps=1, **SMALL)


def test_work_is_not_resumed_on_another_model_of_the_same_name(tmp_path):
    train(tiny_pipeline(), tmp_path / "r", steps=1, **SMALL)
    (tmp_path / "r").unlink()
    retrained = tiny_pipeline()
    retrained.unet.conv_in.weight.data *= 2
    with pytest.raises(RestorerError, match="another model"):
        train(retrained, tmp_path / "r", steps=1, **SMALL)


def test_a_diverged_training_saves_no_restorer(tmp_path):
    with pytest.raises(UserError, match="diverged"):
        train(tiny_pipeline(), tmp_path / "r", steps=10, learning_rate=1e9, **SMALL)
    assert not (tmp_path / "r").exists()


def test_a_restorer_for_another_model_shape_or_scheme_is_refused(tmp_path):
    train(tiny_pipeline(), tmp_path / "r", steps=1, **SMALL)
    with pytest.raises(RestorerError, match="3×16×16, not 3×24×24"):
        Marker(tiny_pipeline(24), key_number(0), restorer=tmp_path / "r")
    with pytest.raises(RestorerError, match=f"made for {DDPM}"):
        Marker(tiny_pipeline(32), key_number(0), restorer=shipped(DDPM))
    with pytest.raises(RestorerError, match="give a paper restorer"):
        Marker(tiny_pipeline(), key_number(0, scheme="paper"), restorer=tmp_path / "r")


def test_edits_move_the_noise_with_the_picture():
    smooth = torch.nn.functional.interpolate(gaussian(200, 3, 6, 8), (24, 32), mode="bicubic") / 4
    pixels, noise = damage(smooth, smooth, np.random.default_rng(0))
    moved = (noise != smooth).flatten(1).any(1)
    inside = noise[moved] != 0
    agreement = torch.cosine_similarity(
        (pixels[moved] * inside).flatten(1), noise[moved].flatten(1)
    )
    assert 20 < moved.sum() < 100
    assert agreement.median() > 0.6


def test_the_sign_restorer_learns_to_mend_its_own_map_far_more_than_random_ones(tmp_path):
    key, shape = key_number(0, scheme="paper"), (3, 16, 16)
    recipe = SignTrainConfig(width=16, steps=300, learning_rate=5e-3, angle=20)
    network = train_sign_restorer(key, shape, recipe, CPU, TrainContext(tmp_path)).network
    material = material_for(key, shape, CPU)
    ours = damaged(material.sign_map.expand(200, *shape), 20, 0.35, seeded(12345))
    random = gaussian(200, *shape) > 0

    def accuracy(maps):
        return bit_accuracy(network(maps.float()) > 0, material).mean()

    assert accuracy(ours) > bit_accuracy(ours, material).mean() + 0.1
    assert accuracy(ours) > accuracy(random) + 0.15


def test_a_paper_key_works_fresh_then_trained_and_is_told_what_it_gained(cli):
    using = "--key", "p.key", "--model", "tiny"
    assert cli("keygen", "q.key", "--scheme", "paper").code == 0
    key_number(0, scheme="paper").save("p.key")
    assert cli("generate", *using, "--out", "o", "--seed", 0).code == 0
    assert cli("generate", *using, "--out", "plain", "--no-mark", "--seed", 0).code == 0
    ours, plain = cli("verify", *using, "o", "plain", "--json", "--fpr", 0.001).out.splitlines()
    assert json.loads(ours)["p_value"] == pytest.approx(2**-12)  # All twelve bits are right.
    assert json.loads(plain)["status"] == "not_found"
    assert "12 message bits" in cli("verify", *using, "o", "--fpr", 1e-6).refusal()
    few = "--examples", 5, "--negatives", 2
    assert "published recipe" in cli("train", *using, *few, "--angle", 9).refusal()
    trained = cli("train", *using, *few, "--steps", 60, "--width", 8)
    assert re.search(r"clean\W+1 of 1\W+1 of 1\W+0 of 2", trained.out)
    assert re.search(r"rotate\W+0 of 1\W+1 of 1\W+0 of 2", trained.out)
    ours, plain = cli("verify", *using, "o", "plain", "--json", "--fpr", 1e-6).out.splitlines()
    assert (json.loads(ours)["status"], json.loads(plain)["status"]) == ("marked", "not_found")

    assert "0 of 1" in cli("train", *using, "--examples", 5, "--negatives", 1).out
    assert "leave out inversion_steps" in cli("train", *using, "--inversion-steps", 2).refusal()
    assert "delete it" in cli("train", *using, "--width", 4).refusal()
    borrowed = "--key", "q.key", "--model", "tiny", "--restorer", "p.key.restorer.safetensors"
    assert "made for key" in cli("verify", *borrowed, "o").refusal()
    assert Path("p.key.restorer.safetensors").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["train", "--model", "tiny"], "--out"),
        (["train", "--model", "tiny", "--out", "r", "--angle", 9], "no setting angle"),
        (["train", "--model", "tiny", "--out", "r", "--steps", 0], "steps"),
        (["keygen", "k", "--scheme", "paper", "--payload-bits", 8], "fixed message"),
        (["keygen", "k", "--domain", "spatial"], "both domains"),
        (["import-key", "--w1", "gone", "--w2", "gone", "k"], "gone"),
    ],
)
def test_an_expected_failure_is_one_sentence(cli, arguments, cause):
    assert cause in cli(*arguments).refusal()
