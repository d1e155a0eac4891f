"""Under caps, each reader refuses what is past its limit, and takes ten times the usual size."""

import gzip
import json
import os
import shutil
import struct
import subprocess
import sys
import zlib
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import openpyxl
import pytest
from PIL import Image

from gaussmarker._common.images import encode_image
from tests.support import GOLDEN, key_number

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the caps")

ANSWERS = "work,model,frame_type,input,scene,shot,answer\n"
# Each thread's stack counts against the cap, and so do the arenas that Arrow reserves.
FRUGAL = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "ARROW_DEFAULT_MEMORY_POOL": "system",
}


def text(*parts):
    """Each part is a string and how often it comes."""
    return lambda path: path.write_text("".join(part * count for part, count in parts))


def lines(header, line, count):
    return lambda path: path.write_text(header + "".join(map(line.format, range(count))))


def sparse(path):
    with path.open("wb") as file:
        file.truncate(8 << 30)


def endless_result(path):
    sparse(path)
    with path.open("r+b") as file:
        file.write(b'{"format": "gaussmarker-scan", "version": 1}\n')


def packed(path):
    path.write_bytes(gzip.compress(b"a" * 2**22) * 2**10)


def workbook(stray_cell):
    def make(path):
        book = openpyxl.Workbook()
        book.active["A1"], book.active[stray_cell] = "title", "x"
        book.save(path)

    return make


def claimed_png(side):
    def make(path):
        data = encode_image(Image.new("RGB", (1, 1)))
        header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
        path.write_bytes(data[:12] + header + zlib.crc32(header).to_bytes(4) + data[33:])

    return make


def noise(seed, size):
    levels = np.random.default_rng(seed).integers(0, 256, (12, 20, 3), np.uint8)
    return Image.fromarray(levels).resize(size, Image.Resampling.NEAREST)


def video(size, frames, seconds_each):
    def make(path):
        with av.open(str(path), "w", format="matroska") as out:
            stream = out.add_stream("mjpeg", Fraction(1, seconds_each))
            (stream.width, stream.height), stream.pix_fmt = size, "yuvj420p"
            for number in range(frames):
                packet = av.Packet(encode_image(noise(number, size), "JPEG"))
                packet.stream, packet.time_base = stream, Fraction(seconds_each)
                packet.pts = packet.dts = number
                packet.duration, packet.is_keyframe = 1, True
                out.mux(packet)

    return make


def stills(count, save):
    def make(path):
        path.mkdir()
        for number in range(count):
            save(path / f"still{number}.bmp", number)

    return make


def listed_stills(path):
    path.mkdir()
    lines("file,scene\n", "{}.png,1\n", 10_001)(path / "frames.csv")


def run(*, times=1, spoilt=None):
    def make(path):
        shutil.copytree(GOLDEN / "run-1", path)
        fields = json.loads((path / "run.json").read_bytes())
        frames = [each | {"shot": n + 1} for n in range(times) for each in fields["frames"]]
        (path / "run.json").write_text(json.dumps(fields | {"frames": frames}))
        (path / "queries.jsonl").write_bytes((path / "queries.jsonl").read_bytes() * times)
        if spoilt:
            (path / spoilt).write_text("[" * 10**6 + "\n")

    return make


