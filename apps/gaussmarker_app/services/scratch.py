"""Temporary files, and the sweep that deletes them and old visits."""

import os
import shutil
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from gaussmarker.errors import UserError

SWEEP_SECONDS = 60
UPLOAD_SECONDS = 10 * 60


@dataclass(frozen=True)
class Scratch:
    """The folders that are swept.

    Attributes:
        uploads: Gradio's cache, which only this user can read and which goes with the server.
        lifetimes: Other folders, each with the seconds for which an untouched entry stays.
        registers: The sets in which Gradio lists its files.
    """

    uploads: Path
    lifetimes: dict[Path, int] = field(default_factory=dict)
    registers: list[set[str]] = field(default_factory=list)
    _held: list[set[Path]] = field(default_factory=list)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @contextmanager
    def holding(self, uploads: Sequence[str]) -> Iterator[None]:
        """Keep uploads from the sweep while they are worked on, however long that takes."""
        folders = {Path(path).parent for path in uploads}
        with self._lock:
            if not all(map(os.path.exists, uploads)):
                raise UserError("The upload waited so long that it was deleted; send it again.")
            self._held.append(folders)
        try:
            yield
        finally:
            with self._lock:
                self._held.remove(folders)

    def sweep(self, now: float) -> None:
        """Gradio's own `delete_cache` dies if a file arrives as it runs, and leaves folders."""
        for folder, age in ({self.uploads: UPLOAD_SECONDS} | self.lifetimes).items():
            for entry in folder.glob("*"):
                with self._lock, suppress(OSError):
                    in_use = any(entry in folders for folders in self._held)
                    if not in_use and entry.stat().st_mtime < now - age:
                        (shutil.rmtree if entry.is_dir() else Path.unlink)(entry)
        for names in self.registers:
            names -= {name for name in names.copy() if not os.path.exists(name)}


@contextmanager
def swept_scratch() -> Iterator[Scratch]:
    def keep_sweeping() -> None:
        while not closing.wait(SWEEP_SECONDS):
            scratch.sweep(time.time())

    closing = threading.Event()
    with tempfile.TemporaryDirectory(prefix="gaussmarker-", ignore_cleanup_errors=True) as name:
        scratch = Scratch(Path(name).resolve())
        threading.Thread(target=keep_sweeping, daemon=True).start()
        try:
            yield scratch
        finally:
            closing.set()
