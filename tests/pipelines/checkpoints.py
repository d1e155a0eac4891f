"""Write a tiny Stable Diffusion pipeline as one file, under its authors' names for the layers."""

import re

from safetensors.torch import save_file

UNET = [
    (r"time_embedding.linear_(\d)", lambda m: f"time_embed.{2 * int(m[1]) - 2}"),
    ("^conv_in", "input_blocks.0.0"),
    ("^conv_norm_out", "out.0"),
    ("^conv_out", "out.2"),
    (r"down_blocks.(\d).resnets.0", lambda m: f"input_blocks.{2 * int(m[1]) + 1}.0"),
    ("down_blocks.0.downsamplers.0.conv", "input_blocks.2.0.op"),
    (r"mid_block.resnets.(\d)", lambda m: f"middle_block.{2 * int(m[1])}"),
    ("mid_block.attentions.0", "middle_block.1"),
    (r"up_blocks.(\d).resnets.(\d)", lambda m: f"output_blocks.{2 * int(m[1]) + int(m[2])}.0"),
    ("up_blocks.0.upsamplers.0", "output_blocks.1.1"),
    (r"(?<=\.[02]\.)norm1", "in_layers.0"),
    (r"(?<=\.[02]\.)norm2", "out_layers.0"),
    (r"(transformer_blocks.0.)in_layers.0", r"\1norm1"),
    (r"(transformer_blocks.0.)out_layers.0", r"\1norm2"),
    ("conv1", "in_layers.2"),
    ("conv2", "out_layers.3"),
    ("time_emb_proj", "emb_layers.1"),
    ("conv_shortcut", "skip_connection"),
]
VAE = [
    ("conv_norm_out", "norm_out"),
    (r"down_blocks.(\d)", r"down.\1"),
    (r"up_blocks.(\d)", lambda m: f"up.{3 - int(m[1])}"),
    (r"mid_block.resnets.(\d)", lambda m: f"mid.block_{int(m[1]) + 1}"),
    ("mid_block.attentions.0", "mid.attn_1"),
    ("resnets", "block"),
    (r"samplers.0", "sample"),
    ("group_norm", "norm"),
    ("to_out.0", "proj_out"),
    ("to_([qkv])", r"\1"),
]
CLIP = [("^(text_model.)?", "text_model.")]


def save_checkpoint(pipe, path):
    parts = [
        ("model.diffusion_model.", pipe.unet, UNET),
        ("first_stage_model.", pipe.vae, VAE),
        ("cond_stage_model.transformer.", pipe.text_encoder, CLIP),
    ]
    tensors = {}
    for prefix, network, rules in parts:
        for name, values in network.state_dict().items():
            for pattern, replacement in rules:
                name = re.sub(pattern, replacement, name)
            tensors[prefix + name] = values
    save_file(tensors, path)
