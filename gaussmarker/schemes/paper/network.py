"""The Gaussian Noise Restorer (GNR): a U-Net from a damaged sign map to the key's own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaussmarker.schemes.paper.contrast import normalised

DEPTH = 3
ANGLES = 36
# The log odds at which the gate is half open. In training it opens sooner, so that the decoder
# has maps to learn from; in use it is above what the calibration's negatives reach.
TRAINING_GATE, GATE = 3.0, 7.0


def _convolutions(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in inputs, outputs:
        convolution = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class SignRestorer(nn.Module):
    """Signs (B, C, H, W) as 0 and 1, to logits of the same shape."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        levels = [width << level for level in range(DEPTH)]
        self.enter = _convolutions(channels, width)
        self.down = nn.ModuleList(_convolutions(each, 2 * each) for each in levels)
        self.widen = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, stride=2) for n in levels[::-1])
        self.up = nn.ModuleList(_convolutions(2 * each, each) for each in levels[::-1])
        self.leave = nn.Conv2d(width, channels, 1)

    def prepared(self, noise: Tensor) -> Tensor:
        """What the network is shown of inverted noise (B, C, H, W)."""
        return (noise > 0).float()

    def encode(self, inputs: Tensor) -> list[Tensor]:
        """The features of each level, from the finest to the bottleneck."""
        levels = [self.enter(inputs)]
        for down in self.down:
            levels.append(down(F.max_pool2d(levels[-1], 2)))
        return levels

    def decode(self, levels: list[Tensor]) -> Tensor:
        *skips, values = levels
        for widen, up, skip in zip(self.widen, self.up, reversed(skips), strict=True):
            values = widen(values)
            odd = (0, skip.shape[3] % 2, 0, skip.shape[2] % 2)
            values = up(torch.cat([skip, F.pad(values, odd)], dim=1))
        return self.leave(values)

    def forward(self, inputs: Tensor) -> Tensor:
        return self.decode(self.encode(inputs))


class GatedRestorer(SignRestorer):
    """The same U-Net on normalised noise, with a linear head that gates its bottleneck.

    A restorer answers all or nothing, so its bit accuracy cannot rank a sure mark above a lucky
    guess. The head's log odds can.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, width)
        self.head = nn.Linear(width << DEPTH, ANGLES)

    def prepared(self, noise: Tensor) -> Tensor:
        return normalised(noise)

    def angles(self, levels: list[Tensor]) -> Tensor:
        """The log odds (B, ANGLES) of the key's map at each angle, against its being absent."""
        return self.head(levels[-1].mean((2, 3)))

    def log_odds(self, levels: list[Tensor]) -> Tensor:
        """The same (B,) at any angle."""
        return self.angles(levels).logsumexp(1)

    def decode(self, levels: list[Tensor]) -> Tensor:
        half_open = TRAINING_GATE if self.training else GATE
        gate = (self.log_odds(levels).detach() - half_open).sigmoid().view(-1, 1, 1, 1)
        return super().decode([*levels[:-1], gate * levels[-1]])
