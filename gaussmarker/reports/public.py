"""What a stranger may be told of a reading."""

import math
from dataclasses import dataclass, replace
from datetime import date
from typing import Any, Self

from gaussmarker.reports.wording import Statement, in_words
from gaussmarker.types import Box
from gaussmarker.verification.results import ImageReading, Match


@dataclass(frozen=True)
class PublicReading:
    """A verdict with no figure that varies smoothly with the picture, so none to climb.

    The p-value, the similarity, the changed parts and the pose would each guide a forger. The
    payload may be a customer's number, and the record's prompt, fields and fingerprint are the key
    holder's. Where other records fit as well, `tied` counts them, and none is named. A `region`
    is given only for a picture inside a larger file, and `others` are the file's further marks.
    A `span` is widened to whole seconds.
    """

    marked: bool
    statement: Statement
    record_id: str | None
    made: date | None
    match: Match | None
    credentials: str | None
    conflict: bool
    tied: int = 0
    region: Box | None = None
    others: "tuple[PublicReading, ...]" = ()
    page: int | None = None
    span: tuple[int, int] | None = None

    @property
    def marks(self) -> "tuple[PublicReading, ...]":
        return self, *self.others

    @classmethod
    def of(cls, reading: ImageReading) -> Self:
        record = None if reading.tied else reading.record
        return cls(
            marked=reading.marked,
            statement=in_words(reading, public=True),
            record_id=record.id if record else None,
            made=record.created.date() if record else None,
            match=reading.match,
            credentials=reading.credentials.state if reading.credentials else None,
            conflict=bool(reading.conflict),
            tied=len(reading.tied),
            region=reading.region if reading.is_inside or reading.others else None,
            others=tuple(replace(cls.of(each), region=each.region) for each in reading.others),
            page=reading.page,
            span=reading.span and (math.floor(reading.span[0]), math.ceil(reading.span[1])),
        )

    def _mark_as_json(self) -> dict[str, Any]:
        """`tied`, `region`, `page`, `span` and `others` are there only where they apply."""
        made = self.made and str(self.made)
        record = {"id": self.record_id, "created": made, "match": self.match}
        return {
            "headline": self.statement.headline,
            "meaning": self.statement.meaning,
            "record": record | _given(tied=self.tied) if self.match else None,
            **_given(
                region=list(self.region or ()),
                page=self.page,
                span=list(self.span or ()),
                others=[each._mark_as_json() for each in self.others],
            ),
        }

    def as_json(self) -> dict[str, Any]:
        return {
            "status": "marked" if self.marked else "not_found",
            **self._mark_as_json(),
            "credentials": self.credentials,
            "conflict": self.conflict,
        }


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}
