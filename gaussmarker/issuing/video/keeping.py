"""What a video's copy must keep, and what it lacks."""

from collections.abc import Iterator

import av

from gaussmarker._common.colours import HLG, PQ
from gaussmarker._common.video.footage import Footage
from gaussmarker._common.video.stream import is_cover
from gaussmarker.errors import ImageError
from gaussmarker.issuing.video.codecs import ENCODINGS

COLOUR_TAGS = "colorspace", "color_range", "color_primaries", "color_trc"
# By a word in the name of a frame's side data.
_SIDE_DATA = {"DOVI": "Dolby Vision", "SPHERICAL": "360° view", "STEREO3D": "stereo layout"}
_UNSPECIFIED = 2


def _what_would_be_lost(video: Footage) -> Iterator[str]:
    stream, frame = video.header.stream, video.first.stored
    codec, pixels = video.codec, frame.format.name
    if frame.color_trc in (PQ, HLG):
        yield "high dynamic range"
    names = " ".join(each.type.name for each in frame.side_data.values())
    yield from (what for word, what in _SIDE_DATA.items() if word in names)
    if frame.interlaced_frame:
        yield "interlacing"
    if {name.lower(): value for name, value in stream.metadata.items()}.get("alpha_mode") == "1":
        yield "transparency"
    if codec not in ENCODINGS:
        yield f"codec, {codec},"
        return
    written = [each.name for each in av.Codec(ENCODINGS[codec].encoder, "w").video_formats or ()]
    is_planar = pixels.startswith(("yuv", "gray")) and not pixels.endswith("be")
    if not (is_planar and pixels in written):
        yield f"pixel format, {pixels},"


def refuse_what_would_be_lost(video: Footage) -> None:
    if video.header.lacks_its_end():
        raise ImageError("it is cut off near its end; get a whole copy")
    for lost in _what_would_be_lost(video):
        raise ImageError(f"its {lost} cannot be kept; export it as ordinary H.264, and mark that")


def is_copied(stream: av.stream.Stream) -> bool:
    return stream.type in ("audio", "subtitle", "attachment")


def losses(video: Footage) -> Iterator[str]:
    """The muxer writes tracks of timecodes and of chapters anew."""
    streams = video.header.container.streams
    if any(map(is_cover, streams.video)):
        yield "Its cover picture is unmarked, so the copy lacks it."
    rewritten = sum("timecode" in each.metadata for each in streams.data)
    if len(streams.data) > rewritten + bool(video.header.container.chapters()):
        yield "Its tracks of data, such as a camera's positions, are not in the copy."


def _facts(video: Footage) -> dict[str, object]:
    frame, streams = video.first.stored, video.header.container.streams
    return {
        "shape of pixels": video.size,
        "rotation": video.display().matrix[:2, :2].tolist(),
        "number of frames": video.count,
        "sound and subtitles": [each.type for each in streams if is_copied(each)],
        **{tag.replace("_", " "): getattr(frame, tag) for tag in COLOUR_TAGS},
    }


def refuse_what_was_lost(video: Footage, copy: Footage) -> None:
    """An encoder may fill in a tag that the source left out."""
    kept = _facts(copy)
    for name, fact in _facts(video).items():
        is_unsaid = name.startswith("color") and fact == (0 if "range" in name else _UNSPECIFIED)
        if fact != kept[name] and not is_unsaid:
            raise ImageError(f"its {name} cannot be kept; export it as H.264 in MP4, and mark that")
