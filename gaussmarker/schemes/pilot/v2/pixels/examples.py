"""Examples to train the embedder and its restorer on: pictures, and edits that have a gradient."""

import io
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
import torch
import torch.nn.functional as F
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont
from torch import Tensor

from gaussmarker._common.images import encode_image
from gaussmarker.schemes.pilot.v2.pixels.host import SEEN_SIDE, SIDE
from gaussmarker.schemes.pilot.v2.reading.views import lowpass

SIDES = 512, 768, SEEN_SIDE, SEEN_SIDE
# The shares of examples that are drawings, collages, and stored in grey.
DRAWINGS, COLLAGES, GREYS = 0.15, 0.3, 0.14
LUMA = torch.tensor([0.299, 0.587, 0.114])[:, None, None]


def drawing(side: int, draws: Generator) -> Image.Image:
    """Flat shapes, outlines and lettering, on white, on a colour or on a gradient."""
    corners = draws.integers(256, size=3) + draws.normal(0, draws.choice([0, 25]), (2, 2, 3))
    if draws.random() < 0.4:
        corners[:] = 255
    canvas = Image.fromarray(corners.clip(0, 255).astype(np.uint8))
    canvas = canvas.resize((side, side), Image.Resampling.BILINEAR)
    pen = ImageDraw.Draw(canvas)
    for kind in draws.integers(5, size=draws.integers(2, 50)):
        colour, points = tuple(draws.integers(256, size=3)), draws.uniform(0, side, 8).tolist()
        size = side * draws.uniform(0.1, 0.45) ** 2
        if kind == 0:
            pen.circle(points[:2], size, colour, "black", int(draws.integers(4)))
        elif kind == 1:
            pen.polygon(points[:6], colour)
        elif kind == 2:
            pen.line(points, colour, int(draws.integers(1, 6)))
        else:
            words = "".join(draws.choice(list("abcdeghilmnoprstu  "), 24))
            pen.text(points[:2], words, colour, ImageFont.load_default(10 + size / 2))
    return canvas


def _piece(picture: Image.Image, side: int, draws: Generator) -> Image.Image:
    size = np.array(picture.size) * draws.uniform(0.8, 1)
    corner = draws.uniform(0, picture.size - size)
    box = (*corner.tolist(), *(corner + size).tolist())
    piece = picture.resize((side, side), Image.Resampling.BICUBIC, box)
    return piece.transpose(Image.Transpose(int(draws.integers(len(Image.Transpose)))))


def _square(photographs: Sequence[Image.Image], draws: Generator) -> Image.Image:
    """A square: a drawing, a piece of a photograph, or a collage of four, which has finer detail."""
    side, chance = int(draws.choice(SIDES)), draws.random()
    chosen = [photographs[index] for index in draws.integers(len(photographs), size=4)]
    if chance < DRAWINGS:
        return drawing(side, draws)
    if chance > DRAWINGS + COLLAGES:
        return _piece(chosen[0], side, draws)
    collage, half = Image.new("RGB", (side, side)), side // 2
    for index, each in enumerate(chosen):
        collage.paste(_piece(each, half, draws), (half * (index % 2), half * (index // 2)))
    return collage


def picture_from(photographs: Sequence[Image.Image], draws: Generator) -> Image.Image:
    return _square(photographs, draws).convert("L" if draws.random() < GREYS else "RGB")


@dataclass(frozen=True)
class Edit:
    """A random edit of a square picture. It is done with real codecs, and modelled for its gradient.

    Attributes:
        affine: (2, 3) from the copy's points to the picture's, both from -1 to 1.
        side: Of the copy, in pixels.
        codec: Pillow's name for the format, and the quality.
    """

    affine: Tensor
    side: int
    is_grey: bool
    brightness: float
    codec: tuple[str, int] | None

    @classmethod
    def drawn(cls, side: int, draws: Generator) -> Self:
        share, angle = 1.0, 0.0
        if draws.random() < 0.35:
            share = draws.uniform(0.45, 1)
            angle = draws.uniform(0, math.tau) * (draws.random() < 0.35)
        (x, y), cos, sin = draws.uniform(share - 1, 1 - share, 2), math.cos(angle), math.sin(angle)
        affine = torch.tensor([[share * cos, -share * sin, x], [share * sin, share * cos, y]])
        side, lowest = round(share * side), 30
        if share == 1 and draws.random() < 0.4:
            side, lowest = int(draws.integers(200, 400)), 60
        codec = None
        if draws.random() < 0.85:
            quality = int(lowest + (95 - lowest) * draws.random() ** 1.5)
            codec = ("WEBP", max(quality, 50)) if draws.random() < 0.25 else ("JPEG", quality)
        is_grey = draws.random() < 0.2
        if is_grey and draws.random() < 0.5:
            codec = None
        brightness = draws.uniform(0.45, 1.3) if draws.random() < 0.15 else 1.0
        return cls(affine.float(), side, is_grey, brightness, codec)

    def done_to(self, picture: Image.Image) -> Image.Image:
        if torch.equal(self.affine, torch.eye(2, 3)):
            copy = picture.resize((self.side, self.side), reducing_gap=2)
        else:
            linear = self.affine[:, :2].numpy() * picture.width / self.side
            middle = picture.width / 2 * (1 + self.affine[:, 2].numpy()) - 0.5
            start = middle - linear.sum(1) * (self.side - 1) / 2
            flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
            matrix = np.column_stack([linear, start])
            copy = Image.fromarray(
                cv2.warpAffine(np.asarray(picture), matrix, (self.side,) * 2, flags=flags)
            )
        copy = copy.point(lambda level: min(255, round(level * self.brightness)))
        if self.is_grey:
            copy = copy.convert("L")
        if self.codec:
            format, quality = self.codec
            copy = Image.open(io.BytesIO(encode_image(copy, format, quality=quality, method=0)))
        return copy.convert("RGB").resize((SIDE, SIDE), Image.Resampling.LANCZOS, reducing_gap=2)

    def moved(self, values: Tensor) -> Tensor:
        """Values (C, 256, 256), at the places where the copy shows them."""
        if torch.equal(self.affine, torch.eye(2, 3)):
            return values
        grid = F.affine_grid(self.affine[None].to(values), [1, *values.shape], align_corners=False)
        return F.grid_sample(values[None], grid, align_corners=False)[0]

    def modelled(self, pixels: Tensor) -> Tensor:
        """Roughly what the copy keeps of pixels (3, 256, 256). A codec keeps little fine colour."""
        pixels = self.brightness * self.moved(pixels)
        luma = (LUMA.to(pixels) * pixels).sum(0, keepdim=True)
        if self.is_grey:
            return luma.expand_as(pixels)
        kept = min(SIDE, self.side // 5) if self.codec else SIDE
        return luma + lowpass(lowpass(pixels - luma, kept, kept), SIDE, SIDE)
