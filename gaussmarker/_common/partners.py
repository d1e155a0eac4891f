"""The partners file: named tokens that may verify on a server, of which only hashes are kept."""

import hashlib
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock
from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, ValidationError

from gaussmarker._common import files
from gaussmarker.errors import PartnersError, UserError

VERSION = 1
LONGEST_NAME = 64


class Partner(BaseModel):
    """The holder of one token, who may verify `rate` images a minute."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    rate: int = Field(ge=1)
    issued: AwareDatetime
    sha256: str = Field(pattern="^[0-9a-f]{64}$")


class _Header(BaseModel):
    format: Literal["gaussmarker-partners"]
    version: int = Field(ge=1)


class _File(_Header):
    partners: list[Partner]


def _hashed(token: str) -> str:
    """A token has 256 random bits, so it needs neither a salt nor a slow hash."""
    return hashlib.sha256(token.encode()).hexdigest()


def read_partners(path: Path) -> list[Partner]:
    try:
        data = path.read_bytes()
        if _Header.model_validate_json(data).version > VERSION:
            raise PartnersError(f"{path} is newer than this release reads; upgrade gaussmarker.")
        return _File.model_validate_json(data).partners
    except OSError as error:
        raise PartnersError(
            f"Cannot read {path} ({error.strerror}); check the path, or start the file with "
            "`gaussmarker partner add`."
        ) from None
    except ValidationError:
        raise PartnersError(
            f"{path} is damaged or is not a partners file; check the path, or restore it."
        ) from None


def partner_with(token: str, path: Path) -> Partner | None:
    """The file is read each time, so a server sees a new or a revoked token at once."""
    wanted = _hashed(token)
    return next((each for each in read_partners(path) if each.sha256 == wanted), None)


@contextmanager
def _changing(path: Path, *, create: bool) -> Iterator[list[Partner]]:
    """One change at a time, or a token that one command revokes could be put back by another."""
    path = path.resolve()  # A server may read the file that a link leads to.
    if path.exists() or not create:
        read_partners(path)  # No lock is left beside a wrong path.
    with FileLock(f"{path}.lock", mode=0o600):
        partners = read_partners(path) if path.exists() else []
        yield partners
        stored = _File(format="gaussmarker-partners", version=VERSION, partners=partners)
        files.replace(path, stored.model_dump_json(indent=1).encode() + b"\n", private=True)


def add_partner(path: Path, name: str, rate: int) -> str:
    """Issue a token, which cannot be had again."""
    if not re.fullmatch(rf"\w[\w .@-]{{,{LONGEST_NAME - 1}}}", name) or name != name.strip():
        raise UserError(
            f"A partner cannot be named {name!r:.80}; use up to {LONGEST_NAME} letters and digits, "
            "with spaces, dots, @ or hyphens between them."
        )
    token = f"gmp_{secrets.token_hex(32)}"
    now = datetime.now(UTC).replace(microsecond=0)
    with _changing(path, create=True) as partners:
        if any(each.name.casefold() == name.casefold() for each in partners):
            raise UserError(f"{name} has a token already; revoke it first, or use another name.")
        partners.append(Partner(name=name, rate=rate, issued=now, sha256=_hashed(token)))
    return token


def revoke_partner(path: Path, name: str) -> None:
    with _changing(path, create=False) as partners:
        kept = [each for each in partners if each.name.casefold() != name.casefold()]
        if len(kept) == len(partners):
            raise UserError(f"{path} has no partner {name!r}; see `gaussmarker partner list`.")
        partners[:] = kept
