"""The hidden file that a clip's copy is written to, since it may be too large for memory."""

import hashlib
import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gaussmarker._common import files


@contextmanager
def working_file(copy: Path) -> Iterator[Path]:
    """Its name follows from the copy's, so the next run replaces what a killed one has left."""
    name = hashlib.sha256(os.fsencode(copy.name)).hexdigest()[:16]
    path = copy.with_name(f".{name}.part")
    with files.locked(path.with_suffix(".lock")):
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)


def set_aside(working: Path) -> Path:
    """Put a whole file on the disk under a name of its own, until it is saved."""
    with working.open("r+b") as file:
        os.fsync(file.fileno())
    return working.rename(working.with_name(f".{secrets.token_hex(8)}.part"))
