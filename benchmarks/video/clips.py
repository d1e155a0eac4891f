"""The clips that the benchmarks of video share, their marked copies, and encoding."""

import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import takewhile
from pathlib import Path

import av
from PIL import Image

from benchmarks.real_pictures.marking import KEYS
from gaussmarker import Key, Ledger, Marker, MarkWarning, SavedImage, mark_files
from gaussmarker._common import system
from gaussmarker._common.video.opening import is_clip, open_clip

SECONDS, SIDE = 3, 1280
QUICK = {
    "libx264": {"preset": "faster"},
    "libx264rgb": {"preset": "faster"},
    "libx265": {"preset": "veryfast", "x265-params": "log-level=error"},
    "libvpx-vp9": {"cpu-used": "5"},
}


def encode(
    path: Path,
    pictures: Iterable[Image.Image],
    fps: float,
    codec: str = "libx264",
    crf: int | None = 14,
    **options: str,
) -> Path:
    """With no `crf`, the encoder chooses. A side is made even by scaling."""
    options = QUICK[codec] | options | ({} if crf is None else {"crf": str(crf)})
    with av.open(str(path), "w") as out:
        stream = out.add_stream(codec, Fraction(fps).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt = "rgb24" if codec == "libx264rgb" else "yuv420p"
        for index, picture in enumerate(pictures):
            if index == 0:
                stream.width, stream.height = (side // 2 * 2 for side in picture.size)
            frame = av.VideoFrame.from_image(picture)  # type: ignore[no-untyped-call]
            if stream.pix_fmt != "rgb24":
                frame = frame.reformat(format="yuv420p", dst_colorspace="ITU709")
                stream.codec_context.colorspace = frame.colorspace
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    return path


def pictures_in(path: Path) -> tuple[list[Image.Image], float]:
    """Those of its first seconds, and how many there are in a second."""
    clip = open_clip(path)
    frames = list(takewhile(lambda frame: frame.start < SECONDS, clip.frames()))
    fps = round((len(frames) - 1) / frames[-1].start)
    return [clip.view(each, SIDE).convert("RGB") for each in frames], fps


@dataclass(frozen=True)
class Marked:
    kind: str
    source: Path
    saved: SavedImage
    key: Key

    @cached_property
    def pictures(self) -> tuple[list[Image.Image], float]:
        return pictures_in(self.saved.path)


def marked(generated: Path, filmed: Path, out: Path) -> Iterator[Marked]:
    """Each is cut to three seconds of up to 720p, saved as H.264 at CRF 14, and marked. OUT is kept."""
    system.reuse_freed_memory()
    warnings.simplefilter("ignore", MarkWarning)
    out.mkdir(parents=True, exist_ok=True)
    with Ledger(out / "ledger.db", create=True) as ledger:
        for kind, folder in ("generated", generated), ("filmed", filmed):
            for index, path in enumerate(filter(is_clip, sorted(folder.iterdir()))):
                source, key = out / f"{path.stem}.mp4", KEYS[index % len(KEYS)]
                if not source.exists():
                    encode(source, *pictures_in(path))
                [saved] = mark_files(Marker(None, key, ledger=ledger), [source], out / "marked")
                assert isinstance(saved, SavedImage), saved
                yield Marked(kind, source, saved, key)
