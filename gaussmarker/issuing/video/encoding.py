"""Choose the kind of file that a clip is handed out as, and refuse what it could not keep."""

from pathlib import Path
from typing import NamedTuple

from gaussmarker._common.pictures import Picture
from gaussmarker._common.video.animations import Paged, Rendered
from gaussmarker._common.video.clip import Clip
from gaussmarker._common.video.footage import Footage
from gaussmarker._common.video.opening import open_clip
from gaussmarker.errors import ImageError
from gaussmarker.issuing.encoding import Encoder
from gaussmarker.issuing.formats import FORMATS, Format, chosen_format
from gaussmarker.issuing.metadata import Metadata
from gaussmarker.issuing.video import animating, codecs, keeping, muxing

ANIMATED = "webp", "png", "gif"
# A change may be raised by this much. So many steps of the rate factor each double a video's size.
STRONGER, FINER = 1.35, 6
STURDY_SIDE = 240
FRAGILE = f"With a side under {STURDY_SIDE} pixels, its mark may not survive another encoding."


class Attempt(NamedTuple):
    strength: float
    factor: float


def _format_for(clip: Clip, picture: Picture, name: str) -> Format:
    chosen = chosen_format(name)
    own = next(
        (each for each in FORMATS.values() if (clip.kind or "video/mp4") in each.kinds), None
    )
    if isinstance(clip, Footage):
        if own is None:
            raise ImageError("AVI is read but not written; convert it to MP4")
        if chosen:
            raise ImageError(f"a {chosen.name} file cannot hold a video; choose the format same")
        return own
    format = chosen or own
    assert format
    if format.name not in (*ANIMATED, "mp4"):
        raise ImageError(f"an animation is not written as {format.name}; choose webp or png")
    if picture.bits > 8:
        raise ImageError(f"its {picture.bits}-bit values cannot be kept; save it with 8 bits")
    if format.name == "mp4" and picture.pages[0].has_alpha:
        raise ImageError("an mp4 file cannot hold its transparency; choose webp or png")
    return format


class ClipEncoder:
    """The file that one clip becomes. `picture` is one of its frames."""

    def __init__(
        self, clip: Clip, picture: Picture, metadata: Metadata, format: str, quality: int | None
    ) -> None:
        self.clip, self._metadata, self._quality = clip, metadata, quality
        self.format, self.notes = _format_for(clip, picture, format), list(metadata.notes)
        if min(clip.size) < STURDY_SIDE:
            self.notes.append(FRAGILE)
        if isinstance(clip, Footage):
            keeping.refuse_what_would_be_lost(clip)
            self.notes += keeping.losses(clip)
        elif self.format.name in ANIMATED:
            name = self.format.name
            self._still = Encoder(picture, metadata, "png" if name == "gif" else name, quality)

    def attempts(self, strength: float) -> list[Attempt]:
        """What to try in turn. A finer encoding comes before a stronger change, since it is not seen."""
        clip, bits, can_be_finer = self.clip, 0.0, self.format.name not in ANIMATED
        if isinstance(clip, Footage):
            bits = clip.bits_per_frame / (clip.first.stored.width * clip.first.stored.height)
            can_be_finer = bool(codecs.ENCODINGS[clip.codec].factor_options)
        factor = codecs.rate_factor(self._quality, bits)
        step = FINER if can_be_finer and not self._quality else 0
        tries = [(strength, factor), (strength, factor - step)]
        if strength < STRONGER:
            tries.append((STRONGER * strength, factor - 1.5 * step))
        return [Attempt(*each) for each in dict.fromkeys(tries)]

    def write(self, changed: muxing.Changed, path: Path, factor: float) -> Clip:
        """Returns the copy, as it is read back."""
        clip, name = self.clip, self.format.name
        if isinstance(clip, Footage):
            muxing.write_copy(clip, changed, path, name, self._metadata, factor)
            copy = Footage(path)
            keeping.refuse_what_was_lost(clip, copy)
            return copy
        if isinstance(clip, Rendered) and name == "mp4":
            muxing.write_new(clip, changed, path, self._metadata, factor)
        else:
            assert isinstance(clip, Paged)
            path.write_bytes(animating.animation(clip, changed, name, self._still, self._quality))
        return open_clip(path)
