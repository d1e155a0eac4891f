"""The soft binding: which mark a manifest belongs to. The format is in docs/credentials.md."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

LABEL = "c2pa.soft-binding"
ALGORITHM, FIRST_ALGORITHM = "org.gaussmarker.binding.2", "gaussmarker.binding.1"
KEY_ID_BYTES, MAX_CODE_BYTES = 8, 2048

_HEX = "((?:[0-9a-f]{2}){0,2048})"
_FIRST_VALUE = re.compile(f"([0-9a-f]{{16}}):{_HEX}(?::{_HEX})?")


@dataclass(frozen=True)
class Binding:
    """One image's mark. What is not known of it is empty.

    Attributes:
        payload, serial: Only version 1 names them. They are never written.
        code: The two as the mark carries them, sealed with the key.
    """

    key_id: str
    payload: bytes = b""
    serial: bytes | None = None
    code: bytes = b""


def to_assertion(binding: Binding) -> dict[str, Any]:
    """The library takes JSON, in which it wants bytes as a list of numbers."""
    if not re.fullmatch("[0-9a-f]{16}", binding.key_id) or len(binding.code) > MAX_CODE_BYTES:
        raise ValueError(f"A binding takes a key's id, and a code of up to {MAX_CODE_BYTES} bytes.")
    value = bytes.fromhex(binding.key_id) + binding.code
    return {"alg": ALGORITHM, "blocks": [{"scope": {}, "value": list(value)}], "pad": []}


def from_assertion(data: object) -> Binding | None:
    """Read a soft-binding assertion's data. Another algorithm's, or a malformed one, is None."""
    match data:
        case {"alg": algorithm, "blocks": [{"value": str(value)}]}:
            with suppress(ValueError):  # The library gives bytes in base64, and text as it is.
                is_text = algorithm == FIRST_ALGORITHM
                return from_value(algorithm, value.encode() if is_text else base64.b64decode(value))
    return None


def from_value(algorithm: str, value: bytes) -> Binding | None:
    if algorithm == ALGORITHM and 0 <= len(value) - KEY_ID_BYTES <= MAX_CODE_BYTES:
        return Binding(value[:KEY_ID_BYTES].hex(), code=value[KEY_ID_BYTES:])
    parts = _FIRST_VALUE.fullmatch(value.decode("latin-1").strip())
    if algorithm != FIRST_ALGORITHM or not parts:
        return None
    key_id, payload, serial = parts.groups()
    return Binding(
        key_id, bytes.fromhex(payload), None if serial is None else bytes.fromhex(serial)
    )
