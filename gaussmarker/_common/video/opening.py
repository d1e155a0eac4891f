"""Tell a clip from a still picture, by its content."""

import os
from contextlib import suppress
from pathlib import Path

from PIL.Image import Image

from gaussmarker._common import files
from gaussmarker._common.decoding import HeldSource, causes_named, name_of
from gaussmarker._common.images import read_image
from gaussmarker._common.media import media_type
from gaussmarker._common.pictures import laid_over
from gaussmarker._common.video.animations import READERS, Animation
from gaussmarker._common.video.clip import ROUNDING, Clip
from gaussmarker._common.video.footage import Footage


def _content(source: HeldSource) -> files.Content:
    """Empty for what is no file, such as a pipe. Reading it as a picture then says why."""
    if isinstance(source, bytes):
        return source
    return Path(source) if not isinstance(source, Image) and os.path.isfile(source) else b""


def is_clip(source: HeldSource) -> bool:
    """Only a header is read."""
    content = _content(source)
    with suppress(Exception):  # Readers raise many types on damaged data.
        kind = media_type(content)
        if kind not in READERS:
            return kind.startswith("video/")
        with files.opened(content) as file:
            return READERS[kind](file).is_animated
    return False


def open_clip(source: HeldSource) -> Clip:
    with causes_named(name_of(source)):
        content = _content(source)
        return Animation(content) if media_type(content) in READERS else Footage(content)


def picture_of(source: HeldSource) -> Image:
    """A picture as it is shown, or a clip's middle frame."""
    if not is_clip(source):
        return read_image(source)
    clip = open_clip(source)
    return laid_over(clip.view(clip.at(clip.seconds / 2 + ROUNDING)))
