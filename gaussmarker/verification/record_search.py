"""Name the records that the search for marks has not: by a hash, or by a test of each one's mark.

Resemblance only chooses which marks are tested, and at which pose. A fingerprint holds a little of
its own mark, so every record of the ledger is counted, whether it was chosen or not.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dispatch import pixel_scheme
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.known import Framed, KnownMark
from gaussmarker.types import Basis
from gaussmarker.verification import sightings
from gaussmarker.verification.decide import WRONG_RECORD_RATE, by_its_hash, by_its_test
from gaussmarker.verification.open_still import OpenStill
from gaussmarker.verification.regions.region import SAME_PLACE, shared
from gaussmarker.verification.results import ImageReading, Match
from gaussmarker.verification.sightings import Sighting
from gaussmarker.verification.tracing import is_in_pixels

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger, Record
    from gaussmarker.verification.originals.collection import Originals

# An original with this e-value for a mark is taken to hold it.
MARKED_ORIGINAL = 1e3


class RecordSearch:
    """What a ledger, and the unmarked originals, add to the readings of a still."""

    # Of a still's false-positive rate. Half is for tests against originals, even if none are given.
    share = 0.2

    def __init__(
        self,
        ledger: "Ledger",
        keys: Sequence[Key],
        restorer: RestorerChoice,
        originals: "Originals | None",
    ) -> None:
        self._ledger, self._keys = ledger, keys
        self._restorer, self.originals = restorer, originals

    def __call__(
        self, still: OpenStill, found: Sequence[Sequence[ImageReading]], fpr: float
    ) -> tuple[list[ImageReading], tuple[str, ...]]:
        """Further marks, and the ids of the records that the still resembles.

        Args:
            found: The readings of each of its regions, in that region's own terms.
        """
        whole = still.regions[0]
        trace = still.trace(self._ledger, whole.region, whole.picture)
        named = {each.key_id for each in found[0] if each.match == "exact"}
        exact = (trace.exact(key) for key in self._keys if key.id not in named)
        hashed = [by_its_hash(each) for each in exact if each.record]
        marks, resembles = [still.located(each, whole.region) for each in hashed], []
        found = [[*found[0], *hashed], *found[1:]]
        for sighting in self._sightings(still, found):
            resembles += [each.id for each in sighting.records if sighting.is_alike]
            share = sighting.share * still.place.share * self.share / 2
            marks += self._tested(still, sighting, share, fpr)
        return marks, tuple(resembles)

    def _sightings(
        self, still: OpenStill, found: Sequence[Sequence[ImageReading]]
    ) -> Iterator[Sighting]:
        named = [[each for each in readings if each.record] for readings in found]
        boxes = [
            still.located(each, searched.region).region
            for searched, readings in zip(still.regions, named, strict=True)
            for each in readings
        ]
        for searched, readings in zip(still.regions, named, strict=True):
            if readings:
                yield from sightings.beside_marks(self._ledger, searched, readings)
            elif not any(box and shared(box, searched.region.box) > SAME_PLACE for box in boxes):
                yield from sightings.by_resemblance(self._ledger, searched)
        is_exact = any(each.match == "exact" for each in named[0])
        if self.originals and not is_exact:
            yield from sightings.against_originals(self._ledger, self.originals, still)

    def _e_values(self, framed: Framed, key: Key, records: "Sequence[Record]") -> list[float]:
        scheme = pixel_scheme(key)
        if scheme is None or not records:
            return [0] * len(records)
        marks = [
            KnownMark(each.payload, each.serial or b"", not is_in_pixels(each)) for each in records
        ]
        return scheme.e_values(framed, key, marks, self._restorer)

    def _tested(
        self, still: OpenStill, sighting: Sighting, share: float, fpr: float
    ) -> Iterator[ImageReading]:
        rate = min(fpr, WRONG_RECORD_RATE)
        for key in self._keys:
            own = {each.code: each for each in sighting.records if each.key_id == key.id}
            records = [each for each in own.values() if each.settings.get("mark_version") == 2]
            if not records:
                continue
            e_values = self._e_values(sighting.framed, key, records)
            for record, e_value in zip(records, e_values, strict=True):
                if e_value * share * rate < 1:  # That saves counting the ledger.
                    continue
                p_value = self._ledger.count() / (e_value * share)
                if p_value <= rate and not self._is_in_original(sighting, key, record):
                    yield from self._named(still, sighting, record, p_value)

    def _is_in_original(self, sighting: Sighting, key: Key, record: "Record") -> bool:
        """A marked copy may be given as an original. What is left of it then tells nothing of its mark."""
        if sighting.original is None:
            return False
        return self._e_values(sighting.original, key, [record])[0] >= MARKED_ORIGINAL

    def _named(
        self, still: OpenStill, sighting: Sighting, record: "Record", p_value: float
    ) -> Iterator[ImageReading]:
        trace = still.trace(self._ledger, sighting.region, sighting.picture)
        traced = trace.compared(record.key_id, record.code, sighting.outline)
        if traced.record is None:  # It has just been deleted.
            return
        is_subtracted = sighting.original is not None
        is_piece = is_subtracted and sighting.region != still.regions[0].region
        if is_subtracted and traced.match != "edited":
            # A small crop covers few of a fingerprint's cells. The original is the better judge.
            match: Match = "edited" if sighting.is_alike else "cannot_tell"
            traced = replace(traced, match=match, changed=None)
        if is_piece:  # What was left out may be a page, or a part that was painted over.
            traced = replace(traced, changed=None)
        basis: Basis = "original" if is_subtracted else "ledger"
        reading = by_its_test(traced, basis, p_value, sighting.outline, sighting.region.size)
        yield still.located(reading, sighting.region)
