"""A file's colour space as an ICC profile, however the file names it, and the way from there to sRGB."""

import io
import re
import struct
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from gaussmarker._common.media import png_chunks

# The x and y of white, red, green and blue.
Primaries = tuple[float, ...]
Curve = Callable[[NDArray[np.float64]], NDArray[np.float64]]

_D65, _D50 = (0.3127, 0.329), np.array([0.9642, 1, 0.8249])
SRGB = *_D65, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06
ADOBE_RGB = *_D65, 0.64, 0.33, 0.21, 0.71, 0.15, 0.06
_P3 = 0.68, 0.32, 0.265, 0.69, 0.15, 0.06
_BRADFORD = np.array(
    [[0.8951, 0.2664, -0.1614], [-0.7502, 1.7135, 0.0367], [0.0389, -0.0685, 1.0296]]
)
# The code points of ITU-T H.273, which PNG's cICP and HEIF's nclx use.
_PRIMARIES = {
    9: (*_D65, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, *_P3),
    12: (*_D65, *_P3),
}
_GAMMAS = {4: 2.2, 5: 2.8, 8: 1.0, 17: 2.6}
PQ, HLG = 16, 18
WHITE_NITS = 203  # Of paper in a picture of high dynamic range, by ITU-R BT.2408.


def _srgb_curve(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)


def _pq_curve(levels: NDArray[np.float64]) -> NDArray[np.float64]:
    """SMPTE ST 2084, as an ordinary screen shows it: what is brighter than paper is white."""
    root = levels ** (32 / 2523)
    ratio = (root - 107 / 128).clip(0) / (2413 / 128 - 2392 / 128 * root)
    return (10_000 / WHITE_NITS * ratio ** (8192 / 1305)).clip(0, 1)


def _power(gamma: float) -> Curve:
    return lambda levels: levels**gamma


def _xyz(values: NDArray[np.float64]) -> bytes:
    return b"XYZ \0\0\0\0" + (values * 2**16).round().astype(">i4").tobytes()


def _matrix(primaries: Primaries) -> NDArray[np.float64]:
    """From linear RGB to XYZ under D50."""
    x, y = np.reshape(primaries, (4, 2)).T
    white, colours = np.split(np.stack([x, y, 1 - x - y]), [1], axis=1)
    white = white[:, 0] / white[1]
    scales = np.diag(_BRADFORD @ _D50 / (_BRADFORD @ white))
    return np.linalg.inv(_BRADFORD) @ scales @ _BRADFORD @ colours * np.linalg.solve(colours, white)


def made_profile(primaries: Primaries, curve: Curve = _srgb_curve, grey: bool = False) -> bytes:
    """An ICC display profile of version 2: a tone curve, and for RGB a matrix."""
    table = (curve(np.linspace(0, 1, 1024)) * 65535).round().astype(">u2")
    tone = b"curv\0\0\0\0" + len(table).to_bytes(4) + table.tobytes()
    name = b"As its source was tagged\0"
    tags = {
        b"desc": b"desc\0\0\0\0" + len(name).to_bytes(4) + name + bytes(78),
        b"cprt": b"text\0\0\0\0No copyright\0",
        b"wtpt": _xyz(_D50),
    }
    if grey:
        tags[b"kTRC"] = tone
    else:
        for letter, column in zip((b"r", b"g", b"b"), _matrix(primaries).T, strict=True):
            tags |= {letter + b"XYZ": _xyz(column), letter + b"TRC": tone}
    start, index, body = 132 + 12 * len(tags), len(tags).to_bytes(4), b""
    for tag, content in tags.items():
        index += struct.pack(">4sII", tag, start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    kind = b"mntr" + (b"GRAY" if grey else b"RGB ") + b"XYZ "
    header = struct.pack(
        ">I4xI12s6H4s28x", start + len(body), 0x2100000, kind, 2000, 1, 1, 0, 0, 0, b"acsp"
    )
    return (header + _xyz(_D50)[8:]).ljust(128, b"\0") + index + body


def code_points(data: bytes, kind: str) -> tuple[int, int] | None:
    """The primaries and the transfer curve that a PNG, AVIF or HEIC file names by number."""
    if kind == "image/png":
        content = dict(png_chunks(data)).get(b"cICP", b"")
        return (content[0], content[1]) if len(content) == 4 else None
    if kind in ("image/avif", "image/heic", "image/heif"):
        box = re.search(rb"colrnclx\0(.)\0(.)", data[: data.find(b"mdat")], re.DOTALL)
        return (ord(box[1]), ord(box[2])) if box else None
    return None


def _of_code_points(primaries: int, transfer: int, grey: bool) -> bytes | None:
    if primaries not in _PRIMARIES and transfer not in (*_GAMMAS, PQ):
        return None
    curve: Curve = _pq_curve if transfer == PQ else _srgb_curve
    if transfer in _GAMMAS:
        curve = _power(_GAMMAS[transfer])
    return made_profile(_PRIMARIES.get(primaries, SRGB), curve, grey)


def _of_png_chunks(data: bytes, grey: bool) -> bytes | None:
    chunks = dict(png_chunks(data))
    stated, primaries = int.from_bytes(chunks.get(b"gAMA", b"")[:4]), SRGB
    if b"sRGB" in chunks or not stated:
        return None
    if len(chunks.get(b"cHRM", b"")) == 32:
        primaries = tuple(np.frombuffer(chunks[b"cHRM"], ">u4") / 100_000)
    gamma = 100_000 / stated
    # Many programs write these for a picture that is simply sRGB.
    if abs(gamma - 2.2) < 0.05 and np.allclose(primaries, SRGB, atol=0.002):
        return None
    with suppress(np.linalg.LinAlgError), np.errstate(all="ignore"):
        return made_profile(primaries, _power(gamma), grey)
    return None


def profile_of(
    data: bytes, kind: str, embedded: bytes | None, grey: bool, adobe: bool
) -> bytes | None:
    """The profile that a viewer would use. None is sRGB. `adobe` is whether EXIF names Adobe RGB."""
    numbers = code_points(data, kind)
    if numbers and (kind == "image/png" or not embedded):
        return _of_code_points(*numbers, grey)
    if embedded:
        return embedded
    if kind == "image/png":
        return _of_png_chunks(data, grey)
    if adobe and not grey:
        return made_profile(ADOBE_RGB, _power(563 / 256))
    return None


@lru_cache(maxsize=8)
def _transform(profile: bytes, mode: str) -> ImageCms.ImageCmsTransform | None:
    try:
        return ImageCms.buildTransform(
            io.BytesIO(profile), ImageCms.createProfile("sRGB"), mode, "RGB"
        )
    except ImageCms.PyCMSError:
        return None  # Viewers ignore a profile that is damaged or does not fit the pixels.


def in_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    """An image in L, RGB or CMYK as one in RGB."""
    transform = _transform(profile, image.mode) if profile else None
    if transform:
        return transform.apply(image)
    return image if image.mode == "RGB" else image.convert("RGB")
