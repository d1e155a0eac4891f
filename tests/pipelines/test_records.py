"""A record's settings say how its image was really made."""

import pytest

from gaussmarker import Ledger, Marker
from gaussmarker.pipelines.samplers import converted
from tests.pipelines.exact import exact
from tests.schemes.tiny import tiny_pipeline
from tests.support import key_number, seeded

pytestmark = pytest.mark.filterwarnings("ignore::gaussmarker.errors.MarkWarning")


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as opened:
        yield opened


@pytest.mark.parametrize("name", ["pixel", "sdxl", "flux"])
def test_a_record_of_defaults_holds_what_repeats_its_image(name, ledger):
    pipe = tiny_pipeline() if name == "pixel" else exact(name)
    marker, calls = Marker(pipe, key_number(0), ledger=ledger), []
    network = pipe.transformer if name == "flux" else pipe.unet
    with network.register_forward_hook(lambda *_: calls.append(1)):
        [record] = marker.generate(generator=seeded(7)).records
    assert (record.settings["num_inference_steps"], record.settings["seed"]) == (len(calls), 7)
    guidance = {"pixel": None, "sdxl": 5, "flux": 3.5}[name]
    assert record.settings.get("guidance_scale") == guidance
    [again] = marker.generate(generator=seeded(record.settings["seed"])).records
    assert again.pixels_sha256 == record.pixels_sha256


def test_a_record_names_the_users_sampler_and_a_schedule_of_ones_own(ledger):
    pipe = exact("sdxl")
    pipe.scheduler = converted(
        pipe.scheduler, "DPMSolverMultistepScheduler", algorithm_type="sde-dpmsolver++"
    )
    marker = Marker(pipe, key_number(0), ledger=ledger)
    [record] = marker.generate(timesteps=[999, 499], guidance_scale=2).records
    assert record.settings == {
        "sampler": "DPMSolverMultistepScheduler",
        "timesteps": [999, 499],
        "guidance_scale": 2,
    }


@pytest.mark.parametrize(("steps", "sampler"), [(12, "DDIMScheduler"), (13, "DDPMScheduler")])
def test_a_record_names_the_sampler_that_stood_in(steps, sampler, ledger):
    marker = Marker(tiny_pipeline(), key_number(0), ledger=ledger)
    assert marker.generate(num_inference_steps=steps).records[0].settings["sampler"] == sampler


def test_a_seed_is_recorded_only_for_the_image_that_it_repeats(ledger):
    marker = Marker(tiny_pipeline(), key_number(0), ledger=ledger)

    def seeds(made):
        return [record.settings.get("seed") for record in made.records]

    made = marker.generate(batch_size=2, generator=[seeded(0), seeded(4)])
    assert seeds(made) == [0, 4]
    assert seeds(marker.generate(batch_size=2, generator=seeded(3))) == [3, None]
    assert seeds(marker.record(made.images, marker.latents(batch_size=2, generator=seeded(5)))) == [
        5,
        None,
    ]
