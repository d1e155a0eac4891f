"""What is replaced, warned of or refused, so that no unmarked image is handed out as marked."""

import warnings

import diffusers
import pytest
import torch
from PIL import Image

from gaussmarker import Marker, ModelError, UserError
from gaussmarker.errors import MarkWarning
from gaussmarker.pipelines import adapt
from gaussmarker.pipelines.samplers import DETERMINISTIC, converted
from tests.pipelines.exact import exact
from tests.pipelines.tiny import read, tiny, unet
from tests.support import gaussian, key_number, seeded

pytestmark = pytest.mark.filterwarnings(
    "error::gaussmarker.errors.MarkWarning", "ignore:__array:DeprecationWarning"
)
QUICK = {"num_inference_steps": 6}


def first_version(pipe):
    return Marker(pipe, key_number(0), mark_version=1)


def marker_with(name, kind, **settings):
    pipe = exact(name)
    pipe.scheduler = converted(pipe.scheduler, kind, **settings)
    return pipe, first_version(pipe)


def assert_marked_without_global_noise(marker):
    before = torch.get_rng_state()
    made = marker.generate("a fox", generator=seeded(0), num_inference_steps=10)
    assert torch.equal(torch.get_rng_state(), before)
    assert marker.verify(made.images[0]).payload == made.payloads[0]


@pytest.mark.parametrize("kind", sorted(DETERMINISTIC))
def test_a_sampler_listed_as_deterministic_adds_no_noise(kind):
    settings = {"clip_sample": False} if kind == "DDIMScheduler" else {}
    _, marker = marker_with("sd3" if "Flow" in kind else "sd", kind, **settings)
    assert_marked_without_global_noise(marker)


@pytest.mark.parametrize(
    ("name", "kind", "settings"),
    [
        ("sd", "DDPMScheduler", {"clip_sample": False}),
        ("sdxl", "EulerAncestralDiscreteScheduler", {}),
        ("sd", "KDPM2AncestralDiscreteScheduler", {}),
        ("sd", "SASolverScheduler", {}),
        ("sd-v", "DPMSolverMultistepScheduler", {"algorithm_type": "sde-dpmsolver++"}),
        ("sd", "DPMSolverSinglestepScheduler", {"algorithm_type": "sde-dpmsolver++"}),
        ("flux", "FlowMatchEulerDiscreteScheduler", {"stochastic_sampling": True}),
    ],
)
def test_a_sampler_that_adds_noise_carries_version_1_but_its_latents_are_refused(
    name, kind, settings
):
    pipe, marker = marker_with(name, kind, **settings)
    made = marker.generate("a fox", generator=seeded(0), num_inference_steps=10)
    assert marker.verify(made.images[0]).payload == made.payloads[0]
    with pytest.raises(ModelError, match="erase the mark") as refusal:
        marker.latents()
    remedy = str(refusal.value).split("; set ")[1].removesuffix(".")
    replacement = remedy.split()[2].split(".")[0]
    exec(remedy, {"pipe": pipe, replacement: getattr(diffusers, replacement)})
    marker.latents()


@pytest.mark.parametrize(
    ("kind", "cause"), [("LCMScheduler", "TCDScheduler"), ("RePaintScheduler", "not known")]
)
def test_a_sampler_with_no_stand_in_is_refused_latents_but_still_verifies(kind, cause):
    pipe = exact("sd")
    marker = first_version(pipe)
    made = marker.generate(**QUICK)
    pipe.scheduler = converted(pipe.scheduler, kind)
    pipe.scheduler.register_to_config(prediction_type="epsilon")
    with pytest.raises(ModelError, match=cause):
        marker.latents()
    assert marker.verify(made.images[0])


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("sd", {"latents": gaussian(1, 4, 32, 32)}, "sets latents itself"),
        ("sd", {"output_type": "latent"}, "sets output_type itself"),
        ("sd", {"image": Image.new("RGB", (8, 8))}, "only version 2"),
        ("sd", {"strength": 0.5}, "takes no strength"),
        ("sd", {"num_inference_steps": 1000}, "1 to 999"),
        ("sd", {"width": 260}, "multiples of 8"),
        ("sd", {"width": 4104}, "up to 4096"),
        ("sd", {"width": 64}, "at least 128"),
        ("sd", {"prompt": []}, "one entry for each"),
        ("sd", {"prompt": ["a", "b"], "negative_prompt": ["c"]}, "one entry for each"),
        ("sd", {"prompt": "a", "prompt_embeds": gaussian(1, 16, 8)}, "one of the two"),
        ("sdxl", {"denoising_end": 0.8}, "refiner"),
        ("sd3", {"height": 528}, "up to 512"),
        ("flux", {"height": 264}, "multiples of 16"),
        ("flux", {"negative_prompt": "blur"}, "ignores a negative prompt"),
    ],
)
def test_a_request_that_cannot_be_served_is_refused(name, options, cause):
    with pytest.raises(UserError, match=cause):
        first_version(exact(name)).generate(**options)


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("sd", "StableDiffusionImg2ImgPipeline"),
        ("sd", "StableDiffusionInpaintPipeline"),
        ("sdxl", "StableDiffusionXLImg2ImgPipeline"),  # The refiner's class.
        ("flux", "FluxImg2ImgPipeline"),
    ],
)
def test_an_editing_pipeline_is_refused_version_1_and_latents(name, kind):
    pipe = getattr(diffusers, kind).from_pipe(tiny(name))
    with pytest.raises(ModelError, match="leave the version out"):
        first_version(pipe).prepare()
    with pytest.raises(ModelError, match="starts from an image"):
        Marker(pipe, key_number(0)).prepare().latents()


