"""Find the pilot in an estimate, and bound the chance of a false find.

The hypotheses form fixed tiers. Each has a fixed share of the false-positive rate and is counted
whole, however little of it is visited. So the path that the search takes may depend on the key,
while what it correlates may not. A hypothesis is a pose, a shift, and one of three nested bands:
small noise and shrunken pictures have no high frequencies, and smooth ones little else.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor

from gaussmarker._common.devices import best_dtype
from gaussmarker.schemes.pilot.evidence import log_p_value
from gaussmarker.schemes.pilot.ranking import peak_heights
from gaussmarker.schemes.pilot.v2.layout import GRID, INNER_BAND, PLANES, Layout
from gaussmarker.schemes.pilot.v2.reading.poses import FLIPS, WHOLE, PoseGrid
from gaussmarker.schemes.pilot.v2.reading.spectrum import Spectrum, centred, waves

# The middle band ends where the noise of a 512×512 image does.
MIDDLE_REACH = 31
BANDS = 3
FINENESS = 4
# The sweep tries this many shifts per cycle of the inner band's top, and passes on this many poses.
SWEEP_SHIFTS, SWEEP_KEPT, THOROUGH_KEPT = 8 / 3, 12, 96
UPRIGHT_SHARE, WHOLE_SHARE = 0.3, 0.1


@dataclass(frozen=True)
class Tier:
    """A refinement. It tries `SPAN`² poses and as many shifts around each of the best before it.

    Attributes:
        division: How many of its poses there are to a step of the pose grid.
        shifts: How many of its shifts there are to a side.
    """

    division: int
    shifts: int
    kept: int
    share: float

    @property
    def poses(self) -> int:
        """How many it can reach from one point of a grid, by way of the tiers before it."""
        earlier = (each for each in TIERS if each.division <= self.division)
        return (2 * sum(SPAN // 2 * self.division // each.division for each in earlier) + 1) ** 2


SPAN = 5
TIERS = Tier(4, 256, 3, 0.3), Tier(8, 512, 1, 0.3)
POSED_SHARE = sum(tier.share for tier in TIERS)


@dataclass(frozen=True, eq=False)
class Peak:
    """A tier's best hypothesis. `z` is negative where the pilot is inverted.

    `shift` (2,) is how far down and right the pilot lies once `pose` is undone, in shares of a side.
    """

    z: float
    log_p: float
    pose: Tensor
    shift: Tensor
    spectrum: Spectrum


class Template:
    """A layout's pilot about the field's centre, with its cells in the order of their bands."""

    def __init__(self, layout: Layout) -> None:
        inner = layout.cells.square().sum(1) <= INNER_BAND[1] ** 2
        band = (~inner).long() + (layout.cells.abs().amax(1) > MIDDLE_REACH)
        order = band.argsort(stable=True)
        self.cells = layout.cells[order]
        self.pilot = layout.pilot[order] * centred(self.cells)
        self.parts = [slice(*ends) for ends in pairwise([0, *band.bincount().cumsum(0).tolist()])]

    @cached_property
    def flipped(self) -> Tensor:
        """The inner band after each flip, as `peak_heights` takes it."""
        reach, inner = INNER_BAND[1], self.parts[0]
        windows = self.pilot.new_zeros(len(FLIPS), PLANES, 2 * reach + 1, 2 * reach + 1)
        for window, flip in zip(windows, FLIPS.long(), strict=True):
            ky, kx = (self.cells[inner] @ flip).T
            window[:, reach + ky, reach + kx] = self.pilot[inner].T
            window[:, reach - ky, reach - kx] = self.pilot[inner].T.conj()
        return windows[..., reach:]

    def terms(self, spectrum: Spectrum, poses: Tensor) -> tuple[Tensor, Tensor]:
        """Each cell's term (P, K) in a correlation, and each band's deviation (P, 3) over keys."""
        values = spectrum.at(poses, self.cells)
        squares = torch.view_as_real(values).flatten(2)
        power = (
            torch.stack([squares[:, part].flatten(1).norm(dim=1) for part in self.parts], 1) ** 2
        )
        products = values * self.pilot.conj()
        terms = products[..., 0] + products[..., 1] + products[..., 2]
        return terms, (power.cumsum(1) / 2).sqrt().clamp(min=1e-6)

    def surfaces(self, spectrum: Spectrum, poses: Tensor, bands: int = BANDS) -> Tensor:
        """z (P, bands, 128, 128) at every whole shift. Each has unit variance over keys."""
        terms, deviations = self.terms(spectrum, poses)
        ky, kx = self.cells.T
        terms = terms * torch.where(
            kx > 0, 0.5, 1
        )  # A real transform adds those cells' conjugates.
        table = terms.new_zeros(len(poses), bands, GRID, GRID // 2 + 1)
        for band, part in enumerate(self.parts[:bands]):
            end = part.stop
            table[:, band, ky[:end], kx[:end]] = terms[:, :end] / deviations[:, band, None]
        return torch.fft.irfft2(table, norm="forward")

    def around(self, spectrum: Spectrum, poses: Tensor, shifts: Tensor, moves: Tensor) -> Tensor:
        """z (N, M, 3, S) of N groups of poses (N, M, 2, 2), at a shift (N, 2) plus moves (S, 2)."""
        terms, deviations = self.terms(spectrum, poses.flatten(0, 1))
        terms = terms.unflatten(0, poses.shape[:2]) * waves(self.cells, shifts)[:, None]
        moved = waves(self.cells, moves).T
        sums = torch.stack([(terms[..., part] @ moved[part]).real for part in self.parts], dim=2)
        return sums.cumsum(2) / deviations.view(*poses.shape[:2], BANDS, 1)


def _square(span: int) -> Tensor:
    line = torch.arange(span) - span // 2.0
    return torch.cartesian_prod(line, line)


def _highest(values: Tensor) -> tuple[float, list[int]]:
    """The value of largest magnitude, and its index."""
    index = values.abs().argmax()
    return float(values.flatten()[index]), list(map(int, torch.unravel_index(index, values.shape)))


@dataclass(frozen=True)
class Candidate:
    """A point (2,) of a pose grid, or one between its points, whose `steps` it keeps."""

    grid: PoseGrid
    flip: Tensor
    point: Tensor
    steps: Tensor

    def poses(self, moves: Tensor) -> Tensor:
        """The poses (M, 2, 2) at moves (M, 2) from it, in steps."""
        return self.flip @ self.grid.matrices(self.point + self.steps * moves)

    def moved(self, move: Tensor) -> "Candidate":
        return replace(self, point=self.point + self.steps * move)


class View:
    """One estimate (3, h, w) of a picture's field. All keys share its spectra."""

    def __init__(self, estimate: Tensor) -> None:
        self.estimate = estimate

    @cached_property
    def _plain(self) -> Spectrum:
        return Spectrum(self.estimate)

    @cached_property
    def _fine(self) -> Spectrum:
        return Spectrum(self.estimate, FINENESS)

    @cached_property
    def _ranking_rows(self) -> Tensor:
        """Ranking needs little precision, and is a third faster in bfloat16 where a CPU has it."""
        return self._fine.rows.to(best_dtype(self.estimate.device))

    def whole(self, template: Template) -> Peak:
        """Try a whole picture, at any size and stretch, in each quarter turn and mirror."""
        surfaces, peaks = template.surfaces(self._plain, WHOLE), []
        for rows, share in (slice(1), UPRIGHT_SHARE), (slice(1, None), WHOLE_SHARE):
            z, (row, _, *shift) = _highest(surfaces[rows])
            log_p = log_p_value(abs(z), surfaces[rows].numel() / share)
            peaks.append(Peak(z, log_p, WHOLE[rows][row], torch.tensor(shift) / GRID, self._plain))
        return min(peaks, key=lambda peak: peak.log_p)

    def posed(
        self, template: Template, grids: list[PoseGrid], swept: int = SWEEP_KEPT
    ) -> list[Peak]:
        """Try every pose of these grids. Returns each tier's peak, from coarse to fine."""
        peaks = []
        count = len(FLIPS) * sum(len(grid.points) for grid in grids)
        leaders = self._swept(template, grids, swept)
        poses = torch.cat([each.poses(torch.zeros(1, 2)) for each in leaders])
        best = template.surfaces(self._fine, poses, 1).abs().flatten(1).argmax(1)
        shifts = torch.stack([best // GRID, best % GRID], dim=1) / GRID
        for tier in TIERS:
            nearby, moves = _square(SPAN) / tier.division, _square(SPAN) / tier.shifts
            poses = torch.stack([each.poses(nearby) for each in leaders])
            scores = template.around(self._fine, poses, shifts, moves)
            kept = scores.abs().flatten(1).amax(1).topk(tier.kept).indices.tolist()
            tops = [(row, *_highest(scores[row])) for row in kept]
            leaders = [leaders[row].moved(nearby[at[0]]) for row, _, at in tops]
            shifts = torch.stack([shifts[row] + moves[at[2]] for row, _, at in tops])
            row, z, at = tops[0]
            log_p = log_p_value(abs(z), count * tier.poses * tier.shifts**2 * BANDS / tier.share)
            peaks.append(Peak(z, log_p, poses[row, at[0]], shifts[0], self._fine))
        return peaks

    def _swept(self, template: Template, grids: list[PoseGrid], kept: int) -> list[Candidate]:
        """The grids' points at which the inner band is likeliest."""
        low, high = INNER_BAND
        cells = torch.cartesian_prod(*[torch.arange(high + 1)] * 2)
        squared = cells.square().sum(1, keepdim=True)
        cells = cells * ((squared >= low**2) & (squared <= high**2))  # Frequency 0 is empty.
        poses = torch.cat([grid.matrices(grid.points) for grid in grids])
        paired = torch.stack([poses, FLIPS[3] @ poses], dim=1).flatten(0, 1)  # For ky and -ky.
        places = self._fine.places(*(cells.float() @ paired[:, :, axis].T for axis in (0, 1)))
        places = places.view(len(cells), len(poses), 2)
        heights = peak_heights(self._ranking_rows, places, template.flipped, SWEEP_SHIFTS)
        every, leaders = [(grid, row) for grid in grids for row in range(len(grid.points))], []
        for index in heights.flatten().topk(kept).indices.tolist():
            (grid, row), flip = every[index // len(FLIPS)], FLIPS[index % len(FLIPS)]
            leaders.append(Candidate(grid, flip, grid.points[row], grid.steps[row]))
        return leaders
