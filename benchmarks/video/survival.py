"""What a video's mark survives: our own list of edits, and the video list of Meta's Omniseal Bench.

    python -m benchmarks.video.survival GENERATED FILMED OUT [omniseal]

GENERATED and FILMED are folders of clips. A run goes on from what OUT holds. No ledger helps.
Omniseal's edits are those of `video_attacks.yaml` in facebookresearch/omnisealbench at 6b6bd06, done
by this project's own code on each clip's first second. Its edits of frames get every other frame.
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageEnhance

from benchmarks.real_pictures import omniseal
from benchmarks.real_pictures.marking import brightness, median_filter, part
from benchmarks.video import clips
from gaussmarker import Verifier
from gaussmarker._common import edits, terminal
from gaussmarker._common.edits import Edit


class Row(NamedTuple):
    """An edit of each frame, an encoding, and the frames that are kept."""

    edit: Edit = edits.clean()
    codec: str = "libx264"
    crf: int | None = 23
    seconds: float = clips.SECONDS
    step: int = 1


OURS = {
    "H.264, CRF 23": Row(),
    "H.264, CRF 30": Row(crf=30),
    "H.265, CRF 30": Row(codec="libx265", crf=30),
    "VP9, CRF 44": Row(codec="libvpx-vp9", crf=44),
    "half the frame rate": Row(step=2),
    "one second": Row(seconds=1),
    "half the area": Row(part(0.5)),
    "half the size, CRF 30": Row(edits.resize(0.5), crf=30),
}


def enhanced(kind: Callable[[Image.Image], ImageEnhance._Enhance]) -> Callable[[float], Edit]:
    return lambda factor: lambda picture, _: kind(picture).enhance(factor)


def omniseals() -> Iterator[tuple[str, Row]]:
    of_frames: dict[str, tuple[Callable[..., Edit], list[float]]] = {
        "mirror": (lambda _: edits.mirror(), [1]),
        "rotation": (lambda angle: lambda x, _: x.rotate(angle), [10, 90]),
        "resize": (edits.resize, [0.55, 0.71]),
        "crop": (lambda side: part(side**2), [0.55, 0.71]),
        "perspective": (omniseal.perspective, [0.5]),
        "brightness": (brightness, [0.5, 1.5]),
        "contrast": (enhanced(ImageEnhance.Contrast), [0.5, 1.5]),
        "saturation": (enhanced(ImageEnhance.Color), [0.5, 1.5]),
        "hue": (omniseal.hue, [0.25]),
        "grey": (lambda _: edits.grey(), [1]),
        "JPEG": (lambda quality: edits.compress("JPEG", quality), [40]),
        "blur": (omniseal.blur, [9]),
        "median filter": (median_filter, [9]),
    }
    for name, (make, strengths) in of_frames.items():
        for each in strengths:
            yield f"{name} {each}", Row(make(each), "libx264rgb", 0, 1, 2)
    for codec in "libx264", "libx264rgb", "libx265":
        for crf in 23, 30, 40, 50:
            yield f"{codec} {crf}", Row(codec=codec, crf=crf, seconds=1)
    yield "VP9", Row(codec="libvpx-vp9", crf=None, seconds=1)
    for crf in 23, 30, 40, 50:
        yield f"libx264 {crf}, crop and dimming", Row(crf=crf, seconds=1)


def outcome(each: clips.Marked, name: str, row: Row, scratch: Path) -> tuple[bool, bool]:
    """Whether it is found, and with its payload. Every frame gets the same draws."""

    def encoded(pictures: list[Image.Image], row: Row) -> Path:
        edited = (row.edit(x, np.random.default_rng(len(each.source.name))) for x in pictures)
        preset = {"preset": "ultrafast"} if row.crf == 0 else {}
        return clips.encode(scratch, edited, fps / row.step, row.codec, row.crf, **preset)

    pictures, fps = each.pictures
    path = encoded(pictures[: round(row.seconds * fps) : row.step], row)
    if name.endswith("dimming"):
        then = Row(edits.chain(part(0.71**2), brightness(0.5)), "libx264rgb", 0)
        path = encoded(clips.pictures_in(path)[0], then)
    reading = Verifier(each.key).verify(path)
    assert all(mark.payload in (None, each.saved.payload) for mark in reading.marks)
    return reading.marked, reading.payload is not None


def main(generated: Path, filmed: Path, out: Path, which: Path = Path("ours")) -> None:
    rows, log = dict(omniseals()) if which.name == "omniseal" else OURS, out / f"{which.name}.json"
    done = json.loads(log.read_text()) if log.exists() else {}
    for each in clips.marked(generated, filmed, out):
        results = done.setdefault(each.kind, {})
        if each.source.name not in results:
            scratch = out / "edited.mp4"
            results[each.source.name] = [outcome(each, *row, scratch) for row in rows.items()]
            log.write_text(json.dumps(done))
    counts = [np.sum(list(results.values()), 0) for results in done.values()]
    table = [
        [name, *("{}/{}".format(*x[index]) for x in counts)] for index, name in enumerate(rows)
    ]
    terminal.print_table(["Found/payload", *(f"{len(done[x])} {x}" for x in done)], table)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
