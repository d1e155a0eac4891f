"""What marking a video costs: what is seen, its size, time and memory.

    python -m benchmarks.video.cost GENERATED FILMED OUT

The change itself is measured in each clip's first frames, marked into a file that loses nothing.
Its step is the root mean square of its difference between two frames, averaged over 4×4 pixels so
that rounding does not count. It needs `butteraugli_main`, from Debian's libjxl-devtools.
"""

import sys
import time
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from benchmarks.processes import costs, started
from benchmarks.real_pictures.visibility import butteraugli
from benchmarks.video import clips
from gaussmarker import Marker
from gaussmarker._common import terminal
from gaussmarker._common.video.footage import Footage
from gaussmarker._common.video.opening import open_clip
from gaussmarker.issuing.video.codecs import rate_factor

FRAMES, COMPARED = 10, (0, 3, 9)
SMALL, SMALL_FPS = (192, 144), 4


def of_the_change(each: clips.Marked) -> tuple[list[float], float, float]:
    """Its 3-norms, its own size, and its largest step, in levels."""
    pictures, fps = clips.pictures_in(each.source)
    [made] = Marker(None, each.key).mark([pictures[:FRAMES]], fps=fps, format="webp")
    clip = open_clip(made.file)
    marked = [clip.view(frame) for frame in clip.frames()]
    changes = np.array(marked, np.float32) - np.array(pictures[:FRAMES])
    coarse = np.array([[Image.fromarray(x[..., i]).reduce(4) for i in range(3)] for x in changes])
    steps = np.sqrt(np.square(np.diff(coarse, axis=0)).mean((1, 2, 3)))
    norms = [butteraugli(pictures[index], marked[index]) for index in COMPARED]
    return norms, float(np.sqrt(np.square(coarse).mean())), float(steps.max())


def reencoded(source: Path, path: Path) -> Path:
    """With the settings that marking starts from."""
    video = Footage(source)
    factor = rate_factor(None, video.bits_per_frame / np.prod(video.size))
    with av.open(str(source)) as file, av.open(str(path), "w") as out:
        stream = out.add_stream(
            "libx264", video.header.stream.average_rate, {"crf": str(round(factor))}
        )
        (stream.width, stream.height), stream.thread_type = video.size, "AUTO"
        stream.codec_context.colorspace = video.first.stored.colorspace
        for frame in file.decode(video=0):
            frame.pict_type = av.video.frame.PictureType.NONE
            out.mux(stream.encode(frame))
        out.mux(stream.encode())
    return path


def of_the_file(each: clips.Marked, out: Path) -> list[str]:
    start = time.process_time()
    plain = reencoded(each.source, out / "plain.mp4")
    middle = time.process_time()
    Marker(None, each.key).mark([each.source])
    ratio = (time.process_time() - middle) / (middle - start)
    source, *copies = (
        clips.pictures_in(x)[0][COMPARED[-1]] for x in (each.source, each.saved.path, plain)
    )
    return [f"{x:.2f}" for x in (*(butteraugli(source, x) for x in copies), ratio)]


def peak_megabytes(*arguments: object) -> int:
    with started("gaussmarker", *arguments) as process:
        return round(costs([process], {"command": process})["command, MB"])


def memory(each: clips.Marked, out: Path) -> None:
    """Of the real commands, on a small video, since a long one at 720p takes an hour."""
    pictures = [x.resize(SMALL) for x in clips.pictures_in(each.source)[0]]
    if not (out / "own.key").exists():
        each.key.save(out / "own.key")
    for minutes in 1, 10:
        frames = islice(cycle(pictures + pictures[::-1]), 60 * minutes * SMALL_FPS)
        path = clips.encode(out / f"{minutes}-minutes.mp4", frames, SMALL_FPS)
        given = "--key", out / "own.key", "--ledger", out / "ledger.db"
        (out / "long" / path.name).unlink(missing_ok=True)
        marking = peak_megabytes("mark", path, *given, "--out", out / "long", "--quality", 100)
        verifying = peak_megabytes("verify", out / "long" / path.name, *given)
        print(f"{minutes} minutes: {marking} MB to mark, and {verifying} MB to verify.")


def main(generated: Path, filmed: Path, out: Path) -> None:
    made, table, all_norms = list(clips.marked(generated, filmed, out)), [], []
    for each in made:
        norms, size, step = of_the_change(each)
        growth = each.saved.path.stat().st_size / each.source.stat().st_size
        figures = max(norms), size, step, each.saved.psnr or 0, growth
        table.append(
            [each.source.stem, *(f"{x:.2f}" for x in figures), str(bool(each.saved.problem))]
        )
        is_720p = open_clip(each.source).size.width == clips.SIDE
        table[-1] += of_the_file(each, out) if is_720p else ["", "", ""]
        all_norms += norms
    names = (
        "Clip",
        "3-norm",
        "Levels",
        "Step",
        "PSNR",
        "Size",
        "Faint",
        "File's",
        "Unmarked",
        "Time",
    )
    terminal.print_table(list(names), table)
    print(f"The change's 3-norm is {np.median(all_norms):.2f}, and at most {max(all_norms):.2f}.")
    memory(made[0], out)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
