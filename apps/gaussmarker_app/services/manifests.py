"""From a picture's marks to the manifests that were signed for it."""

from collections.abc import Iterator

from gaussmarker import Ledger
from gaussmarker.verification.results import ImageReading


def manifests_of(
    ledger: Ledger, reading: ImageReading, *, public: bool
) -> Iterator[tuple[str, float | None]]:
    """Each manifest's id, and the picture's similarity to its record, which a stranger is not told.

    A mark that may have been moved onto other content leads to none, or a forger could borrow a signature.
    Where several records fit, a stranger gets none, since the others may be other people's.
    """
    for mark in reading.marks:
        if mark.record and mark.match in ("exact", "edited") and not (public and mark.tied):
            for id in ledger.manifest_ids([mark.record.id, *mark.tied]):
                yield id, None if public else mark.similarity
