"""Train the small latent model, a real `StableDiffusionPipeline` of a few megabytes.

python -m benchmarks.small_latent.train data/small-latent runs/small-latent

With --vae, only the denoiser is trained, on that autoencoder's latents.
"""

import string
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
import typer
from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline, UNet2DConditionModel
from torch import Tensor, nn
from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

from benchmarks.small_latent.photographs import view
from gaussmarker._common import terminal
from gaussmarker._common.pixels import to_pixels
from gaussmarker._common.train_loop import Schedule, TrainContext, fit
from gaussmarker._common.weights import initialised

TEXT_WIDTH = 32
KL_WEIGHT = 2e-5
EMPTY_PROMPT_SHARE = 0.2
# Most steps see small crops, which are cheap. The last see large ones, as generating does.
SMALL_CROP_SHARE = 0.85
Loss = Callable[[np.random.Generator, bool], Tensor]


class Objective(nn.ModuleList):
    """Networks and their loss, as one module from a step's number to that step's loss."""

    def __init__(self, networks: list[nn.Module], loss: Loss, steps: int) -> None:
        super().__init__(networks)
        self._loss, self._steps = loss, steps

    def forward(self, step: Tensor) -> Tensor:
        return self._loss(
            np.random.default_rng(int(step)), bool(step > SMALL_CROP_SHARE * self._steps)
        )


def minimise(networks: list[nn.Module], loss: Loss, steps: int, folder: Path) -> None:
    objective = Objective(networks, loss, steps)
    fit(
        objective,
        Schedule(steps, 1.5e-3, warm_up=100, cooling=0.5),
        batch_at=lambda step: [torch.tensor(step)] * 2,
        loss=lambda value, _: value,
        validate=lambda: f"loss {objective(torch.tensor(steps + 1)):.4f}",
        recipe={"steps": steps},
        context=TrainContext(folder, terminal.track, terminal.note),
    )


def _normal(draws: np.random.Generator, like: Tensor) -> Tensor:
    return torch.from_numpy(draws.standard_normal(like.shape, np.float32))


@torch.no_grad()
def start_as_a_resampler(coder: Any, last_block: Any) -> None:
    """Make an encoder or a decoder pass colours straight through, for training to improve on.

    From random weights, so short a training learns little more than grey.
    """
    for name, layer in coder.named_modules():
        if isinstance(layer, nn.Conv2d) and not name.endswith("conv1"):
            layer.weight *= 0.2
            layer.get_parameter("bias").zero_()
            if not name.endswith("conv2"):
                smooth = torch.outer(*[torch.tensor([0.25, 0.5, 0.25])] * 2)
                plain = nn.init.dirac_(torch.empty_like(layer.weight[:1, :1]))[0, 0]
                passed = range(min(4, *layer.weight.shape[:2]))
                layer.weight[passed, passed] += smooth if "sampler" in name else plain
    # The last norm would erase a picture's brightness and contrast, so two constants outweigh them.
    norm, constant = coder.conv_norm_out, 8.0
    last_block.resnets[-1].conv2.bias[-2:] = torch.tensor([constant, -constant])
    norm.weight[:-2], norm.weight[-2:] = constant * (2 / norm.num_channels) ** 0.5, 0
    norm.bias[:4] = 1.5  # Where the activation is nearly straight.
    coder.conv_out.bias[:4] = -F.silu(norm.bias[0])


def train_autoencoder(steps: int, folder: Path) -> Any:
    vae = initialised(
        lambda: AutoencoderKL(
            block_out_channels=(8, 16, 32, 48),
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            norm_num_groups=1,
            mid_block_add_attention=False,
            sample_size=512,
            force_upcast=False,
            use_quant_conv=False,
            use_post_quant_conv=False,
        ),
        0,
    )
    start_as_a_resampler(vae.encoder, vae.encoder.mid_block)
    start_as_a_resampler(vae.decoder, vae.decoder.up_blocks[-1])
    with torch.no_grad():
        vae.encoder.conv_in.weight[3, :, 1] += torch.tensor(
            [-1, 0, 1]
        )  # A slope, as a fourth colour.
        vae.encoder.conv_out.bias[4:] = -7  # The log variances.

    def loss(draws: np.random.Generator, large: bool) -> Tensor:
        side, count = (160, 4) if large else (64, 16)
        pixels = to_pixels([view(side, (side / 700, side / 250), draws)[0] for _ in range(count)])
        code = vae.encode(pixels).latent_dist
        decoded = vae.decode(code.mean + code.std * _normal(draws, code.mean)).sample.float()
        divergence = code.kl().float().mean() / code.mean[0].numel()
        return F.smooth_l1_loss(decoded, pixels, beta=0.1) + KL_WEIGHT * divergence

    minimise([vae], loss, steps, folder)
    return vae


