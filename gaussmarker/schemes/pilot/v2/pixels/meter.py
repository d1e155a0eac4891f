"""The meter: how strongly an estimate shows one known mark."""

import math
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.payload import Message, variety
from gaussmarker.schemes.pilot.signs import symbols_of
from gaussmarker.schemes.pilot.v2.layout import GRID, INNER_BAND, layout_for
from gaussmarker.schemes.pilot.v2.reading.evidence import soft_bits, template_for
from gaussmarker.schemes.pilot.v2.reading.poses import WHOLE
from gaussmarker.schemes.pilot.v2.reading.search import Peak
from gaussmarker.schemes.pilot.v2.reading.spectrum import Spectrum, waves
from gaussmarker.schemes.pilot.v2.reading.views import lowpass
from gaussmarker.schemes.spectra import cycles

# The shortest message, which the margins are stated for. A longer one needs more.
USUAL_BITS = 96
# The mark's own peak spreads over this many cells each way.
PEAK_REACH = 3
# Higher frequencies fall off the grid when a picture is turned, so none is written into pixels.
REACH = 60


class Scores(NamedTuple):
    """The z of the pilot's best band and of the payload.

    Then the same in the worst half that a crop may leave, where a search of poses has only the
    pilot's inner band to go by.
    """

    pilot: float = 0
    payload: float = 0
    half_inner: float = 0
    half_payload: float = 0


class Rival(NamedTuple):
    """The strongest other pilot of the same key, such as a parent picture's, and its field."""

    z: float
    field: Tensor


def bands_of(fields: Tensor) -> Tensor:
    """Fields (B, 3, 128, 128) as the pilot's inner band and the payload's: (B, 2, 3, 128, 128)."""
    (low, high), radius = INNER_BAND, cycles(GRID, GRID, fields.device)
    bands = torch.stack([(radius >= low) & (radius <= high), (radius > high) & (radius <= REACH)])
    return torch.fft.irfft2(torch.fft.rfft2(fields)[:, None] * bands[:, None])


@cache
def _halves() -> Tensor:
    """Masks (5, 128 * 128) of half the area: one in each corner, and a disc in the middle."""
    along = (torch.arange(GRID) + 0.5) / GRID
    corner = (along[:, None] < 0.5**0.5) & (along < 0.5**0.5)
    disc = math.pi * ((along[:, None] - 0.5) ** 2 + (along - 0.5) ** 2) < 0.5
    corners = (corner.flip(axes) for axes in ([], [0], [1], [0, 1]))
    return torch.stack([disc, *corners]).flatten(1).float()


class Meter:
    """The measure of what the detector would see of a mark, once it had found the pose.

    Attributes:
        field: The mark as a field (3, 128, 128) of unit variance, with every magnitude the same.
    """

    def __init__(self, key: Key, message: Message, is_inverted: bool = False) -> None:
        self._layout = layout = layout_for(key)
        self._template = template_for(layout)
        self._roll, self._sign = variety(key, layout.plan, message)
        if is_inverted:
            self._sign = -self._sign
        self._symbols = symbols_of(key, layout.plan, message)
        self._shift = torch.tensor(self._roll) / GRID
        self._moved = self._sign * waves(self._template.cells, self._shift)
        signs = (self._symbols[layout.slots] * layout.flips).view(layout.plan.shape)
        self.field = self._sign * self._with_pilot(signs).roll(self._roll, dims=(1, 2))
        self._bands = bands_of(self.field[None])[0]

    def _with_pilot(self, signs: Tensor) -> Tensor:
        spectrum, (ky, kx) = torch.fft.fft2(signs), self._layout.cells.T
        spectrum[:, ky, kx] = GRID * self._layout.pilot.T
        spectrum[:, -ky, -kx] = GRID * self._layout.pilot.T.conj()
        return torch.fft.ifft2(spectrum).real

    def scores(self, estimate: Tensor) -> Scores:
        spectrum = Spectrum(estimate)
        terms, deviations = self._template.terms(spectrum, WHOLE[:1])
        agreement = (terms[0] * self._moved).real
        sums = torch.stack([agreement[part].sum() for part in self._template.parts])
        pilots = sums.cumsum(0) / deviations[0]
        soft = soft_bits(Peak(self._sign, 0, WHOLE[0], self._shift, spectrum), self._layout)
        deviation, mean = torch.std_mean(soft * self._symbols)
        bits = len(soft) * USUAL_BITS / self._layout.plan.message_bits
        payload = float(mean / deviation.clamp(min=1e-12)) * math.sqrt(bits)
        inner, outer = self._in_worst_half(estimate).tolist()
        return Scores(float(pilots.max()), payload, inner * float(pilots[0]), outer * payload)

    def _in_worst_half(self, estimate: Tensor) -> Tensor:
        """The share (2,) of the inner band's z and the payload's that the worst half keeps."""
        found = bands_of(lowpass(estimate, GRID, GRID)[None])[0]
        parts = torch.stack([found * self._bands, found.square()]).sum(2).flatten(2)
        agreement, power = parts @ _halves().T / parts.sum(2, keepdim=True).abs().clamp(min=1e-12)
        return (agreement * power.clamp(min=1e-6).rsqrt()).amin(1).clamp(0, 1)

    def rival(self, estimate: Tensor) -> Rival:
        """It may lie at any shift, quarter turn or mirror."""
        surfaces = self._template.surfaces(Spectrum(estimate), WHOLE)
        near = torch.arange(-PEAK_REACH, PEAK_REACH + 1)
        down, right = ((near + each) % GRID for each in self._roll)
        surfaces[0, :, down[:, None], right] = 0
        pose, band, *shift = map(int, torch.unravel_index(surfaces.abs().argmax(), surfaces.shape))
        z = float(surfaces[pose, band, shift[0], shift[1]])
        pilot = self._with_pilot(torch.zeros(self._layout.plan.shape)).roll(shift, dims=(1, 2))
        return Rival(abs(z), math.copysign(1, z) * _posed(pilot, WHOLE[pose]))


def _posed(field: Tensor, pose: Tensor) -> Tensor:
    """A field as a picture in one of the `WHOLE` poses shows it."""
    flipped = field.flip([axis + 1 for axis in (0, 1) if pose[axis].sum() < 0])
    return flipped if pose[0, 0] else flipped.mT
