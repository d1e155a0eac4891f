"""Noise is marked where it is drawn, so compiled, quantised and modular pipelines need nothing more."""

import sys
import warnings
from pathlib import Path

import diffusers
import pytest
import torch
from diffusers.utils.torch_utils import randn_tensor
from PIL import Image
from torch._dynamo.testing import CompileCounter

import gaussmarker
from benchmarks.coverage.families import build
from benchmarks.coverage.tracing import trace
from gaussmarker import Marker, MarkWarning, ModelError, detect
from gaussmarker._common import devices
from gaussmarker.cli import main
from gaussmarker.pipelines import adapt, load_pipeline
from gaussmarker.pipelines.samplers import converted
from tests.linear import KEY, plain
from tests.pipelines.exact import exact
from tests.pipelines.tiny import denoiser, tiny
from tests.support import key_number, seeded

SIZE = {"height": 512, "width": 512}
FAMILIES = ["StableDiffusionXL", "Flux", "Flux2", "QwenImage", "ZImage"]


def in_int8(network):
    from torchao.quantization import Int8WeightOnlyConfig, quantize_

    quantize_(network, Int8WeightOnlyConfig())
    assert any(type(each) is not torch.nn.Parameter for each in network.parameters())


def latents_of(pipe, request):
    return pipe(generator=seeded(0), output_type="latent", **request).images


@pytest.mark.newest  # Each compiles for seconds.
@pytest.mark.parametrize("quantised", [False, True], ids=["float32", "int8"])
@pytest.mark.parametrize("name", FAMILIES)
def test_a_compiled_network_keeps_its_graphs_and_gets_marked_noise(name, quantised):
    torch.compiler.reset()
    (pipe, request), compiler = build(f"{name}Pipeline"), CompileCounter()
    if quantised:
        in_int8(denoiser(pipe))
    denoiser(pipe).compile_repeated_blocks(fullgraph=True, backend=compiler)
    unmarked, graphs = latents_of(pipe, request), compiler.frame_count
    with Marker(pipe, KEY).marking():
        assert not latents_of(pipe, request).equal(unmarked)
    assert trace(pipe, request, KEY).agreement > 0.98
    assert compiler.frame_count == graphs > 0


@pytest.mark.newest
def test_quantised_weights_tell_models_apart_and_compiling_does_not():
    first, second, compiled = tiny("sd3"), tiny("sd3"), tiny("sd3")
    second.transformer.proj_out.weight.data.neg_()
    compiled.transformer = torch.compile(compiled.transformer, backend="eager")
    assert adapt(compiled).weights_hash == adapt(first).weights_hash
    for pipe in first, second:
        in_int8(pipe.transformer)
    assert adapt(first).weights_hash != adapt(second).weights_hash


def test_none_of_our_code_runs_within_a_network():
    """Not in a text encoder, the denoiser, or a VAE that has to be widened."""
    pipe, request = build("StableDiffusionXLPipeline")
    pipe.scheduler = converted(pipe.scheduler, "EulerAncestralDiscreteScheduler")
    pipe.vae.half()
    ours, inside, entered, intruders = str(Path(gaussmarker.__file__).parent), [], set(), set()

    def watch(frame, event, _):
        code = frame.f_code
        if event == "call" and code.co_name == "forward":
            inside.append(frame)
            entered.add(type(frame.f_locals["self"]).__name__)
        elif event == "return" and inside and inside[-1] is frame:
            inside.pop()
        elif event == "call" and inside and code.co_filename.startswith(ours):
            intruders.add(code.co_qualname)

    sys.setprofile(watch)
    try:
        with Marker(pipe, KEY).marking() as marking:
            pipe(**request)
    finally:
        sys.setprofile(None)
    assert {"CLIPTextModel", "UNet2DConditionModel", "Encoder", "Decoder"} <= entered
    assert (len(marking.payloads), marking.saw_steps, intruders) == (1, True, set())


def test_diffusers_is_as_it_was_after_a_block_that_fails_or_imports_a_pipeline(monkeypatch):
    pipe, late = exact("sd"), type(sys)("late")
    monkeypatch.setitem(sys.modules, "late", late)

    def fail():
        with Marker(pipe, KEY).marking():
            exec("from diffusers.utils.torch_utils import randn_tensor", vars(late))
            assert late.randn_tensor is not original
            pipe("", height=511, width=512)

    original = randn_tensor  # This module's own name for it is bound anew too.
    with pytest.raises(ValueError, match="divisible by 8"):
        fail()
    assert late.randn_tensor is sys.modules[type(pipe).__module__].randn_tensor is original


def test_the_innermost_block_alone_marks_a_draw():
    pipe, other, seen = exact("sd"), key_number(1, version=2), []
    pipe.unet.register_forward_pre_hook(lambda _, given: seen.append(given[0][:1]))
    with Marker(pipe, other).marking() as outer, Marker(pipe, KEY).marking() as inner:
        pipe("", num_inference_steps=2, output_type="latent", **SIZE)
    assert [each.payload for each in detect(seen[0], KEY)] == inner.payloads
    assert outer.payloads == []


