"""diffusers' real pipeline classes around tiny random networks, with the published strides and channels.

There are no text encoders: each family comes with random embeddings of a prompt.
"""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import diffusers as d
import torch

from gaussmarker._common.weights import initialised

WIDTH, TOKENS = 8, 4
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
    """Its networks and scheduler, and the keywords that stand for a prompt."""

    parts: dict[str, Any]
    request: dict[str, Any]


def _text(*more: str, **others: Any) -> dict[str, Any]:
    known = {
        "prompt_embeds": torch.randn(1, TOKENS, WIDTH),
        "pooled_prompt_embeds": torch.randn(1, WIDTH),
        "prompt_attention_mask": torch.ones(1, TOKENS),
        "prompt_embeds_mask": torch.ones(1, TOKENS),
    }
    request = {name: known[name] for name in ("prompt_embeds", *more)}
    return request | {f"negative_{name}": value for name, value in request.items()} | others


def _vae(channels: int, scale: float, shift: float | None = None) -> Any:
    return d.AutoencoderKL(
        **BLOCKS, latent_channels=channels, scaling_factor=scale, shift_factor=shift
    )


def _unet(**more: Any) -> Any:
    return d.UNet2DConditionModel(
        sample_size=64,
        block_out_channels=(8, 8, 8),
        down_block_types=("DownBlock2D",) * 3,
        up_block_types=("UpBlock2D",) * 3,
        layers_per_block=1,
        norm_num_groups=2,
        attention_head_dim=1,
        cross_attention_dim=WIDTH,
        **more,
    )


def _flow(transformer: Any, vae: Any, request: dict[str, Any], **parts: Any) -> Family:
    scheduler = d.FlowMatchEulerDiscreteScheduler()
    return Family({"transformer": transformer, "vae": vae, "scheduler": scheduler} | parts, request)


def _with_unet(unet: Any, scale: float, request: dict[str, Any], **parts: Any) -> Family:
    control = d.ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(2,) * 4)
    scheduler = d.EulerDiscreteScheduler(**BETAS, steps_offset=1)
    shared = {"unet": unet, "vae": _vae(4, scale), "scheduler": scheduler, "controlnet": control}
    return Family(shared | parts, request)


def _sd() -> Family:
    return _with_unet(_unet(), 0.18215, _text(), requires_safety_checker=False)


def _sdxl() -> Family:
    unet = _unet(
        addition_embed_type="text_time",
        addition_time_embed_dim=4,
        projection_class_embeddings_input_dim=6 * 4 + WIDTH,
    )
    return _with_unet(unet, 0.13025, _text("pooled_prompt_embeds"), add_watermarker=False)


def _sd3() -> Family:
    widths = dict.fromkeys(
        ("joint_attention_dim", "caption_projection_dim", "pooled_projection_dim"), WIDTH
    )
    transformer = d.SD3Transformer2DModel(**HEADS, **widths, sample_size=64)
    return _flow(transformer, _vae(16, 1.5305, 0.0609), _text("pooled_prompt_embeds"))


def _flux() -> Family:
    transformer = d.FluxTransformer2DModel(**FLUX, pooled_projection_dim=WIDTH)
    control = d.FluxControlNetModel(**FLUX, pooled_projection_dim=WIDTH)
    request = _text("pooled_prompt_embeds", _auto_resize=False, max_area=512 * 576)
    return _flow(transformer, _vae(16, 0.3611, 0.1159), request, controlnet=control)


def _flux2() -> Family:
    settings = FLUX | {"axes_dims_rope": (2, 2, 2, 2)}
    transformer = d.Flux2Transformer2DModel(**settings, timestep_guidance_channels=WIDTH)
    return _flow(transformer, d.AutoencoderKLFlux2(**BLOCKS), _text())


def _qwen() -> Family:
    transformer = d.QwenImageTransformer2DModel(
        **HEADS, joint_attention_dim=WIDTH, axes_dims_rope=(4, 2, 2)
    )
    vae = d.AutoencoderKLQwenImage(base_dim=2, dim_mult=[1, 1, 2, 2], num_res_blocks=1)
    return _flow(transformer, vae, _text("prompt_embeds_mask", true_cfg_scale=1.0))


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
    request = {"prompt_embeds": [torch.randn(TOKENS, WIDTH)], "guidance_scale": 0.0}
    return _flow(transformer, _vae(16, 0.3611, 0.1159), request)


def _sana() -> Family:
    transformer = d.SanaTransformer2DModel(
        **HEADS,
        num_cross_attention_heads=1,
        cross_attention_head_dim=WIDTH,
        cross_attention_dim=WIDTH,
        caption_channels=WIDTH,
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
    return _flow(transformer, vae, _text("prompt_attention_mask", **size), scheduler=scheduler)


def _pixart() -> Family:
    transformer = d.PixArtTransformer2DModel(
        **HEADS, cross_attention_dim=WIDTH, caption_channels=WIDTH, sample_size=64
    )
    request = _text("prompt_attention_mask", use_resolution_binning=False)
    scheduler = d.DPMSolverMultistepScheduler()
    return _flow(transformer, _vae(4, 0.13025), request, scheduler=scheduler)


def _chroma() -> Family:
    transformer = d.ChromaTransformer2DModel(
        **FLUX, approximator_hidden_dim=WIDTH, approximator_layers=1
    )
    return _flow(transformer, _vae(16, 0.3611, 0.1159), _text("prompt_attention_mask"))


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
    return _flow(transformer, _vae(4, 0.13025), _text("prompt_attention_mask"))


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
    request = _text("prompt_attention_mask", guidance_scale=1.0)
    request["prompt_attention_mask"] = request["prompt_attention_mask"].long()
    return _flow(transformer, _vae(16, 0.3611, 0.1159), request)


COGVIEW = HEADS | {"text_embed_dim": WIDTH, "time_embed_dim": WIDTH, "condition_dim": 2}


def _cogview3() -> Family:
    transformer = d.CogView3PlusTransformer2DModel(**COGVIEW)
    return _flow(transformer, _vae(16, 1.0), _text(), scheduler=d.CogVideoXDDIMScheduler())


def _cogview4() -> Family:
    return _flow(d.CogView4Transformer2DModel(**COGVIEW), _vae(16, 1.0), _text())


def _ovis() -> Family:
    return _flow(d.OvisImageTransformer2DModel(**FLUX), _vae(16, 0.3611, 0.1159), _text())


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
    "Flux2": _flux2,
    "Flux": _flux,
    "QwenImage": _qwen,
    "ZImage": _z_image,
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


def build(name: str) -> tuple[Any, dict[str, Any]]:
    """A pipeline of the class, and keywords for a picture that is wider than it is tall."""
    family = next(make for start, make in FAMILIES.items() if name.startswith(start))
    parts, request = initialised(family, 0)
    kind = getattr(d, name)
    wanted = inspect.signature(kind).parameters
    absent = {part: None for part, each in wanted.items() if each.default is each.empty}
    pipe = kind(**absent | {part: value for part, value in parts.items() if part in wanted})
    pipe.set_progress_bar_config(disable=True)
    for part in pipe.components.values():
        if isinstance(part, torch.nn.Module):
            part.eval()
    taken = inspect.signature(pipe.__call__).parameters
    request = {"height": 512, "width": 576, "num_inference_steps": 2} | request
    return pipe, {keyword: value for keyword, value in request.items() if keyword in taken}