def text_parts() -> tuple[Any, Any]:
    """A tokenizer that spells words letter by letter, and an untrained encoder."""
    letters = [letter + end for letter in string.ascii_lowercase for end in ("", "</w>")]
    tokens = ["<|startoftext|>", "<|endoftext|>", *letters]
    vocabulary = {token: index for index, token in enumerate(tokens)}
    config = CLIPTextConfig(
        vocab_size=len(tokens),
        hidden_size=TEXT_WIDTH,
        intermediate_size=2 * TEXT_WIDTH,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=1,
    )
    tokenizer = CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77)
    return tokenizer, initialised(lambda: CLIPTextModel(config), 0)


@torch.no_grad()
def encoded_views(vae: Any, count: int) -> tuple[Tensor, list[str]]:
    """Latents (N, 4, 64, 64) and their prompts. Sets the scale that gives them unit variance."""
    draws, latents, prompts = np.random.default_rng(0), [], []
    for _ in terminal.track(range(count), "Encoding", count):
        picture, prompt = view(512, (0.55, 1), draws)
        latents.append(vae.encode(to_pixels([picture])).latent_dist.mean)
        prompts.append(prompt)
    vae.register_to_config(scaling_factor=round(1 / float(torch.cat(latents).std()), 4))
    return torch.cat(latents) * vae.config.scaling_factor, prompts


def train_pipeline(vae: Any, views: int, steps: int, folder: Path) -> Any:
    latents, prompts = encoded_views(vae, views)
    tokenizer, text_encoder = text_parts()
    unet = initialised(
        lambda: UNet2DConditionModel(
            sample_size=64,
            block_out_channels=(16, 32, 64, 96),
            down_block_types=("DownBlock2D",) * 4,
            up_block_types=("UpBlock2D",) * 4,
            layers_per_block=1,
            norm_num_groups=4,
            cross_attention_dim=TEXT_WIDTH,
            attention_head_dim=2,
        ),
        0,
    )
    scheduler = DDIMScheduler(  # Stable Diffusion's schedule.
        beta_start=0.00085,
        beta_end=0.012,
        beta_schedule="scaled_linear",
        prediction_type="v_prediction",
        timestep_spacing="trailing",
        clip_sample=False,
        steps_offset=1,
    )

    def loss(draws: np.random.Generator, large: bool) -> Tensor:
        side, count = (64, 8) if large else (32, 16)
        rows = draws.integers(views, size=count)
        corners = draws.integers(64 - side + 1, size=(count, 2))
        clean = torch.stack(
            [
                latents[row, :, y : y + side, x : x + side]
                for row, (y, x) in zip(rows, corners, strict=True)
            ]
        )
        noise, times = _normal(draws, clean), torch.from_numpy(draws.integers(1000, size=count))
        texts = [prompts[row] if draws.random() > EMPTY_PROMPT_SHARE else "" for row in rows]
        tokens = tokenizer(texts, padding="max_length", return_tensors="pt").input_ids
        output = unet(scheduler.add_noise(clean, noise, times), times, text_encoder(tokens)[0])
        return F.mse_loss(output.sample.float(), scheduler.get_velocity(clean, noise, times))

    minimise([unet, text_encoder], loss, steps, folder)
    return StableDiffusionPipeline(
        vae, text_encoder, tokenizer, unet, scheduler, None, None, requires_safety_checker=False
    )


def main(
    out: Path,
    work: Path,
    vae: str | None = None,
    views: int = 300,
    vae_steps: int = 1250,
    steps: int = 3000,
) -> None:
    terminal.quieten_libraries()
    autoencoder = (
        AutoencoderKL.from_pretrained(vae, use_safetensors=True)
        if vae
        else train_autoencoder(vae_steps, work / "autoencoder")
    )
    pipe = train_pipeline(autoencoder, views, steps, work / "denoiser")
    for network in pipe.vae, pipe.unet, pipe.text_encoder:
        network.to(memory_format=torch.contiguous_format).half()
    pipe.save_pretrained(out)


if __name__ == "__main__":
    typer.run(main)
