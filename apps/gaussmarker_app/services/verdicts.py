"""A verdict that the server signs, for its asker to show to others."""

import hashlib
import time
from importlib.metadata import version
from pathlib import Path

from gaussmarker._common import files, terminal
from gaussmarker.errors import CredentialsError
from gaussmarker.verification.results import FileResult, ImageReading
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.services.verify import told

VERSION = 1
MEDIA_SUBTYPE = "gaussmarker-verdict+jwt"


def _verdict_and_layer(reading: ImageReading) -> tuple[str, str | None]:
    """Credentials count only if they are trusted, since anyone can make valid ones say anything."""
    if not reading.marked:
        said = reading.credentials
        if said and said.state == "trusted" and said.generated:
            return "declared_generated", "credentials"
        return "not_found", None
    for doubt in "different_content", "cannot_tell":
        if any(each.match == doubt for each in reading.marks):
            return doubt, "ledger"
    if reading.basis == "pilot":
        return "pilot_alone", "mark"
    return "marked", "mark" if reading.basis in ("payload", "score") else "ledger"


def signed_verdict(
    backend: Backend, file: bytes | Path, reading: ImageReading, *, thorough: bool
) -> str | None:
    """A JSON Web Token, or None if the server has no certificate that is still valid.

    It is made to be passed on, so it holds the public answer whoever asks. It holds nothing that
    the asker wrote, not even the file's name.

    Args:
        reading: Of the whole file, at the server's own rate of false alarms.
    """
    if backend.signer is None:
        return None
    verdict, layer = _verdict_and_layer(reading)
    digest = files.sha256(file) if isinstance(file, Path) else hashlib.sha256(file).hexdigest()
    answer = told(FileResult("", reading), public=True)
    del answer["path"], answer["error"]
    claims = {
        "version": VERSION,
        "iat": int(time.time()),
        "sha256": digest,
        "verdict": verdict,
        "layer": layer,
        "detector": {
            "name": "gaussmarker",
            "version": version("gaussmarker"),
            "fpr": backend.verifier.setup().fpr,
            "thorough": thorough,
        },
        "answer": answer,
    }
    try:
        return backend.signer.sign_claims(claims, MEDIA_SUBTYPE)
    except CredentialsError as error:
        terminal.note(str(error))
        return None
