"""A video file as a clip."""

import math
from collections.abc import Generator
from dataclasses import replace
from itertools import chain

import av
from PIL import Image

from gaussmarker._common import threads
from gaussmarker._common.decoding import PictureFile, causes_named
from gaussmarker._common.files import Content
from gaussmarker._common.media import media_type
from gaussmarker._common.pictures import Picture
from gaussmarker._common.video.clip import FULL_SIZE, Clip, Frame, refuse_if_too_long
from gaussmarker._common.video.display import Display
from gaussmarker._common.video.stream import PictureStream, is_cover
from gaussmarker.errors import ImageError
from gaussmarker.types import Size


class Footage(Clip):
    """A video. Its length is measured from its packets, since a header may state any.

    Attributes:
        header: Stays open, for what its streams and its container say of themselves.
        bits_per_frame: The mean size of its stored pictures.
        is_steady: Whether they all last about as long.
    """

    def __init__(self, source: Content) -> None:
        self.source, self.kind = source, media_type(source)
        self.header, self._displays = PictureStream(source), dict[int, Display]()
        # A player may show another of them than the one that is read.
        if sum(not is_cover(each) for each in self.header.container.streams.video) > 1:
            raise ImageError("it has several streams of pictures; save each as a file of its own")
        with PictureStream(source) as pictures:
            pictures.refuse_if_cut_off()
        self.codec = self.header.stream.codec_context.codec.canonical_name
        self._measure()
        with PictureStream(source, self.header.origin) as pictures:
            hole = pictures.first_hole()
        if hole is not None:
            raise _damaged(hole)
        self.first = self.at(0)
        self.size = Size(*self.view(self.first).size)

    def _measure(self) -> None:
        first, last, count, stored = math.inf, -math.inf, 0, 0
        shortest, longest = math.inf, 0
        for packet in self.header.packets():
            time = self.header.time(packet)
            if time is not None and not packet.is_discard:
                first = min(first, time)
                count, stored, duration = count + 1, stored + packet.size, packet.duration or 0
                last = max(last, time + duration * self.header.tick)
                shortest, longest = min(shortest, duration), max(longest, duration)
                refuse_if_too_long(last - first, count)
        if not count:
            raise ImageError("it is cut off before its first picture; get a whole copy")
        self.header.origin, self.seconds = first, last - first
        self.is_steady = longest <= 1.1 * shortest
        self.count, self.bits_per_frame = count, 8 * stored / count

    def frames(self, start: float = 0, *, sparse: bool = False) -> Generator[Frame, None, None]:
        with causes_named(self.name), PictureStream(self.source, self.header.origin) as pictures:
            stream, latest, count = pictures.stream, 0.0, 0
            stream.thread_type = "AUTO"
            stream.codec_context.skip_frame = "NONREF" if sparse else "DEFAULT"
            keyframe = pictures.keyframe_before(start) if start else None
            packets = pictures.packets_after(keyframe[0]) if keyframe else pictures.packets()
            try:
                for frame in chain.from_iterable(map(stream.decode, chain(packets, [None]))):
                    if frame.is_corrupt:
                        raise _damaged(latest)
                    frame.time_base = stream.time_base or frame.time_base
                    latest = min(max(latest, pictures.time(frame) or 0), self.seconds)
                    count += 1
                    threads.stop_if_abandoned()
                    refuse_if_too_long(latest, count)
                    end = latest + frame.duration * pictures.tick
                    yield Frame(latest, end, frame, frame.key_frame)
            except av.InvalidDataError:
                raise _damaged(latest) from None
            if not count:
                raise _damaged(latest)

    def display(self, side: int = FULL_SIZE) -> Display:
        """Each side has its own, which takes the display matrix from the first frame."""
        if side not in self._displays:
            self._displays[side] = Display(side)
            self._displays[side].show(self.first.stored, self.header.stream)
        return self._displays[side]

    def view(self, frame: Frame, side: int = FULL_SIZE) -> Image.Image:
        with causes_named(self.name):
            return Image.fromarray(self.display(side).show(frame.stored, self.header.stream))

    def picture(self, frame: Frame) -> Picture:
        tags = dict(self.header.container.metadata)
        blocks = {"xmp": tags.pop("xmp").encode()} if "xmp" in tags else {}
        return replace(PictureFile(self.view(frame)).decode(), blocks=blocks, tags=tags)


def _damaged(time: float) -> ImageError:
    return ImageError(
        f"its pictures are damaged or encrypted after {time:.1f} s; get a playable copy"
    )
