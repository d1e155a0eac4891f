"""Edits of RGB pictures. Compression uses the real codecs."""

import io
import math
from collections.abc import Callable, Sequence

import kornia
import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

from gaussmarker._common.images import encode_image
from gaussmarker.types import Box

Edit = Callable[[Image.Image, np.random.Generator], Image.Image]


def _on_pixels(image: Image.Image, change: Callable[[Tensor], Tensor]) -> Image.Image:
    """Apply a function of (1, 3, h, w) in [0, 1], and round the result to 8 bits."""
    pixels = change(torch.from_numpy(np.array(image)).permute(2, 0, 1)[None] / 255)
    return Image.fromarray((pixels[0].clamp(0, 1) * 255).round().byte().permute(1, 2, 0).numpy())


def _placed(
    image: Image.Image, size: Sequence[int], draws: np.random.Generator, *, corner: bool = False
) -> Box:
    """A box of this width and height, at a random place or in a random corner."""
    spare = np.subtract(image.size, size)
    place = draws.integers(2, size=2) * spare if corner else draws.integers(spare + 1)
    left, top = place.tolist()
    return left, top, left + size[0], top + size[1]


def _scaled(image: Image.Image, factor: float) -> list[int]:
    return [round(factor * side) for side in image.size]


def clean() -> Edit:
    return lambda image, _: image


def mirror() -> Edit:
    return lambda image, _: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT)


def grey() -> Edit:
    return lambda image, _: image.convert("L").convert("RGB")


def stretch(aspect: float) -> Edit:
    """Change the width until it is this multiple of the height."""
    return lambda image, _: image.resize((round(aspect * image.height), image.height))


def shrink_to(side: int) -> Edit:
    """Resize until the longer side has this many pixels."""
    return lambda image, draws: resize(side / max(image.size))(image, draws)


def rotate_at_random() -> Edit:
    """Turn by any angle within the picture's bounds, leaving black corners."""
    return lambda image, draws: image.rotate(draws.uniform(0, 360), Image.Resampling.BICUBIC)


def resize(factor: float) -> Edit:
    return lambda image, _: image.resize(_scaled(image, factor), Image.Resampling.BICUBIC)


def rotate(degrees: float) -> Edit:
    """Turn counter-clockwise within the frame, bilinearly, leaving black corners."""
    angle = torch.tensor([float(degrees)])
    return lambda image, _: _on_pixels(image, lambda x: kornia.geometry.rotate(x, angle))


def crop(area: float, *, corner: bool = False) -> Edit:
    """Keep a share of the area, from a random place or a random corner, and scale it back up."""

    def edit(image: Image.Image, draws: np.random.Generator) -> Image.Image:
        kept = image.crop(_placed(image, _scaled(image, math.sqrt(area)), draws, corner=corner))
        return _on_pixels(kept, lambda x: kornia.geometry.resize(x, (image.height, image.width)))

    return edit


def corner(area: float) -> Edit:
    """Keep a share of the area in a random corner, without rescaling."""
    side = math.sqrt(area)
    return lambda image, draws: image.crop(_placed(image, _scaled(image, side), draws, corner=True))


def cut(aspect: float) -> Edit:
    """Keep the largest piece of this width to height, at a random place, without rescaling."""

    def edit(image: Image.Image, draws: np.random.Generator) -> Image.Image:
        width = min(image.width, round(image.height * aspect))
        height = min(image.height, round(width / aspect))
        return image.crop(_placed(image, (width, height), draws))

    return edit


def shift(pixels: int) -> Edit:
    """Move down and right within the frame, leaving black."""
    return lambda image, _: image.crop(
        (-pixels, -pixels, image.width - pixels, image.height - pixels)
    )


def compress(format: str, quality: float) -> Edit:
    return lambda image, _: Image.open(
        io.BytesIO(encode_image(image, format, quality=round(quality)))
    ).convert("RGB")


def blur(sigma: float) -> Edit:
    """Gaussian blur, with sigma in pixels."""
    size = 2 * math.ceil(3 * sigma) + 1
    return lambda image, _: _on_pixels(
        image, lambda x: kornia.filters.gaussian_blur2d(x, size, (sigma, sigma))
    )


def noise(sigma: float) -> Edit:
    """Gaussian noise, with sigma as a share of the range from black to white."""
    return lambda image, draws: _on_pixels(
        image, lambda x: x + sigma * torch.from_numpy(draws.standard_normal(x.shape, np.float32))
    )


def brighten(most: float) -> Edit:
    """Multiply by a factor drawn uniformly from 0 to `most`."""
    return lambda image, draws: _on_pixels(
        image, lambda x: kornia.enhance.adjust_brightness_accumulative(x, draws.uniform(0, most))
    )


def salt_and_pepper(share: float) -> Edit:
    def edit(image: Image.Image, draws: np.random.Generator) -> Image.Image:
        speckle = kornia.augmentation.RandomSaltAndPepperNoise((share, share), (0.5, 0.5), p=1.0)
        with torch.random.fork_rng(devices=[]):  # kornia draws from the global generator.
            torch.default_generator.manual_seed(int(draws.integers(2**32)))
            return _on_pixels(image, speckle)

    return edit


def drop(side: float) -> Edit:
    """Blacken a square, of this share of each side, at a random place."""

    def edit(image: Image.Image, draws: np.random.Generator) -> Image.Image:
        covered = image.copy()
        covered.paste("black", _placed(image, _scaled(image, side), draws))
        return covered

    return edit


def _on_screen(image: Image.Image) -> Image.Image:
    """Tiny pictures are shown enlarged."""
    return ImageOps.scale(image, max(1, 256 // image.width))


def caption_bar() -> Edit:
    """Add a white bar with a line of text above the picture, a fifth of its height."""

    def edit(image: Image.Image, _: np.random.Generator) -> Image.Image:
        shown = _on_screen(image)
        bar = shown.height // 5
        framed = ImageOps.expand(shown, (0, bar, 0, 0), "white")
        middle, font = (shown.width / 2, bar / 2), ImageFont.load_default(bar / 2)
        ImageDraw.Draw(framed).text(middle, "Look at this", "black", font, "mm")
        return framed

    return edit


def screenshot() -> Edit:
    """Frame the picture in uneven grey margins, which add a quarter to each side."""

    def edit(image: Image.Image, _: np.random.Generator) -> Image.Image:
        shown = _on_screen(image)
        shares = zip((0.08, 0.17, 0.17, 0.08), shown.size * 2, strict=True)
        return ImageOps.expand(shown, tuple(round(a * side) for a, side in shares), (232, 234, 237))

    return edit


def chain(first: Edit, second: Edit) -> Edit:
    return lambda image, draws: second(first(image, draws), draws)
