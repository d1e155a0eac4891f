"""Mark files on the workers of a cluster. They make the copies, and the client records and saves them."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gaussmarker.credentials import chosen_signer
from gaussmarker.errors import ClusterError, ImageError
from gaussmarker.issuing.copies import Copier, Made, Place
from gaussmarker.issuing.drafts import Terms
from gaussmarker.issuing.issuer import Issuer, required_pixel_scheme
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dispatch import pixel_scheme
from gaussmarker.schemes.keys import Key
from gaussmarker.verification.verifier import Verifier

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True, kw_only=True)
class MarkJob:
    """The options of `gaussmarker mark`. It names files and holds no key, so it may be sent to workers."""

    key: str | Path
    terms: Terms
    retired: Sequence[str | Path] = ()
    payload: bytes | None = None
    ledger: str | None = field(default=None, repr=False)
    restorer: RestorerChoice = None
    model_version: str | None = None
    certificate: str | Path | None = None
    signing_key: str | Path | None = None
    provider: str | None = None
    time_stamp_url: str | None = field(default=None, repr=False)

    def open(self) -> Copier:
        """Its ledger is the caller's to close."""
        key, ledger = Key.load(self.key), None
        required_pixel_scheme(key)
        retired = [each for each in map(Key.load, self.retired) if pixel_scheme(each)]
        signer = chosen_signer(
            self.certificate,
            self.signing_key,
            provider=self.provider,
            time_stamp_url=self.time_stamp_url,
        )
        if self.ledger is not None:
            from gaussmarker.ledger import Ledger

            ledger = Ledger(self.ledger, create=True)
        verifier = Verifier(key, other_keys=retired, ledger=ledger, restorer=self.restorer)
        issuer = Issuer(
            key,
            verifier,
            ledger,
            signer,
            model_version=self.model_version,
            restorer=self.restorer,
            other_keys=retired,
        )
        return Copier(issuer, self.terms, self.payload)


class _Worker:
    def __init__(self, job: MarkJob, base: str) -> None:
        self.copier, self._base = job.open(), base

    @property
    def description(self) -> Mapping[str, Any]:
        return {"key": self.copier.issuer.key.id}

    def make(self, places: list[Place]) -> list[Made]:
        """Relative paths start from the client's folder."""
        whole = [Place(*(Path(self._base, path) for path in place)) for place in places]
        outcomes = (outcome for _, outcome in self.copier.make(whole))
        return list(zip(places, outcomes, strict=True))


def _batch_size(worker: _Worker) -> int:
    return worker.copier.batch_size


def _fatal(place: Place) -> Made:
    cause = "each worker that tried died, perhaps for want of memory; mark it by itself"
    return place, ImageError(cause, action="mark")


def on_cluster(
    client: "Client", job: MarkJob, key_id: str, places: Iterable[Place]
) -> Iterator[Made]:
    from gaussmarker._common.cluster.pool import WorkerPool
    from gaussmarker.verification.scanning.distributed import portable_ledger, whole_path

    portable = replace(
        job,
        key=whole_path(job.key),
        retired=[whole_path(each) for each in job.retired],
        ledger=job.ledger and portable_ledger(job.ledger),
        restorer=job.restorer and whole_path(job.restorer),
        certificate=job.certificate and whole_path(job.certificate),
        signing_key=job.signing_key and whole_path(job.signing_key),
    )
    with closing(WorkerPool(client, partial(_Worker, portable, os.getcwd()))) as pool:
        if pool.description["key"] != key_id:
            raise ClusterError(f"The workers' {job.key} is another key; give all of them the same.")
        # Each result holds a whole file, so tasks stay short.
        yield from pool.map(_Worker.make, places, pool.call(_batch_size), _fatal, most_batches=1)
