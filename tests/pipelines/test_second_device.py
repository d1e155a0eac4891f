"""Generating and verifying on a simulated Mac."""

import pytest
import torch
from diffusers import EulerAncestralDiscreteScheduler

from gaussmarker import Ledger, Marker, Verifier, detect, embed
from gaussmarker.pipelines import load_pipeline
from gaussmarker.schemes.dispatch import train
from gaussmarker.schemes.paper.trained import Fuser
from tests.linear import plain
from tests.mps import simulated_mps
from tests.pipelines.exact import exact
from tests.pipelines.tiny import ADAPTERS
from tests.schemes.tiny import tiny_pipeline
from tests.support import LATENT, gaussian, key_number, seeded

pytestmark = pytest.mark.filterwarnings("ignore:The mark is untested with a few-step")

KEYS = {
    "version 1": key_number(0),
    "version 2": key_number(0, version=2),
    "paper": key_number(0, scheme="paper"),
}


@pytest.fixture(autouse=True)
def kernels():
    with simulated_mps() as used:
        yield used


@pytest.mark.parametrize("mode", [torch.no_grad, torch.inference_mode])
@pytest.mark.parametrize(
    ("work", "refusal"),
    [
        (lambda x: torch.linalg.eigh(x), "no kernel for _linalg_eigh"),
        (lambda x: x.T.double().cpu(), "no float64"),
        (lambda x: (x + 1).numpy(), "NumPy"),
        (lambda x: x @ torch.eye(2), "both"),
        (lambda x: torch.eye(2)[x.argmax(0)], "both"),
    ],
)
def test_the_simulation_refuses_what_a_mac_does(work, refusal, mode):
    with mode():
        work(torch.eye(2, device="mps").cpu())
        with pytest.raises((TypeError, RuntimeError), match=refusal):
            work(torch.eye(2).to("mps"))


@pytest.mark.parametrize("name", KEYS)
def test_an_image_is_generated_and_verified(name, kernels):
    marker = Marker.from_pretrained(LATENT, KEYS[name])
    made = marker.generate("", num_inference_steps=4, generator=seeded(0))
    assert "convolution" in kernels
    reading = marker.verify(made.images[0])
    assert reading.marked
    assert name == "paper" or reading.payload == made.payloads[0]


@pytest.mark.parametrize("name", KEYS)
def test_noise_is_marked_and_read_as_on_the_cpu(name):
    noise = gaussian(1, 4, 64, 64)
    here, there = (embed(noise.to(device), KEYS[name]).noise for device in ("cpu", "mps"))
    assert there.device.type == "mps"
    assert there.cpu().equal(here)
    assert all(detect(there, KEYS[name]))


@pytest.mark.parametrize("name", ADAPTERS)
def test_every_family_generates_and_inverts(name):
    marker = Marker(exact(name).to("mps"), KEYS["version 1"])
    made = marker.generate("a fox", num_inference_steps=4, generator=seeded(0))
    assert marker.verify(made.images[0]).payload == made.payloads[0]


def test_a_turned_copy_leads_to_its_record(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        marker = Marker.from_pretrained(LATENT, KEYS["version 1"], ledger=ledger)
        made = marker.generate("", num_inference_steps=4, generator=seeded(0))
        assert marker.verify(made.images[0].rotate(30)).record.id == made.records[0].id


def test_a_sampler_that_adds_noise_keeps_version_2():

    pipe = load_pipeline(LATENT)
    pipe.scheduler = EulerAncestralDiscreteScheduler.from_config(pipe.scheduler.config)
    made = Marker(pipe, KEYS["version 2"]).generate("", num_inference_steps=4, generator=seeded(0))
    assert Verifier(KEYS["version 2"]).verify(made.images[0]).payload == made.payloads[0]


def test_a_picture_is_edited():
    marker = Marker.from_pretrained(LATENT, KEYS["version 2"])
    request = {"num_inference_steps": 4, "generator": seeded(0)}
    made = marker.generate("", image=plain().resize((512, 512)), **request)
    assert Verifier(KEYS["version 2"]).verify(made.images[0]).payload == made.payloads[0]


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("version 1", {"pairs": 32}),
        ("paper", {"examples": 5, "negatives": 1, "inversion_steps": 2}),
    ],
)
def test_a_restorer_is_trained_and_used(name, settings, tmp_path):
    pipe, path = tiny_pipeline().to("mps"), tmp_path / "restorer"
    train(pipe, path, key=KEYS[name], steps=2, width=8, batch=4, **settings)
    marker = Marker(pipe, KEYS[name], restorer=path)
    assert not marker.verify(marker.generate(mark=False, generator=seeded(0)).images[0])


def test_the_papers_fuser_is_fitted_on_scores_from_the_device():
    marked, unmarked = gaussian(20, 2).to("mps") + 9, gaussian(20, 2, seed=1).to("mps")
    fuser = Fuser.fit(marked, unmarked)
    assert fuser(marked).min() > fuser(unmarked).max()
