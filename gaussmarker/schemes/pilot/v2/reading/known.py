"""The evidence for known marks in a picture whose pose is known.

A key's marks are not independent fields. All share one pilot, and one in 32,768 has it at the same
roll and sign as any other; their codewords have near neighbours too. So a correlation with a whole
field has no normal tail in another customer's copy. Instead, each mark gets an e-value: the product
of one for its roll and sign, and one for its message (`identify`). Those three are drawn uniformly
and independently for each serial, and each factor has mean 1 over its own, whatever the picture
holds. By Markov's inequality, a mark that the picture owes nothing to has P(E ≥ 1 / p) ≤ p.
"""

import math
from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker._common.pixels import LEVEL
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.known import FRAME, Framed, KnownMark
from gaussmarker.schemes.pilot import polar
from gaussmarker.schemes.pilot.identify import log_evidence
from gaussmarker.schemes.pilot.payload import Message, seal, variety
from gaussmarker.schemes.pilot.signs import gather_bits, symbols_of
from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES, Layout, layout_for
from gaussmarker.schemes.pilot.v2.reading.evidence import soft_bits, template_for
from gaussmarker.schemes.pilot.v2.reading.poses import WHOLE
from gaussmarker.schemes.pilot.v2.reading.restorer import Restorers
from gaussmarker.schemes.pilot.v2.reading.search import Peak
from gaussmarker.schemes.pilot.v2.reading.spectrum import Spectrum
from gaussmarker.schemes.pilot.v2.reading.views import observed_in, planes_of
from gaussmarker.schemes.whiten import whiten_keenly

# A roll's odds are those for a pilot of the first z. No z counts for more than the second, so that
# the strongest pilot of a blend leaves some odds for the others.
PILOT_Z, MOST_PILOT_Z = 4, 6
# This share of the odds is spread over all rolls, for a copy whose payload outlasted its pilot.
EVEN_ODDS = 0.05
# A message whose plain correlation is lower gets no evidence, which saves nearly all the work.
LEAST_Z = 2.5


def _estimates(framed: Framed, restorers: Restorers) -> Tensor:
    """Of the field: (V, 3, 128, 128)."""
    levels = torch.from_numpy(framed.levels).float().permute(2, 0, 1)
    known = F.avg_pool2d(torch.from_numpy(framed.known)[None], FRAME // GRID)
    if framed.is_difference:
        return known * whiten_keenly(planes_of(levels * LEVEL))[None]
    pixels = (levels * LEVEL - 1).clamp(-1, 1)
    observed = observed_in(pixels)
    restored = (each(observed, pixels) for each in (*restorers.pixels, restorers.noise) if each)
    return known * torch.stack([observed[PLANES:], *restored])


class _Estimate:
    """One estimate (3, 128, 128), ready to weigh any number of a key's marks."""

    def __init__(self, estimate: Tensor, layout: Layout) -> None:
        self._layout, self._spectrum = layout, Spectrum(estimate)
        z = template_for(layout).surfaces(self._spectrum, WHOLE[:1])[0]
        odds = (PILOT_Z * torch.stack([z, -z]).clamp(max=MOST_PILOT_Z)).exp()
        by_band = odds / odds.mean((0, 2, 3), keepdim=True)
        self.pilot = EVEN_ODDS + (1 - EVEN_ODDS) * by_band.mean(1)  # By sign and roll.
        spectrum, (ky, kx) = torch.fft.fft2(estimate), layout.cells.T
        spectrum[:, ky, kx] = spectrum[:, -ky, -kx] = 0
        self._payload = torch.fft.ifft2(spectrum).real

    def evidence(
        self, sealed: polar.Bits, symbols: Tensor, roll: tuple[int, int], sign: int
    ) -> float:
        """The mean of two e-values: with all cells alike, and with each weighed by its pilots."""
        plain = sign * gather_bits(self._payload.roll((-roll[0], -roll[1]), (1, 2)), self._layout)
        if plain @ symbols <= LEAST_Z * plain.norm():
            return 0
        peak = Peak(sign, 0, WHOLE[0], torch.tensor(roll) / GRID, self._spectrum)
        softs = plain, soft_bits(peak, self._layout)
        message = np.mean([math.exp(log_evidence(each, sealed[None])) for each in softs])
        return float(message) * float(self.pilot[int(sign < 0), *roll])


def e_values(
    framed: Framed, key: Key, marks: Sequence[KnownMark], restorers: Restorers
) -> list[float]:
    """Each is the mean over the picture's estimates, which is an e-value too."""
    layout, found = layout_for(key), []
    estimates = [_Estimate(each, layout) for each in _estimates(framed, restorers)]
    for mark in marks:
        message = Message.of(key, mark.payload, mark.serial)
        sealed, (roll, sign) = seal(key, layout.plan, message), variety(key, layout.plan, message)
        symbols = symbols_of(key, layout.plan, message)
        signs = [sign, -sign] if mark.in_noise else [sign]  # A model may draw its noise inverted.
        values = [each.evidence(sealed, symbols, roll, way) for each in estimates for way in signs]
        found.append(float(np.mean(values)))
    return found
