"""Bring each work's frames into a run, as the very bytes that the model will be shown."""

import hashlib
import re
from pathlib import Path

from PIL import Image

from disco import frames
from disco.runs.folder import image_path
from disco.runs.manifest import Shown
from disco.works import Work
from gaussmarker import files
from gaussmarker.errors import UserError
from gaussmarker.images import encode_image

LONGEST_SIDE = 1280
JPEG_QUALITY = 92


def source_of(work: Work) -> Path:
    """A work's source, once it is known to be readable."""
    if work.source is None:
        raise UserError(f"{work.title} has no source; give it a video or a folder of images.")
    frames.check_source(work.source)
    return work.source


def stage(work: Work, source: Path, folder: Path, scenes: int) -> list[Shown]:
    """Take a work's frames, from its video if need be, and store each under its hash."""
    if frames.holds_video(source):
        readable = re.sub(r"\W+", "-", work.id)[:40]
        name = f"{readable}-{hashlib.sha256(work.id.encode()).hexdigest()[:6]}"
        chosen = frames.extract_frames(source, folder / "frames" / name, scenes=scenes)
    else:
        chosen = frames.read_frames(source)
    if not chosen:
        raise UserError(f"{source} gives no frames of {work.title}; give another source.")
    return [
        Shown(
            work=work.id,
            frame_type=frame.frame_type,
            scene=frame.scene,
            shot=frame.shot,
            sha256=_store(frame.load(), folder),
            timestamp=frame.timestamp,
            video=frame.video,
            caption=frame.caption,
        )
        for frame in chosen
    ]


def _store(image: Image.Image, folder: Path) -> str:
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE), Image.Resampling.LANCZOS)
    data = encode_image(image, "JPEG", quality=JPEG_QUALITY)
    sha256 = hashlib.sha256(data).hexdigest()
    if not image_path(folder, sha256).exists():
        files.replace(image_path(folder, sha256), data)
    return sha256
