"""The Gaussian Noise Restorer's U-Net, and what each recipe shows it."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaussmarker.schemes.paper.contrast import normalised

DEPTH = 3
ANGLES = 36
# The log odds at which a gated restorer's gate is half open.
GATE = 7.0


def _convolutions(inputs: int, outputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for width in inputs, outputs:
        convolution = nn.Conv2d(width, outputs, 3, padding=1, bias=False)
        layers += [convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class UNet(nn.Module):
    """From (B, inputs, H, W) to (B, channels, H, W)."""

    def __init__(self, inputs: int, channels: int, width: int) -> None:
        super().__init__()
        levels = [width << level for level in range(DEPTH)]
        self.enter = _convolutions(inputs, width)
        self.down = nn.ModuleList(_convolutions(each, 2 * each) for each in levels)
        self.widen = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, stride=2) for n in levels[::-1])
        self.up = nn.ModuleList(_convolutions(2 * each, each) for each in levels[::-1])
        self.leave = nn.Conv2d(width, channels, 1)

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


class NoiseRestorer(UNet):
    """The default: it estimates the noise behind a picture, wherever edits have moved it."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(4 * channels, channels, width)

    def prepared(self, noise: Tensor, encoded: Tensor) -> Tensor:
        """The grain and the shapes of inverted noise (B, C, H, W), and of its inpainted picture."""
        return torch.cat(
            [normalised(noise), noise.asinh(), normalised(encoded), encoded.asinh()], 1
        )


class SignRestorer(UNet):
    """As published: from damaged signs, as 0 and 1, to the logits of the key's own."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, channels, width)

    def prepared(self, noise: Tensor) -> Tensor:
        """What the network is shown of inverted noise (B, C, H, W)."""
        return (noise > 0).float()


class GatedRestorer(SignRestorer):
    """That of version 2's files, which are only read: a linear head gates its bottleneck."""

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels, width)
        self.head = nn.Linear(width << DEPTH, ANGLES)

    def prepared(self, noise: Tensor) -> Tensor:
        return normalised(noise)

    def log_odds(self, levels: list[Tensor]) -> Tensor:
        """Of the key's map at any of the head's angles, against its being absent: (B,)."""
        return self.head(levels[-1].mean((2, 3))).logsumexp(1)

    def decode(self, levels: list[Tensor]) -> Tensor:
        gate = (self.log_odds(levels) - GATE).sigmoid().view(-1, 1, 1, 1)
        return super().decode([*levels[:-1], gate * levels[-1]])
