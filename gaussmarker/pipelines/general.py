"""Any other diffusers image pipeline. It draws its own noise, and cannot be inverted."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from gaussmarker.errors import UserError
from gaussmarker.pipelines import packing
from gaussmarker.pipelines.adapter import PipelineAdapter
from gaussmarker.pipelines.widening import fit_to_run
from gaussmarker.types import Shape, Size

DENOISERS = "unet", "transformer", "decoder"
AUTOENCODERS = "vae", "movq", "vqgan", "vqvae"
# A picture of this side shows a VAE's stride and channels.
PROBE_SIDE = 128
USUAL_SIDE = 1024


def _part(pipe: Any, names: Sequence[str]) -> Any:
    parts = (getattr(pipe, name, None) for name in names)
    return next((part for part in parts if isinstance(part, nn.Module)), None)


def _encode(pipe: Any, pixels: Tensor) -> Tensor:
    """Latents with each channel scaled as the denoiser sees it. Their mean is of no use to us."""
    if (vae := _part(pipe, AUTOENCODERS)) is None:
        return pixels
    config = vae.config
    if 4 in (config.get("in_channels"), config.get("input_channels")):
        pixels = torch.cat([pixels, torch.ones_like(pixels[:, :1])], dim=1)  # Opaque.
    is_for_video = "temperal_downsample" in config or any(
        isinstance(layer, nn.Conv3d) for layer in vae.modules()
    )
    vae = fit_to_run(vae, pixels.device)
    encoded = vae.encode((pixels[:, :, None] if is_for_video else pixels).to(vae.dtype))
    latents = (encoded.latent_dist.mode() if "latent_dist" in encoded else encoded[0]).float()
    latents = latents[:, :, 0] if is_for_video else latents
    if hasattr(vae, "bn"):
        deviations = vae.bn.running_var.view(latents.shape[1], -1).mean(1).sqrt()
    else:
        deviations = torch.tensor(config.get("latents_std") or 1.0)
    return latents * (config.get("scaling_factor") or 1) / deviations.to(latents).view(-1, 1, 1)


class GeneralAdapter(PipelineAdapter):
    def __init__(self, pipe: Any, why_not_inverted: str) -> None:
        self._denoiser = _part(pipe, DENOISERS) or _part(pipe, list(pipe.components)) or nn.Module()
        super().__init__(pipe, self._denoiser, _part(pipe, AUTOENCODERS))
        self.why_not_inverted = why_not_inverted

    @cached_property
    def _space(self) -> tuple[int, int]:
        """Channels and stride. A VAE that cannot be understood leaves only the pixels to mark."""
        try:
            _, channels, rows, _ = self.encode(torch.zeros(1, 3, PROBE_SIDE, PROBE_SIDE)).shape
        except (AttributeError, RuntimeError, TypeError, ValueError) as error:
            if isinstance(error, UserError) or packing.encoder_for(self._pipe):
                raise
            return 3, 1
        return channels, PROBE_SIDE // rows

    @property
    def cell_pixels(self) -> int:
        return self._space[1]

    @property
    def size_step(self) -> int:
        return self.cell_pixels

    @property
    def usual_sizes(self) -> tuple[Size, ...]:
        cells = getattr(self._pipe, "default_sample_size", None)
        cells = cells or getattr(self._denoiser, "config", {}).get("sample_size")
        side = cells * self.cell_pixels if isinstance(cells, int) else USUAL_SIDE
        return (Size(side, side),)

    def noise_shape(self, height: int | None = None, width: int | None = None) -> Shape:
        own, (channels, cell) = self.usual_sizes[0], self._space
        return channels, (height or own.height) // cell, (width or own.width) // cell

    def encode(self, pixels: Tensor) -> Tensor:
        with self._locked.turn():
            encode = packing.encoder_for(self._pipe) or _encode
            return encode(self._pipe, pixels.to(self.device)).float().contiguous()
