"""Training an embedder and its restorer."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from skimage import data

from gaussmarker import RestorerError, UserError, Verifier, train
from gaussmarker._common import train_loop, weights
from gaussmarker._common.pixels import to_pixels
from gaussmarker.cli import main
from gaussmarker.schemes.pilot.v2.pixels import examples, training
from gaussmarker.schemes.pilot.v2.reading.restorer import SHIPPED_PAIR, restorers_for
from gaussmarker.schemes.pilot.v2.reading.views import lowpass
from gaussmarker.schemes.pilot.v2.scheme import SCHEME
from tests.mps import simulated_mps
from tests.schemes.pilot.v2.test_pixels import KEY, SERIAL, mark_of

SMALL = {"width": 4, "batch": 1}


@pytest.fixture(autouse=True)
def _quick(monkeypatch):
    monkeypatch.setattr(examples, "SIDES", [256])
    monkeypatch.setattr(training, "CHECKS", 1)


@pytest.fixture(scope="module")
def pictures(tmp_path_factory):
    folder = tmp_path_factory.mktemp("pictures")
    for name in "coffee", "chelsea", "camera":
        Image.fromarray(getattr(data, name)()).save(folder / f"{name}.jpg")
    (folder / "broken.png").write_bytes(b"no picture")
    return folder


@pytest.mark.parametrize("seed", range(12))
def test_the_model_of_an_edit_follows_the_real_one(seed):
    picture = Image.fromarray(data.astronaut())
    edit = examples.Edit.drawn(512, np.random.default_rng(seed))
    real = to_pixels([edit.done_to(picture)])[0]
    modelled = edit.modelled(lowpass(to_pixels([picture])[0], 256, 256) + 1)

    def likeness(down, right):
        pair = real, modelled.roll((down, right), (1, 2))
        return F.cosine_similarity(*(each.mean(0).diff().flatten() for each in pair), dim=0)

    assert likeness(0, 0) > max(
        0.75, likeness(0, 1), likeness(0, -1), likeness(1, 0), likeness(-1, 0)
    )


def test_a_pair_trained_from_nothing_marks_and_reads(command, pictures, tmp_path):
    out = tmp_path / "pair.safetensors"
    settings = "--steps", 2, "--width", 4, "--batch", 1
    outcome = command(main, "train", "--pictures", pictures, "--out", out, *settings)
    assert outcome.code == 0
    assert "broken.png" in outcome.err
    picture = Image.fromarray(data.chelsea())
    own, usual = (
        next(SCHEME.changes([picture], KEY, [mark_of(SERIAL)], restorer=each)[0])
        for each in (out, None)
    )
    assert np.abs(own.levels - usual.levels).mean() > 0.3
    for change in own, usual:
        assert Verifier(KEY, restorer=out).verify(change.applied(picture)).serial == SERIAL
    assert restorers_for(out).pixels[1:] == restorers_for(None).pixels
    assert restorers_for(out).weights_hash != restorers_for(None).weights_hash


def test_training_lowers_its_loss_and_reaches_both_networks():
    pair = weights.initialised(lambda: training.Pair(4), 0)
    photographs = [Image.fromarray(data.coffee())]
    batch, bands = training._batch(photographs, 1, np.random.default_rng(1), torch.device("cpu"))
    optimiser, losses = torch.optim.Adam(pair.parameters(), 0.01), []
    for _ in range(5):
        optimiser.zero_grad()
        losses.append(training._loss(pair(batch), bands))
        losses[-1].backward()
        optimiser.step()
    assert losses[-1] < losses[0] - 0.05
    assert all(each.grad.abs().sum() > 0 for each in pair.parameters())


def test_an_interrupted_training_resumes_to_the_same_weights(pictures, tmp_path, monkeypatch):
    monkeypatch.setattr(train_loop, "CHECKPOINT_STEPS", 1)
    whole, broken, said = tmp_path / "whole", tmp_path / "broken", []

    def stop(message):
        if message.startswith("Step 1"):
            raise KeyboardInterrupt

    train(None, whole, pictures=[pictures], steps=2, **SMALL)
    with pytest.raises(KeyboardInterrupt):
        train(None, broken, pictures=[pictures], steps=2, report=stop, **SMALL)
    train(None, broken, pictures=[pictures], steps=2, report=said.append, **SMALL)
    assert [each[:6] for each in said if each.startswith("Step")] == ["Step 2"]
    torch.testing.assert_close(load_file(whole), load_file(broken))


def test_it_can_start_from_the_pair_that_ships(pictures, tmp_path):
    start, out = weights.shipped(SHIPPED_PAIR), tmp_path / "pair"
    train(None, out, pictures=[pictures], start=start, steps=1, batch=1, learning_rate=1e-6)
    torch.testing.assert_close(load_file(out), load_file(start), atol=1e-3, rtol=0)
    with pytest.raises(RestorerError, match="already exists"):
        train(None, out, pictures=[pictures])


def test_too_few_pictures_or_two_sources_are_refused(pictures, tmp_path):
    with pytest.raises(UserError, match="at least 2 pictures"):
        train(None, tmp_path / "a", pictures=[pictures / "camera.jpg"])
    with pytest.raises(UserError, match="one of the three"):
        train(None, tmp_path / "a", pictures=[pictures], images=[pictures])


def test_a_second_device_marks_as_the_cpu_does_and_trains(pictures, tmp_path):
    picture, marks = Image.fromarray(data.chelsea()), [mark_of(SERIAL)] * 2
    usual = next(SCHEME.changes([picture], KEY, marks[:1], device="cpu")[0])
    with simulated_mps() as kernels:
        _, changes = SCHEME.changes([picture] * 2, KEY, marks)
        assert "convolution" in kernels
        assert np.abs(next(changes).levels - usual.levels).mean() < 0.05
        train(None, tmp_path / "pair", pictures=[pictures], steps=1, **SMALL)
    assert all(each.isfinite().all() for each in load_file(tmp_path / "pair").values())
