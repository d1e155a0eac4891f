"""diffusers' real pipeline classes around tiny random networks, with the published strides and channels."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import diffusers as d
import torch

from benchmarks.coverage.text import WIDTH, clip, language_model, reading_with, t5, tokenizer
from gaussmarker._common.weights import initialised
from gaussmarker.pipelines import keywords

REQUEST = {"prompt": "a red fox", "height": 512, "width": 576, "num_inference_steps": 2}
BETAS = {"beta_start": 0.00085, "beta_end": 0.012, "beta_schedule": "scaled_linear"}
HEADS = {"attention_head_dim": WIDTH, "num_attention_heads": 1, "num_layers": 1}
FLUX = HEADS | {"num_single_layers": 1, "joint_attention_dim": WIDTH, "axes_dims_rope": (4, 2, 2)}
BLOCKS = {
    "block_out_channels": (4,) * 4,
    "down_block_types": ("DownEncoderBlock2D",) * 4,
    "up_block_types": ("UpDecoderBlock2D",) * 4,
    "layers_per_block": 1,
    "norm_num_groups": 1,
    "mid_block_add_attention": False,
}


class Family(NamedTuple):
    """Its networks and scheduler, and the keywords that keep its call small."""

    parts: dict[str, Any]
    request: dict[str, Any]


def _vae(channels: int, scale: float, shift: float | None = None) -> Any:
    return d.AutoencoderKL(
        **BLOCKS, latent_channels=channels, scaling_factor=scale, shift_factor=shift
    )


def _unet(text_width: int = WIDTH, **more: Any) -> Any:
    return d.UNet2DConditionModel(
        sample_size=64,
        block_out_channels=(8, 8, 8),
        down_block_types=("DownBlock2D",) * 3,
        up_block_types=("UpBlock2D",) * 3,
        layers_per_block=1,
        norm_num_groups=2,
        attention_head_dim=1,
        cross_attention_dim=text_width,
        **more,
    )


def _flow(
    transformer: Any, vae: Any, *text: Any, request: dict[str, Any] | None = None, **parts: Any
) -> Family:
    shared = {"transformer": transformer, "vae": vae} | reading_with(*text)
    return Family(
        {"scheduler": d.FlowMatchEulerDiscreteScheduler()} | shared | parts, request or {}
    )


def _with_unet(unet: Any, scale: float, *text: Any, **parts: Any) -> Family:
    control = d.ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(2,) * 4)
    scheduler = d.EulerDiscreteScheduler(**BETAS, steps_offset=1)
    shared = {"unet": unet, "vae": _vae(4, scale), "scheduler": scheduler, "controlnet": control}
    return Family(shared | reading_with(*text) | parts, {})


def _sd() -> Family:
    return _with_unet(_unet(), 0.18215, clip(), requires_safety_checker=False)


def _sdxl() -> Family:
    unet = _unet(
        2 * WIDTH,
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=6 * 4 + WIDTH,
    )
    return _with_unet(unet, 0.13025, clip(), clip(projects=True), add_watermarker=False)


def _sd3() -> Family:
    widths = dict.fromkeys(("joint_attention_dim", "pooled_projection_dim"), 2 * WIDTH)
    transformer = d.SD3Transformer2DModel(
        **HEADS, **widths, caption_projection_dim=WIDTH, sample_size=64
    )
    return _flow(transformer, _vae(16, 1.5305, 0.0609), clip(projects=True), clip(projects=True))


def _flux() -> Family:
    transformer = d.FluxTransformer2DModel(**FLUX, pooled_projection_dim=WIDTH)
    control = d.FluxControlNetModel(**FLUX, pooled_projection_dim=WIDTH)
    request = {"_auto_resize": False, "max_area": 512 * 576}
    vae = _vae(16, 0.3611, 0.1159)
    return _flow(transformer, vae, clip(), t5(), request=request, controlnet=control)


def _flux2() -> Family:
    settings = FLUX | {"axes_dims_rope": (2, 2, 2, 2)}
    transformer = d.Flux2Transformer2DModel(**settings, timestep_guidance_channels=WIDTH)
    request = {"text_encoder_out_layers": (1,)}
    return _flow(transformer, d.AutoencoderKLFlux2(**BLOCKS), language_model(), request=request)


def _flux3(**more: Any) -> Family:
    transformer = d.Flux3Transformer2DModel(**FLUX | {"axes_dims_rope": (2, 2, 2, 2)}, **more)
    processor = tokenizer()
    processor.tokenizer = tokenizer()
    vae, request = d.AutoencoderKLFlux2(**BLOCKS), {"text_encoder_out_layers": (1,)}
    return _flow(transformer, vae, language_model(), request=request, tokenizer=processor)


def _wan_vae() -> Any:
    return d.AutoencoderKLQwenImage(base_dim=2, dim_mult=[1, 1, 2, 2], num_res_blocks=1)


def _anima() -> Family:
    transformer = d.CosmosTransformer3DModel(
        concat_padding_mask=False,  # That needs torchvision.
        **HEADS | {"attention_head_dim": 12},
        text_embed_dim=WIDTH,
        adaln_lora_dim=WIDTH,
    )
    widths = dict.fromkeys(("source_dim", "target_dim", "model_dim"), WIDTH)
    conditioner = d.AnimaTextConditioner(**widths, num_layers=1, num_attention_heads=1)
    parts = {"text_conditioner": conditioner, "t5_tokenizer": tokenizer()}
    return _flow(transformer, _wan_vae(), language_model(), **parts)


def _qwen() -> Family:
    transformer = d.QwenImageTransformer2DModel(
        **HEADS, joint_attention_dim=WIDTH, axes_dims_rope=(4, 2, 2)
    )
    return _flow(transformer, _wan_vae(), language_model())


def _z_image() -> Family:
    transformer = d.ZImageTransformer2DModel(
        dim=WIDTH,
        n_layers=1,
        n_refiner_layers=1,
        n_heads=1,
        n_kv_heads=1,
        cap_feat_dim=WIDTH,
        axes_dims=[4, 2, 2],
    )
    for token in transformer.x_pad_token, transformer.cap_pad_token:
        torch.nn.init.zeros_(token)
    return _flow(transformer, _vae(16, 0.3611, 0.1159), language_model())


def _sana(**more: Any) -> Family:
    transformer = d.SanaTransformer2DModel(
        **HEADS,
        num_cross_attention_heads=1,
        cross_attention_head_dim=WIDTH,
        cross_attention_dim=WIDTH,
        caption_channels=WIDTH,
        **more,
    )
    widths, layers, scales = (4, 4, 4, 8, 16, 32), (0, 1, 1, 1, 1, 1), ((),) * 6
    vae = d.AutoencoderDC(
        encoder_block_out_channels=widths,
        decoder_block_out_channels=widths,
        encoder_layers_per_block=layers,
        decoder_layers_per_block=layers,
        encoder_qkv_multiscales=scales,
        decoder_qkv_multiscales=scales,
    )
    scheduler = d.DPMSolverMultistepScheduler(
        prediction_type="flow_prediction", use_flow_sigmas=True
    )
    size = {"height": 704, "width": 768, "use_resolution_binning": False}
    return _flow(transformer, vae, language_model(), request=size, scheduler=scheduler)


def _sana_sprint() -> Family:
    parts, request = _sana(guidance_embeds=True)
    return Family(parts | {"scheduler": d.SCMScheduler()}, request | {"num_inference_steps": 1})


def _pixart() -> Family:
    transformer = d.PixArtTransformer2DModel(
        **HEADS, cross_attention_dim=WIDTH, caption_channels=WIDTH, sample_size=64
    )
    request = {"use_resolution_binning": False}
    scheduler = d.DPMSolverMultistepScheduler()
    return _flow(transformer, _vae(4, 0.13025), t5(), request=request, scheduler=scheduler)


def _chroma() -> Family:
    transformer = d.ChromaTransformer2DModel(
        **FLUX, approximator_hidden_dim=WIDTH, approximator_layers=1
    )
    return _flow(transformer, _vae(16, 0.3611, 0.1159), t5())


def _auraflow() -> Family:
    transformer = d.AuraFlowTransformer2DModel(
        num_mmdit_layers=1,
        num_single_dit_layers=1,
        attention_head_dim=WIDTH,
        num_attention_heads=1,
        joint_attention_dim=WIDTH,
        caption_projection_dim=WIDTH,
        pos_embed_max_size=48**2,
    )
    return _flow(transformer, _vae(4, 0.13025), t5())


def _lumina2() -> Family:
    transformer = d.Lumina2Transformer2DModel(
        hidden_size=WIDTH,
        num_layers=1,
        num_refiner_layers=1,
        num_attention_heads=1,
        num_kv_heads=1,
        multiple_of=WIDTH,
        axes_dim_rope=(4, 2, 2),
        cap_feat_dim=WIDTH,
    )
    return _flow(transformer, _vae(16, 0.3611, 0.1159), language_model())


COGVIEW = HEADS | {"text_embed_dim": WIDTH, "time_embed_dim": WIDTH, "condition_dim": 2}


def _cogview3() -> Family:
    transformer = d.CogView3PlusTransformer2DModel(**COGVIEW)
    return _flow(transformer, _vae(16, 1.0), t5(), scheduler=d.CogVideoXDDIMScheduler())


def _cogview4() -> Family:
    return _flow(d.CogView4Transformer2DModel(**COGVIEW), _vae(16, 1.0), language_model())


def _ovis() -> Family:
    return _flow(d.OvisImageTransformer2DModel(**FLUX), _vae(16, 0.3611, 0.1159), language_model())


def _kandinsky() -> Family:
    unet = _unet(
        out_channels=8,
        addition_embed_type="image",
        encoder_hid_dim=WIDTH,
        encoder_hid_dim_type="image_proj",
    )
    movq = d.VQModel(**BLOCKS, latent_channels=4, num_vq_embeddings=8)
    scheduler = d.DDIMScheduler(**BETAS, clip_sample=False)
    request = {name: torch.randn(1, WIDTH) for name in ("image_embeds", "negative_image_embeds")}
    return Family({"unet": unet, "movq": movq, "scheduler": scheduler}, request)


def _lcm() -> Family:
    parts, request = _sd()
    own = {"unet": _unet(time_cond_proj_dim=WIDTH), "scheduler": d.LCMScheduler()}
    return Family(parts | own, request | {"num_inference_steps": 1})


# By how their classes' names begin. The first that fits serves.
FAMILIES: dict[str, Callable[[], Family]] = {
    "StableDiffusionXL": _sdxl,
    "StableDiffusion3": _sd3,
    "StableDiffusion": _sd,
    "LatentConsistency": _lcm,
    "Flux3Distilled": partial(_flux3, flow_map=True),
    "Flux3": _flux3,
    "Flux2": _flux2,
    "Flux": _flux,
    "QwenImage": _qwen,
    "ZImage": _z_image,
    "Anima": _anima,
    "SanaSprint": _sana_sprint,
    "Sana": _sana,
    "PixArt": _pixart,
    "Chroma": _chroma,
    "AuraFlow": _auraflow,
    "Lumina2": _lumina2,
    "CogView3": _cogview3,
    "CogView4": _cogview4,
    "OvisImage": _ovis,
    "KandinskyV22": _kandinsky,
}


def own_keywords(pipe: Any) -> dict[str, Any]:
    """Each keyword whose default is a text, a number or a switch, with that default.

    Sana Sprint's `intermediate_timesteps` is left out, since it holds for two steps alone.
    """
    return {
        name: default
        for name, default in keywords.taken_by(pipe).items()
        if isinstance(default, str | int | float) and name != "intermediate_timesteps"
    }


def _assembled(kind: Any, parts: dict[str, Any]) -> Any:
    if issubclass(kind, d.ModularPipeline):
        blocks = kind().blocks
        blocks.sub_blocks.pop("prompt_upsampler", None)  # FLUX.3's needs a trained language model.
        pipe = kind(blocks=blocks)
        pipe.update_components(**{x: parts[x] for x in pipe.component_names if x in parts})
        return pipe
    wanted = inspect.signature(kind).parameters
    absent = {part: None for part, each in wanted.items() if each.default is each.empty}
    return kind(**absent | {part: value for part, value in parts.items() if part in wanted})


def build(name: str) -> tuple[Any, dict[str, Any]]:
    """A pipeline of the class, and keywords for a picture that is wider than it is tall."""
    family = next(make for start, make in FAMILIES.items() if name.startswith(start))
    parts, request = initialised(family, 0)
    pipe = _assembled(getattr(d, name), parts)
    pipe.set_progress_bar_config(disable=True)
    for part in pipe.components.values():
        if isinstance(part, torch.nn.Module):
            part.eval()
    taken = keywords.taken_by(pipe)
    return pipe, {keyword: x for keyword, x in (REQUEST | request).items() if keyword in taken}
