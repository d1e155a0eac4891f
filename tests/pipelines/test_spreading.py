"""One marked noise, spread over a sampler's draws."""

import diffusers
import numpy as np
import pytest
import torch
from scipy import stats

from benchmarks.coverage.families import build
from gaussmarker import Marker, MarkWarning, Verifier
from gaussmarker.pipelines import influence
from gaussmarker.pipelines.catching import NoiseCatcher
from gaussmarker.pipelines.influence import influences
from gaussmarker.pipelines.samplers import converted
from gaussmarker.pipelines.spreading import BANDS, Spread
from tests.linear import KEY
from tests.pipelines.exact import SPREAD, exact, mean_like
from tests.pipelines.tiny import SCHEDULE
from tests.support import gaussian, key_number, seeded

pytestmark = pytest.mark.filterwarnings("ignore::gaussmarker.errors.MarkWarning")


def test_the_weighted_sum_of_the_draws_is_the_marked_noise():
    marked, weights = gaussian(4, 16, 21), torch.tensor([3.0, 0, -4, 12]) / 13
    spread = Spread(marked, 7 * weights[:, None].expand(-1, BANDS))
    total = sum(w * spread.draw(gaussian(4, 16, 21, seed=1 + t)) for t, w in enumerate(weights))
    torch.testing.assert_close(total, marked)


def test_the_draws_that_a_sampler_gets_are_independent_and_gaussian():
    pipe, draws = exact("sd"), []
    pipe.scheduler = converted(pipe.scheduler, "EulerAncestralDiscreteScheduler")
    answer = NoiseCatcher._answer

    def kept(*arguments):
        draws.append(answer(*arguments).clone())
        return draws[-1]

    def run(seed):
        draws.clear()
        pipe("", height=512, width=512, num_inference_steps=5, generator=seeded(seed))
        return torch.stack([each for each in draws if each.shape[-1] == 64]).flatten(1)

    rows = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(NoiseCatcher, "_answer", kept)
        for seed in range(4):
            with Marker(pipe, key_number(seed, version=2)).marking():
                rows.append(run(seed))
    plain = torch.randn(6, 4 * 64 * 64, generator=seeded(3))
    assert (rows[-1] - plain)[:4].std(1).min() > 0.1
    values = torch.cat(rows, dim=1)
    error = values.shape[1] ** -0.5
    assert (values.cov() - torch.eye(6)).abs().max() < 6 * error
    assert (values * values.roll(1, dims=1)).mean(1).abs().max() < 5 * error
    assert min(stats.kstest(row, "norm").pvalue for row in values) > 1e-3


def test_early_draws_count_for_coarse_detail_and_late_ones_for_fine():
    scheduler = diffusers.EulerAncestralDiscreteScheduler(**SCHEDULE)
    strongest = influences(scheduler, {"num_inference_steps": 20}, False).abs().argmax(0)
    assert (strongest.diff() >= 0).all()
    assert strongest[-1] - strongest[0] > 10
    assert scheduler.num_inference_steps is None


@pytest.mark.parametrize("kind", ["LCMScheduler", "EulerAncestralDiscreteScheduler"])
def test_with_the_true_spectrum_the_finished_latents_hold_all_of_the_marked_noise(
    kind, monkeypatch
):
    monkeypatch.setattr(influence, "LATENT_LAW", (SPREAD**2, 0.0))
    pipe, marked = exact("sd"), gaussian(4, 32, 32, seed=5)
    pipe.scheduler = converted(pipe.scheduler, kind)
    with NoiseCatcher(4, lambda *_: lambda *_: marked).listening():
        latents = pipe("", num_inference_steps=8, generator=seeded(0), output_type="latent").images
    detail = latents - mean_like(latents)
    assert torch.cosine_similarity(detail.flatten(), marked.flatten(), dim=0) > 0.99


def test_sana_sprints_finished_latents_hold_all_of_the_marked_noise(monkeypatch):
    def velocity(sample, timestep, **_):
        time = timestep[0]
        return ((2 * time - 1) * sample / ((1 - time) ** 2 + time**2),)

    monkeypatch.setattr(influence, "LATENT_LAW", (1.0, 0.0))
    (pipe, request), marked = build("SanaSprintPipeline"), gaussian(32, 22, 24, seed=5)
    pipe.transformer.forward = velocity
    request |= {"num_inference_steps": 4, "intermediate_timesteps": None, "output_type": "latent"}
    with NoiseCatcher(32, lambda *_: lambda *_: marked).listening():
        latents = pipe(generator=seeded(0), **request).images
    assert torch.cosine_similarity(latents.flatten(), marked.flatten(), dim=0) > 0.99


def test_a_sampler_that_is_not_listed_is_found_to_add_no_noise():
    call = {"num_inference_steps": 5}
    assert len(influences(diffusers.EDMEulerScheduler(), call, False)) == 1


@pytest.mark.parametrize(
    ("name", "kind", "settings", "options"),
    [
        ("sdxl", "EulerAncestralDiscreteScheduler", {}, {}),
        ("sd", "KDPM2AncestralDiscreteScheduler", {}, {}),
        ("sd-v", "DPMSolverMultistepScheduler", {"algorithm_type": "sde-dpmsolver++"}, {}),
        ("sd", "SASolverScheduler", {}, {}),
        ("sd", "LCMScheduler", {}, {}),
        ("sd", "DDPMScheduler", {"clip_sample": False}, {}),
        ("sd", "DDIMScheduler", {"clip_sample": False}, {"eta": 1.0}),
        ("flux", "FlowMatchEulerDiscreteScheduler", {"stochastic_sampling": True}, {}),
    ],
)
def test_a_sampler_that_adds_noise_is_kept_and_carries_the_mark(name, kind, settings, options):
    pipe = exact(name)
    pipe.scheduler = converted(pipe.scheduler, kind, **settings)
    marker, before = Marker(pipe, KEY), torch.get_rng_state()
    request = {"height": 512, "width": 512, "num_inference_steps": 8, "top_up": False} | options
    pair = marker.generate(["a fox", "a hen"], generator=[seeded(0), seeded(1)], **request)
    assert [Verifier(KEY).verify(image).payload for image in pair.images] == pair.payloads
    # FLUX's pipeline does not hand its generator to its scheduler.
    assert torch.equal(torch.get_rng_state(), before) == (name != "flux")


@pytest.mark.parametrize("kind", ["LCMScheduler", "EulerAncestralDiscreteScheduler"])
@pytest.mark.parametrize("scheme", ["pilot", "paper"])
def test_a_mark_that_is_read_by_inversion_is_drawn_with_the_users_sampler_too(scheme, kind):
    pipe = exact("sd")
    pipe.scheduler = converted(pipe.scheduler, kind)
    marker = Marker(pipe, key_number(0, scheme=scheme), mark_version=1)
    made = marker.generate(num_inference_steps=4, generator=seeded(0))
    reading = marker.verify(made.images[0], fpr=1e-6)
    assert (reading.marked, reading.mark_version) == (True, 1)
    assert scheme == "paper" or reading.payload == made.payloads[0]


def test_ddim_stands_in_where_the_ddpms_sampler_draws_no_picture(pipe):
    def roughness(**settings):
        [image] = Marker(pipe, KEY, **settings).generate(generator=seeded(0)).images
        return np.abs(np.diff(np.asarray(image, float), axis=0)).mean()

    with pytest.warns(MarkWarning, match="spoil the picture"):
        assert roughness() < roughness(own_sampler=True) / 2
