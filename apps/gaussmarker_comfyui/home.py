"""The keys, the ledger and the certificate, which lie in a folder that no workflow can name."""

import os
from collections import deque
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from gaussmarker import Key, KeyFileError, Ledger, Marker
from gaussmarker.credentials import chosen_signer
from gaussmarker.issuing.drafts import Mark
from gaussmarker.schemes.keys import chosen_restorer

CURRENT_KEY = "current.key"
# ComfyUI may save a sampler's cached result much later. An older mark counts as someone else's.
REMEMBERED_MARKS = 10_000


@dataclass(frozen=True)
class Home:
    """`drawn` holds the latest marks that went into a sampler's noise."""

    marker: Marker
    ledger: Ledger
    drawn: deque[Mark] = field(default_factory=lambda: deque(maxlen=REMEMBERED_MARKS))


def folder_in(comfyui: Path) -> Path:
    """It lies outside every folder that ComfyUI's server hands out."""
    return Path(os.environ.get("GAUSSMARKER_HOME") or comfyui / "gaussmarker-keys").expanduser()


def _if_there(path: Path) -> Path | None:
    return path if path.exists() else None


@cache
def opened(folder: Path) -> Home:
    """It is read once, when a node first runs."""
    keyfile = folder / CURRENT_KEY
    if not keyfile.exists():
        raise KeyFileError(f"There is no key at {keyfile}; put yours there.")
    key = Key.load(keyfile)
    retired = [Key.load(path) for path in sorted(folder.glob("*.key")) if path != keyfile]
    chain, signing_key = _if_there(folder / "chain.pem"), _if_there(folder / "signing-key.pem")
    if bool(chain) != bool(signing_key):
        raise KeyFileError(
            f"Signing takes both chain.pem and signing-key.pem; put both in {folder}."
        )
    stamps = os.environ.get("GAUSSMARKER_TIME_STAMP_URL") if chain else None
    signer = chosen_signer(chain, signing_key, time_stamp_url=stamps)
    ledger = Ledger(os.environ.get("GAUSSMARKER_LEDGER") or folder / "ledger.db", create=True)
    marker = Marker(
        None,
        key,
        restorer=chosen_restorer(None, keyfile),
        other_keys=retired,
        ledger=ledger,
        signer=signer,
    )
    return Home(marker, ledger)
