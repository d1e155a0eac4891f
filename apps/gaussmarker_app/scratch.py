"""Temporary files, in a folder that only this user can read and that goes with the server."""

import shutil
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

SWEEP_SECONDS = 60
UPLOAD_SECONDS = 10 * 60
DRAFT_SECONDS = 6 * 60 * 60


@dataclass(frozen=True)
class Scratch:
    """`uploads` is Gradio's cache. `drafts` holds frames under review, which no request can name."""

    uploads: Path
    drafts: Path

    def sweep(self, now: float) -> None:
        """Gradio deletes uploads, but leaves their folders, broken ones and an empty file for each."""
        ages = {self.uploads: UPLOAD_SECONDS + 2 * SWEEP_SECONDS, self.drafts: DRAFT_SECONDS}
        for folder, age in ages.items():
            for entry in folder.iterdir():
                with suppress(OSError):
                    if entry.stat().st_mtime < now - age:
                        (shutil.rmtree if entry.is_dir() else Path.unlink)(entry)


@contextmanager
def swept_scratch() -> Iterator[Scratch]:
    def keep_sweeping() -> None:
        while not closing.wait(SWEEP_SECONDS):
            scratch.sweep(time.time())

    closing = threading.Event()
    with tempfile.TemporaryDirectory(prefix="gaussmarker-", ignore_cleanup_errors=True) as name:
        scratch = Scratch(Path(name).resolve() / "uploads", Path(name).resolve() / "drafts")
        scratch.uploads.mkdir()
        scratch.drafts.mkdir()
        threading.Thread(target=keep_sweeping, daemon=True).start()
        try:
            yield scratch
        finally:
            closing.set()
