"""Rank poses cheaply, to choose which of them the search correlates. No p-value rests on this.

Turning and zooming a picture turns and zooms its spectrum. So one finely sampled spectrum holds
every pose's band, and looking it up replaces a warp and an FFT per pose and channel.
"""

import math
from itertools import pairwise

import torch
from torch import Tensor

from gaussmarker.schemes.pilot.ranking import Bands, paired
from gaussmarker.schemes.pilot.v1.layout import Layout

# Each spectrum leaves out what is beyond the canvas at one of these zooms, and serves those near it.
WINDOW_ZOOMS = (0.8, 1.0, 1.25)
# Samples of the spectrum per cycle. Taking the nearest costs about 3% of a correlation.
FINENESS = 3


class PoseRanker:
    """Approximate correlations of an estimate with a layout's pilot.

    Args:
        source: (C, h, w), band-limited and at twice the resolution that it needs.
        extent: Its height and width in noise cells.
        limit: The highest frequency that any pose brings into the band, in cycles per cell.
    """

    def __init__(
        self, source: Tensor, extent: tuple[int, int], layout: Layout, limit: float
    ) -> None:
        self._canvas, self._reach = layout.plan.shape[1:], layout.plan.reach
        self._scale = FINENESS * extent[0], FINENESS * extent[1]
        self._half = math.ceil(limit * self._scale[0]), math.ceil(limit * self._scale[1])
        self._spectra = self._tabulate(source, extent)
        self._borders = source.new_tensor([(a + b) / 2 for a, b in pairwise(WINDOW_ZOOMS)])
        ky, kx = (torch.arange(reach + 1, device=source.device) for reach in self._reach)
        used = paired(layout.pilot != 0).any(0).any(0)
        # Cells outside the band look up frequency 0, which is empty.
        self._fy = (ky[:, None] * used / self._canvas[0]).view(-1, 1)
        self._fx = (kx * used / self._canvas[1]).view(-1, 1)

    def heights(self, poses: Tensor, pilots: Tensor, shifts: float) -> Tensor:
        """`peak_heights` for poses (P, 3), and pilots with the layout's cells or their mirrors."""
        return Bands(self._spectra, self._places(poses)).peak_heights(pilots, shifts)

    def _tabulate(self, source: Tensor, extent: tuple[int, int]) -> Tensor:
        """Spectra about the estimate's centre: a row of 2 * C reals per window, fy and fx."""
        y, x = (
            ((torch.arange(0, count, 2, device=source.device) + 0.5) / count - 0.5) * side
            for count, side in zip(source.shape[1:], extent, strict=True)
        )
        down, across = (
            torch.exp(-1j * math.tau / scale * torch.arange(-half, half + 1).to(at).outer(at))
            for at, half, scale in zip((y, x), self._half, self._scale, strict=True)
        )
        # The share of all turns that leave a point within the canvas.
        radius = torch.hypot(y[:, None], x) / source.new_tensor(WINDOW_ZOOMS)[:, None, None]
        beyond = sum((side / 2 / radius).clamp(max=1).acos() for side in self._canvas)
        windows = torch.as_tensor(1 - beyond / (math.pi / 2)).clamp(min=0)
        windowed = windows[..., None] * source[:, ::2, ::2].permute(1, 2, 0)
        spectra = down @ (across @ windowed.to(across)).flatten(2)
        rows = torch.view_as_real(spectra).view(len(windows), len(down) * len(across), -1)
        rows[:, rows.shape[1] // 2] = 0
        return rows.flatten(0, 1)

    def _places(self, poses: Tensor) -> Tensor:
        """The rows (K, P, 2) that hold each pose's K cells (ky, kx) and (-ky, kx)."""
        angle, zoom, mirror = poses.unbind(1)
        cos, sin = angle.cos() / zoom, angle.sin() / zoom
        rows, columns = (2 * half + 1 for half in self._half)
        centres = (torch.bucketize(zoom.contiguous(), self._borders) * rows * columns).int()
        places = []
        for fy in self._fy, -self._fy:
            down = (fy * (self._scale[0] * cos)).addcmul_(self._fx, -self._scale[0] * mirror * sin)
            across = (fy * (self._scale[1] * sin)).addcmul_(self._fx, self._scale[1] * mirror * cos)
            places.append(across.round_().add_(down.round_(), alpha=columns).int())
        return torch.stack(places, dim=2).add_(centres[:, None] + rows * columns // 2)
