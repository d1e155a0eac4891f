"""The further payloads of a blend or a splice. Its copies share a pose, and each has its own roll."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from gaussmarker.schemes.pilot.v2.layout import GRID, layout_for
from gaussmarker.schemes.pilot.v2.reading.evidence import FieldEvidence, soft_bits, template_for

MOST_FURTHER = 7
# A further pilot needs this z, and this share of the first's, to be worth decoding.
LEAST_Z, LEAST_SHARE = 5, 0.3
# A pilot's side lobes reach this many cells each way.
LOBES = torch.arange(-6, 7)
NEIGHBOURS = torch.cartesian_prod(*[torch.arange(-1, 2)] * 2) / GRID


def further_payloads(found: FieldEvidence) -> Iterator[FieldEvidence]:
    """Those beside a payload that has been read, from the strongest until a tag fails.

    Each keeps the first's p-value, since an unrelated image gets no further without passing that.
    """
    layout, first = layout_for(found.key), found.peak
    template, pose = template_for(layout), first.pose[None]
    heights = template.surfaces(first.spectrum, pose)[0].abs().amax(0)
    cell = (first.shift * GRID).round().long()
    fraction = first.shift - cell / GRID
    for _ in range(MOST_FURTHER):
        heights[(cell[0] + LOBES[:, None]) % GRID, (cell[1] + LOBES) % GRID] = 0
        if heights.max() < max(LEAST_Z, LEAST_SHARE * abs(first.z)):
            return
        cell = torch.tensor(divmod(int(heights.argmax()), GRID))
        shift = cell / GRID + fraction
        z = template.around(first.spectrum, pose[None], shift[None], NEIGHBOURS).flatten()
        best = int(z.abs().argmax())
        peak = replace(first, z=float(z[best]), shift=shift + NEIGHBOURS[best % len(NEIGHBOURS)])
        read = replace(found, payload=None).with_bits(peak, soft_bits(peak, layout))
        if not read.payload:
            return
        yield read.placed()
