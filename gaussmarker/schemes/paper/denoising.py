"""The default training: a U-Net learns to estimate the noise behind a model's edited images.

It sees no key, which is what lets `alignment` bound the chance of a false alarm.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker._common import weights
from gaussmarker._common.train_loop import Schedule, TrainContext, fit
from gaussmarker.schemes.paper.examples import Edited
from gaussmarker.schemes.paper.network import NoiseRestorer
from gaussmarker.schemes.paper.sign_maps import TrainConfig

DEFAULTS = TrainConfig(width=16, steps=1200, batch=16, learning_rate=4e-3)
# It learns from squares of this many cells, so a step costs the same for noise of any size.
PATCH = 32


def _patches(cells: Tensor, generator: torch.Generator) -> Tensor:
    """Cut a square from cells (B, C, H, W), and turn and mirror it at random."""
    height, width = cells.shape[2:]
    side = min(PATCH, height, width)
    top, left, turns, mirrored = (
        int(torch.randint(count, (), generator=generator))
        for count in (height - side + 1, width - side + 1, 4, 2)
    )
    square = cells[:, :, top : top + side, left : left + side].rot90(turns, (2, 3))
    if mirrored:
        square = square.flip(3)
    return square.contiguous(memory_format=torch.channels_last)


def train_noise_restorer(
    unmarked: Edited, config: TrainConfig, device: torch.device, context: TrainContext
) -> NoiseRestorer:
    inverted, encoded, noise = (each.flatten(0, 1) for each in vars(unmarked).values())
    channels = noise.shape[1]
    network = weights.initialised(lambda: NoiseRestorer(channels, config.width), config.seed)
    network.to(device)

    def batch_at(step: int) -> tuple[Tensor, Tensor]:
        generator = config.generator(step + 1)
        rows = torch.randint(len(noise), (config.batch,), generator=generator)
        inputs = network.prepared(inverted[rows], encoded[rows])
        both = _patches(torch.cat([inputs, noise[rows]], dim=1), generator).to(device)
        return both[:, :-channels], both[:, -channels:]

    def validate() -> str:
        inputs, targets = batch_at(-1)
        agreement = F.cosine_similarity(network(inputs).flatten(1), targets.flatten(1)).mean()
        return f"correlation {agreement:.3f} with the noise of its training images"

    fit(
        network,
        Schedule(config.steps, config.learning_rate, warm_up=30, cooling=0.5),
        batch_at=batch_at,
        loss=F.mse_loss,
        validate=validate,
        recipe={"inversions": weights.checksum("", {"noise": inverted}), **config.model_dump()},
        context=context,
    )
    return network
