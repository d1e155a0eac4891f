"""The Gaussian Noise Restorer (GNR): a U-Net from a damaged sign map to the key's own."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

DEPTH = 3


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
        self.width = width
        levels = [width << level for level in range(DEPTH)]
        self.enter = _convolutions(channels, width)
        self.down = nn.ModuleList(_convolutions(each, 2 * each) for each in levels)
        self.widen = nn.ModuleList(nn.ConvTranspose2d(2 * n, n, 2, stride=2) for n in levels[::-1])
        self.up = nn.ModuleList(_convolutions(2 * each, each) for each in levels[::-1])
        self.leave = nn.Conv2d(width, channels, 1)

    def forward(self, signs: Tensor) -> Tensor:
        values, skips = self.enter(signs), []
        for down in self.down:
            skips.append(values)
            values = down(F.max_pool2d(values, 2))
        for widen, up, skip in zip(self.widen, self.up, reversed(skips), strict=True):
            values = widen(values)
            odd = (0, skip.shape[3] % 2, 0, skip.shape[2] % 2)
            values = up(torch.cat([skip, F.pad(values, odd)], dim=1))
        return self.leave(values)
