"""A record of each image that was made, in SQLite or PostgreSQL. See docs/ledger.md."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from gaussmarker.ledger.dates import period
    from gaussmarker.ledger.exporting import export
    from gaussmarker.ledger.record import Record, checked_fields, checked_prompt
    from gaussmarker.ledger.store import Ledger

__all__ = ["Ledger", "Record", "checked_fields", "checked_prompt", "export", "period"]
__getattr__ = exports(
    __name__,
    {
        "Ledger": "store",
        "Record": "record",
        "checked_fields": "record",
        "checked_prompt": "record",
        "export": "exporting",
        "period": "dates",
    },
)
