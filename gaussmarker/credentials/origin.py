"""The origin assertion: who issued a file, when, and as which record. See docs/credentials.md."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

LABEL, FIRST_LABEL = "org.gaussmarker.origin", "gaussmarker.origin"
VERSION = 1


@dataclass(frozen=True)
class Origin:
    provider: str | None = None
    model: str | None = None
    model_version: str | None = None
    created: datetime | None = None
    record_id: str | None = None


def to_assertion(origin: Origin) -> dict[str, Any]:
    texts = {
        "provider": origin.provider,
        "model": origin.model,
        "model_version": origin.model_version,
        "created": origin.created and origin.created.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "record": origin.record_id,
    }
    # A folder's name, or anything else from a command line, may not be UTF-8.
    given = {name: text.encode(errors="replace").decode() for name, text in texts.items() if text}
    return {"version": VERSION, **given}


def from_assertion(data: object) -> Origin | None:
    """Read an origin assertion's data. Another version's is None, and so is a malformed field."""
    if not isinstance(data, dict) or data.get("version") != VERSION:
        return None
    text = {name: value for name, value in data.items() if isinstance(value, str)}.get
    created = None
    with suppress(ValueError, OverflowError):
        stated = datetime.fromisoformat(text("created", ""))
        created = stated.astimezone(UTC) if stated.tzinfo else None
    return Origin(text("provider"), text("model"), text("model_version"), created, text("record"))
