"""Other programs, which write the files that are marked and read their copies back."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest


def _run(program, package, *arguments):
    if not program:
        pytest.skip(f"{package} is not installed")
    return subprocess.run([program, *map(str, arguments)], check=True, capture_output=True).stdout


def convert(*arguments):
    """ImageMagick's. Other programs have that name too, so it is taken from beside `identify`."""
    identify = shutil.which("identify")
    return _run(identify and Path(identify).with_name("convert"), "ImageMagick", *arguments)


def identify(path):
    """For each page: its format, size, depth, channels, compression and orientation."""
    facts = "%m %wx%h %z %[channels] %C %[orientation]\n"
    return (
        convert(path, "-format", facts, "info:")
        .decode()
        .replace("TopLeft", "Undefined")
        .splitlines()
    )


def stored_values(path):
    """Of all pages, from 0 to 255, as ImageMagick decodes them."""
    is_for_print = "cmyk" in identify(path)[0]
    raw = convert(path, "-depth", 16, "-endian", "LSB", "cmyk:-" if is_for_print else "rgba:-")
    return np.frombuffer(raw, "<u2").reshape(-1, 4) / 257


def exiftool(*arguments):
    return _run(shutil.which("exiftool"), "exiftool", "-q", *arguments)


def write_tags(path, *tags):
    exiftool("-overwrite_original", "-m", *tags, path)


def tags_of(*paths):
    """Of each file, by group and name."""
    return json.loads(exiftool("-json", "-a", "-G0", "--File:all", "--Composite:all", *paths))
