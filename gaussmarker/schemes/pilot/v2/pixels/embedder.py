"""The embedder: a network that writes a field into a picture's pixels in one pass."""

from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from gaussmarker._common import weights
from gaussmarker._common.pixels import LEVEL
from gaussmarker.schemes.pilot.restorers import PAIR_KIND
from gaussmarker.schemes.pilot.v2.layout import GRID, INNER_BAND, PLANES
from gaussmarker.schemes.pilot.v2.pixels.host import SIDE, Host
from gaussmarker.schemes.pilot.v2.pixels.meter import REACH
from gaussmarker.schemes.pilot.v2.reading.networks import Remixer, detail
from gaussmarker.schemes.pilot.v2.reading.restorer import FieldCard, loaded
from gaussmarker.schemes.pilot.v2.reading.views import COLOURS, lowpass, observed_in
from gaussmarker.schemes.spectra import cycles

RING_WIDTH, RINGS = 4, 16


class Embedder(Remixer):
    """The network from a host and the wanted field (B, 3, 128, 128) to a change (B, 3, 256, 256).

    It filters the field, remixes it to suit each place, and scales it by the room that is there.
    The change is of one level, root mean square: its strength is for the caller to choose.
    """

    def __init__(self, width: int) -> None:
        super().__init__(5 * PLANES + 2, width, (1, 2, 4))
        self.tilt = nn.Parameter(torch.zeros(PLANES, RINGS))

    def _filtered(self, field: Tensor) -> Tensor:
        (low, high), radius = INNER_BAND, cycles(GRID, GRID, field.device)
        slope = (radius.clamp(min=low) / high) ** -0.75 * ((radius >= low) & (radius <= REACH))
        gains = self.tilt.exp()[:, (radius / RING_WIDTH).long().clamp(max=RINGS - 1)]
        return torch.fft.irfft2(torch.fft.rfft2(field) * slope * gains)

    def forward(self, host: Host, field: Tensor) -> Tensor:
        planes, white = torch.stack([observed_in(each) for each in host.shown]).split(PLANES, dim=1)
        filtered, room = self._filtered(field), F.avg_pool2d(host.room, 2).log()
        inputs = [white, planes / 2, *detail(planes), room, filtered, field]
        pattern = lowpass(self.remixed(filtered, inputs), SIDE, SIDE)
        change = torch.einsum("pc,bphw->bchw", COLOURS.to(pattern), pattern) * host.room
        change = torch.where(host.is_grey.view(-1, 1, 1, 1), change.mean(1, keepdim=True), change)
        return change * LEVEL * change.square().mean((1, 2, 3), keepdim=True).add(1e-14).rsqrt()


@weights.cached
def load_embedder(path: Path, device: torch.device) -> Embedder:
    card, tensors = weights.load(path, PAIR_KIND, FieldCard)
    embedder = weights.initialised(lambda: Embedder(card.width), 0)
    loaded(embedder, weights.under("embedder", tensors))
    return embedder.to(device)
