"""The ledger's tables as this release reads them.

To change it, add to `VERSIONS`, and add an Alembic script to `migrations/versions/`. Tests check that
the scripts build this schema on both databases.
"""

import json
import re
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from gaussmarker.ledger.record import in_utc

# The records of each are read as they are. Only a write upgrades a ledger, to the last.
VERSIONS = "1", "2", "3", "4"
VERSION = VERSIONS[-1]
BEFORE_MANIFESTS = "1", "2"
VERSION_TABLE = "gaussmarker_version"
BANDS = "band_1", "band_2", "band_3"


def _escaped(text: str) -> str:
    return re.sub("[\0\ud800-\udfff\ufdd0]", lambda char: f"\ufdd0{ord(char[0]):04x}", text)


def _unescaped(text: str) -> str:
    return re.sub("\ufdd0([0-9a-f]{4})", lambda code: chr(int(code[1], 16)), text)


def json_lines(value: dict[str, Any]) -> str:
    """JSON with each member on a new line, so that a search can find a whole member as text."""
    return json.dumps(value, ensure_ascii=False, indent=0)


class AnyText(sa.TypeDecorator[str]):
    """Any Python string. Databases refuse NUL and lone surrogates, so these are stored as the
    noncharacter U+FDD0 and four hex digits."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and _escaped(value)

    def process_result_value(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and _unescaped(value)


class AnyJson(sa.TypeDecorator[dict[str, Any]]):
    """A JSON object whose strings may hold anything, which PostgreSQL's own JSON types refuse."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: dict[str, Any] | None, dialect: sa.Dialect) -> str:
        return _escaped(json_lines(value or {}))

    def process_result_value(self, value: Any, dialect: sa.Dialect) -> dict[str, Any]:
        return json.loads(_unescaped(value))


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC, whatever the zone of the caller or the server."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and in_utc(value)

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        return value and in_utc(value)


metadata = sa.MetaData()
_SIGNED = sa.text("manifest_id IS NOT NULL")
_ID = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

records = sa.Table(
    "gaussmarker_records",
    metadata,
    sa.Column("id", _ID, primary_key=True),
    sa.Column("key_id", AnyText, nullable=False),
    sa.Column("scheme", AnyText, nullable=False),
    sa.Column("payload", sa.LargeBinary, nullable=False),
    sa.Column("serial", sa.LargeBinary),
    sa.Column("code", sa.LargeBinary, nullable=False),
    sa.Column("created", Moment, nullable=False),
    sa.Column("model", AnyText, nullable=False),
    sa.Column("settings", AnyJson, nullable=False),
    sa.Column("width", sa.Integer, nullable=False),
    sa.Column("height", sa.Integer, nullable=False),
    sa.Column("file_sha256", sa.Text, nullable=False),
    sa.Column("pixels_sha256", sa.Text, nullable=False),
    sa.Column("prompt", AnyText),
    sa.Column("fields", AnyJson, nullable=False),
    # What a text search reads. Python folds its case, since each database would do so differently.
    sa.Column("words", AnyText, nullable=False),
    sa.Column("fingerprint", sa.LargeBinary, nullable=False),
    sa.Column("manifest_id", AnyText),
    sa.Column("manifest_store", sa.LargeBinary),
    sa.Index("gaussmarker_by_size", "key_id", "width", "height", "code"),
    sa.Index("gaussmarker_by_code", "code", "key_id", "created"),
    sa.Index("gaussmarker_by_pixels", "pixels_sha256", "created"),
    sa.Index("gaussmarker_by_payload", "payload", "created"),
    sa.Index("gaussmarker_by_key", "key_id", "created"),
    sa.Index("gaussmarker_by_time", "created", "id"),
    sa.Index(
        "gaussmarker_by_manifest", "manifest_id", sqlite_where=_SIGNED, postgresql_where=_SIGNED
    ),
)


def _record_id() -> sa.Column[str]:
    """Its row is deleted with the record, so a migration must never drop and remake the records."""
    owner = sa.ForeignKey(records.c.id, ondelete="CASCADE")
    return sa.Column("record_id", _ID, owner, primary_key=True)


# The files that were handed out for a record after the first, which its own row describes.
files = sa.Table(
    "gaussmarker_files",
    metadata,
    _record_id(),
    sa.Column("file_sha256", sa.Text, primary_key=True),
    sa.Column("pixels_sha256", sa.Text, nullable=False),
    sa.Column("created", Moment, nullable=False),
    sa.Column("manifest_id", AnyText),
    sa.Column("manifest_store", sa.LargeBinary),
    sa.Index("gaussmarker_files_by_pixels", "pixels_sha256"),
    sa.Index(
        "gaussmarker_files_by_manifest",
        "manifest_id",
        sqlite_where=_SIGNED,
        postgresql_where=_SIGNED,
    ),
)

sketches = sa.Table(
    "gaussmarker_sketches",
    metadata,
    _record_id(),
    *(sa.Column(band, sa.Integer, nullable=False) for band in BANDS),
    *(sa.Index(f"gaussmarker_by_{band}", band) for band in BANDS),
)
