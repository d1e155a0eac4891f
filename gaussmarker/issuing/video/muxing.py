"""Write a video: its changed frames are encoded, and its other streams are copied as packets."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import OutputContainer
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace

from gaussmarker._common.pictures import Values, laid_over
from gaussmarker._common.video.animations import Rendered
from gaussmarker._common.video.clip import Frame
from gaussmarker._common.video.footage import Footage
from gaussmarker._common.video.stream import Packet, PictureStream
from gaussmarker.errors import ImageError
from gaussmarker.issuing.labels import LABEL_NAMES
from gaussmarker.issuing.metadata import Metadata
from gaussmarker.issuing.video.codecs import ENCODINGS, PRORES_PROFILES
from gaussmarker.issuing.video.keeping import COLOUR_TAGS, is_copied
from gaussmarker.issuing.video.planes import add_to_planes
from gaussmarker.schemes.change import applied

Changed = Iterable[tuple[Frame, Values]]

MUXERS = {"mp4": "mp4", "mov": "mov", "webm": "webm", "mkv": "matroska"}
# An MP4 holds these tags where all programs look, and others only if all go where fewer do.
_USUAL_TAGS = {"title", "artist", "copyright", "description", "comment", "date", "creation_time"}
_FILE_TAGS = {"major_brand", "minor_version", "compatible_brands", "encoder"}
_STREAM_TAGS = "language", "title", "handler_name", "timecode", "filename", "mimetype"
_XMP_BOX = b"uuid" + bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_BT709 = 1


def _opened(path: Path, format: str, metadata: Metadata) -> OutputContainer:
    tags = {name: text for name, text in metadata.texts.items() if name.lower() not in _FILE_TAGS}
    options = {}
    if format in ("mp4", "mov"):
        options["movflags"] = "faststart" + "+use_metadata_tags" * bool(set(tags) - _USUAL_TAGS)
    else:  # Matroska has no place for XMP.
        label = {name.partition(":")[2]: metadata.xmp.get(name) for name in LABEL_NAMES}
        tags |= {name: text for name, text in label.items() if text}
    out = av.open(f"file:{path.absolute()}", "w", MUXERS[format], container_options=options)
    out.metadata.update(tags)
    return out


def _append_xmp(path: Path, format: str, metadata: Metadata) -> None:
    packet = metadata.xmp.packet()
    if packet and format in ("mp4", "mov"):
        with path.open("ab") as file:
            file.write((4 + len(_XMP_BOX) + len(packet)).to_bytes(4) + _XMP_BOX + packet)


def _packets(stream: av.VideoStream, frames: Iterable[av.VideoFrame]) -> Iterator[Packet]:
    """Encoders drop each frame's duration, which a muxer needs for the last."""
    durations: dict[int | None, int] = {}

    def timed(frame: av.VideoFrame | None) -> Iterator[Packet]:
        for packet in stream.encode(frame):
            packet.duration = durations.pop(packet.pts, 0)
            yield packet

    for frame in frames:
        durations[frame.pts], frame.pict_type = frame.duration, PictureType.NONE
        yield from timed(frame)
    yield from timed(None)


def _added_stream(
    out: OutputContainer, codec: str, rate: Fraction | None, like: av.VideoFrame, factor: float
) -> av.VideoStream:
    encoding = ENCODINGS[codec]
    stream = out.add_stream(
        encoding.encoder, rate, encoding.settings(factor), time_base=like.time_base
    )
    assert isinstance(stream, av.VideoStream)
    stream.width, stream.height, stream.pix_fmt = like.width, like.height, like.format.name
    stream.thread_type = "AUTO"
    for tag in COLOUR_TAGS:
        setattr(stream.codec_context, tag, getattr(like, tag))
    return stream


def pictures_like(video: Footage, out: OutputContainer, factor: float) -> av.VideoStream:
    """Add a stream with the codec and all the settings of the video's own."""
    own, first = video.header.stream, video.first.stored
    codec, tag = video.codec, own.codec_context.codec_tag
    stream = _added_stream(out, codec, own.average_rate or own.guessed_rate, first, factor)
    stream.codec_context.sample_aspect_ratio = own.sample_aspect_ratio or Fraction(1)
    if not video.is_steady:  # An MP4 would lose the length of frames that are stored out of order.
        stream.codec_context.max_b_frames = 0
    if tag in PRORES_PROFILES:
        stream.options["profile"] = PRORES_PROFILES[tag]
    if codec == "hevc" and "mov" in video.header.container.format.name:
        stream.codec_context.codec_tag = "hvc1"  # Apple's players take no other.
    if first.side_data.get("DISPLAYMATRIX") is not None:
        stream.set_display_matrix(video.display().matrix.flatten().tolist())
    return stream


def _changed(video: Footage, changed: Changed) -> Iterator[av.VideoFrame]:
    def form(frame: av.VideoFrame) -> tuple[object, ...]:
        return frame.width, frame.height, frame.format.name, frame.color_trc

    for frame, change in changed:
        if form(frame.stored) != form(video.first.stored):
            raise ImageError(f"its frames change in size or kind at {frame.start:.1f} s; split it")
        add_to_planes(frame.stored, video.display().as_stored(change))
        yield frame.stored


def write_copy(
    video: Footage,
    changed: Changed,
    path: Path,
    format: str,
    metadata: Metadata,
    factor: float,
) -> None:
    with PictureStream(video.source) as source, _opened(path, format, metadata) as out:
        copies: dict[int, Any] = {}
        for own in source.container.streams:
            if own.index == source.stream.index:
                copies[own.index] = pictures_like(video, out, factor)
            elif is_copied(own):
                copies[own.index] = out.add_stream_from_template(own)
            else:
                continue
            tags = {x: y for x, y in own.metadata.items() if x.lower() in _STREAM_TAGS}
            copies[own.index].metadata.update(tags)
            copies[own.index].disposition = own.disposition
        out.set_chapters(source.container.chapters())
        pictures = _packets(copies[source.stream.index], _changed(video, changed))
        # A new picture takes the place of each old one, which keeps the streams interleaved.
        for packet in source.packets(all_streams=True):
            if packet.stream.index == source.stream.index:
                out.mux(next(pictures, []))
            elif packet.stream.index in copies:
                packet.stream = copies[packet.stream.index]
                out.mux(packet)
        for packet in pictures:
            out.mux(packet)
    _append_xmp(path, format, metadata)


def write_new(
    clip: Rendered, changed: Changed, path: Path, metadata: Metadata, factor: float
) -> None:
    """As H.264 in MP4, with the colours of BT.709. Odd sides need colour at full size."""
    rate = Fraction(clip.fps).limit_denominator(1001)
    pixels = "yuv444p" if any(side % 2 for side in clip.size) else "yuv420p"

    def converted(picture: Any, index: int) -> av.VideoFrame:
        frame = av.VideoFrame.from_ndarray(np.asarray(laid_over(picture)), "rgb24").reformat(
            format=pixels, dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
        )
        frame.color_primaries = frame.color_trc = _BT709
        frame.pts, frame.duration, frame.time_base = index, 1, 1 / rate
        return frame

    marked = (applied(clip.view(frame), change) for frame, change in changed)
    with _opened(path, "mp4", metadata) as out:
        like = converted(clip.view(clip.at(0)), 0)
        stream = _added_stream(out, "h264", rate, like, factor)
        for packet in _packets(stream, (converted(x, index) for index, x in enumerate(marked))):
            out.mux(packet)
    _append_xmp(path, "mp4", metadata)