def test_an_inpainting_network_is_not_inverted_in_any_pipeline():
    pipe = tiny("sd")
    pipe.unet = unet(in_channels=9)
    with pytest.raises(ModelError, match="draws from an image as well"):
        read(adapt(pipe))


def test_a_subclass_is_given_its_noise_unless_it_could_drop_the_noise():
    class Named(diffusers.StableDiffusionPipeline):
        house = "ours"

    class Forgetful(diffusers.StableDiffusionPipeline):
        def prepare_latents(self, *arguments):
            return super().prepare_latents(*arguments[:-1])

    assert_marked_without_global_noise(first_version(Named.from_pipe(exact("sd"))))
    with pytest.raises(ModelError, match="its own prepare_latents"):
        first_version(Forgetful.from_pipe(exact("sd"))).latents()


@pytest.mark.parametrize(
    ("name", "kind"),
    [("sd", "StableDiffusionControlNetPipeline"), ("sdxl", "StableDiffusionXLControlNetPipeline")],
)
def test_a_controlnet_starts_from_the_marked_noise_with_a_warning(name, kind):
    pipe = exact(name)
    control = diffusers.ControlNetModel.from_unet(
        pipe.unet, conditioning_embedding_out_channels=(2, 2, 2, 2)
    )
    marker = first_version(getattr(diffusers, kind).from_pipe(pipe, controlnet=control))
    with pytest.warns(MarkWarning, match="untested with a ControlNet"):
        made = marker.generate("a fox", image=Image.new("RGB", (256, 256)), **QUICK)
    assert marker.verify(made.images[0]).payload == made.payloads[0]


def test_few_steps_and_models_made_for_them_are_warned_of():
    with pytest.warns(MarkWarning, match="few-step"):
        first_version(exact("sdxl")).generate(num_inference_steps=4)
    turbo, schnell = exact("sdxl"), exact("flux")
    turbo.register_to_config(_name_or_path="stabilityai/sdxl-turbo")
    schnell.transformer.register_to_config(guidance_embeds=False)
    for pipe in turbo, schnell:
        with pytest.warns(MarkWarning, match="few-step"):
            first_version(pipe).latents()


def test_the_users_own_pixel_watermark_is_kept_with_a_warning():
    class Stamp:
        def apply_watermark(self, pixels):
            return pixels.index_fill(3, torch.tensor(0), 1)

    pipe = exact("sdxl")
    pipe.watermark = Stamp()
    with pytest.warns(MarkWarning, match="pixel watermark"):
        [image] = first_version(pipe).generate(**QUICK).images
    assert image.getpixel((0, 0)) == (255, 255, 255)


def test_an_image_that_the_safety_checker_withholds_has_no_payload():
    pipe = exact("sd")
    pipe.run_safety_checker = lambda pixels, *_: (
        pixels.index_fill(0, torch.tensor(1), 0),
        [False, True],
    )
    marker = first_version(pipe)
    with pytest.warns(MarkWarning, match="black and carries no mark"):
        made = marker.generate(batch_size=2, **QUICK)
    assert made.payloads == [marker.verify(made.images[0]).payload, None]
    assert made.payloads[0]


def test_an_unusual_size_is_warned_of_once():
    marker = first_version(exact("sd"))
    marker.latents(width=384, height=256)
    with warnings.catch_warnings(record=True, action="always") as caught:
        made = marker.generate(width=264, height=200, **QUICK)
        marker.latents(width=264, height=200)
        marker.latents(width=1024, height=1024)
    assert [str(each.message).split("needs ")[1] for each in caught] == [
        "--size 264x200 once an image has been resized or cropped.",
        "--size 1024x1024.",
    ]
    assert marker.verify(made.images[0]).payload == made.payloads[0]


def test_usual_sizes_are_the_buckets_that_people_use():
    pipe = tiny("flux")
    pipe.default_sample_size = 128
    assert " ".join(map(str, adapt(pipe).usual_sizes)) == (
        "1024x1024 1152x896 896x1152 1216x832 832x1216 1344x768 768x1344"
    )
