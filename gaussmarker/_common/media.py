"""A file's media type, told by its content, and the chunks of a PNG file."""

import re
import zlib
from collections.abc import Iterator

from gaussmarker._common.files import Content, start_of

PDF, UNKNOWN = "application/pdf", "application/octet-stream"

_STARTS = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/webp": rb"RIFF....WEBP",
    "image/tiff": rb"II[*+]\0|MM\0[*+]",
    "image/gif": rb"GIF8[79]a",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/avif": rb"....ftyp(avi[fs]|m[is]f1(....){1,6}avi[fs])",
    "image/heic": rb"....ftyphe[iv][cxms]",
    "image/heif": rb"....ftypm[is]f1",
    "image/jp2": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
    "image/jxl": rb"\0\0\0\x0cJXL |\xff\x0a",
    "image/vnd.adobe.photoshop": rb"8BPS",
    "image/x-canon-cr3": rb"....ftypcrx ",
    PDF: rb"%PDF-",
    "video/quicktime": rb"....(ftypqt  |moov|mdat|wide)",
    "video/mp4": rb"....ftyp",
    "video/webm": rb"\x1a\x45\xdf\xa3.{0,40}\x42\x82[\x84\x85]webm",
    "video/x-matroska": rb"\x1a\x45\xdf\xa3",
    "video/x-msvideo": rb"RIFF....AVI ",
}
PNG_HEADER_BYTES = 33  # The signature and the chunk IHDR.


def media_type(file: Content) -> str:
    data = start_of(file)
    found = (name for name, start in _STARTS.items() if re.match(start, data, re.DOTALL))
    return next(found, UNKNOWN)


def png_chunks(png: bytes) -> Iterator[tuple[bytes, bytes]]:
    """The name and the content of each chunk, but for those that hold the pixels."""
    start = 8
    while start + 8 <= len(png):
        length, name = int.from_bytes(png[start : start + 4]), png[start + 4 : start + 8]
        if name == b"IEND":
            return
        if name != b"IDAT":
            yield name, png[start + 8 : start + 8 + length]
        start += length + 12


def png_chunk(name: bytes, content: bytes) -> bytes:
    return len(content).to_bytes(4) + name + content + zlib.crc32(name + content).to_bytes(4)
