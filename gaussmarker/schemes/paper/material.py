"""A key's message, sign map and ring pattern for one noise shape."""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from gaussmarker.errors import KeyFileError, UserError
from gaussmarker.schemes.keys import Key, chacha20
from gaussmarker.types import Shape, shape_text

RADIUS = 4
TILES = 8
MIN_SIDE = 16


@dataclass(frozen=True, repr=False, eq=False)
class Material:
    """It is as secret as the key.

    Attributes:
        message: (c, h, w) bits, which are tiled over the noise.
        slots: (C * H * W,) the message bit that each cell is a copy of.
        keystream: (C, H, W) bits that encrypt the tiled message.
        ring: (49,) complex values for the cells of `disc`, in row-major order.
    """

    message: Tensor
    slots: Tensor
    keystream: Tensor
    ring: Tensor

    @property
    def sign_map(self) -> Tensor:
        """(C, H, W), true where marked noise is positive."""
        return self.message.flatten()[self.slots].view_as(self.keystream) ^ self.keystream

    @property
    def signs(self) -> Tensor:
        """The sign map as -1 and 1."""
        return self.sign_map * 2.0 - 1

    @property
    def payload(self) -> bytes:
        return np.packbits(self.message.cpu().numpy()).tobytes()


def _distances(height: int, width: int) -> Tensor:
    # The centre is one row above the shifted FFT's own, as in the authors' keys.
    rows, columns = torch.arange(height) - (height // 2 - 1), torch.arange(width) - width // 2
    return (rows[:, None] ** 2 + columns**2).sqrt()


def disc(height: int, width: int) -> Tensor:
    """(H, W), true at the ring's cells in the shifted FFT."""
    return _distances(height, width) <= RADIUS


def ring_patterns(stream: bytes, height: int, width: int) -> Tensor:
    """Patterns (N, 49) from 32 random bytes each: for every ring, one value of a Gaussian's FFT."""
    uniform = (np.frombuffer(stream, ">u4").reshape(-1, RADIUS, 2) + 0.5) / 2**32
    values = np.sqrt(-height * width * np.log(uniform[..., 0])) * np.exp(
        2j * np.pi * uniform[..., 1]
    )
    ring = _distances(height, width)[disc(height, width)].ceil().clamp(min=1).long() - 1
    return torch.from_numpy(values).to(torch.complex64)[:, ring]


def as_embedded(patterns: Tensor) -> Tensor:
    """What is left of patterns (N, 49), on average, once the noise is made real again."""
    side = 4 * RADIUS
    cells = disc(side, side)
    spectra = patterns.new_zeros(len(patterns), side, side)
    spectra[:, cells] = patterns
    return ((spectra + spectra.flip(1, 2).roll((1, 1), (1, 2)).conj()) / 2)[:, cells]


def _bits(data: bytes, shape: Shape) -> Tensor:
    unpacked = np.unpackbits(np.frombuffer(data, np.uint8), count=math.prod(shape))
    return torch.from_numpy(unpacked).bool().view(shape)


@lru_cache(maxsize=64)
def material_for(key: Key, shape: Shape, device: torch.device) -> Material:
    channels, height, width = shape
    if key.shape not in (None, shape):
        raise KeyFileError(
            f"This key is for noise of {shape_text(key.shape or shape)}, not {shape_text(shape)}; "
            "use the model and size that it was made for."
        )
    if min(height, width) < MIN_SIDE:
        raise UserError(
            f"Noise of {shape_text(shape)} is too small; use {MIN_SIDE} a side or more."
        )
    length = -(-math.prod(shape) // 8)
    if key.imported:
        message = _bits(key.imported.message, key.imported.message_shape)
        keystream = chacha20(key.secret, length, key.imported.nonce)
        ring = torch.view_as_complex(torch.tensor(key.imported.ring))
    else:
        name = "x".join(map(str, shape))
        tile = channels, -(-height // TILES), -(-width // TILES)
        message = _bits(key.stream(f"paper/1/message/{name}", length), tile)
        keystream = key.stream(f"paper/1/cipher/{name}", length)
        ring = ring_patterns(key.stream(f"paper/1/ring/{name}", 8 * RADIUS), height, width)[0]
    places = np.indices(shape).reshape(3, -1)
    slots = torch.from_numpy(np.ravel_multi_index(tuple(places), message.shape, mode="wrap"))
    return Material(*(each.to(device) for each in (message, slots, _bits(keystream, shape), ring)))
