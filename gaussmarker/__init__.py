"""Watermark a diffusion model's images in their initial noise, and find the mark again."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from gaussmarker.bench.checking import check
    from gaussmarker.bench.runner import run_bench
    from gaussmarker.credentials import Signer, Trust
    from gaussmarker.diffusion import MarkWarning
    from gaussmarker.errors import (
        CredentialsError,
        ImageError,
        KeyFileError,
        LedgerError,
        ModelError,
        RestorerError,
        UserError,
    )
    from gaussmarker.keys import Key
    from gaussmarker.ledger import Ledger, Record
    from gaussmarker.marker import Marker
    from gaussmarker.noise import detect, embed
    from gaussmarker.paper.importing import import_key
    from gaussmarker.provenance.results import ImageReading
    from gaussmarker.schemes.results import Pose, Reading
    from gaussmarker.training import train

__all__ = [
    "CredentialsError",
    "ImageError",
    "ImageReading",
    "Key",
    "KeyFileError",
    "Ledger",
    "LedgerError",
    "MarkWarning",
    "Marker",
    "ModelError",
    "Pose",
    "Reading",
    "Record",
    "RestorerError",
    "Signer",
    "Trust",
    "UserError",
    "check",
    "detect",
    "embed",
    "import_key",
    "run_bench",
    "train",
]
__getattr__ = exports(
    __name__,
    {
        "CredentialsError": "errors",
        "ImageError": "errors",
        "ImageReading": "provenance.results",
        "Key": "keys",
        "KeyFileError": "errors",
        "Ledger": "ledger",
        "LedgerError": "errors",
        "MarkWarning": "diffusion",
        "Marker": "marker",
        "ModelError": "errors",
        "Pose": "schemes.results",
        "Reading": "schemes.results",
        "Record": "ledger",
        "RestorerError": "errors",
        "Signer": "credentials",
        "Trust": "credentials",
        "UserError": "errors",
        "check": "bench.checking",
        "detect": "noise",
        "embed": "noise",
        "import_key": "paper.importing",
        "run_bench": "bench.runner",
        "train": "training",
    },
)
