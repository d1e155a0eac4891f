"""An estimate's spectrum, from which the field's cells are looked up under any pose."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from gaussmarker.schemes.pilot.v2.layout import GRID, PLANES


def waves(cells: Tensor, shifts: Tensor) -> Tensor:
    """exp(2πi k·s) (..., K) for frequencies (K, 2) and shifts (..., 2), in shares of the side."""
    angles = math.tau * shifts @ cells.to(shifts).T
    return torch.complex(angles.cos(), angles.sin())


def centred(cells: Tensor) -> Tensor:
    """(K, 1) what takes the grid's DFT at these frequencies to one about the grid's centre."""
    return waves(cells, torch.full([2], 0.5 - 0.5 / GRID))[:, None]


class Spectrum:
    """The transform of an estimate (3, h, w) about its centre, at `fineness` samples a cycle.

    Taking the nearest sample costs 2% of a correlation at a fineness of 4. What lies beyond the
    estimate's own frequencies is 0.
    """

    def __init__(self, estimate: Tensor, fineness: int = 1) -> None:
        self._fineness, table = fineness, estimate.permute(1, 2, 0)
        self._middle = [fineness * side // 2 for side in estimate.shape[1:]]
        for axis in 1, 0:
            side, middle = table.shape[axis], self._middle[axis]
            count, lying = fineness * side, [-1, 1, 1][: 3 - axis]
            # The first factor moves frequency 0 to the middle, and the second the origin.
            moved = torch.exp(1j * math.tau * middle / count * torch.arange(side))
            cycles = (torch.arange(count) - middle) / fineness
            origin = torch.exp(1j * math.pi * cycles * (1 - 1 / side))
            origin[0] = 0  # Lookups are clamped to the ends, which must be empty.
            origin[-1] *= fineness == 1
            table = torch.fft.fft(table * moved.view(lying), count, axis).mul_(origin.view(lying))
        if fineness == 1:
            table = F.pad(table, (0, 0, 0, 1, 0, 1))
        table[tuple(self._middle)] = 0
        self._size = table.shape[:2]
        self.rows = torch.view_as_real(table.reshape(-1, PLANES)).flatten(1)

    def places(self, down: Tensor, right: Tensor) -> Tensor:
        """The rows that hold the picture's frequencies (down, right), which are overwritten."""
        rows, columns = (
            along.mul_(self._fineness).add_(middle + 0.5).clamp_(0, size - 1).int()
            for along, middle, size in zip((down, right), self._middle, self._size, strict=True)
        )
        return columns.add_(rows, alpha=self._size[1])

    def at(self, poses: Tensor, cells: Tensor) -> Tensor:
        """The field's complex values (P, K, 3) at frequencies (K, 2), under poses (P, 2, 2)."""
        places = self.places(*(poses.permute(2, 0, 1) @ cells.T.float()))
        rows = self.rows.index_select(0, places.flatten())
        return torch.view_as_complex(rows.view(len(poses), len(cells), PLANES, 2))
