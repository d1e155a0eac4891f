"""A video file, read by seeking. Times are seconds from its start, as a player counts them."""

import errno
import math
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, Self

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition

from gaussmarker.errors import UserError

# Only formats that hold their own media: playlists and scripts name other files and hosts.
# Those for sound are here so that such a file can be called what it is.
_OPTIONS = {
    "protocol_whitelist": "file",
    "format_whitelist": "mov,matroska,avi,mxf,mpegts,mpeg,asf,flv,ogg,dv,nut,ivf,yuv4mpegpipe,"
    "mp3,wav,w64,flac,aac,ac3,eac3,aiff,caf",
}
MAX_PIXELS = 40_000_000  # of a frame; 8K has 35 million
_INSTANT = 1e-4
_SPOT_CHECKS = 8


class Video:
    def __init__(self, path: Path) -> None:
        self.path = path
        with ExitStack() as stack:
            self._reader = stack.enter_context(self._open())
            # The scout finds keyframes without decoding, and without losing the reader's place.
            self._scout = stack.enter_context(self._open())
            self.stream = self._picture_stream()
            self._origin = (self._reader.start_time or 0) / av.time_base
            self._tick = float(self.stream.time_base or 0)
            self.seconds = self._stated_end() or self._last_packet(0)
            self._close = stack.pop_all().close

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._close()

    def refusal(self, cause: str) -> UserError:
        return UserError(f"Cannot read {self.path}: {cause}.")

    def check(self) -> None:
        """Refuse a file that ends before it says it does, or whose keyframes do not decode."""
        end = self._last_packet(self.seconds)
        if end < self.seconds - max(0.5, min(0.01 * self.seconds, 5)):
            raise self.refusal(f"it is cut off before its {self.seconds:.0f} s; get a whole copy")
        times = np.linspace(0, self.seconds, _SPOT_CHECKS, endpoint=False)
        if sum(shown is None for shown in self.frames(times, slack=math.inf)) > 1:
            raise self.refusal("its pictures are damaged or encrypted; get a playable copy")

    def frames(
        self, times: Iterable[float], slack: float = 0
    ) -> Iterator[tuple[float, av.VideoFrame] | None]:
        """For each of the rising `times`, the first frame from then on and its true time.

        A frame up to `slack` earlier will do, which mostly is a keyframe and saves decoding.
        Past the end the last frame repeats. None stands for a damaged spot.
        """
        decoded: Iterator[tuple[float, av.VideoFrame]] = iter(())
        shown = None
        for time in times:
            try:
                offset, keyframe = self._keyframe_before(time)
                if shown is None or keyframe > shown[0]:
                    decoded = self._decode(offset)
                    shown = next(decoded, None)
                while shown and shown[0] < time - slack - _INSTANT:
                    if (following := next(decoded, None)) is None:
                        break
                    shown = following
            except av.FFmpegError:
                shown = None
            yield None if shown is None or shown[1].is_corrupt else shown

    def _open(self) -> InputContainer:
        try:
            url = f"file:{self.path.absolute()}"
            return av.open(url, container_options=_OPTIONS, metadata_errors="replace")
        except av.FFmpegError as error:
            if error.errno in (errno.ENOENT, errno.EACCES, errno.ELOOP):
                raise self.refusal(f"{error.strerror}; check the path") from None
            raise self.refusal(
                "it is damaged, cut off or not a video file; give a whole MP4, MKV, MOV or the like"
            ) from None

    def _picture_stream(self) -> av.VideoStream:
        streams = self._reader.streams
        moving = [s for s in streams.video if not s.disposition & Disposition.attached_pic]
        if not moving:
            holds = "only sound" if streams.audio else "no pictures"
            raise self.refusal(f"it holds {holds}; give a video")
        if not (known := [stream for stream in moving if stream.codec_context is not None]):
            raise self.refusal("FFmpeg has no decoder for its pictures; convert it to H.264")
        largest = max(known, key=lambda stream: stream.width * stream.height)
        if largest.width * largest.height > MAX_PIXELS:
            raise self.refusal(
                f"its frames have more than {MAX_PIXELS // 10**6} megapixels; give a smaller copy"
            )
        largest.codec_context.options = {"max_pixels": str(MAX_PIXELS)}  # Later ones may grow.
        return largest

    def _stated_end(self) -> float:
        stream = self.stream
        # FFmpeg shortens the duration of a cut-off AVI, but not its count of frames.
        ticks = stream.frames if self._reader.format.name == "avi" else stream.duration
        if ticks:
            return ((stream.start_time or 0) + ticks) * self._tick - self._origin
        length = (self._reader.duration or 0) / av.time_base
        # Matroska and FLV give the time at which they end as their duration.
        return length - self._origin if length > self._origin else length

    def _time(self, item: "av.Packet[Any] | av.VideoFrame") -> float | None:
        ticks = item.dts if item.pts is None else item.pts
        if ticks is None or item.time_base is None:
            return None
        return float(ticks * item.time_base) - self._origin

    def _last_packet(self, near: float) -> float:
        """When the data of any stream ends, reading on from about `near`."""
        end = 0.0
        with suppress(av.FFmpegError):
            self._seek(self._scout, self._keyframe_before(near)[0])
            for packet in self._scout.demux():
                if packet.size and (time := self._time(packet)) is not None:
                    end = max(end, time + float((packet.duration or 0) * (packet.time_base or 0)))
        return end

    def _seek(self, container: InputContainer, time: float) -> None:
        stream = container.streams[self.stream.index]
        try:
            container.seek(round((time + self._origin) / self._tick), stream=stream)
        except av.FFmpegError:
            if time > 0:
                raise
            container.seek(stream.start_time or 0, stream=stream, backward=False)

    def _packets(self, container: InputContainer, offset: float) -> Iterator["av.Packet[Any]"]:
        """Packets from the first keyframe after a seek, which may land between two."""
        self._seek(container, offset)
        started = False
        for packet in container.demux(container.streams[self.stream.index]):
            started = started or packet.is_keyframe
            if started:
                yield packet

    def _keyframe_before(self, time: float) -> tuple[float, float]:
        """Where to seek to reach a keyframe no later than `time`, and that keyframe's time."""
        back = 0.0
        while True:
            offset = time - back
            packet = next(self._packets(self._scout, offset), None)
            found = None if packet is None else self._time(packet)
            if found is not None and found <= time + _INSTANT:
                return offset, found
            if offset < -1:
                return offset, 0.0
            back = 2 * back + 1

    def _decode(self, offset: float) -> Iterator[tuple[float, av.VideoFrame]]:
        for packet in self._packets(self._reader, offset):
            for frame in self.stream.decode(packet):
                frame.time_base = self.stream.time_base or frame.time_base
                if (time := self._time(frame)) is not None:
                    yield time, frame
