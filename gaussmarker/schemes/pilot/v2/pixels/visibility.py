"""How much of a change the eye would see: a quick model of butteraugli's 3-norm.

As there, a change is taken into opponent colours, split into a coarse and a fine band at two
scales, and counted for less where the picture has texture. The constants were fitted to
butteraugli's own maps. About 1 is where a difference can first be found by flipping between the two.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker.schemes.pilot.v2.layout import GRID

# What each kind of cone takes from linear red, green and blue, and its response in the dark.
CONES = torch.tensor([[0.30, 0.634, 0.078], [0.222, 0.694, 0.099], [0.02, 0.02, 0.205]])
DARK = torch.tensor([0.118, 0.118, 0.222])[:, None, None]
# From the cones' logarithms to red against green, brightness, and blue against yellow.
OPPONENTS = 19.245 * torch.tensor([[1, -1, 0], [1, 1, 0], [-0.362, -0.362, 1]])
# In pixels as the picture is seen: the blurs that part the bands.
SIGMAS = 3.2, 7.2, 14.4
# The weight of each opponent colour's square in the coarse band, and in the fine one.
WEIGHTS = torch.tensor([[25.0, 0.118, 1.06], [0.4, 0.055, 0.0034]])
# For each band: how much more shows on a flat place, and how soon texture takes that away.
MASKING = torch.tensor([[4.84, 10.2], [12.8, 1.55]])
# The weight of rounding to whole levels, in the fine band.
ROUNDING = 0.0003
NORMS = 3, 6, 12


def opponent(pixels: Tensor) -> Tensor:
    """sRGB pixels (B, 3, h, w) in [-1, 1], in opponent colours."""
    encoded = pixels.clamp(-1, 1) / 2 + 0.5
    linear = torch.where(encoded < 0.04045, encoded / 12.92, ((encoded + 0.055) / 1.055) ** 2.4)
    cones = torch.einsum("pc,bchw->bphw", CONES.to(pixels), linear) + DARK.to(pixels)
    return torch.einsum("pc,bchw->bphw", OPPONENTS.to(pixels), cones.log())


class Eye:
    """What is seen of changes to a batch of pictures.

    Args:
        colours, opacity: (B, 3, 256, 256) and (B, 1, 256, 256).
        texture: (B, 1, 128, 128), as `texture_of` gives it.
        sides: (B, 2) each picture's height and width as it is seen.
    """

    def __init__(self, colours: Tensor, opacity: Tensor, texture: Tensor, sides: Tensor) -> None:
        self._colours, self._opacity, self._plain = colours, opacity, opponent(colours)
        self._shares = F.avg_pool2d(opacity, 2).flatten(1)
        self._shares = self._shares / self._shares.sum(1, keepdim=True).clamp(min=1e-6)
        flat, onset = MASKING.to(texture).T[..., None, None]
        self._sensitivity = (1 + flat / (1 + onset * texture)) ** 2
        cells = torch.arange(GRID, device=sides.device)
        distances = (cells[:, None] - cells) * (sides / GRID)[..., None, None]
        # The tails are cut off, since arithmetic on the tiniest numbers is slow.
        self._blurs = [
            F.threshold((-((distances / sigma) ** 2) / 2).clamp(min=-30).softmax(-1), 1e-6, 0)
            for sigma in SIGMAS
        ]

    def _difference(self, colours: Tensor) -> Tensor:
        return F.avg_pool2d(self._opacity * (opponent(colours) - self._plain), 2)

    def _blurred(self, values: Tensor, scale: int) -> Tensor:
        down, across = self._blurs[scale][:, :, None].unbind(1)
        return down @ values @ across.mT

    def _seen(self, coarse: Tensor, fine: Tensor, rounding: float = 0) -> Tensor:
        weights = WEIGHTS.to(coarse)[..., None, None]
        low = (weights[0] * coarse.square()).sum(1)
        high = self._blurred((weights[1] * fine.square()).sum(1, keepdim=True), 0)[:, 0] + rounding
        return ((torch.stack([low, high], 1) * self._sensitivity).sum(1) + 1e-8).sqrt()

    def map_of(self, change: Tensor) -> Tensor:
        """How much shows at each place (B, 128, 128) of a change (B, 3, 256, 256)."""
        difference = self._difference(self._colours + change)
        least, more, most = (self._blurred(difference, scale) for scale in range(len(SIGMAS)))
        near = self._seen(more, difference - more, ROUNDING)
        return near + self._seen(most, least - most)

    def visibility(self, change: Tensor) -> Tensor:
        """One figure (B,) for each picture, over its visible part. The worst places count most."""
        seen = self.map_of(change).flatten(1)
        norms = [(self._shares * seen**power).sum(1).add(1e-30) ** (1 / power) for power in NORMS]
        return torch.stack(norms).mean(0)
