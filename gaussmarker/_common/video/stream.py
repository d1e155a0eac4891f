"""The picture stream of a video file, as packets."""

import errno
import io
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any, Self, TypeAlias

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from gaussmarker._common.files import Content, start_of
from gaussmarker.errors import ImageError, UserError

# Only formats that hold their own media: playlists and scripts name other files and hosts.
# Those for sound are here so that such a file can be called what it is.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mxf,mpegts,mpeg,asf,flv,ogg,dv,nut,ivf,yuv4mpegpipe,"
    "mp3,wav,w64,flac,aac,ac3,eac3,aiff,caf",
    "merge_pmt_versions": "1",  # Parts of an MPEG-TS file may number their streams differently.
    "export_xmp": "1",
}
MAX_PIXELS = 40_000_000  # of a frame; 8K has 35 million
INSTANT = 1e-4  # seconds
REORDERED = 17  # No codec stores a picture further than this many from its place.
_MATROSKA_SEGMENT = bytes.fromhex("18538067")
_LEAST_HOLE = 1024  # bytes between two packets, which is more than their headers take

Packet: TypeAlias = "av.Packet[Any]"


def is_cover(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


class PictureStream:
    """Its times are seconds after `origin`, which is on the file's own clock."""

    def __init__(self, source: Content, origin: float = 0) -> None:
        self._source, self.origin = source, origin
        self.container = self._open()
        self.size = self.container.size or 0
        try:
            self.stream = self._largest()
        except UserError:
            self.container.close()
            raise
        self.tick = float(self.stream.time_base or 0)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.container.close()

    def refusal(self, cause: str) -> ImageError:
        return ImageError(cause, str(self._source) if isinstance(self._source, Path) else None)

    @property
    def is_joinable(self) -> bool:
        """As MPEG-TS is, whose files may be put end to end. Its clock may jump anywhere."""
        return Flags.ts_discont in Flags(self.container.format.flags)

    def time(self, item: "Packet | av.VideoFrame") -> float | None:
        ticks = item.dts if item.pts is None else item.pts
        if ticks is None or item.time_base is None:
            return None
        return float(ticks * item.time_base) - self.origin

    def packets(self, *, all_streams: bool = False) -> Iterator[Packet]:
        """From here to the end, or to damage that FFmpeg cannot pass."""
        position, is_joinable = 0, self.is_joinable and not all_streams
        with suppress(av.FFmpegError):
            for packet in self.container.demux(*([] if all_streams else [self.stream])):
                # Where the stream's number changes, its last packet comes out at the file's end.
                is_stale = is_joinable and (packet.pos or position) < position
                if packet.size and not is_stale:
                    position = packet.pos or position
                    yield packet

    def first_time(self) -> float:
        """Of the next picture to be shown. An MP4 that was trimmed holds some that are not."""
        times = (self.time(packet) for packet in self.packets() if not packet.is_discard)
        return min((time for time in islice(times, REORDERED) if time is not None), default=0.0)

    def seek(self, time: float) -> bool:
        with suppress(av.FFmpegError):
            self.container.seek(round((time + self.origin) / self.tick), stream=self.stream)
            return True
        if time <= 0:
            with suppress(av.FFmpegError):
                start = self.stream.start_time or 0
                self.container.seek(start, stream=self.stream, backward=False)
                return True
        return False

    def packets_after(self, offset: float) -> Iterator[Packet]:
        """From the first keyframe after a seek, which may land between two."""
        started = False
        for packet in self.packets() if self.seek(offset) else ():
            started = started or packet.is_keyframe
            if started:
                yield packet

    def keyframe_before(self, time: float) -> tuple[float, float] | None:
        """Where to seek to reach a keyframe no later than `time`, and that keyframe's time.

        If there is none so early, it is the first that seeking reaches.
        """
        back = 0.0
        while True:
            offset = time - back
            packet = next(self.packets_after(offset), None)
            found = None if packet is None else self.time(packet)
            if offset < -1 or (found is not None and found <= time + INSTANT):
                return None if found is None else (offset, found)
            back = 2 * back + 1

    def stated_end(self) -> float:
        """What the headers say, which may be wrong, or be true of another stream."""
        stream, container = self.stream, self.container
        # FFmpeg shortens the duration of a cut-off AVI, but not its count of frames.
        ticks = stream.frames if container.format.name == "avi" else stream.duration
        if ticks:
            return ((stream.start_time or 0) + ticks) * self.tick - self.origin
        start, length = (
            (each or 0) / av.time_base for each in (container.start_time, container.duration)
        )
        # Matroska and FLV give the time at which they end as their duration.
        return (length if length > start else start + length) - self.origin

    def refuse_if_cut_off(self) -> None:
        """The data of any stream may reach the stated end. A joinable format only guesses one."""
        stated = self.stated_end()
        if self.is_joinable or not (last := self.keyframe_before(stated)):
            return
        self.seek(last[0])
        end, last_byte = 0.0, 0
        for packet in self.packets(all_streams=True):
            last_byte = max(last_byte, (packet.pos or 0) + packet.size)
            if (time := self.time(packet)) is not None:
                end = max(end, time + float((packet.duration or 0) * (packet.time_base or 0)))
        if end >= stated - max(0.5, min(0.01 * stated, 5)):
            return
        if not (self.container.format.name.startswith("matroska") and self._is_whole(last_byte)):
            raise self.refusal(
                f"it is cut off before its {stated:.0f} s; get a whole copy, or remux it if it is one"
            )

    def lacks_its_end(self) -> bool:
        """Whether the file is shorter than its headers say, however few seconds that costs."""
        name = self.container.format.name
        if name.startswith("matroska"):
            return (self._segment_size() or 0) > self.size
        indexes = (each.index_entries for each in self.container.streams if name.startswith("mov"))
        return any(each[-1].pos + each[-1].size > self.size for each in indexes if len(each))

    def first_hole(self) -> float | None:
        """The time after which a Matroska file lacks both bytes and pictures. FFmpeg skips on there."""
        last_byte, skipped, shown_until = None, 0, None
        is_matroska = self.container.format.name.startswith("matroska")
        for packet in self.packets(all_streams=True) if is_matroska else ():
            position, time = packet.pos or 0, self.time(packet)
            skipped = max(skipped, position - (last_byte or position))
            # The packets of one laced block all have that block's position.
            size = packet.size + sum(each.data_size for each in packet.iter_sidedata())
            last_byte = max(position, last_byte or 0) + size
            if packet.stream.index != self.stream.index or time is None:
                continue
            is_late = shown_until is not None and time > shown_until + 2 * self.tick
            if is_late and skipped > _LEAST_HOLE:
                return shown_until
            end = time + (packet.duration or 0) * self.tick
            shown_until, skipped = max(end, shown_until or end), 0
        return None

    def _is_whole(self, last_byte: int) -> bool:
        """A Matroska file states its size, which tells a wrong duration from a lost end."""
        stated = self._segment_size()
        # A download may take its full size at once, and fill it later.
        return stated is not None and stated < self.size and last_byte > 0.9 * self.size

    def _segment_size(self) -> int | None:
        field = start_of(self._source).partition(_MATROSKA_SEGMENT)[2] or b"\xff"
        # Its first set bit marks its width, and all ones "unknown".
        width = 9 - field[0].bit_length()
        marker = 1 << 7 * width
        stated = int.from_bytes(field[:width]) - marker
        return None if stated == marker - 1 else stated

    def _open(self) -> InputContainer:
        source = self._source
        try:
            file = io.BytesIO(source) if isinstance(source, bytes) else f"file:{source.absolute()}"
            return av.open(file, "r", container_options=_OPTIONS, metadata_errors="replace")
        except av.FFmpegError as error:
            if error.errno in (errno.ENOENT, errno.EACCES, errno.ELOOP):
                raise self.refusal(f"{error.strerror}; check the path") from None
            raise self.refusal(
                "it is damaged, cut off or not a video file; give a whole MP4, MKV, MOV or the like",
            ) from None

    def _largest(self) -> av.VideoStream:
        streams = self.container.streams
        moving = [s for s in streams.video if not is_cover(s)]
        if not moving:
            holds = "only sound" if streams.audio else "no pictures"
            raise self.refusal(f"it holds {holds}; give a video")
        if not (known := [stream for stream in moving if stream.codec_context is not None]):
            raise self.refusal("FFmpeg has no decoder for its pictures; convert it to H.264")
        largest = max(known, key=lambda stream: stream.width * stream.height)
        if largest.width * largest.height > MAX_PIXELS:
            raise self.refusal(
                f"its frames have more than {MAX_PIXELS // 10**6} megapixels; give a smaller copy",
            )
        largest.codec_context.options = {"max_pixels": str(MAX_PIXELS)}  # Later ones may grow.
        return largest
