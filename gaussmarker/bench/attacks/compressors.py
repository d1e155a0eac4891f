"""Removal by a learned compressor: published autoencoders, or small stand-ins trained on the spot."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaussmarker._common.weights import initialised
from gaussmarker.bench.store import Store, digest
from gaussmarker.errors import ModelError

PUBLISHED = ("stabilityai/sd-vae-ft-mse", "madebyollin/taesd")
STAND_IN_CHANNELS = (12, 4)
PATCH = 16


class StandIn(nn.Module):
    """Squeezes each 4×4 block of pixels into `channels` whole numbers from -16 to 16."""

    def __init__(self, channels: int) -> None:
        super().__init__()

        def stages(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(
                nn.Conv2d(inputs, 96, 3, padding=1), nn.GELU(), nn.Conv2d(96, outputs, 1)
            )

        self.encoder, self.decoder = stages(48, channels), stages(channels, 48)

    def forward(self, pixels: Tensor) -> Tensor:
        height, width = pixels.shape[2:]
        whole = F.pad(pixels, (0, -width % 4, 0, -height % 4), mode="replicate")
        code = 16 * self.encoder(F.pixel_unshuffle(whole, 4)).tanh()
        code = code + (code.round() - code).detach()
        return F.pixel_shuffle(self.decoder(code / 16), 4)[..., :height, :width]


def train_stand_in(channels: int, pictures: Tensor, steps: int) -> StandIn:
    network = initialised(lambda: StandIn(channels), channels)
    optimiser = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
    generator = torch.Generator().manual_seed(channels)
    patches = pictures.unfold(2, PATCH, 1).unfold(3, PATCH, 1).movedim(1, 3)
    for _ in range(steps):
        batch = patches[
            tuple(torch.randint(n, (32,), generator=generator) for n in patches.shape[:3])
        ]
        optimiser.zero_grad()
        F.mse_loss(network(batch), batch).backward()
        optimiser.step()
        schedule.step()
    return network


def compressor(
    index: int, name: str | None, unmarked: Tensor, steps: int, store: Store
) -> tuple[str, Callable[[Tensor], Tensor]]:
    """A label, and the named autoencoder; or else a published one that downloads, or a stand-in."""
    from gaussmarker.pipelines.autoencoders import load_autoencoder

    try:
        chosen = name or PUBLISHED[index]
        return f"autoencoder {chosen}", load_autoencoder(chosen)
    except ModelError:
        if name:
            raise
    channels = STAND_IN_CHANNELS[index]
    state, _ = store.timed(
        digest("stand-in", channels, steps),
        lambda: train_stand_in(channels, unmarked, steps).state_dict(),
    )
    network = initialised(lambda: StandIn(channels), 0)
    network.load_state_dict(state)
    return f"stand-in compressor, 1/{48 // channels} the values", network.requires_grad_(False)
