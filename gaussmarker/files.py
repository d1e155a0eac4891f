"""Writes that leave either the whole file or none."""

import errno
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

STAGED = re.compile(r"\.[0-9a-f]{16}\.part")  # The name of what a killed write leaves behind.


@contextmanager
def _staged(path: Path, data: bytes, mode: int) -> Iterator[Path]:
    """Hold `data` durably in a hidden file beside `path`. Errors name `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = path.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        yield staged
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        staged.unlink(missing_ok=True)


def create(path: Path, data: bytes, *, private: bool = False) -> None:
    """Write a new file, for its owner alone if `private`; raise `FileExistsError` if one is there."""
    with _staged(path, data, 0o600 if private else 0o666) as staged:
        try:
            os.link(staged, path)
        except OSError as error:
            if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS):
                raise
            # exFAT and mounted buckets have no hard links. There a kill can leave an empty file.
            path.touch(0o600, exist_ok=False)
            os.replace(staged, path)


def replace(path: Path, data: bytes, *, private: bool = False) -> None:
    """Write a file in place of any that is there."""
    with _staged(path, data, 0o600 if private else 0o666) as staged:
        os.replace(staged, path)
