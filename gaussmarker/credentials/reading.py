"""Validating the credentials inside a file, with no network and no other file."""

import io
import json
import os
from functools import partial
from typing import Any, BinaryIO

import c2pa

from gaussmarker.credentials import manifests, offline
from gaussmarker.credentials.certificates import PathLike, Trust
from gaussmarker.credentials.claims import Credentials
from gaussmarker.errors import ImageError

_DAMAGED = "The credentials are damaged or malformed; get the file as it was signed."
_REMOTE = (
    "The file only points to credentials on the network, which are never fetched; "
    "get a copy that holds them."
)
_CHANGED = "The picture or its metadata has changed since signing; get the file as it was signed."
# The library gives this reason under the code of a changed file, though no hash has differed. Some
# cameras leave the EXIF header out of their hash together with the manifest.
_NOT_COMPARED = "data hash exclusion does not match"

# By the start of C2PA's status codes, gravest first.
_PROBLEMS = {
    ("claimSignature.mismatch", "claimSignature.missing", "assertion.hashedURI"): _DAMAGED,
    ("assertion.dataHash.mismatch", "assertion.bmffHash.mismatch"): _CHANGED,
    ("assertion.boxesHash.mismatch", "assertion.boxesHash.unknownBox"): _CHANGED,
    ("signingCredential.revoked", "signingCredential.ocsp.revoked"): (
        "The signer's certificate has been revoked; ask the signer about this file."
    ),
    ("signingCredential.expired", "claimSignature.outsideValidity"): (
        "The signer's certificate has expired or is not yet valid, and no trusted time stamp "
        "shows that it was valid at signing; check the clock, trust the time stamp's root, "
        "or have the file signed again."
    ),
    ("signingCredential.invalid",): (
        "The signer's certificate is not one that C2PA accepts; have the file signed with another."
    ),
}


def read_credentials(source: PathLike | bytes, trust: Trust | None = None) -> Credentials:
    """Validate the credentials in a file, given by its path or content.

    No content makes this raise. A path that cannot be read raises `ImageError`.
    """
    if isinstance(source, bytes):
        return _read(io.BytesIO(source), trust)
    try:
        # Given a path, the library would go by its extension, and might look for a sidecar.
        with open(source, "rb") as file:
            return _read(file, trust)
    except OSError as error:
        raise ImageError(f"{error.strerror or error}; check the path", os.fspath(source)) from None


def _read(file: BinaryIO, trust: Trust | None) -> Credentials:
    with offline.context(trust) as context:
        try:
            with c2pa.Reader(file, context=context) as reader:
                return _judge(reader)
        except (c2pa.C2paError.ManifestNotFound, c2pa.C2paError.NotSupported):
            return Credentials("absent")
        except Exception as error:  # A manifest is anyone's data, in any shape.
            if str(error).startswith("Remote:"):
                return Credentials("absent", problem=_REMOTE)
    # The library fails alike on a damaged manifest and on a damaged picture that never had one.
    return Credentials("invalid", problem=_DAMAGED) if _has_store(file) else Credentials("absent")


def _judge(reader: c2pa.Reader) -> Credentials:
    store = json.loads(reader.json())
    if store["validation_state"] not in ("Valid", "Trusted"):
        return Credentials("invalid", problem=_problem(store))
    # Only this form names the certificate's issuer: the other's `issuer` is the signer's own firm.
    signatures = {each["label"]: each for each in json.loads(reader.crjson())["manifests"]}
    return manifests.summarise(store, signatures[store["active_manifest"]].get("signature", {}))


def _problem(store: dict[str, Any]) -> str:
    failures = manifests.failures(store)
    codes = [code for code, reason in failures if not reason.startswith(_NOT_COMPARED)]
    for starts, problem in _PROBLEMS.items():
        if any(code.startswith(starts) for code in codes):
            return problem
    if reasons := [reason for _, reason in failures if reason.startswith(_NOT_COMPARED)]:
        return (
            f'The C2PA library rejects the credentials, since the "{reasons[0]}", which a signer '
            "can cause as well as an edit; get the file as it was signed, or ask its signer."
        )
    return _DAMAGED


def _has_store(file: BinaryIO) -> bool:
    """Whether the file holds a JUMBF description box of one of C2PA's types."""
    file.seek(0)
    tail = b""
    for block in iter(partial(file.read, 1 << 20), b""):
        if b"jumdc2" in (window := tail + block):
            return True
        tail = window[-5:]
    return False
