"""Find the fingerprints that a picture resembles, by locality-sensitive hashing.

A picture's sketch is the signs of random projections of its coarse slopes (Charikar, 2002), so like
pictures differ in few bits. It is stored as three bands, each with an index. A look-up probes each
band with its least certain bits flipped (Lv et al., 2007). Ledgers store it, so it is a format.
"""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import compress, product
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from gaussmarker.errors import LedgerError
from gaussmarker.ledger import fingerprint
from gaussmarker.ledger.schema import BANDS

Array = NDArray[np.floating]

BAND_BITS = 21
SKETCH_SIDE, COMPARED_SIDE = 8, fingerprint.FIRST_SIDE
# A slope of more than about this many levels counts as its root, so that no one edge decides.
GENTLE_SLOPE = 4
# So many of a band's bits are probed both ways.
UNCERTAIN_BITS = 5
# A record is compared only if its sketch differs in no more bits.
MOST_DIFFERING_BITS = 14
# The least correlation of two pictures' slopes at which one resembles the other.
RESEMBLES = 0.8

_SLOPES = 2 * SKETCH_SIDE * (SKETCH_SIDE - 1)
_STREAM = hashlib.shake_128(b"gaussmarker sketch 1").digest(len(BANDS) * BAND_BITS * _SLOPES)
_DIRECTIONS = np.frombuffer(_STREAM, np.uint8).reshape(len(BANDS), BAND_BITS, _SLOPES) - 127.5
_BIT_VALUES = 1 << np.arange(BAND_BITS)
_FLIPS = np.array(list(product([0, 1], repeat=UNCERTAIN_BITS)))


def _cells(stored: bytes) -> Array:
    """A fingerprint's brightness in (16, 16) cells, which every version has. 144 is 9 × 16, and 2 × 72."""
    fine = fingerprint.brightness(stored).resize((144, 144), Image.Resampling.NEAREST)
    return np.asarray(fine.convert("F").reduce(144 // COMPARED_SIDE), float)


def _slopes(cells: Array) -> Array:
    steps = np.concatenate([np.diff(cells, axis=1).ravel(), np.diff(cells, axis=0).ravel()])
    slopes = steps / np.sqrt(np.abs(steps) + GENTLE_SLOPE)
    return slopes / (np.linalg.norm(slopes) + 1e-9)


def _projections(cells: Array) -> Array:
    """(bands, bits), whose signs are the sketch."""
    return _DIRECTIONS @ _slopes(cells.reshape(SKETCH_SIDE, 2, SKETCH_SIDE, 2).mean((1, 3)))


def rows_of(fingerprints: Iterable[Sequence[Any]]) -> Iterator[dict[str, Any]]:
    """The index's row for each record's id and fingerprint. One that cannot be read gets none."""
    for id, stored in fingerprints:
        with suppress(LedgerError):
            bands = (_projections(_cells(stored)) > 0) @ _BIT_VALUES
            yield {"record_id": id, **dict(zip(BANDS, bands.tolist(), strict=True))}


class Lookup:
    """A picture that is looked up, in each of its eight mirrors and quarter turns."""

    def __init__(self, picture: Image.Image) -> None:
        cells = _cells(fingerprint.of(picture))
        turns = [np.rot90(each, turn) for each in (cells, cells.T) for turn in range(4)]
        self._slopes = np.stack([_slopes(each) for each in turns])
        self._projections = np.stack([_projections(each) for each in turns])
        self._sketches = (self._projections > 0) @ _BIT_VALUES

    def probes(self) -> dict[str, list[int]]:
        """The values to try in each band."""
        uncertain = np.abs(self._projections).argsort()[..., :UNCERTAIN_BITS]
        values = self._sketches[..., None] ^ (_BIT_VALUES[uncertain] @ _FLIPS.T)
        return {band: np.unique(values[:, index]).tolist() for index, band in enumerate(BANDS)}

    def near(self, rows: Sequence[Sequence[Any]]) -> list[str]:
        """The ids of those rows of the index whose sketches are near this picture's."""
        sketches = np.array([row[1:] for row in rows], int).reshape(-1, 1, len(BANDS))
        differing = np.bitwise_count(sketches ^ self._sketches).sum(2).min(1)
        return [row[0] for row in compress(rows, differing <= MOST_DIFFERING_BITS)]

    def resemblance(self, stored: bytes) -> float:
        """The correlation of their slopes, in the turn that suits best."""
        return float((self._slopes @ _slopes(_cells(stored))).max())