# The reader, what makes its input, and the words of the refusal.
PAST = {
    "an image just past": ("image", claimed_png(13_000), "160 megapixels"),
    "an image far past": ("image", claimed_png(60_000), "160 megapixels"),
    "a huge file as an image": ("image", sparse, "not an image"),
    "a key": ("key", sparse, "1 MiB"),
    "a prompts file": ("prompts", text(("a fox\n", 1_700_000)), "10,000,000 characters"),
    "a prompt": ("prompts", text(("a", 10_001)), "10,000 characters"),
    "a listed path": ("list", text(("a", 10**7)), "65,536 bytes"),
    "a line of results": ("results", endless_result, "Line 2"),
    "a trust file": ("trust", sparse, "too large"),
    "a table's bytes": ("answers", sparse, "256 MiB"),
    "a table's bytes, unpacked": ("answers", packed, "256 MiB"),
    "a table's rows": ("works", text(("title\n", 1), ("a\n", 20_000_000)), "2,500,000 rows"),
    "a table's columns": ("works", text(("title", 1), (",a", 10**6)), "16,384 columns"),
    "a table's cells": ("works", text(("title\n", 1), (",", 30_000_000)), "25,000,000 cells"),
    "a stray cell": ("works", workbook("Z1000000"), "25,000,000 cells"),
    "a stray cell in the far corner": ("works", workbook("XFD1048576"), "25,000,000 cells"),
    "a work's title": ("works", text(("title\n", 1), ("a ", 10**6)), "10,000 characters"),
    "a folder of stills": ("stills", stills(10_001, lambda path, _: path.touch()), "10,000 frames"),
    "a table of frames": ("stills", listed_stills, "10,000 frames"),
    "a video's frames": ("video", video((8192, 5000), 1, 1), "40 megapixels"),
    "a manifest's nesting": ("run", run(spoilt="run.json"), "run.json is damaged"),
    "a log's nesting": ("run", run(spoilt="queries.jsonl"), "queries.jsonl is damaged"),
}
# The reader, what makes its input, and what must be read.
WITHIN = {
    "120 megapixels": (
        "image",
        lambda path: Image.new("RGB", (12_000, 10_000)).save(path, "JPEG"),
        [12_000, 10_000],
    ),
    "an indented key": (
        "key",
        text((" ", 50_000), (key_number(1).to_bytes().decode(), 1)),
        "pilot",
    ),
    "50,000 prompts": ("prompts", lines("", "a red fox in snow, " * 5 + "{}\n", 50_000), 50_000),
    "500,000 paths": ("list", lines("", "archive/{}.jpg\n", 500_000), 500_000),
    "10,000 works": ("works", lines("title,year\n", "Film {},2001\n", 10_000), 10_000),
    "560,000 answers": ("answers", lines(ANSWERS, "up,m,main,image,{},1,Up\n", 560_000), 560_000),
    "1,500 stills": ("stills", stills(1500, lambda path, n: noise(n, (40, 24)).save(path)), 1500),
    "20 hours of video": ("video", video((80, 48), 120, 600), True),
    "20 megapixels a frame": ("video", video((6000, 3376), 2, 1), True),
    "a run of 15,000 frames": ("run", run(times=1500), 15_000),
    "long reasoning": (
        "reply",
        text(("<think>", 1), ("Or not? ", 10**5), ("</think>Heat", 1)),
        True,
    ),
    # Too long to name anything, which must be seen before any rule is tried on it.
    "a reply that loops": ("reply", text(('{"title": "Heat"', 1), (',a:"b', 10**5)), False),
}


def read_under_caps(folder):
    jobs = []
    for number, (name, (reader, make, _)) in enumerate((PAST | WITHIN).items()):
        make(folder / str(number))
        jobs.append((name, reader, str(folder / str(number))))
    script = [sys.executable, Path(__file__).with_name("capped.py")]
    done = subprocess.run(
        script, input=json.dumps(jobs), capture_output=True, text=True, env=os.environ | FRUGAL
    )
    shutil.rmtree(folder)
    found = dict(map(json.loads, done.stdout.splitlines()))
    assert done.returncode == 0, f"It died at {jobs[len(found) % len(jobs)][0]}: {done.stderr}"
    return found


def test_input_past_a_limit_is_refused_by_name_and_ten_times_the_usual_is_read(tmp_path):
    """One test, so that parallel workers do not each make the files."""
    outcomes = read_under_caps(tmp_path)
    for name, (*_, words) in PAST.items():
        assert str(outcomes[name]).startswith("refused: "), name
        assert words in outcomes[name], name
    assert {name: outcomes[name] for name in WITHIN} == {n: each[2] for n, each in WITHIN.items()}