def test_a_fall_back_to_the_pixels_is_said_once_with_its_cause():
    pipe = exact("sd")
    pipe.scheduler = converted(pipe.scheduler, "EulerAncestralDiscreteScheduler")
    pipe.scheduler.noise_sampler = None  # As those that draw a Brownian path have.
    marker = Marker(pipe, KEY)
    with warnings.catch_warnings(record=True, action="always", category=MarkWarning) as caught:
        made = [marker.generate(num_inference_steps=4, **SIZE) for _ in range(2)]
    assert [each.mark_in for each in made] == [["pixels"]] * 2
    [said] = [str(each.message) for each in caught if each.category is MarkWarning]
    assert "EulerAncestralDiscreteScheduler, whose noise cannot be followed" in said


def test_keywords_that_only_mention_a_prompt_are_passed_on_as_they_are():
    given = {
        "enable_prompt_rewrite": False,
        "prompt_upsampling": True,
        "system_prompt": "Be brief.",
    }
    seen = {}

    class Chatty(diffusers.StableDiffusionPipeline):
        def __call__(self, enable_prompt_rewrite=1, prompt_upsampling=0, system_prompt="", **rest):
            seen.update(locals(), **rest)
            return super().__call__(**rest)

    marker = Marker(Chatty.from_pipe(exact("sd")), KEY)
    marker.generate(["a", "b"], negative_prompt="c", num_inference_steps=4, **SIZE, **given)
    assert {name: seen[name] for name in given} == given
    assert seen["negative_prompt"] == ["c", "c"]


def test_an_edit_too_weak_for_a_step_is_refused_with_the_least_strength_that_works():
    marker = Marker(tiny("sdxl"), KEY)
    request = {"image": plain().resize((512, 512)), "num_inference_steps": 6}
    with pytest.raises(ModelError, match=r"at least 0\.17"):
        marker.generate(strength=0.1, **request)
    assert marker.generate(strength=0.17, mark=False, **request).files


@pytest.mark.parametrize(
    ("name", "dtype"), [("ZImage", torch.bfloat16), ("StableDiffusion", torch.float16)]
)
def test_a_card_without_bfloat16_gets_float16_only_for_models_that_bear_it(
    name, dtype, tmp_path, monkeypatch
):
    build(f"{name}Pipeline")[0].save_pretrained(tmp_path)
    monkeypatch.setattr(devices, "best_dtype", lambda _: torch.float32)
    monkeypatch.setattr(
        "gaussmarker.pipelines.loading.chosen_device", lambda _: torch.device("cuda")
    )
    monkeypatch.setattr(diffusers.DiffusionPipeline, "to", lambda pipe, *_, **__: pipe)
    assert denoiser(load_pipeline(tmp_path)).dtype == dtype
    assert denoiser(load_pipeline(tmp_path, dtype="float16")).dtype == torch.float16


def test_a_modular_pipeline_edits_with_its_own_guidance_and_is_left_as_it_was():
    pipe, request = build("StableDiffusionXLModularPipeline")
    pipe.update_components(scheduler=converted(pipe.scheduler, "EulerAncestralDiscreteScheduler"))
    guider, picture = pipe.guider, Image.new("RGB", (576, 512), "grey")
    request |= {"image": picture, "strength": 1.0, "guidance_scale": 1.0}
    batches = []
    pipe.unet.register_forward_pre_hook(lambda *_: batches.append(1))
    assert trace(pipe, request, KEY).made.mark_in == ["noise"]
    assert (pipe.guider, len(batches)) == (guider, 2)  # With guidance, a step takes two calls.


def test_the_command_loads_a_modular_pipeline_and_names_a_part_that_is_missing(command, tmp_path):
    build("ZImageModularPipeline")[0].save_pretrained(model := str(tmp_path / "model"))
    KEY.save(key := tmp_path / "my.key")
    options = "--key", key, "--model", model, "--out", tmp_path, "--size", "512x512", "--steps", 1
    options += "--prompt", "a fox", "--dtype", "float32", "--no-top-up"
    assert "in the noise" in command(main, "generate", *options).out
    assert "offloaded" in command(main, "generate", *options, "--offload", "--device", "cpu").err
    next(Path(model).glob("vae/*.safetensors")).unlink()
    assert "Cannot load the weights" in command(main, "generate", *options).err


@pytest.mark.parametrize(
    ("name", "cause"), [("Wan", "makes no pictures"), ("Flux3", "call its load_components")]
)
def test_a_modular_pipeline_that_cannot_draw_a_picture_is_refused(name, cause):
    with pytest.raises(ModelError, match=cause):
        Marker(getattr(diffusers, f"{name}ModularPipeline")(), KEY)
