"""How strongly a picture shows one known mark, and how strongly it should.

The measure uses whitening alone. A change that was tuned to a restorer would be invisible to the
next one, and a picture that is marked today must verify in ten years.
"""

import io
import math

import torch
from PIL import Image
from torch import Tensor

from gaussmarker._common.images import encode_image
from gaussmarker._common.pixels import to_pixels
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.pilot.payload import Message, variety
from gaussmarker.schemes.pilot.signs import codewords_of
from gaussmarker.schemes.pilot.v2.layout import GRID, INNER_BAND, half_plane, layout_for
from gaussmarker.schemes.pilot.v2.reading.evidence import template_for
from gaussmarker.schemes.pilot.v2.reading.poses import WHOLE
from gaussmarker.schemes.pilot.v2.reading.search import MIDDLE_REACH
from gaussmarker.schemes.pilot.v2.reading.spectrum import Spectrum, centred, waves
from gaussmarker.schemes.pilot.v2.reading.views import planes_of, scaled_for_reading, whitened
from gaussmarker.types import Size

# The z that the pilot and the payload should reach in the picture as it is.
WHOLE_Z = 14, 25
# The same after a JPEG of quality 50.
JPEG_Z = 9, 16
# The same for the inner band and the payload in each half that a crop or a turn may leave.
PART_Z = 8, 15
# A top-up also aims at these, as far as it can unseen: a JPEG of quality 75 that is this many
# pixels wide, and, for a mark that is in the pixels alone, each quarter.
SMALL_Z, SMALL_WIDTH = (8, 14.5), 320
QUARTER_Z = 9, 12
# How far the pilot should stand above any other of the key's, such as that of a parent picture.
LEAD_Z = 6
# Higher frequencies fall off the grid when a picture is turned, so they do not count.
PAYLOAD_REACH = 60
# A larger picture is measured at this size, as sites would show it.
LONGEST_SIDE = 1024


def measured_copy(shown: Image.Image) -> Image.Image:
    scale = max(LONGEST_SIDE / max(shown.size), 2 * GRID / min(shown.size))
    size = [round(scale * side) for side in shown.size]
    return shown if scale >= 1 else shown.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)


def compressed_sizes(picture: Size) -> dict[int, Size]:
    """The size of the JPEG of each quality."""
    scale = min(1, max(SMALL_WIDTH / picture.width, GRID / min(picture)))
    return {50: picture, 75: Size(*(round(scale * side) for side in picture))}


def observed_planes(picture: Image.Image) -> Tensor:
    """(3, 3, h, w): the planes of a picture, and of each JPEG of it."""
    copies = [picture]
    for quality, size in compressed_sizes(Size(*picture.size)).items():
        file = encode_image(picture.resize(size, reducing_gap=2), "JPEG", quality=quality)
        copies.append(Image.open(io.BytesIO(file)))
    return torch.stack([planes_of(to_pixels([scaled_for_reading(each)])[0]) for each in copies])


def _parts(height: int, width: int, picture: Size, area: float) -> list[Tensor]:
    """Masks (h, w): four corners of this share of the area, and a disc of about as much."""
    down, across = ((torch.arange(side) + 0.5) / side for side in (height, width))
    corner = (down[:, None] < math.sqrt(area)) & (across < math.sqrt(area))
    aspect = min(2, max(0.5, picture.width / picture.height))
    radius = torch.hypot(down[:, None] - 0.5, (across - 0.5) * aspect)
    middle = radius < min(1, aspect) * math.sqrt(area * 0.4)
    return [middle, *(corner.flip(axes) for axes in ([], [0], [1], [0, 1]))]


