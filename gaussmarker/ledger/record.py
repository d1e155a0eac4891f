"""What a ledger keeps of one image, and the limits on the user's part of it."""

import json
import secrets
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from gaussmarker.errors import LedgerError

MAX_PROMPT = 20_000
MAX_FIELDS = 32
MAX_FIELD_NAME = 64
MAX_FIELD_VALUE = 1_000


def checked_prompt(prompt: str | None) -> str | None:
    """The prompt, if a record can hold it."""
    if prompt is not None and len(prompt) > MAX_PROMPT:
        raise LedgerError(
            f"The prompt has {len(prompt):,} characters and a record holds {MAX_PROMPT:,}; "
            "shorten it, or keep it out of the ledger."
        )
    return prompt


def checked_fields(fields: Mapping[str, str] | None) -> dict[str, str]:
    """A copy of the user's own fields, if a record can hold them."""
    fields = dict(fields or {})
    if len(fields) > MAX_FIELDS:
        raise LedgerError(
            f"There are {len(fields)} fields and a record holds {MAX_FIELDS}; leave some out."
        )
    for name, value in fields.items():
        if not isinstance(name, str) or not 0 < len(name) <= MAX_FIELD_NAME:
            raise LedgerError(
                f"{name!r:.80} cannot name a field; use text of 1 to {MAX_FIELD_NAME} characters."
            )
        if not isinstance(value, str):
            raise LedgerError(f"The field {name!r} is not text; pass its value as a string.")
        if len(value) > MAX_FIELD_VALUE:
            raise LedgerError(
                f"The field {name!r} has {len(value):,} characters; "
                f"shorten it to {MAX_FIELD_VALUE:,}."
            )
    return fields


def _as_stored(settings: dict[str, Any]) -> dict[str, Any]:
    try:
        return json.loads(json.dumps(settings, allow_nan=False))
    except (TypeError, ValueError):
        raise LedgerError(
            "The settings are not JSON; use only text, finite numbers, lists and dicts."
        ) from None


def in_utc(moment: datetime) -> datetime:
    """The same moment in UTC. One without a zone is taken to be in UTC already."""
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


Sha256 = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
Side = Annotated[int, Field(gt=0, lt=1 << 30)]


class Record(BaseModel):
    """One image's entry.

    Attributes:
        payload: What a reading reports. Several records may share one.
        code: The sealed message bits that the image carries, of one length for a key and a size.
            It is empty for a paper key.
        file_sha256: The hash of the file as it was handed out. If the picture was marked again,
            it is that of the first file, or of the one by which the record was found.
        pixels_sha256: The hash of its pixels, which outlasts a change of metadata.
        fingerprint: What the picture looks like.
        fields: The user's own, such as a customer or an order.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    id: str = Field(default_factory=lambda: secrets.token_hex(16), pattern="^[0-9a-f]{32}$")
    key_id: str
    scheme: str
    payload: bytes
    serial: bytes | None = None
    code: bytes = Field(repr=False)
    created: Annotated[AwareDatetime, AfterValidator(in_utc)] = Field(
        default_factory=lambda: datetime.now(UTC)
    )
    model: str
    settings: Annotated[dict[str, Any], AfterValidator(_as_stored)] = {}
    width: Side
    height: Side
    file_sha256: Sha256
    pixels_sha256: Sha256
    fingerprint: bytes = Field(repr=False)
    prompt: Annotated[str | None, AfterValidator(checked_prompt)] = None
    fields: Annotated[dict[str, str], AfterValidator(checked_fields)] = {}

    def as_json(self) -> dict[str, Any]:
        """What is shown and exported: bytes in hex, without the code and the fingerprint."""
        return {name: getattr(self, name) for name in SHOWN} | {
            "payload": self.payload.hex(),
            "serial": None if self.serial is None else self.serial.hex(),
            "created": self.created.isoformat(timespec="microseconds"),
        }


class Manifest(NamedTuple):
    """A signed file's Content Credentials: its active manifest's id, and its C2PA manifest store."""

    id: str
    store: bytes


SHOWN = tuple(name for name, field in Record.model_fields.items() if field.repr)
