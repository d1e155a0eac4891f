"""What a work's source is: a video, a folder of episodes, or a folder of images."""

import os
import re
from pathlib import Path

from gaussmarker.errors import UserError
from gaussmarker.walking import SUFFIX

MANIFEST = "frames.json"
TABLE = "frames.csv"
SHEET = "contact-sheet.png"

_VIDEO = re.compile(
    r"\.(mp4|m4v|mov|mkv|webm|avi|mxf|m2?ts|ts|mpe?g|vob|wmv|flv|ogv|3gp|dv|y4m)$", re.I
)


def natural(path: Path) -> list[str | int]:
    """A sort key that puts episode 2 before episode 10."""
    parts = re.split(r"(\d+)", path.as_posix().casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def find_videos(source: Path) -> list[Path]:
    """The file itself, or a folder's episodes in order, from its subfolders too."""
    if not source.is_dir():
        return [source]
    found = []
    for parent, folders, names in os.walk(source):
        folders[:] = [name for name in folders if not name.startswith(".")]
        found += [Path(parent, n) for n in names if _VIDEO.search(n) and not n.startswith(".")]
    return sorted(found, key=natural)


def holds_video(source: Path) -> bool:
    """Whether frames have to be extracted first. Images beside episodes are taken for artwork."""
    source = Path(source)
    if not source.is_dir():
        return source.is_file() and not SUFFIX.search(source.name)
    listed = (source / MANIFEST).exists() or (source / TABLE).exists()
    return not listed and bool(find_videos(source))


def check_source(source: Path) -> None:
    """Raise `UserError` unless frames can be had from `source`. A video is only spot-checked."""
    source = Path(source)
    if not source.exists():
        raise UserError(f"Cannot find {source}; check the path.")
    if holds_video(source):
        from disco.frames.video import Video

        for path in find_videos(source):
            with Video(path) as video:
                video.check()
    elif source.is_dir():
        from disco.frames.folder import read_frames

        for frame in read_frames(source):
            frame.load()
    else:
        raise UserError(f"{source} is not a video; give a video, or a folder of images.")
