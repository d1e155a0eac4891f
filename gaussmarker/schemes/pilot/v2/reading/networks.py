"""Version 2's two restoring networks: one for a mark in the noise, and one for a mark in the pixels."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaussmarker._common.devices import best_dtype
from gaussmarker._common.pixels import LEVEL
from gaussmarker.schemes.pilot.features import features
from gaussmarker.schemes.pilot.v2.layout import PLANES
from gaussmarker.schemes.pilot.v2.reading.views import in_planes, lowpass

DETAIL_SIGMA, DETAIL_REACH = 1.5, 4
_OFFSETS = torch.arange(-DETAIL_REACH, DETAIL_REACH + 1)
_KERNEL = (-((_OFFSETS / DETAIL_SIGMA) ** 2) / 2).softmax(0).tolist()


def _blurred(values: Tensor) -> Tensor:
    """A Gaussian blur of (B, C, h, w). On a CPU, these sums are far faster than a convolution."""
    padded = F.pad(values, [DETAIL_REACH] * 4, mode="replicate")
    for axis in 3, 2:
        total = padded.narrow(axis, 0, values.shape[axis]) * _KERNEL[0]
        for start, weight in enumerate(_KERNEL[1:], start=1):
            total.add_(padded.narrow(axis, start, values.shape[axis]), alpha=weight)
        padded = total
    return padded


def detail(planes: Tensor) -> tuple[Tensor, Tensor]:
    """The fine detail of planes (B, 3, h, w) at an even contrast, and the log of its own contrast."""
    fine = planes - _blurred(planes)
    contrast = (_blurred(fine.square().mean(1, keepdim=True)) + (LEVEL / 2) ** 2).sqrt()
    return fine / contrast, (contrast / LEVEL).log() / 2


class Remixer(nn.Module):
    """A residual network that remixes three planes at each place, and adds to them.

    Untrained, it passes them on as they are, so a few dozen pictures are enough to learn from.
    """

    def __init__(self, inputs: int, width: int, dilations: Sequence[int]) -> None:
        super().__init__()
        self.enter = nn.Conv2d(inputs, width, 3, padding=1)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                nn.ReLU(),
                nn.Conv2d(width, width, 3, padding=step, dilation=step),
                nn.ReLU(inplace=True),
                nn.Conv2d(width, width, 3, padding=1),
            )
            for step in dilations
        )
        self.leave = nn.Conv2d(width, PLANES + PLANES**2, 3, padding=1)
        for values in self.leave.parameters():
            nn.init.zeros_(values)

    def _is_halved(self, device: torch.device) -> bool:
        """Whether to use bfloat16. On a CPU, its gradient of a dilated filter can come out as NaN."""
        is_learning = self.leave.weight.requires_grad and device.type == "cpu"
        return best_dtype(device) == torch.bfloat16 and not is_learning

    def remixed(self, planes: Tensor, inputs: Sequence[Tensor]) -> Tensor:
        """Planes (B, 3, h, w), changed as the inputs (B, C, h, w) suggest."""
        hidden = torch.cat([*inputs], 1).contiguous(memory_format=torch.channels_last)
        with torch.autocast(hidden.device.type, torch.bfloat16, self._is_halved(hidden.device)):
            hidden = self.enter(hidden)
            for block in self.blocks:
                hidden = hidden + block(hidden)
            hidden = self.leave(hidden)
        added, mixes = hidden.float().contiguous().split([PLANES, PLANES**2], dim=1)
        return planes + added + (mixes.unflatten(1, (PLANES, PLANES)) * planes[:, None]).sum(2)


class NoiseNetwork(Remixer):
    """The network from `observe`'s planes and whitening (B, 6, h, w) to the noise's field."""

    def __init__(self, width: int) -> None:
        super().__init__(4 * PLANES + 2, width, (1, 2, 4))
        self.filter = nn.Conv2d(PLANES, PLANES, 7, padding=3)
        for values in self.filter.parameters():
            nn.init.zeros_(values)

    def _is_halved(self, device: torch.device) -> bool:
        return False  # Marks in the noise are often faint, and it is run once.

    @torch.autocast("cpu", enabled=False)  # type: ignore[untyped-decorator]
    def forward(self, observed: Tensor, pixels: Tensor | None = None) -> Tensor:
        planes, white = observed.split(PLANES, dim=1)
        return self.remixed(white + self.filter(white), [features(planes), white])


class PixelNetwork(Remixer):
    """The network from the same, and the scaled pixels, to the field that the embedder wrote."""

    def __init__(self, width: int) -> None:
        super().__init__(7 * PLANES + 2, width, (1, 2, 4, 1))
        self.filter = nn.Conv2d(PLANES, PLANES, 7, padding=3, bias=False)
        nn.init.zeros_(self.filter.weight)

    def forward(self, observed: Tensor, pixels: Tensor) -> Tensor:
        planes, white = observed.split(PLANES, dim=1)
        height, width = planes.shape[2:]
        fine, contrast = detail(in_planes(lowpass(pixels, 2 * height, 2 * width)))
        finer = F.pixel_unshuffle(fine, 2), F.avg_pool2d(contrast, 2)
        return self.remixed(
            white + self.filter(white), [white, planes / 2, *detail(planes), *finer]
        )
