"""Users' PEM files: a signer's chain and key, and the roots that a verifier trusts."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import pairwise
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes

from gaussmarker.errors import CredentialsError

PathLike = str | os.PathLike[str]

PASSPHRASE_VARIABLE = "GAUSSMARKER_SIGNING_PASSPHRASE"
MAX_FILE_BYTES = 4 << 20


@dataclass(frozen=True)
class Trust:
    """The root certificates whose signers count as trusted."""

    pem: str = field(repr=False)

    @classmethod
    def load(cls, paths: PathLike | Iterable[PathLike]) -> Self:
        """Read PEM files of one or more certificates each."""
        paths = [paths] if isinstance(paths, str | os.PathLike) else paths
        return cls(b"".join(chain_pem(_certificates(path)) for path in paths).decode())


def load_chain(path: PathLike) -> list[x509.Certificate]:
    """A signer's certificate and then its issuers', without the root, which C2PA leaves out."""
    chain = _certificates(path)
    if not all(_issued(*pair) for pair in pairwise(chain)):
        raise CredentialsError(
            f"The certificates in {path} are out of order or do not form one chain; "
            "put the signer's first, and after each one its issuer's."
        )
    check_dates(chain, path)
    return chain[:-1] if len(chain) > 1 and _issued(chain[-1], chain[-1]) else chain


def check_dates(chain: Sequence[x509.Certificate], path: PathLike) -> None:
    now = datetime.now(UTC)
    for position, certificate in enumerate(chain):
        which = f"An issuer's certificate in {path}" if position else f"The certificate in {path}"
        if now > (end := certificate.not_valid_after_utc):
            raise CredentialsError(f"{which} expired on {end:%Y-%m-%d %H:%M} UTC; get a new one.")
        if now < (start := certificate.not_valid_before_utc):
            raise CredentialsError(
                f"{which} is not valid before {start:%Y-%m-%d %H:%M} UTC; check the clock, or wait."
            )


def load_private_key(path: PathLike) -> PrivateKeyTypes:
    data = _read(path)
    try:
        return serialization.load_pem_private_key(data, None)
    except (ValueError, UnsupportedAlgorithm):
        raise CredentialsError(
            f"{path} is not a private key in PEM form; "
            "give the certificate's key, converted with `openssl pkey` if it is DER."
        ) from None
    except TypeError:  # It is encrypted.
        passphrase = os.fsencode(os.environ.get(PASSPHRASE_VARIABLE, ""))
    try:
        return serialization.load_pem_private_key(data, passphrase)
    except (TypeError, ValueError, UnsupportedAlgorithm):
        cause = "does not open with the passphrase given" if passphrase else "is encrypted"
        raise CredentialsError(
            f"The signing key {path} {cause}; set {PASSPHRASE_VARIABLE} to its passphrase."
        ) from None


def chain_pem(chain: Iterable[x509.Certificate]) -> bytes:
    return b"".join(certificate.public_bytes(serialization.Encoding.PEM) for certificate in chain)


def key_pem(key: PrivateKeyTypes) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )


def _certificates(path: PathLike) -> list[x509.Certificate]:
    data = _read(path)
    try:
        return x509.load_pem_x509_certificates(data)
    except (ValueError, x509.InvalidVersion):
        raise CredentialsError(
            f"{path} is damaged or is not a certificate in PEM form; "
            "give one, converted with `openssl x509 -inform der` if it is DER."
        ) from None


def _issued(certificate: x509.Certificate, issuer: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(issuer)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return True


def _read(path: PathLike) -> bytes:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise CredentialsError(f"Cannot read {path} ({error.strerror}); check the path.") from None
    if len(data) > MAX_FILE_BYTES:
        raise CredentialsError(f"{path} is too large for a certificate or a key; check the path.")
    return data
