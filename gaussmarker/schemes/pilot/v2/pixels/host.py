"""The host: what the embedder and the model of the eye need to know of a picture."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from typing import Self

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from gaussmarker._common.pictures import laid_over
from gaussmarker._common.pixels import LEVEL, to_pixels
from gaussmarker.schemes.pilot.v2.layout import GRID
from gaussmarker.schemes.pilot.v2.pixels.visibility import Eye, opponent

SIDE = 2 * GRID
# A larger picture is judged at this size, as a screen would show it whole.
SEEN_SIDE = 1024
# How much more a textured place may change than a flat one: at the most, and for each unit of texture.
MOST_ROOM, ROOM_SLOPE = 6, 1.6
# However well a change seems to hide, it is charged this visibility for each level of its root
# mean square, and this for each level of its peaks on flat places.
LEVEL_COST, PEAK_COST = 0.53, 0.45
# A drawing's even colours have no grain, so a mottle shows sooner there than the eye's model says.
# A picture that is all under this texture is charged this much more.
FLAT_TEXTURE, FLAT_COST = 0.005, 0.4

Map = NDArray[np.float32]


def as_seen(picture: Image.Image) -> Image.Image:
    scale = max(SEEN_SIDE / max(picture.size), SIDE / min(picture.size))
    if scale >= 1:
        return picture
    size = round(scale * picture.width), round(scale * picture.height)
    return picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)


@cache
def _brightness() -> Map:
    """What the eye makes of each level of grey."""
    return opponent(torch.linspace(-1, 1, 256).expand(1, 3, 1, 256))[0, 1, 0].numpy()


def _contrast(shown: Image.Image) -> Map:
    """How far each pixel's brightness lies from that of its neighbours."""
    bright = cv2.LUT(np.asarray(shown.convert("L")), _brightness())
    return cv2.absdiff(bright, cv2.blur(bright, (7, 7))).astype(np.float32, copy=False)


def _pooled(values: NDArray[np.floating], side: int) -> Tensor:
    return torch.from_numpy(cv2.resize(values, (side, side), interpolation=cv2.INTER_AREA))[
        None, None
    ]


def _room(contrast: Map) -> Tensor:
    """Texture hides a change, but an edge hides none beside it. So the quietest neighbour counts."""
    local = _pooled(contrast, SIDE)[0, 0].numpy()
    quietest = cv2.blur(cv2.erode(local, np.ones((3, 3), np.uint8)), (3, 3))
    return (1 + ROOM_SLOPE * torch.from_numpy(quietest)).clamp(max=MOST_ROOM)[None, None]


@dataclass(frozen=True)
class Host:
    """A batch of pictures, each stretched to a square.

    Attributes:
        colours, opacity: (B, 3, 256, 256) in [-1, 1], and (B, 1, 256, 256) in [0, 1].
        texture: (B, 1, 128, 128), which is 0 on a flat place.
        room: (B, 1, 256, 256) how far each place may change, beside a flat one.
        sides: (B, 2) the height and the width at which each is seen.
        is_grey: (B,) whether it can hold no colour.
    """

    colours: Tensor
    opacity: Tensor
    texture: Tensor
    room: Tensor
    sides: Tensor
    is_grey: Tensor

    @classmethod
    def of(cls, seen: Image.Image) -> Self:
        """From one picture as it is seen. Its outline hides nothing, since any ground may lie behind."""
        small = seen.resize((SIDE, SIDE), Image.Resampling.LANCZOS, reducing_gap=2)
        contrast, opacity = _contrast(laid_over(seen)), torch.ones(1, 1, SIDE, SIDE)
        if seen.mode.endswith("A"):
            contrast = np.minimum(contrast, _contrast(laid_over(seen, "black")))
            opacity = _pooled(np.asarray(seen.getchannel("A"), np.float32) / 255, SIDE)
        texture = _pooled(np.sqrt(contrast + 0.05), GRID) - 0.05**0.5
        return cls(
            to_pixels([small.convert("RGB")]).contiguous(),
            opacity,
            texture.clamp(min=0),
            _room(contrast),
            torch.tensor([seen.size[::-1]]),
            torch.tensor([seen.mode.startswith("L")]),
        )

    @classmethod
    def batch(cls, hosts: Sequence[Self], device: torch.device) -> Self:
        parts = ([getattr(host, each.name) for host in hosts] for each in fields(cls))
        return cls(*(torch.cat(part).to(device) for part in parts))

    @property
    def shown(self) -> Tensor:
        """Its pixels, over white."""
        return self.opacity * (self.colours - 1) + 1

    @cached_property
    def eye(self) -> Eye:
        return Eye(self.colours, self.opacity, self.texture, self.sides)

    def kept(self, change: Tensor) -> Tensor:
        """What is left of a change (B, 3, 256, 256) between black and white, in 8-bit levels."""
        return ((self.colours + change).clamp(-1, 1) - self.colours) / LEVEL

    def mean(self, values: Tensor) -> Tensor:
        """The mean (B,) of values (B, 3, 256, 256) over the visible pixels."""
        return (self.opacity * values).mean((1, 2, 3)) / self.opacity.mean((1, 2, 3)).clamp(
            min=1e-9
        )

    def cost(self, change: Tensor, level_cost: float = LEVEL_COST) -> Tensor:
        """The visibility (B,) of a change, or the charge for its size if that is more."""
        squares = self.kept(change).square() + 1e-6
        size = level_cost * self.mean(squares).sqrt()
        peaks = PEAK_COST * self.mean((squares / self.room.square()) ** 3) ** (1 / 6)
        flatness = self.mean(F.interpolate((self.texture < FLAT_TEXTURE).float(), SIDE))
        seen = self.eye.visibility(change).maximum(peaks) * (1 + FLAT_COST * flatness)
        return seen.maximum(size)
