"""Clips whose frames are pictures: an animation's file, and what a video pipeline returns."""

import hashlib
import math
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from PIL import AvifImagePlugin, GifImagePlugin, Image, PngImagePlugin, WebPImagePlugin

from gaussmarker._common import files
from gaussmarker._common.decoding import PictureFile, causes_named
from gaussmarker._common.media import media_type
from gaussmarker._common.pictures import Page, Picture, in_depth, joined
from gaussmarker._common.video.clip import FULL_SIZE, Clip, Frame, refuse_if_too_long
from gaussmarker._common.video.stream import MAX_PIXELS
from gaussmarker.errors import ImageError, UserError

# Over all its frames, since the writers of animations hold them all.
MAX_ANIMATION_PIXELS = 400_000_000
# Browsers show a frame of the first many milliseconds, or fewer, for the second.
LEAST_DELAY, USUAL_DELAY = 10, 100
READERS: dict[str, Any] = {
    "image/webp": WebPImagePlugin.WebPImageFile,
    "image/gif": GifImagePlugin.GifImageFile,
    "image/png": PngImagePlugin.PngImageFile,
    "image/avif": AvifImagePlugin.AvifImageFile,
}


class Paged(Clip):
    """A clip whose frames are stored as pages.

    Attributes:
        delays: The milliseconds that are stated for each frame.
        plays: How often it is played, where 0 is for ever.
    """

    delays: list[float]
    plays = 0

    def view(self, frame: Frame, side: int = FULL_SIZE) -> Image.Image:
        page: Page = frame.stored
        view = joined(page.strips(), page.size)
        if page.has_alpha and page.values[..., -1].min() == 255:
            view = view.convert("RGB")
        view.thumbnail((side, side))
        return view

    def picture(self, frame: Frame) -> Picture:
        return Picture([frame.stored])


class Animation(Paged):
    """An animated WebP, GIF, PNG or AVIF file."""

    def __init__(self, source: files.Content) -> None:
        self.source, self.kind = source, media_type(source)
        self._still = PictureFile(source).decode()
        self.size = self._still.pages[0].size
        self.delays = [image.info.get("duration") or 0 for image in self._images()]
        self.seconds, self.count = sum(map(_seconds_of, self.delays)), len(self.delays)
        refuse_if_too_long(self.seconds, self.count)

    def _images(self) -> Iterator[Image.Image]:
        with files.opened(self.source) as file, READERS[self.kind](file) as image:
            count, pixels = image.n_frames, image.width * image.height
            if pixels > MAX_PIXELS or count * max(pixels, 128**2) > MAX_ANIMATION_PIXELS:
                most = f"{MAX_PIXELS // 10**6} megapixels each, or {MAX_ANIMATION_PIXELS // 10**6}"
                raise ImageError(f"its frames have over {most} in all; shrink or split it")
            self.plays = image.info.get("loop", 1)
            if self.kind == "image/gif" and image.info.get("loop"):
                self.plays += 1  # A GIF counts its repeats.
            # A PNG may hold a picture for viewers that cannot play it, which is no frame.
            for index in range(bool(image.info.get("default_image")), count):
                image.seek(index)
                image.load()
                yield image

    def frames(self, start: float = 0, *, sparse: bool = False) -> Generator[Frame, None, None]:
        time, like = 0.0, self._still.pages[0]
        mode = "RGBA" if like.has_alpha or self.kind == "image/gif" else "RGB"
        profile = like.profile if like.mode == "RGB" else None
        with causes_named(self.name):
            for image, delay in zip(self._images(), self.delays, strict=True):
                values = np.asarray(image.convert(mode))
                page = Page(values, "RGB", mode == "RGBA", profile, like.orientation)
                yield Frame(time, time + _seconds_of(delay), page)
                time += _seconds_of(delay)

    def picture(self, frame: Frame) -> Picture:
        return replace(self._still, pages=[frame.stored])


def _seconds_of(delay: float) -> float:
    return (delay if delay > LEAST_DELAY else USUAL_DELAY) / 1000


class Rendered(Paged):
    """One video of a pipeline's `frames`: PIL images, an array (F, H, W, 3) or a tensor (F, 3, H, W)."""

    def __init__(self, frames: Sequence[Any], fps: float | None) -> None:
        if fps is None or not (math.isfinite(fps) and 0.1 <= fps <= 240):
            raise UserError("Frames do not say how fast they play; give an fps from 0.1 to 240.")
        if not len(frames):
            raise ImageError("it has no frames; leave it out")
        self._frames, self.fps = frames, fps
        self.delays, self.seconds = [1000 / fps] * len(frames), len(frames) / fps
        self.size, self.count = _page_of(frames[0]).size, len(frames)
        refuse_if_too_long(self.seconds, self.count)

    @cached_property
    def sha256(self) -> str:
        digest = hashlib.sha256(f"{self.size} at {float(self.fps)}:".encode())
        for frame in self.frames():
            digest.update(frame.stored.values.tobytes())
        return digest.hexdigest()

    def frames(self, start: float = 0, *, sparse: bool = False) -> Generator[Frame, None, None]:
        for index, page in enumerate(map(_page_of, self._frames)):
            if page.size != self.size:
                raise ImageError(f"its frames are of {self.size} and {page.size}; give one size")
            yield Frame(index / self.fps, (index + 1) / self.fps, page)


def _page_of(frame: Any) -> Page:
    if isinstance(frame, Image.Image):
        frame = np.asarray(frame.convert("RGBA" if frame.has_transparency_data else "RGB"))
    elif hasattr(frame, "movedim"):
        frame = frame.detach().cpu().movedim(0, -1)
        frame = (frame.float() if frame.is_floating_point() else frame).numpy()
    is_picture = isinstance(frame, np.ndarray) and frame.shape[2:] in ((3,), (4,))
    if not (is_picture and (frame.dtype == np.uint8 or -0.1 < frame.min() <= frame.max() < 1.1)):
        raise ImageError(
            "its frames are not pictures; give PIL images, or RGB values in 8 bits or from 0 to 1"
        )
    return Page(in_depth(frame, np.uint8), "RGB", frame.shape[2] == 4)
