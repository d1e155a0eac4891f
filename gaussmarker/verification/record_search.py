"""The search for records that the search for marks has not named."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from gaussmarker.schemes.keys import Key
from gaussmarker.verification.decide import by_its_hash
from gaussmarker.verification.open_still import OpenStill
from gaussmarker.verification.results import ImageReading

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger

# Of the false-positive rate.
RECORDS_SHARE = 0.2


class RecordSearch:
    originals = None

    def __init__(self, ledger: "Ledger", keys: Sequence[Key]) -> None:
        self._ledger, self._keys = ledger, keys

    def __call__(
        self, still: OpenStill, found: Sequence[Sequence[ImageReading]], fpr: float
    ) -> list[ImageReading]:
        whole = still.regions[0]
        trace = still.trace(self._ledger, whole.region, whole.picture)
        named = {each.key_id for each in found[0] if each.record}
        exact = (trace.exact(key) for key in self._keys if key.id not in named)
        return [still.located(by_its_hash(each), whole.region) for each in exact if each.record]