class Margin:
    def __init__(self, key: Key, message: Message, in_noise: bool = True) -> None:
        self._in_noise = in_noise
        layout, cells = layout_for(key), half_plane()
        self._template = template_for(layout)
        self._roll, self._sign = variety(key, layout.plan, message)
        symbols = 1 - 2 * torch.from_numpy(codewords_of(key, layout.plan, [message])[0]).float()
        signs = torch.fft.fft2((symbols[layout.slots] * layout.flips).view(layout.plan.shape))
        # The detector weighs the payload's cells by the outer pilots among them, so those count too.
        outer = layout.cells.square().sum(1, keepdim=True) > INNER_BAND[1] ** 2
        signs[:, *layout.cells.T] = (GRID * outer * layout.pilot).T
        shift = torch.tensor(self._roll) / GRID
        self._moved = self._sign * waves(self._template.cells, shift)
        undone = self._sign * waves(cells, shift)[:, None] * centred(cells).conj()
        self._signs = signs[:, *cells.T].T.conj() / GRID * undone
        in_band = torch.stack(
            [cells.abs().amax(1) <= MIDDLE_REACH, cells.float().norm(dim=1) <= PAYLOAD_REACH]
        )
        self._bands = (in_band & (self._signs[:, 0] != 0)).float()
        self._elsewhere = torch.ones(len(WHOLE), 1, GRID, GRID)
        self._elsewhere[0, 0, :7, :7] = 0
        self._elsewhere[0] = self._elsewhere[0].roll([each - 3 for each in self._roll], (1, 2))

    def _scores(self, spectrum: Spectrum) -> tuple[Tensor, Tensor]:
        """The pilot's z (3,) in each band, and the payload's in the better of its two."""
        terms, deviations = self._template.terms(spectrum, WHOLE[:1])
        agreement = (terms[0] * self._moved).real
        sums = torch.stack([agreement[part].sum() for part in self._template.parts]).cumsum(0)
        seen = spectrum.at(WHOLE[:1], half_plane())[0]
        power = self._bands @ torch.view_as_real(seen).square().sum((1, 2))
        payload = self._bands @ (seen * self._signs).real.sum(1) / (power / 2 + 1e-9).sqrt()
        return sums / deviations[0], payload.max()

    def _in_parts(self, white: Tensor, picture: Size, area: float) -> Tensor:
        """(5, 2): the inner band's z and the payload's, in each part."""
        masks = _parts(white.shape[1], white.shape[2], picture, area)
        scores = (self._scores(Spectrum(white * mask)) for mask in masks)
        return torch.stack([torch.stack([pilot[0], payload]) for pilot, payload in scores])

    def _in_whole(self, white: Tensor) -> Tensor:
        pilot, payload = self._scores(Spectrum(white))
        return torch.stack([pilot.max(), payload])

    def surpluses(self, observed: Tensor, picture: Size, scale: float = 1) -> Tensor:
        """By how much each z of `observed_planes` exceeds its margin times `scale`."""
        white = whitened(observed[0])
        whole = self._in_whole(white)
        rival = (self._template.surfaces(Spectrum(white), WHOLE).abs() * self._elsewhere).max()
        found = [
            whole - scale * torch.tensor(WHOLE_Z),
            whole[0] - rival - scale * LEAD_Z,
            self._in_whole(whitened(observed[1])) - scale * torch.tensor(JPEG_Z),
            self._in_parts(white, picture, 0.5) - scale * torch.tensor(PART_Z),
        ]
        return torch.cat([each.flatten() for each in found])

    def further_surpluses(self, observed: Tensor, picture: Size) -> Tensor:
        """The same for what a top-up aims at beyond the margin."""
        found = [self._in_whole(whitened(observed[2])) - torch.tensor(SMALL_Z)]
        if not self._in_noise:
            quarters = self._in_parts(whitened(observed[0]), picture, 0.25)
            found.append((quarters - torch.tensor(QUARTER_Z)).flatten())
        return torch.cat(found)

    def is_met(self, shown: Image.Image) -> bool:
        observed = observed_planes(measured_copy(shown))
        return bool(self.surpluses(observed, Size(*shown.size)).min() >= 0)
