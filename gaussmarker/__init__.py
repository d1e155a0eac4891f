"""Watermark a diffusion model's images in their initial noise, and find the mark again."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from gaussmarker.bench.checking import check
    from gaussmarker.bench.runner import run_bench
    from gaussmarker.credentials import Signer, Trust
    from gaussmarker.diffusion import MarkWarning
    from gaussmarker.errors import (
        ClusterError,
        CredentialsError,
        ImageError,
        KeyFileError,
        LedgerError,
        ModelError,
        RestorerError,
        UserError,
    )
    from gaussmarker.folders import generate_files
    from gaussmarker.keys import Key
    from gaussmarker.ledger import Ledger, Record
    from gaussmarker.marker import Marker
    from gaussmarker.noise import detect, embed
    from gaussmarker.paper.importing import import_key
    from gaussmarker.provenance.report import write_report
    from gaussmarker.provenance.results import FileResult, ImageReading
    from gaussmarker.scanning.running import run_scan
    from gaussmarker.scanning.settings import Scan
    from gaussmarker.scanning.summary import Summary
    from gaussmarker.schemes.results import Pose, Reading
    from gaussmarker.training import train
    from gaussmarker.walking import find_images

__all__ = [
    "ClusterError",
    "CredentialsError",
    "FileResult",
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
    "Scan",
    "Signer",
    "Summary",
    "Trust",
    "UserError",
    "check",
    "detect",
    "embed",
    "find_images",
    "generate_files",
    "import_key",
    "run_bench",
    "run_scan",
    "train",
    "write_report",
]
__getattr__ = exports(
    __name__,
    {
        "ClusterError": "errors",
        "CredentialsError": "errors",
        "FileResult": "provenance.results",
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
        "Scan": "scanning.settings",
        "Signer": "credentials",
        "Summary": "scanning.summary",
        "Trust": "credentials",
        "UserError": "errors",
        "check": "bench.checking",
        "detect": "noise",
        "embed": "noise",
        "find_images": "walking",
        "generate_files": "folders",
        "import_key": "paper.importing",
        "run_bench": "bench.runner",
        "run_scan": "scanning.running",
        "train": "training",
        "write_report": "provenance.report",
    },
)
