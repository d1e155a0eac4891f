"""Each family's real class, around tiny random networks: its noise holds the field as its picture lies."""

import diffusers
import pytest
import torch
import torch.nn.functional as F

from benchmarks.coverage.families import build, own_keywords
from benchmarks.coverage.tracing import trace, with_pictures
from gaussmarker import Marker, ModelError, register_latents
from gaussmarker.pipelines import adapt, packing
from tests.linear import KEY
from tests.support import gaussian

CLASSES = [
    *("StableDiffusionInpaint", "StableDiffusionControlNetImg2Img", "StableDiffusionXLImg2Img"),
    *("StableDiffusion3", "LatentConsistencyModel", "FluxKontext", "Flux2", "QwenImage", "ZImage"),
    *("Sana", "PixArtSigma", "Chroma", "AuraFlow", "Lumina2", "CogView3Plus", "CogView4"),
    *("OvisImage", "KandinskyV22", "SanaSprint"),
    *("Flux3Modular", "AnimaModular", "StableDiffusionXLModular"),
]


@pytest.fixture(autouse=True)
def _own_rules(monkeypatch):
    monkeypatch.setattr(packing, "_UNPACKERS", dict(packing._UNPACKERS))
    monkeypatch.setattr(packing, "_ENCODERS", {})


def agreement(name):
    pipe, request = build(f"{name}Pipeline")
    return trace(pipe, with_pictures(pipe, own_keywords(pipe) | request), KEY).agreement


@pytest.mark.parametrize("name", CLASSES)
def test_the_noise_that_is_denoised_projects_to_the_marked_field(name):
    assert agreement(name) > 0.98


def _patches_transposed(drawn, _):
    return F.pixel_shuffle(drawn.unflatten(1, (-1, 2, 2)).transpose(2, 3).flatten(1, 3), 2)


@pytest.mark.parametrize(
    ("name", "wrong"),
    [("Flux2", _patches_transposed), ("Chroma", lambda drawn, _: drawn.flip(3))],
)
def test_a_wrong_packing_order_is_noticed(name, wrong):
    register_latents(f"{name}Pipeline", unpack=wrong)
    assert agreement(name) < 0.6


def test_a_rule_that_loses_values_is_refused():
    register_latents(diffusers.ChromaPipeline, unpack=lambda drawn, _: drawn[..., ::2])
    with pytest.raises(ModelError, match="keep each value once"):
        agreement("Chroma")


def test_a_users_own_rules_mark_a_pipeline_that_would_get_a_mark_in_its_pixels_alone():
    class Sideways(diffusers.CogView4Pipeline):
        def prepare_latents(self, count, channels, height, width, dtype, device, generator, *_):
            shape = count, width // 8, height // 8, channels
            return torch.randn(shape, generator=generator).permute(0, 3, 2, 1)

    pipe, request = build("CogView4Pipeline")
    pipe = Sideways(**pipe.components)
    assert trace(pipe, request, KEY).made.mark_in != ["noise"]
    register_latents(Sideways, unpack=lambda drawn, _: drawn.permute(0, 3, 2, 1))
    assert trace(pipe, request, KEY).agreement > 0.98
    register_latents(Sideways, encode=lambda _, pixels: F.pixel_unshuffle(pixels, 4))
    assert adapt(pipe).noise_shape(64, 64) == (48, 16, 16)


def test_the_tokens_of_a_schedulers_draw_lie_as_flux_packs_them():
    noise = gaussian(1, 16, 6, 8)
    tokens = diffusers.FluxPipeline._pack_latents(noise, *noise.shape)
    first = torch.arange(noise.numel()).view(noise.shape[1:])
    places = packing.places_in_step(tokens.shape, first)
    assert tokens.flatten()[places].equal(noise[0])


def test_ideograms_tokens_are_patches_with_their_channels_innermost():
    pipe = type("Ideogram4Pipeline", (), {"patch_size": 2, "vae_scale_factor": 8})()
    places = packing.places(torch.Size([1, 2 * 3, 4 * 5]), 5, {"self": pipe, "height": 32})
    # Channel 4 of the lower left cell of the patch in row 1 and column 2.
    assert (places.shape, places[4, 3, 4]) == ((5, 4, 6), (1 * 3 + 2) * 20 + 2 * 5 + 4)


@pytest.mark.parametrize("name", ["WanPipeline", "QwenImageLayeredPipeline"])
def test_a_pipeline_that_makes_no_single_picture_is_refused(name):
    with pytest.raises(ModelError, match=r"since it makes (video|several layers)"):
        Marker(object.__new__(getattr(diffusers, name)), KEY)
