"""Frames to show a model: chosen from a video, or read from a folder of images."""

from typing import TYPE_CHECKING

from gaussmarker.lazy import exports

if TYPE_CHECKING:
    from disco.frames.checking import check_source
    from disco.frames.extract import extract_frames
    from disco.frames.folder import read_frames
    from disco.frames.frame import Frame
    from disco.frames.sources import holds_video

__all__ = ["Frame", "check_source", "extract_frames", "holds_video", "read_frames"]
__getattr__ = exports(
    __name__,
    {
        "Frame": "frame",
        "check_source": "checking",
        "extract_frames": "extract",
        "holds_video": "sources",
        "read_frames": "folder",
    },
)
