"""Key files, and everything derived from the secret. The format is in docs/formats.md."""

import hashlib
import hmac
import json
import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from gaussmarker._common import files
from gaussmarker.errors import KeyFileError
from gaussmarker.schemes import catalogue

FORMAT = "gaussmarker-key"
VERSION = 2
# More bits of the holder's own need version 1 of the `pilot` mark.
MAX_VERSION_2_BITS = 64
MAX_PAYLOAD_BITS = 256
MAX_FILE_BYTES = 1 << 20

Choice = TypeVar("Choice")
SchemeName = Literal["pilot", "paper"]
Domain = Literal["spatial", "frequency"]

_STRICT = ConfigDict(
    frozen=True,
    extra="forbid",
    hide_input_in_errors=True,
    ser_json_bytes="hex",
    val_json_bytes="hex",
)


def chacha20(key: bytes, length: int, nonce: bytes = bytes(12)) -> bytes:
    """The first `length` bytes of the RFC 8439 keystream, from block 0."""
    cipher = Cipher(algorithms.ChaCha20(key, bytes(4) + nonce), mode=None)
    return cipher.encryptor().update(bytes(length))


def _checksum(fields: dict[str, Any]) -> str:
    canonical = json.dumps(fields, sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(canonical.encode()).hexdigest()[:16]


def restorer_beside(keyfile: str | os.PathLike[str]) -> Path:
    """Where the commands keep a restorer that was trained for a key file."""
    return Path(f"{os.fspath(keyfile)}.restorer.safetensors")


def chosen_restorer(choice: Choice, keyfile: str | os.PathLike[str] | None) -> Choice | Path:
    """The user's choice; or, if they made none, the restorer beside the key, if one is there."""
    beside = restorer_beside(keyfile) if keyfile and choice is None else None
    return beside if beside and beside.exists() else choice


def _registered(name: str) -> str:
    if not catalogue.versions(name):
        raise ValueError("there is no scheme of this name")
    return name


class Imported(BaseModel):
    """What a key from the GaussMarker authors' files holds in place of derived values."""

    model_config = _STRICT

    message: bytes
    message_shape: tuple[int, int, int]
    nonce: bytes = Field(min_length=12, max_length=12)
    ring: tuple[tuple[float, float], ...] = Field(min_length=49, max_length=49)


class Key(BaseModel):
    """A secret, and the settings that marking and verifying must share.

    Whoever holds a key can both verify and mark. Its `repr` and `id` reveal nothing of the secret.
    It writes the newest version of its scheme that can serve, and is verified for every version.
    `version` is that of its file.
    """

    model_config = _STRICT

    scheme: Annotated[str, AfterValidator(_registered)] = "pilot"
    secret: bytes = Field(min_length=32, max_length=32, repr=False)
    payload_bits: int = Field(default=0, ge=0, le=MAX_PAYLOAD_BITS, multiple_of=8)
    domain: Domain | None = None
    shape: tuple[int, int, int] | None = None
    imported: Imported | None = Field(default=None, repr=False)
    version: int = Field(default=1, ge=1, le=VERSION)

    @classmethod
    def generate(
        cls,
        scheme: str = "pilot",
        *,
        payload_bits: int = 0,
        domain: Domain | None = None,
    ) -> Self:
        """Make a key.

        Args:
            payload_bits: For `pilot`, how many bits of your own its images carry.
            domain: For `paper`, the one domain to mark, as in the paper's ablations.
        """
        if scheme == "paper" and payload_bits:
            raise KeyFileError("A paper key has one fixed message; leave the payload bits out.")
        if scheme == "pilot" and domain:
            raise KeyFileError("A pilot key marks both domains; leave the domain out.")
        if payload_bits not in range(0, MAX_PAYLOAD_BITS + 1, 8):
            raise KeyFileError(
                f"A key cannot carry {payload_bits} payload bits; "
                f"choose a multiple of 8, up to {MAX_PAYLOAD_BITS}."
            )
        version = 1
        if payload_bits <= MAX_VERSION_2_BITS:
            version = catalogue.versions(_registered(scheme))[-1]
        return cls(
            scheme=scheme,
            secret=secrets.token_bytes(32),
            payload_bits=payload_bits,
            domain=domain,
            version=version,
        )

    @property
    def id(self) -> str:
        """A public name for the key."""
        return self.subkey("id/1")[:8].hex()

    def subkey(self, label: str) -> bytes:
        """32 bytes for the one purpose that `label` names."""
        info = f"gaussmarker/{label}".encode()
        return HKDF(SHA256(), length=32, salt=None, info=info).derive(self.secret)

    def stream(self, label: str, length: int) -> bytes:
        """`length` pseudorandom bytes for the one purpose that `label` names."""
        return chacha20(self.subkey(label), length)

    def mac(self, label: str, message: bytes) -> bytes:
        """A 32-byte keyed hash of `message`."""
        return hmac.digest(self.subkey(label), message, "sha256")

    def to_bytes(self) -> bytes:
        """The key file's content, secret included, for a secret store."""
        fields = {"format": FORMAT, "version": self.version}
        fields |= self.model_dump(mode="json", exclude_none=True)
        return json.dumps(fields | {"checksum": _checksum(fields)}, indent=1).encode() + b"\n"

    @classmethod
    def from_bytes(cls, data: bytes, *, name: str = "This") -> Self:
        """Read what `to_bytes` wrote. Messages call the data `name`."""
        damaged = KeyFileError(
            f"{name} is damaged or is not a gaussmarker key; restore the key from a backup."
        )
        if len(data) > MAX_FILE_BYTES:
            raise KeyFileError(
                f"{name} holds more than {MAX_FILE_BYTES >> 20} MiB, so it is not a gaussmarker "
                "key; give the file that `gaussmarker keygen` made."
            )
        try:
            fields = json.loads(data)
            if not isinstance(fields, dict):
                raise ValueError("not an object")
            whole = fields.pop("checksum", None) == _checksum(fields)
        except (ValueError, RecursionError):
            raise damaged from None
        if fields.pop("format", None) != FORMAT:
            raise damaged
        version = fields.get("version")
        if isinstance(version, int) and version > VERSION:
            raise KeyFileError(
                f"{name} is a version {version} key, newer than this release reads; "
                "upgrade gaussmarker."
            )
        if not whole or type(version) is not int:
            raise damaged
        try:
            return cls.model_validate_json(json.dumps(fields))
        except ValidationError:
            raise damaged from None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a new file that only its owner can read. An existing file is never replaced."""
        try:
            files.create(Path(path), self.to_bytes(), private=True)
        except FileExistsError:
            raise KeyFileError(
                f"{path} already exists, and a key is never overwritten; choose another name."
            ) from None

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """Read a key file."""
        try:
            with open(path, "rb") as file:
                data = file.read(MAX_FILE_BYTES + 1)
        except OSError as error:
            raise KeyFileError(
                f"Cannot read the key {path} ({error.strerror}); "
                "check the path, or make a key with `gaussmarker keygen`."
            ) from None
        return cls.from_bytes(data, name=str(path))


def default_keyfile(folder: Path, scheme: str) -> Path:
    """The file of a folder's own key of a scheme. It is made if there is none."""
    path = folder / f"{scheme}.key"
    if not path.exists():
        with suppress(KeyFileError):  # Another process made it first.
            Key.generate(scheme).save(path)
    return path
