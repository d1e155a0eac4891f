"""Edits, second passes and a service's own calls, on the small latent model and exact stand-ins."""

import threading
from concurrent.futures import ThreadPoolExecutor

import diffusers
import pytest
import torch
from PIL import Image

from gaussmarker import Ledger, Marker, MarkWarning, ModelError, UserError, Verifier, detect
from gaussmarker._common.images import encode_image
from gaussmarker.pipelines import load_pipeline
from tests.linear import KEY, plain
from tests.pipelines.exact import exact
from tests.support import LATENT, gaussian, key_number, seeded

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::DeprecationWarning")
QUICK = {"num_inference_steps": 6, "guidance_scale": 1.0}
SIZE = {"height": 512, "width": 512}


@pytest.fixture(scope="module")
def latent():
    pipe = load_pipeline(LATENT, dtype="float32")
    pipe.set_progress_bar_config(disable=True)
    return pipe


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as opened:
        yield opened


def carries(made):
    return [Verifier(KEY).verify(image).payload for image in made.images] == made.payloads


def test_a_second_pass_after_upscaling_has_its_own_serial_and_names_its_parent(latent, ledger):
    marker = Marker(latent, KEY, ledger=ledger)
    first = marker.generate("a cat", generator=seeded(0), **QUICK)
    larger = first.images[0].resize((640, 640))
    second = marker.generate(
        "a cat", image=larger, strength=0.75, parent=first.files[0], generator=seeded(1), **QUICK
    )
    assert second.images[0].size == (640, 640)
    assert second.payloads != first.payloads
    assert carries(second)
    [record] = second.records
    assert (record.settings["parent"], record.settings["strength"]) == (first.records[0].id, 0.75)


def test_a_small_inpainting_of_a_file_is_topped_up_and_its_record_says_so(latent, ledger):
    mask = Image.new("L", (576, 512))
    mask.paste(255, (0, 0, 32, 32))
    file = encode_image(plain().resize(mask.size))
    made = Marker(latent, KEY, ledger=ledger).generate(
        "a cat", image=file, mask_image=mask, generator=seeded(0), **QUICK
    )
    assert (made.images[0].size, made.records[0].settings["mark_in"]) == (mask.size, "both")
    assert carries(made)


def test_noise_too_small_to_mark_leaves_the_pixels_and_the_record_says_so(latent, ledger):
    marker = Marker(latent, KEY, ledger=ledger)
    request = {"image": plain(), "strength": 0.5, **QUICK}
    with pytest.warns(MarkWarning, match="too small to hold the mark"):
        made = marker.generate(generator=seeded(0), **request)
    assert made.records[0].settings["mark_in"] == "pixels"
    assert carries(made)
    with pytest.warns(MarkWarning, match="top-ups are off"):
        assert marker.generate(top_up=False, **request).payloads == [None]


def test_the_vaes_draw_stays_plain_and_the_next_is_marked(latent, monkeypatch):
    editing = diffusers.AutoPipelineForImage2Image.from_pipe(latent)
    module, drawn = diffusers.models.autoencoders.vae, []
    draw = module.randn_tensor
    monkeypatch.setattr(
        module, "randn_tensor", lambda *a, **k: drawn.append(draw(*a, **k)) or drawn[0]
    )
    with Marker(latent, KEY).marking() as marking:
        source = plain().resize((512, 512))
        editing("", source, 0.4, generator=seeded(3), output_type="latent", **QUICK)
    assert drawn[0].cpu().equal(gaussian(1, 4, 64, 64, seed=3))
    assert len(marking.payloads) == 1


@pytest.mark.parametrize("refining", [{"denoising_start": 0.6}, {"strength": 0.3}])
def test_a_base_and_its_refiner_make_one_marked_image(refining):
    base = exact("sdxl")
    base.scheduler = diffusers.EulerAncestralDiscreteScheduler.from_config(base.scheduler.config)
    refiner = diffusers.AutoPipelineForImage2Image.from_pipe(base)
    marker, call = Marker(base, KEY), {"num_inference_steps": 10, "generator": seeded(0)}
    end = refining.get("denoising_start")
    with marker.marking() as marking:
        rough = base("a fox", denoising_end=end, output_type="latent", **SIZE, **call).images
        images = refiner("a fox", image=rough, **refining, **call).images
    made = marker.record(images, marking)
    assert made.mark_in[0] in ("noise", "both")
    assert made.problems == [None]
    assert [Verifier(KEY).verify(images[0]).payload] == made.payloads
    with pytest.raises(UserError, match="2 images for 1 rows"):
        marker.record(images * 2, marking)


def test_threads_do_not_see_each_others_noise():
    keys, together = [KEY, key_number(1, version=2), None], threading.Barrier(3, timeout=120)
    pipes = [exact("sd") for _ in keys]

    def start_of(pipe, key):
        seen = []
        pipe.unet.register_forward_pre_hook(lambda _, given: seen.append(given[0]))

        def call():
            together.wait()
            pipe("", generator=seeded(0), **SIZE, **QUICK)
            together.wait()
            return seen[0]

        if key is None:
            return call(), None
        with Marker(pipe, key).marking() as marking:
            return call(), marking.payloads

    with ThreadPoolExecutor(3) as pool:
        *marked, (unmarked, _) = pool.map(start_of, pipes, keys)
    assert unmarked.equal(gaussian(1, 4, 64, 64))
    for (noise, payloads), own, other in zip(marked, keys, keys[1::-1], strict=False):
        assert [each.payload for each in detect(noise, own)] == payloads
        assert not any(detect(noise, other))


def test_a_call_that_brings_its_own_latents_is_marked_in_its_pixels():
    pipe = exact("sd")
    for version in 2, 1:
        marker = Marker(pipe, KEY, mark_version=version)
        with marker.marking() as marking:
            assert torch.randn(1, 4, 64, 64, generator=seeded(0)).equal(gaussian(1, 4, 64, 64))
            images = pipe("", latents=gaussian(1, 4, 64, 64), **SIZE, **QUICK).images
        if version == 2:
            with pytest.warns(MarkWarning, match="drew no noise.*only its images' pixels"):
                assert marker.record(images, marking).mark_in == ["pixels"]
    with pytest.raises(ModelError, match="only version 2"):
        marker.record(images, marking)


def test_an_ip_adapters_pipeline_is_marked_in_its_noise():
    from diffusers.models.attention_processor import IPAdapterAttnProcessor2_0
    from diffusers.models.embeddings import ImageProjection, MultiIPAdapterImageProjection

    from benchmarks.coverage.families import build
    from benchmarks.coverage.tracing import trace

    pipe, request = build("StableDiffusionPipeline")
    unet = pipe.unet
    unet.encoder_hid_proj = MultiIPAdapterImageProjection([ImageProjection(8, 8, 4)])
    unet.register_to_config(encoder_hid_dim_type="ip_image_proj")
    unet.mid_block.attentions[0].transformer_blocks[0].attn2.set_processor(
        IPAdapterAttnProcessor2_0(8, 8, num_tokens=[4])
    )
    request["ip_adapter_image_embeds"] = [gaussian(2, 1, 8)]
    assert trace(pipe, request, KEY).agreement > 0.98
