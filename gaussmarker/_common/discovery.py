"""Name the files to verify, from folders or from a list, without ever holding them all."""

import os
import re
import sqlite3
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, nullcontext
from io import BufferedIOBase

from gaussmarker._common.progress import ignore
from gaussmarker.errors import UserError

# Formats that we cannot read are found too, so that they are reported and not passed over.
SUFFIX = re.compile(
    r"\.(a?png|jpe?g|jpe|jfif|webp|tiff?|avif|bmp|gif|hei[cf]|hif|jxl|jp2|j2k)$", re.I
)
_DOCUMENT = re.compile(r"\.(pdf|mp4|m4v|mov|webm|mkv|avi)$", re.I)
MAX_PATH_BYTES = 65_536
# A disk's or a file server's own folders. They are closed to users, or hold previews and rubbish.
_SYSTEM = {"lost+found", "System Volume Information", "$RECYCLE.BIN", "#recycle", "@eaDir"}
_SYSTEM |= {"Thumbs.db", "desktop.ini"}

_Filter = Callable[[os.DirEntry[str]], bool]


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in _SYSTEM


def find_images(
    paths: Iterable[str | os.PathLike[str]],
    passed_over: Callable[[str], object] = ignore,
    *,
    documents: bool = False,
) -> Iterator[str]:
    """Yield each file as given, and each folder's images by name, its subfolders' after its own.

    A folder that cannot be listed is yielded itself, so that reading it reports the cause.

    Args:
        passed_over: Told of each link to a folder, and each file that is not named as an image.
            Hidden files and folders, and a disk's own, are left out without a word.
        documents: Yield PDF files and videos too.
    """
    if isinstance(paths, str | os.PathLike):
        raise TypeError("find_images takes several paths; pass a list.")

    def is_wanted(entry: os.DirEntry[str]) -> bool:
        if not is_visible(entry.name):
            return False
        is_document = documents and _DOCUMENT.search(entry.name)
        if (is_document or SUFFIX.search(entry.name)) and _is_file(entry):
            return True
        passed_over(entry.path)
        return False

    for path in (os.fspath(each) for each in paths):
        yield from _walk(path, is_wanted) if os.path.isdir(path) else [path]


def find_everything(folder: str | os.PathLike[str]) -> Iterator[str]:
    """Yield all of a folder's files, whatever their names, and each folder that is not searched.

    Of what is hidden, only files that are named as images count, and folders that hold such files.
    """

    def is_wanted(entry: os.DirEntry[str]) -> bool:
        if is_visible(entry.name):
            return True
        if entry.name in _SYSTEM or entry.name.startswith("._"):
            return False
        return any(SUFFIX.search(path) for path in find_images([entry.path]))

    return _walk(os.fspath(folder), is_wanted)


def _walk(top: str, is_wanted: _Filter) -> Iterator[str]:
    """One folder may hold millions of names, so a temporary database sorts them, on disk if need be."""
    with closing(sqlite3.connect("", check_same_thread=False)) as queue:
        # A place joins names with bytes that sort before any name's: 0 for a file, 1 for a folder.
        queue.execute("CREATE TABLE todo (place PRIMARY KEY, path, is_folder) WITHOUT ROWID")
        queue.execute("INSERT INTO todo VALUES (x'', ?, 1)", [os.fsencode(top)])
        while first := queue.execute("SELECT * FROM todo ORDER BY place LIMIT 1").fetchone():
            place, path, is_folder = first[0], os.fsdecode(first[1]), first[2]
            queue.execute("DELETE FROM todo WHERE place = ?", [place])
            try:
                if is_folder:
                    entries = _entries(place, path, is_wanted)
                    queue.executemany("INSERT OR IGNORE INTO todo VALUES (?, ?, ?)", entries)
                    continue
            except OSError:
                pass
            yield path


def _entries(place: bytes, folder: str, is_wanted: _Filter) -> Iterator[tuple[bytes, bytes, bool]]:
    with os.scandir(folder) as entries:
        for entry in entries:
            is_folder = is_visible(entry.name) and entry.is_dir(follow_symlinks=False)
            if is_folder or is_wanted(entry):
                below = place + bytes([is_folder]) + os.fsencode(entry.name)
                yield below, os.fsencode(entry.path), is_folder


def _is_file(entry: os.DirEntry[str]) -> bool:
    """A pipe is none, as reading it would wait for ever. A broken link is, so that it is reported."""
    return (
        entry.is_file(follow_symlinks=False) or os.path.isfile(entry) or not os.path.exists(entry)
    )


def read_listing(name: str, null: bool) -> Iterator[str]:
    """Yield the paths that a file lists, or that standard input does if its name is "-"."""
    with nullcontext(sys.stdin.buffer) if name == "-" else open(name, "rb") as file:
        yield from listed_files(file, null=null)  # type: ignore[arg-type]


def listed_files(listing: BufferedIOBase, *, null: bool = False) -> Iterator[str]:
    """Yield the paths in a list, one to a line, or each ended by a zero byte if `null`."""
    separator, rest = b"\0" if null else b"\n", b""
    # `read1` takes what a pipe has, where `read` would wait for all that was asked for.
    while block := listing.read1(MAX_PATH_BYTES):
        *whole, rest = (rest + block).split(separator)
        yield from filter(None, (_listed(each, null) for each in whole))
        _listed(rest, null)
    yield from filter(None, [_listed(rest, null)])


def _listed(entry: bytes, null: bool) -> str:
    if b"\0" in entry:
        raise UserError(
            "The list of files holds a zero byte; add --null if those end its paths, or else "
            "save it as UTF-8."
        )
    if len(entry) > MAX_PATH_BYTES:
        raise UserError(
            f"The list of files has a path of over {MAX_PATH_BYTES:,} bytes; check what ends them."
        )
    if null:
        return os.fsdecode(entry)
    line = entry.decode("utf-8-sig", "surrogateescape").removesuffix("\r")
    return line if line.strip() else ""
