"""What a scheme is given to test marks that a ledger knows, in a picture whose pose is known."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

FRAME = 256


class KnownMark(NamedTuple):
    payload: bytes
    serial: bytes
    in_noise: bool


class Framed(NamedTuple):
    """A picture that is stretched and turned to lie where its marked image did.

    Attributes:
        levels: (256, 256, 3) in sRGB's 8-bit levels.
        known: (256, 256), which is 1 where the picture reaches, and else 0.
        is_difference: Whether its unmarked original has been subtracted.
    """

    levels: NDArray[np.floating]
    known: NDArray[np.floating]
    is_difference: bool = False
