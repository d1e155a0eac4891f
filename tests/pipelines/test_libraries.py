"""What diffusers and its neighbours really do, where an adapter could easily assume otherwise."""

import json

import diffusers
import pytest
import torch
from huggingface_hub.utils import httpx
from peft import LoraConfig, get_peft_model_state_dict
from safetensors.torch import save_file

from gaussmarker import Marker, MarkWarning, ModelError
from gaussmarker._common.pixels import to_pixels
from gaussmarker._common.weights import initialised
from gaussmarker.pipelines import adapt
from gaussmarker.pipelines.samplers import converted
from tests.pipelines.exact import exact
from tests.pipelines.tiny import WIDTH, loaded, read, tiny
from tests.schemes.tiny import tiny_pipeline
from tests.support import gaussian, key_number, seeded


def test_a_tiny_autoencoder_encodes_to_the_latents_that_it_decodes_from():
    pipe = tiny("sd")
    narrow = {"encoder_block_out_channels": (4,) * 4, "decoder_block_out_channels": (4,) * 4}
    pipe.vae = initialised(lambda: diffusers.AutoencoderTiny(**narrow), 0)
    pixels = gaussian(1, 3, 64, 64).tanh()
    torch.testing.assert_close(
        pipe.vae.decode(adapt(pipe).encode(pixels)).sample,
        pipe.vae(pixels).sample,
        atol=0.02,
        rtol=0,
    )


def test_a_cache_on_fluxs_transformer_does_not_touch_the_inversion():
    pipe = tiny("flux")
    plain = read(adapt(pipe))
    pipe.transformer.enable_cache(diffusers.FirstBlockCacheConfig(threshold=1e9))
    torch.testing.assert_close(read(adapt(pipe)), plain)


def test_an_ip_adapter_draws_with_a_warning_and_is_refused_for_reading():
    pipe, square = tiny("sd"), gaussian(WIDTH, WIDTH)
    projection = {"proj.weight": square.repeat(4, 1), "proj.bias": torch.zeros(4 * WIDTH)}
    projection |= {"norm.weight": torch.ones(WIDTH), "norm.bias": torch.zeros(WIDTH)}
    attention = {"1.to_k_ip.weight": square, "1.to_v_ip.weight": square}
    pipe.unet._load_ip_adapter_weights({"image_proj": projection, "ip_adapter": attention})
    marker, picture = Marker(pipe, key_number(0)), [gaussian(2, 1, WIDTH)]
    with pytest.warns(MarkWarning, match="IP-Adapter"):
        made = marker.generate(ip_adapter_image_embeds=picture, num_inference_steps=5)
    with pytest.raises(ModelError, match="holds an IP-Adapter"):
        marker.verify(made.images[0])


def test_a_short_schedule_of_ones_own_counts_as_few_steps():
    with pytest.warns(MarkWarning, match="few-step"):
        Marker(tiny("sdxl"), key_number(0)).generate(timesteps=[999, 499], num_inference_steps=None)


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("sd", "TCDScheduler", {"num_inference_steps": 51}),
        ("sdxl", "PNDMScheduler", {"num_inference_steps": 3}),
        ("sd", "DDIMScheduler", {"timesteps": [900, 400]}),
        ("flux", "FlowMatchHeunDiscreteScheduler", {}),
    ],
)
def test_what_a_scheduler_cannot_follow_is_refused_by_its_name(name, kind, options):
    pipe = exact(name)
    pipe.scheduler = converted(pipe.scheduler, kind)
    with pytest.raises(ModelError, match=f"cannot draw that with {kind}"):
        Marker(pipe, key_number(0)).generate(**options)


@pytest.mark.parametrize("name", ["pixel", "sd3"])
def test_a_keyword_of_none_gives_the_image_that_leaving_it_out_does(name):
    marker = Marker(tiny_pipeline() if name == "pixel" else exact(name), key_number(0))
    plain = marker.generate(generator=seeded(0))
    made = marker.generate(generator=seeded(0), num_inference_steps=None, guidance_scale=None)
    assert (made.images, made.payloads) == (plain.images, plain.payloads)


