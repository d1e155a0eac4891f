"""Short clips in five-minute edits, what verifying those costs, and false alarms.

    python -m benchmarks.video.spans GENERATED FILMED OUT

Every clip, marked and unmarked, is stretched to 720p and encoded once at CRF 23, and an edit joins
those as packets. It holds each marked clip once, some 27 seconds apart, and is verified with all their
keys.
"""

import sys
import time
from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from benchmarks.video import clips
from gaussmarker import Key, Verifier
from gaussmarker._common.video.opening import open_clip

FPS, SIZE, LENGTH = 24, (1280, 720), 300
EDITS, KEYS = 2, 5


def segment(source: Path, path: Path) -> Path:
    if not path.exists():
        pictures, fps = clips.pictures_in(source)
        times = np.arange(0, len(pictures) / fps - 1e-6, 1 / FPS)
        clips.encode(path, (pictures[int(each * fps)].resize(SIZE) for each in times), FPS, crf=23)
    return path


def joined(segments: Iterable[Path], path: Path) -> Path:
    with av.open(str(path), "w") as out:
        stream, start = None, Fraction(0)
        for each in segments:
            with av.open(str(each)) as file:
                own = file.streams.video[0]
                assert own.time_base
                stream = stream or out.add_stream_from_template(own)
                shift = round(start / own.time_base)
                for packet in file.demux(own):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
                        packet.stream = stream
                        out.mux(packet)
                start += Fraction(own.frames, FPS)
    return path


def cost(path: Path, verifier: Verifier) -> str:
    start = time.process_time()
    with av.open(str(path)) as file:
        sum(1 for _ in file.decode(video=0))
    middle = time.process_time()
    assert not verifier.verify(path).marked
    decoding, verifying = middle - start, time.process_time() - middle
    rate = 8 * path.stat().st_size / LENGTH / 1e6
    return f"{verifying:.1f} s, {verifying / decoding:.2f} times decoding, at {rate:.1f} Mbit/s"


def false_alarms(made: list[clips.Marked], out: Path) -> None:
    """Each verifier holds one key, so that its p-value is that key's."""
    p_values: dict[str, list[float]] = {"moving": [], "still": []}
    for each in made:
        pictures = [x.resize((480, 270)) for x in clips.pictures_in(each.source)[0][::8]]
        for kind, shown in ("moving", pictures), ("still", pictures[:1] * len(pictures)):
            path = clips.encode(out / "unmarked.mp4", shown, 2)
            p_values[kind] += [Verifier(Key.generate()).verify(path).p_value for _ in range(KEYS)]
    for kind, found in p_values.items():
        print(f"The least p-values of {len(found)} {kind} videos: {np.sort(found)[:3].round(3)}")


def main(generated: Path, filmed: Path, out: Path) -> None:
    made, draws = list(clips.marked(generated, filmed, out)), np.random.default_rng(0)
    plain = [segment(x.source, out / f"plain-{x.source.name}") for x in made]
    inserts = [segment(x.saved.path, out / f"insert-{x.source.name}") for x in made]
    seconds = {each: open_clip(each).seconds for each in plain + inserts}
    first, *others = dict.fromkeys(each.key for each in made)
    errors, stray = [], 0
    for _ in range(EDITS):
        parts, spans, now = [], {}, 0.0
        for slot, index in enumerate([*draws.permutation(len(made)), None]):
            due = min(LENGTH, (slot + draws.uniform(0.3, 0.7)) * LENGTH / len(made))
            while now < due:
                parts.append(plain[draws.integers(len(plain))])
                now += seconds[parts[-1]]
            if index is not None:
                parts.append(inserts[index])
                spans[made[index].saved.payload] = now, now + seconds[parts[-1]]
                now += seconds[parts[-1]]
        marks = Verifier(first, other_keys=others).verify(joined(parts, out / "edit.mp4")).marks
        found = {each.payload: each.span for each in marks if each.payload in spans}
        stray += len(marks) - len(found)
        errors += [np.abs(np.subtract(found.get(x) or np.inf, spans[x])).max() for x in spans]
    print(f"Of {len(errors)} clips, {np.isfinite(errors).sum()} gave their payload.")
    print(
        f"{np.less_equal(errors, 1).sum()} spans were right to a second: {np.sort(errors).round(2)}"
    )
    print(f"{stray} further marks were reported.")
    count = round(LENGTH / np.mean([seconds[each] for each in plain]))
    unmarked = joined((plain[index % len(plain)] for index in range(count)), out / "edit.mp4")
    print("Verifying five unmarked minutes:", cost(unmarked, Verifier(first)))
    false_alarms(made, out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
