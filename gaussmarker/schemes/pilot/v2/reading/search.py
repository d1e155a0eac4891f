"""Find the pilot in an estimate, and bound the chance of a false find.

The hypotheses form fixed tiers. Each has a fixed share of the false-positive rate and is counted
whole, however little of it is visited. So the path that the search takes may depend on the key,
while what it correlates may not. A hypothesis is a pose, a shift, and one of three nested bands:
small noise and shrunken pictures have no high frequencies, and smooth ones little else.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import torch
from torch import Tensor

from gaussmarker._common.devices import best_dtype
from gaussmarker.schemes.pilot.evidence import log_p_value
from gaussmarker.schemes.pilot.ranking import Bands
from gaussmarker.schemes.pilot.v2.layout import GRID, INNER_BAND, PLANES, Layout
from gaussmarker.schemes.pilot.v2.reading.poses import FLIPS, WHOLE, PoseGrid, moved
from gaussmarker.schemes.pilot.v2.reading.spectrum import Spectrum, centred, waves

# The middle band ends where the noise of a 512×512 image does.
MIDDLE_REACH = 31
BANDS = 3
FINENESS = 4
# The sweep tries this many shifts per cycle of the inner band's top, and passes on this many poses.
SWEEP_SHIFTS, SWEEP_KEPT, THOROUGH_KEPT = 8 / 3, 12, 96
# How many rough poses are subdivided.
ROUGH_KEPT = 12
UPRIGHT_SHARE, WHOLE_SHARE = 0.3, 0.1
# Chance seldom lifts a tier's peak this high, and the next seldom makes a mark of a lower one.
FAINT_Z = 6.7
# The tiers divide this distance along each of a pose's axes, which covers the gaps of every grid.
GAP = 0.06


@dataclass(frozen=True)
class Tier:
    """A refinement. It tries `span`³ poses and `SHIFT_SPAN`² shifts around each of the best before it.

    Attributes:
        division: How many of its poses there are to a `GAP`.
        shifts: How many of its shifts there are to a side.
    """

    division: int
    span: int
    shifts: int
    kept: int
    share: float

    @property
    def reach(self) -> int:
        """How many of its divisions it can go from a pose of the grid, by way of earlier tiers."""
        earlier = (each for each in TIERS if each.division <= self.division)
        return sum(each.span // 2 * self.division // each.division for each in earlier)

    @property
    def hypotheses(self) -> int:
        """How many it has for each pose of the grid."""
        return (2 * self.reach + 1) ** 3 * self.shifts**2 * BANDS


SHIFT_SPAN = 5
TIERS = Tier(3, 3, 256, 3, 0.3), Tier(9, 5, 512, 1, 0.3)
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
        self._conjugates = self.pilot.conj().resolve_conj()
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

    def terms(self, spectrum: Spectrum, poses: Tensor, bands: int = BANDS) -> tuple[Tensor, Tensor]:
        """Each cell's term (P, K) in a correlation, and each band's deviation (P, bands) over keys."""
        parts = self.parts[:bands]
        end = parts[-1].stop
        values = spectrum.at(poses, self.cells[:end])
        squares = torch.view_as_real(values)
        power = torch.stack([squares[:, part].flatten(1).norm(dim=1) for part in parts], 1) ** 2
        first, second, third = values.mul_(self._conjugates[:end]).unbind(2)
        return (first + second).add_(third), (power.cumsum(1) / 2).sqrt().clamp(min=1e-6)

    def surfaces(self, spectrum: Spectrum, poses: Tensor, bands: int = BANDS) -> Tensor:
        """z (P, bands, 128, 128) at every whole shift. Each has unit variance over keys."""
        terms, deviations = self.terms(spectrum, poses, bands)
        ky, kx = self.cells[: terms.shape[1]].T
        # A real transform adds the conjugates of the cells beyond its first column.
        terms = terms * torch.where(kx > 0, 0.5, 1)
        table = terms.new_zeros(len(poses), bands, GRID, GRID // 2 + 1)
        for band, part in enumerate(self.parts[:bands]):
            end = part.stop
            table[:, band, ky[:end], kx[:end]] = terms[:, :end] / deviations[:, band, None]
        return torch.fft.irfft2(table, norm="forward")

    def around(self, spectrum: Spectrum, poses: Tensor, shifts: Tensor, moves: Tensor) -> Tensor:
        """z (N, M, 3, S) of N groups of poses (N, M, 2, 2), at a shift (N, 2) plus moves (S, 2)."""
        terms, deviations = self.terms(spectrum, poses.flatten(0, 1))
        terms = terms.unflatten(0, poses.shape[:2]).mul_(waves(self.cells, shifts)[:, None])
        # The real part of a product, which is half the work of all of it.
        left, right = torch.view_as_real(terms), torch.view_as_real(waves(self.cells, -moves))
        sums = [left[:, :, part].flatten(2) @ right[:, part].flatten(1).T for part in self.parts]
        return torch.stack(sums, dim=2).cumsum(2) / deviations.view(*poses.shape[:2], BANDS, 1)


def _lattice(span: int, axes: int) -> Tensor:
    return torch.cartesian_prod(*[torch.arange(span) - span // 2.0] * axes)


def _highest(values: Tensor) -> tuple[float, list[int]]:
    """The value of largest magnitude, and its index."""
    index = values.abs().argmax()
    return float(values.flatten()[index]), list(map(int, torch.unravel_index(index, values.shape)))


class View:
    """One estimate (3, h, w) of a picture's field. All keys share its spectra."""

    def __init__(self, estimate: Tensor) -> None:
        self.estimate = estimate
        self._looked_up: dict[Tensor, Bands] = {}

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

    def posed(self, template: Template, grid: PoseGrid, swept: int = SWEEP_KEPT) -> list[Peak]:
        """Try every pose of a grid. Returns each tier's peak, from coarse to fine, while it is of use."""
        leaders = self._swept(template, grid, swept)
        axes, peaks = GAP * grid.axes(leaders), []
        best = template.surfaces(self._fine, leaders, 1).abs().flatten(1).argmax(1)
        shifts = torch.stack([best // GRID, best % GRID], dim=1) / GRID
        for tier in TIERS:
            poses = moved(leaders, axes, _lattice(tier.span, 3) / tier.division)
            moves = _lattice(SHIFT_SPAN, 2) / tier.shifts
            scores = template.around(self._fine, poses, shifts, moves)
            kept = scores.abs().flatten(1).amax(1).topk(tier.kept).indices.tolist()
            tops = [(row, *_highest(scores[row])) for row in kept]
            leaders, axes = torch.stack([poses[row, at[0]] for row, _, at in tops]), axes[kept]
            shifts = torch.stack([shifts[row] + moves[at[2]] for row, _, at in tops])
            z = tops[0][1]
            log_p = log_p_value(abs(z), grid.count * tier.hypotheses / tier.share)
            peaks.append(Peak(z, log_p, leaders[0], shifts[0], self._fine))
            if abs(z) < FAINT_Z:
                break
        return peaks

    def _swept(self, template: Template, grid: PoseGrid, kept: int) -> Tensor:
        """The grid's poses (kept, 2, 2), flipped, at which the inner band is likeliest."""
        poses = grid.poses
        heights = self._shared_bands(poses).peak_heights(template.flipped, SWEEP_SHIFTS)
        if len(grid.rough):
            finer = self._worth_subdividing(template, grid)
            further = self._bands(finer).peak_heights(template.flipped, SWEEP_SHIFTS)
            poses, heights = torch.cat([poses, finer]), torch.cat([heights, further])
        rows, flips = torch.unravel_index(heights.flatten().topk(kept).indices, heights.shape)
        return FLIPS[flips] @ poses[rows]

    def _worth_subdividing(self, template: Template, grid: PoseGrid) -> Tensor:
        """The subdivisions of the rough poses that show most of the pilot, upright or mirrored."""
        heights = self._shared_bands(grid.rough).peak_heights(template.flipped[::2], SWEEP_SHIFTS)
        rows = heights.amax(1).argsort(descending=True)[:ROUGH_KEPT]
        return grid.subdivided(grid.rough[rows])

    def _shared_bands(self, poses: Tensor) -> Bands:
        if poses not in self._looked_up:
            self._looked_up[poses] = self._bands(poses)
        return self._looked_up[poses]

    def _bands(self, poses: Tensor) -> Bands:
        """The inner band under poses (P, 2, 2)."""
        low, high = INNER_BAND
        cells = torch.cartesian_prod(*[torch.arange(high + 1)] * 2)
        squared = cells.square().sum(1, keepdim=True)
        cells = cells * ((squared >= low**2) & (squared <= high**2))  # Frequency 0 is empty.
        paired = torch.stack([poses, FLIPS[3] @ poses], dim=1).flatten(0, 1)  # For ky and -ky.
        places = self._fine.places(*(cells.float() @ paired[:, :, axis].T for axis in (0, 1)))
        return Bands(self._ranking_rows, places.view(len(cells), len(poses), 2))
