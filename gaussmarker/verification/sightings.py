"""Where a still may show recorded pictures, and at which pose their marks are to be tested.

A test holds at any pose that owes nothing to the mark under test. Each way to a pose says why its
own does not, or counts the poses that the mark could have led to.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from PIL.Image import Image

from gaussmarker.ledger.fingerprint import FIRST_SIDE, SIDE, thumbnail
from gaussmarker.schemes.known import FRAME, Framed
from gaussmarker.types import Box, Outline
from gaussmarker.verification.comparing.alignment import CORNERS, Placed
from gaussmarker.verification.framing import framed
from gaussmarker.verification.open_still import OpenStill
from gaussmarker.verification.originals import subtracting
from gaussmarker.verification.region_search import RegionSearch
from gaussmarker.verification.regions.region import WHOLE, Region, area
from gaussmarker.verification.results import ImageReading
from gaussmarker.verification.surroundings import scaled_to_compare
from gaussmarker.verification.tracing import is_in_pixels

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger, Record
    from gaussmarker.verification.originals.collection import Originals, Shown

# Of the records of one picture, so many are tested.
MAX_ALIKE = 10_000
# The outlines of a whole picture in each quarter turn and mirror.
TURNS = [(each[i:] + each[:i]) for each in (WHOLE, WHOLE[::-1]) for i in range(4)]
# Each of a rounded outline's eight coordinates could have fallen on either side of a step.
ROUNDINGS = 2**8
# A copy resembles an original if so many features match, and its detail correlates this well.
SURE_MATCHES, LEAST_LIKENESS = 8, 0.6
# Matches that lie within this share of the original's place may be those of a pasted piece.
SMALL_PART = 0.7
HALVINGS = 2


@dataclass(frozen=True)
class Sighting:
    """Records that a region may show, with the corners of their picture in shares of its sides.

    Attributes:
        picture: The region, scaled.
        framed: What their marks are tested in.
        share: Its share of the rate for all the sightings against originals, or for all the others.
        is_alike: Whether the region surely looks like them.
        original: What has been subtracted, if anything.
    """

    records: "Sequence[Record]"
    region: Region
    picture: Image
    outline: Outline
    framed: Framed
    share: float
    is_alike: bool = True
    original: Framed | None = None


def _plain(
    records: "Sequence[Record]", searched: RegionSearch, outline: Outline, share: float
) -> Sighting:
    laid = framed(searched.picture, outline)
    return Sighting(
        records, searched.region, searched.picture, outline, laid, share * searched.share
    )


def beside_marks(
    ledger: "Ledger", searched: RegionSearch, named: Sequence[ImageReading]
) -> Iterator[Sighting]:
    """The other records of each picture that a mark has named, at the pose of that mark."""
    done = {each.code for each in named}
    for reading in named:
        record = reading.record
        assert record
        is_exact = reading.match == "exact"
        if is_exact and "parent" not in record.settings:  # It was made from an unmarked picture.
            continue
        alike = ledger.resembling(thumbnail(record.fingerprint), limit=MAX_ALIKE)
        others = [each for each in alike if each.code not in done]
        done.update(each.code for each in others)
        if others:
            outline = WHOLE if is_exact else reading.outline or WHOLE
            yield _plain(others, searched, outline, 1 / len(named))


def _likeliest_turn(picture: Image, recorded: Image) -> Outline:
    def slopes(cells: Image) -> np.ndarray:
        return np.ravel(np.gradient(np.asarray(cells, float)))

    size = FIRST_SIDE, FIRST_SIDE
    small, wanted = (each.convert("L").resize(size) for each in (picture, recorded))
    turned = (Region(tuple((FIRST_SIDE * x, FIRST_SIDE * y) for x, y in each)) for each in TURNS)
    return TURNS[np.argmax([slopes(each.cut(small)) @ slopes(wanted) for each in turned])]


def by_resemblance(ledger: "Ledger", searched: RegionSearch) -> Iterator[Sighting]:
    """The records that look like the whole region, at the pose that a fingerprint gives.

    All eight turns are counted. A mark in the pixels moves the alignment by far less than half a
    cell, so it is also tested at that pose, rounded to half cells. A mark in the noise is not: it
    shapes its picture, and aligning a stranger to that picture would favour it.
    """
    records = ledger.resembling(searched.picture, limit=MAX_ALIKE)
    if not records:
        return
    finished = [each for each in records if is_in_pixels(each)]
    recorded = thumbnail((finished or records)[0].fingerprint)
    turn, share = _likeliest_turn(searched.picture, recorded), 0.5 / len(TURNS)
    yield _plain(records, searched, turn, share)
    if finished and recorded.width == SIDE:
        placed = Placed.of(searched.picture, turn).searched(np.asarray(recorded, np.float32))
        rounded = np.round(np.multiply(placed.in_picture(CORNERS), FRAME)) / FRAME
        outline = tuple((x, y) for x, y in rounded.tolist())
        if outline != turn:
            yield _plain(finished, searched, outline, share / ROUNDINGS)


def _cut(still: OpenStill, box: Box) -> Image:
    assert still.overview
    left, top, right, bottom = (round(x * still.overview.width / still.size.width) for x in box)
    return still.overview.crop((left, top, max(right, left + 1), max(bottom, top + 1)))


def _subtracted(
    records: "Sequence[Record]", still: OpenStill, shown: "Shown", share: float
) -> Sighting:
    """Where little of the still is like the original, as on a page, only the matches' box is taken."""
    whole, alignment = still.regions[0].region, shown.alignment
    original = framed(shown.original, WHOLE, HALVINGS)
    corners = np.multiply(whole.in_shares_of(alignment.outline, still.size), still.size)
    boxes, matched = [whole.box], whole.box_around(alignment.matched)
    if 0 < area(matched) < SMALL_PART * area(whole.box_around(alignment.outline)):
        boxes.append(matched)
    for box in boxes:
        region, picture = Region.of(box), _cut(still, box)
        outline = tuple((x, y) for x, y in ((corners - box[:2]) / region.size).tolist())
        rest, likeness = subtracting.difference(framed(picture, outline, HALVINGS), original.levels)
        if likeness >= LEAST_LIKENESS:
            break
    is_alike = len(alignment.matched) >= SURE_MATCHES and likeness >= LEAST_LIKENESS
    small = scaled_to_compare(picture, outline)
    return Sighting(records, region, small, outline, rest, share, is_alike, original)


def against_originals(
    ledger: "Ledger", originals: "Originals", still: OpenStill
) -> Iterator[Sighting]:
    """The records of each original that the still shows. The pose comes from those two pictures alone.

    A picture whose mark is in its noise has no unmarked original, so its record is left out.
    """
    found = list(originals.shown_in(_cut(still, still.regions[0].region.box)))
    for shown in found:
        alike = ledger.resembling(shown.original, limit=MAX_ALIKE)
        if records := [each for each in alike if is_in_pixels(each)]:
            yield _subtracted(records, still, shown, 1 / len(found))