def test_sdxls_vae_is_float16_again_after_decoding_runs_out_of_memory():
    def exhaust(*_):
        raise torch.OutOfMemoryError

    pipe = tiny("sdxl").to(torch.float16, silence_dtype_warnings=True)
    pipe.vae.decoder.register_forward_pre_hook(exhaust)
    with pytest.raises(ModelError, match="out of memory"):
        adapt(pipe).sample(gaussian(1, 4, 8, 8), None, num_inference_steps=1)
    assert pipe.vae.dtype == torch.float16


@pytest.mark.parametrize(("schedule", "steps"), [("sigmoid", 50), ("linear", 61)])
def test_a_pixel_model_that_sees_no_noise_is_only_scaled_by_inversion(schedule, steps):
    pipe = tiny_pipeline()
    pipe.unet.conv_out.weight.data *= 0
    pipe.scheduler = diffusers.DDPMScheduler(beta_schedule=schedule)
    adapter, clean = adapt(pipe), gaussian(1, 3, 16, 16)
    scale = adapter.invert(clean, steps, 1) / clean / pipe.scheduler.alphas_cumprod[-1].sqrt()
    assert scale.mean() == pytest.approx(1, rel=0.25)
    assert to_pixels(adapter.sample(clean, None, num_inference_steps=2)).sign().equal(clean.sign())


def test_a_loras_alpha_is_read_from_its_files_metadata(tmp_path):
    pipe, config = tiny("sd"), LoraConfig(r=2, lora_alpha=8, target_modules=["to_v"])
    pipe.save_pretrained(tmp_path / "model")
    pipe.unet.add_adapter(config)
    for name, values in pipe.unet.named_parameters():
        if "lora_" in name:
            values.data = gaussian(*values.shape)
    layers = get_peft_model_state_dict(pipe.unet)
    pipe.save_lora_weights(tmp_path, layers, unet_lora_adapter_metadata=config.to_dict())
    # As in the Hub's cache, the file is a link to one with no suffix.
    link = tmp_path / "pytorch_lora_weights.safetensors"
    link.symlink_to(link.rename(tmp_path / "blob"))
    torch.testing.assert_close(read(loaded(tmp_path / "model", lora=link)), read(adapt(pipe)))


def test_a_lora_in_kohyas_layout_reaches_the_text_encoder(tmp_path):
    pipe, tensors = tiny("sd"), {}
    pipe.save_pretrained(tmp_path / "model")
    down, up = gaussian(2, WIDTH), gaussian(WIDTH, 2, seed=1)
    crossing = pipe.unet.mid_block.attentions[0].transformer_blocks[0].attn2
    attention = pipe.text_encoder.encoder.layers[0].self_attn
    for name, layer in {
        "lora_unet_mid_block_attentions_0_transformer_blocks_0_attn2_to_v": crossing.to_v,
        "lora_te_text_model_encoder_layers_0_self_attn_out_proj": attention.out_proj,
    }.items():
        parts = {"lora_down.weight": down, "lora_up.weight": up, "alpha": torch.tensor(1.0)}
        tensors |= {f"{name}.{part}": values.clone() for part, values in parts.items()}
        layer.weight.data += up @ down / 2
    save_file(tensors, tmp_path / "style.safetensors")
    styled = loaded(tmp_path / "model", lora=tmp_path / "style.safetensors")
    torch.testing.assert_close(read(styled), read(adapt(pipe)), atol=1e-4, rtol=1e-4)


def test_a_text_encoder_that_does_not_fit_its_configuration_is_refused(tmp_path):
    tiny("sd").save_pretrained(tmp_path)
    config = tmp_path / "text_encoder" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"intermediate_size": 4}))
    with pytest.raises(ModelError, match="Cannot load the weights"):
        read(loaded(tmp_path))


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (ImportError("\nIt requires the torchsde library.\n"), "not installed.*torchsde"),
        (httpx.ReadTimeout("timed out"), "connection broke"),
    ],
)
def test_a_missing_package_or_a_broken_download_is_one_sentence(
    error, cause, tmp_path, monkeypatch
):
    def fail(*_, **__):
        raise error

    (tmp_path / "model_index.json").write_text('{"_class_name": "DDPMPipeline"}')
    monkeypatch.setattr(diffusers.DDPMPipeline, "from_pretrained", fail)
    with pytest.raises(ModelError, match=cause):
        loaded(tmp_path)
