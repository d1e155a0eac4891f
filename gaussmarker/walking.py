"""Find the images in a tree of folders."""

import os
import re
from collections.abc import Iterable, Iterator

# Formats that we cannot read are found too, so that they are reported and not passed over.
SUFFIX = re.compile(r"\.(a?png|jpe?g|jpe|jfif|webp|tiff?|avif|bmp|gif|hei[cf]|hif|jxl)$", re.I)


def find_images(paths: Iterable[str | os.PathLike[str]]) -> Iterator[str]:
    """Yield each file as given, and each folder's images by name, its subfolders' after its own.

    Hidden files, and links to folders, are passed over. A folder that cannot be listed is yielded
    itself, so that reading it reports the cause.
    """
    for path in (os.fspath(each) for each in paths):
        try:
            entries = sorted(os.scandir(path), key=lambda entry: entry.name)
        except OSError:
            yield path
            continue
        visible = [entry for entry in entries if not entry.name.startswith(".")]
        for entry in visible:
            if SUFFIX.search(entry.name) and not entry.is_dir():
                yield entry.path
        yield from find_images(e.path for e in visible if e.is_dir(follow_symlinks=False))
