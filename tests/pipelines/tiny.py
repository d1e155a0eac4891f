"""Each family's real pipeline, with tiny untrained networks and the published scales and schedules."""

import string

import diffusers
import transformers

from gaussmarker._common.weights import initialised
from gaussmarker.pipelines import LazyPipeline
from tests.support import gaussian

ADAPTERS = "sd", "sd-v", "sdxl", "sd3", "flux"
CELLS = 32
WIDTH = 8
SCHEDULE = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
TOKENS = [*string.ascii_lowercase, *(f"{c}</w>" for c in string.ascii_lowercase)]
TOKENS += ["<|startoftext|>", "<|endoftext|>"]


def clip(kind=transformers.CLIPTextModelWithProjection):
    last = len(TOKENS) - 1
    config = transformers.CLIPTextConfig(
        vocab_size=len(TOKENS),
        hidden_size=WIDTH,
        intermediate_size=WIDTH,
        projection_dim=WIDTH,
        num_hidden_layers=2,
        num_attention_heads=1,
        bos_token_id=last - 1,
        eos_token_id=last,
        pad_token_id=last,
    )
    return kind(config).eval()


def tokenizer():
    vocabulary = {token: index for index, token in enumerate(TOKENS)}
    return transformers.CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=16)


def vae(channels, scale, shift=None, **more):
    return diffusers.AutoencoderKL(
        block_out_channels=(4,) * 4,
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        norm_num_groups=1,
        latent_channels=channels,
        scaling_factor=scale,
        shift_factor=shift,
        **more,
    )


def unet(**more):
    return diffusers.UNet2DConditionModel(
        sample_size=CELLS,
        block_out_channels=(8, 8),
        down_block_types=("DownBlock2D", "DownBlock2D"),
        up_block_types=("UpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=2,
        attention_head_dim=1,
        **more,
    )


def _sd(prediction):
    return diffusers.StableDiffusionPipeline(
        vae=vae(4, 0.18215),
        text_encoder=clip(transformers.CLIPTextModel),
        tokenizer=tokenizer(),
        unet=unet(cross_attention_dim=WIDTH),
        scheduler=diffusers.PNDMScheduler(
            **SCHEDULE, prediction_type=prediction, steps_offset=1, skip_prk_steps=True
        ),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )


def _sdxl():
    return diffusers.StableDiffusionXLPipeline(
        vae=vae(4, 0.13025),
        text_encoder=clip(transformers.CLIPTextModel),
        text_encoder_2=clip(),
        tokenizer=tokenizer(),
        tokenizer_2=tokenizer(),
        unet=unet(
            cross_attention_dim=2 * WIDTH,
            addition_embed_type="text_time",
            addition_time_embed_dim=4,
            projection_class_embeddings_input_dim=6 * 4 + WIDTH,
        ),
        scheduler=diffusers.EulerDiscreteScheduler(
            **SCHEDULE, timestep_spacing="leading", steps_offset=1
        ),
        add_watermarker=False,
    )


def _sd3():
    return diffusers.StableDiffusion3Pipeline(
        vae=vae(16, 1.5305, 0.0609),
        text_encoder=clip(),
        text_encoder_2=clip(),
        text_encoder_3=None,
        tokenizer=tokenizer(),
        tokenizer_2=tokenizer(),
        tokenizer_3=None,
        transformer=diffusers.SD3Transformer2DModel(
            sample_size=CELLS,
            num_layers=1,
            attention_head_dim=WIDTH,
            num_attention_heads=1,
            joint_attention_dim=2 * WIDTH,
            caption_projection_dim=WIDTH,
            pooled_projection_dim=2 * WIDTH,
            pos_embed_max_size=CELLS,
        ),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(shift=3.0),
    )


def _flux():
    t5 = transformers.T5Config(
        vocab_size=len(TOKENS), d_model=WIDTH, d_kv=4, d_ff=WIDTH, num_layers=1, num_heads=1
    )
    pipe = diffusers.FluxPipeline(
        vae=vae(16, 0.3611, 0.1159),
        text_encoder=clip(transformers.CLIPTextModel),
        text_encoder_2=transformers.T5EncoderModel(t5).eval(),
        tokenizer=tokenizer(),
        tokenizer_2=tokenizer(),
        transformer=diffusers.FluxTransformer2DModel(
            num_layers=1,
            num_single_layers=1,
            attention_head_dim=WIDTH,
            num_attention_heads=1,
            joint_attention_dim=WIDTH,
            pooled_projection_dim=WIDTH,
            guidance_embeds=True,
            axes_dims_rope=(4, 2, 2),
        ),
        scheduler=diffusers.FlowMatchEulerDiscreteScheduler(use_dynamic_shifting=True),
    )
    pipe.default_sample_size = CELLS
    return pipe


def tiny(adapter):
    builders = {
        "sd": lambda: _sd("epsilon"),
        "sd-v": lambda: _sd("v_prediction"),
        "sdxl": _sdxl,
        "sd3": _sd3,
        "flux": _flux,
    }
    pipe = initialised(builders[adapter], 0)
    pipe.set_progress_bar_config(disable=True)
    return pipe


def denoiser(pipe):
    return getattr(pipe, "unet", None) or pipe.transformer


def loaded(model, **settings):
    return LazyPipeline(model, **{"device": "cpu", "dtype": "float32"} | settings).adapter


def read(adapter):
    return adapter.invert(adapter.encode(gaussian(1, 3, 64, 96).tanh()), 2, 0.2)
