"""Version 1's format: a noise shape's band and payload length, and where a key puts them."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from gaussmarker.errors import UserError
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.payload import Coding
from gaussmarker.schemes.pilot.signs import SignLayout, slots_and_flips, words
from gaussmarker.types import Shape, shape_text

MIN_SIDE = 8
MIN_VALUES = 768
LARGE_VALUES = 4 * 64 * 64
LARGE_BAND = 6, 16  # In cycles. Higher bands are no stronger, and have more poses to search.
MAX_PILOT_PHASES = 1536
SMALL_PAYLOAD_BITS = 64


@dataclass(frozen=True)
class Plan(Coding):
    """Sizes for one noise shape. The band is in cycles per sqrt(H * W) cells, ends included."""

    band: tuple[Fraction, Fraction]

    @property
    def reach(self) -> tuple[int, int]:
        """The band's highest vertical and horizontal frequency, short of Nyquist's."""
        _, height, width = self.shape
        top = self.band[1] ** 2
        return (
            min(math.isqrt(int(top * height / width)), (height - 1) // 2),
            min(math.isqrt(int(top * width / height)), (width - 1) // 2),
        )

    def band_cells(self) -> NDArray[np.int64]:
        """Rows (channel, ky, kx) of the band, sorted, with one cell of each conjugate pair."""
        channels, height, width = self.shape
        rows, columns = self.reach
        low, high = (edge**2 * height * width for edge in self.band)
        cells = [
            (channel, ky, kx)
            for channel in range(channels)
            for ky in range(-rows, rows + 1)
            for kx in range(0 if ky > 0 else 1, columns + 1)
            if low <= (ky * width) ** 2 + (kx * height) ** 2 <= high
        ]
        return np.array(cells, dtype=np.int64)


def plan_for(shape: Shape, payload_bits: int) -> Plan:
    """The plan for noise of `shape`, for a key with `payload_bits` bits of its holder's own."""
    _, height, width = shape
    values = math.prod(shape)
    name = shape_text(shape)
    if min(height, width) < MIN_SIDE or values < MIN_VALUES:
        raise UserError(
            f"Noise of {name} is too small to mark; use at least {MIN_VALUES} values "
            f"and {MIN_SIDE} on each side."
        )
    large = values >= LARGE_VALUES
    if payload_bits > SMALL_PAYLOAD_BITS and not large:
        raise UserError(
            f"A payload of {payload_bits} bits is too long for noise of {name}; "
            f"use a key made with at most {SMALL_PAYLOAD_BITS} payload bits."
        )
    side = math.isqrt(height * width)
    if side >= 48:
        band = Fraction(LARGE_BAND[0]), Fraction(LARGE_BAND[1])
    else:
        scale = Fraction(min(side, 32), 32)
        band = 3 * scale, 10 * scale
    own_bytes = payload_bits // 8
    return Plan(
        version=1,
        shape=shape,
        band=band,
        own_bytes=own_bytes,
        serial_bytes=8 if large else max(2, 4 - own_bytes),
        tag_bytes=4 if large else 3,
    )


@dataclass(frozen=True, repr=False)
class Layout(SignLayout):
    """A key's layout for one noise shape: each cell's coded bit and sign, and the pilot's phases.

    Attributes:
        pilot: (C, 2 * Ky + 1, Kx + 1) unit phasors for ky in -Ky..Ky and kx in 0..Kx, the plan's
            reach; 0 where a cell is not the pilot's. The column kx = 0 is Hermitian.
    """

    plan: Plan
    pilot: Tensor


def band_window(plan: Plan, device: torch.device) -> tuple[object, Tensor, slice]:
    """The index that cuts the pilot's window from a real FFT (..., h, w // 2 + 1) of any size."""
    rows, columns = plan.reach
    return ..., torch.arange(-rows, rows + 1, device=device), slice(columns + 1)


@lru_cache(maxsize=64)
def layout_for(key: Key, shape: Shape, device: torch.device) -> Layout:
    """Derive the layout from the key's streams."""
    plan = plan_for(shape, key.payload_bits)
    cells = plan.band_cells()
    chosen = np.sort(
        words(key, plan, "cells", len(cells), ">u8").argsort(kind="stable")[:MAX_PILOT_PHASES]
    )
    channel, ky, kx = cells[chosen].T
    rows, columns = plan.reach
    pilot = np.zeros((shape[0], 2 * rows + 1, columns + 1), dtype=np.complex128)
    pilot[channel, ky + rows, kx] = np.exp(
        2j * np.pi * words(key, plan, "phases", len(chosen), ">u4") / 2**32
    )
    pilot[:, :, 0] += pilot[:, ::-1, 0].conj()

    tensors = *slots_and_flips(key, plan), torch.from_numpy(pilot.astype(np.complex64))
    return Layout(plan, *(each.to(device) for each in tensors))
