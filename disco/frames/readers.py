"""Two ways to a video's frames at rising times: by seeking, and straight through."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain

import av
from av.video.frame import PictureType

from disco.frames.timeline import GAP, Timeline
from gaussmarker._common.video.stream import INSTANT, Packet, PictureStream

Shown = tuple[float, av.VideoFrame]


class Astray(Exception):
    """A short cut gave a frame from another time, or one that needs the frames before it."""


class Reader:
    def __init__(self, pictures: PictureStream, timeline: Timeline) -> None:
        self._pictures, self._timeline = pictures, timeline
        self._frames: Iterator[Shown] = iter(())
        self._shown: Shown | None = None

    def at(self, time: float, slack: float) -> Shown | None:
        """The first frame from `time - slack` on, or None at a damaged spot."""
        raise NotImplementedError

    def _decode(self, packet: "Packet | None") -> Iterator[Shown]:
        """None drains the decoder."""
        stream = self._pictures.stream
        for frame in stream.decode(packet):
            frame.time_base = stream.time_base or frame.time_base
            if (time := self._pictures.time(frame)) is not None:
                yield time, frame

    def _reach(self, time: float) -> bool:
        """Decode on. It is false if the frames end long before `time`."""
        while self._shown is None or self._shown[0] < time - INSTANT:
            if (following := next(self._frames, None)) is None:
                return self._shown is not None and time - self._shown[0] <= GAP
            self._shown = following
        return True

    def _check_start(self, keyframe: float) -> None:
        """Some files call frames keyframes that are none. Those decode as grey, or not at all."""
        if not self._reach(keyframe) or self._shown is None:
            raise Astray
        time, frame = self._shown
        if time > keyframe + 1 or not (frame.key_frame or frame.pict_type == PictureType.I):
            raise Astray

    def _sound(self) -> Shown | None:
        return None if self._shown is None or self._shown[1].is_corrupt else self._shown


class SeekingReader(Reader):
    """`scout` finds keyframes without decoding, and without losing the reader's place."""

    def __init__(self, pictures: PictureStream, timeline: Timeline, scout: PictureStream) -> None:
        super().__init__(pictures, timeline)
        self._scout = scout

    def at(self, time: float, slack: float) -> Shown | None:
        found = self._scout.keyframe_before(time)
        if found is None or found[1] > time + GAP:
            raise Astray
        offset, keyframe = found
        try:
            if self._shown is None or keyframe > self._shown[0]:
                self._frames, self._shown = self._from(offset), None
                self._check_start(keyframe)
            if not self._reach(time - slack):
                raise Astray
        except av.FFmpegError:
            self._shown = None
        return self._sound()

    def _from(self, offset: float) -> Iterator[Shown]:
        for packet in chain(self._pictures.packets_after(offset), [None]):
            yield from self._decode(packet)


class StraightReader(Reader):
    """Reads every packet from the first, and decodes all unless the timeline lets it skip."""

    def __init__(self, pictures: PictureStream, timeline: Timeline) -> None:
        super().__init__(pictures, timeline)
        self._frames = self._all()
        self._next_packet = self._resume_at = 0

    def at(self, time: float, slack: float) -> Shown | None:
        keyframes = self._timeline.keyframes if self._timeline.skips else []
        before = bisect_right(keyframes, time + INSTANT, key=lambda keyframe: keyframe[0])
        if before and keyframes[before - 1][1] > self._next_packet:
            keyframe, self._resume_at = keyframes[before - 1]
            self._check_start(keyframe)
        if not self._reach(time - slack) or self._shown is None:
            return None
        return self._sound() if self._shown[0] <= time + self._timeline.longest_wait else None

    def _all(self) -> Iterator[Shown]:
        for packet in chain(self._wanted(self._pictures.packets()), [None]):
            try:
                yield from self._decode(packet)
            except av.FFmpegError:
                continue

    def _wanted(self, packets: Iterable[Packet]) -> Iterator[Packet]:
        """Those not skipped, on the timeline's clock."""
        shifts = {j.packet: round(j.shift / self._pictures.tick) for j in self._timeline.jumps}
        shift = 0
        for number, packet in enumerate(packets):
            shift = shifts.get(number, shift)
            if number < self._resume_at:
                continue
            if number > self._next_packet:
                self._pictures.stream.codec_context.flush_buffers()
            self._next_packet = number + 1
            packet.pts, packet.dts = (
                t if t is None else t + shift for t in (packet.pts, packet.dts)
            )
            yield packet
