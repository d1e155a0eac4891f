"""Print the seconds that `markdiffusion`'s GaussMarker takes to make one marked 4×64×64 noise.

`benchmarks.speed` runs this with the interpreter of that package's own environment.
"""

import importlib
import json
import sys
from typing import Any
from unittest.mock import MagicMock

import torch
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from transformers import CLIPTextConfig, CLIPTextModel

from benchmarks.timing import seconds


def rival() -> Any:
    """Its package imports torchvision, which marking never calls and not every torch can load."""
    try:
        importlib.import_module("torchvision")
    except (ImportError, RuntimeError):
        for part in "", ".transforms", ".transforms.functional":
            sys.modules[f"torchvision{part}"] = MagicMock()
    return importlib.import_module("markdiffusion")


def small_pipeline() -> Any:
    """Marking calls no network, and asks the pipeline only for its noise's shape and dtype."""
    vae = AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[32] * 4,
    )
    unet = UNet2DConditionModel(sample_size=64, block_out_channels=[32] * 4, cross_attention_dim=32)
    text = CLIPTextModel(CLIPTextConfig(hidden_size=32, num_hidden_layers=1))
    scheduler = DDIMScheduler(steps_offset=1, clip_sample=False)
    return StableDiffusionPipeline(
        vae, text, None, unet, scheduler, None, None, requires_safety_checker=False
    )


def main(device: str) -> None:
    package, pipe = rival(), small_pipeline().to(device)
    scheme = importlib.import_module("markdiffusion.watermark.gm.gm")
    diffusion = package.DiffusionConfig(pipe.scheduler, pipe, device, dtype=torch.float32)
    # Its own settings, without the trained parts that only detection needs.
    settings = f"{package.__path__[0]}/config/GM.json"
    config = scheme.GMConfig(settings, diffusion, gnr_checkpoint=None, fuser_checkpoint=None)
    mark = scheme.GM(config).utils.generate_watermarked_latents
    assert mark().shape == (1, 4, 64, 64)
    taken = seconds(lambda: mark().sum().item(), 3)
    print(json.dumps({"version": package.__version__, "seconds": taken}))


if __name__ == "__main__":
    main(sys.argv[1])
