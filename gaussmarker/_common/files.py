"""Writes that leave either the whole file or none, and a file's hash."""

import errno
import hashlib
import io
import os
import re
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock

Content = bytes | Path  # A file in memory, or one on the disk that may be too large for it.

STAGED = re.compile(r"\.[0-9a-f]{16}\.part")  # The name of what a killed write leaves behind.

PROBE_BYTES = 2**16  # More than a file system keeps inside a folder's own entry.


@contextmanager
def named(path: Path) -> Iterator[None]:
    """Errors name `path`, the file that the user knows, and not a helper of it or none."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


@contextmanager
def _staged(path: Path, private: bool, publish: Callable[[Path, Path], None]) -> Iterator[BinaryIO]:
    """Yield a hidden file beside `path`, and publish it once it is on the disk. Errors name `path`."""
    staged, mode = path.with_name(f".{secrets.token_hex(8)}.part"), 0o600 if private else 0o666
    path.parent.mkdir(parents=True, exist_ok=True)
    with named(path):
        try:
            with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            publish(staged, path)
        finally:
            staged.unlink(missing_ok=True)


@contextmanager
def locked(lock: Path) -> Iterator[None]:
    """Wait for other threads and programs that hold a lock. Its file is gone afterwards."""
    with named(lock.parent):
        lock.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock):
        try:
            yield
        finally:
            with suppress(OSError):  # Windows removes it as it is released.
                lock.unlink()


def check_writable(path: Path) -> None:
    """Raise now what a later write would, if its folder is read-only or its disk is full."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
    with named(path), _staged(path, False, lambda *_: None) as file:
        file.write(os.urandom(PROBE_BYTES))  # A disk that compresses has room for zeros.


def check_folder(folder: Path) -> None:
    """The same for a folder that files will be written into. It is made if need be."""
    with named(folder):
        check_writable(folder / secrets.token_hex(8))


def _add(staged: Path, path: Path) -> None:
    try:
        os.link(staged, path)
    except OSError as error:
        if error.errno not in (errno.EPERM, errno.ENOTSUP, errno.ENOSYS, errno.EINVAL):
            raise
        # exFAT and mounted buckets have no hard links, and Windows says EINVAL.
        # There a kill can leave an empty file.
        path.touch(0o600, exist_ok=False)
        os.replace(staged, path)


def create(path: Path, data: Content, *, private: bool = False) -> None:
    """Write a new file, for its owner alone if `private`; raise `FileExistsError` if one is there.

    A hidden file of ours, on the same disk, is linked or else moved.
    """
    if isinstance(data, Path) and data.name.startswith("."):
        with named(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            _add(data, path)
        return
    with _staged(path, private, _add) as file, opened(data) as source:
        shutil.copyfileobj(source, file)


def replacing(path: Path, *, private: bool = False) -> AbstractContextManager[BinaryIO]:
    """A file that takes the place of any at `path`, once it is whole."""
    return _staged(path, private, os.replace)


def replace(path: Path, data: bytes, *, private: bool = False) -> None:
    with replacing(path, private=private) as file:
        file.write(data)


def opened(content: Content) -> BinaryIO:
    return io.BytesIO(content) if isinstance(content, bytes) else content.open("rb")


def start_of(content: Content) -> bytes:
    """Enough of a file to tell its kind."""
    with opened(content) as file:
        return file.read(256)


def sha256(path: str | os.PathLike[str]) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
