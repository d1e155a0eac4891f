"""Write pages and their metadata in each format.

Pillow writes what it can, since it takes a JPEG's own tables and leaves metadata as it is given.
libvips writes what has more than 8 bits, TIFF and AVIF.
"""

import io
import math
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyvips
from PIL import ExifTags, Image, JpegImagePlugin, TiffImagePlugin

from gaussmarker._common import colours
from gaussmarker._common.images import encode_image
from gaussmarker._common.media import PNG_HEADER_BYTES, png_chunk, png_chunks
from gaussmarker._common.pictures import Page, Picture, Values, as_image, joined
from gaussmarker.errors import ImageError
from gaussmarker.issuing import iptc
from gaussmarker.issuing.metadata import Metadata

Tag = ExifTags.Base

USUAL_QUALITY = 95
# WebP, AVIF and HEIC do not state their quality. It is the least of these that makes a file a
# little larger than the source, which leaves room for the mark.
QUALITIES = 50, 60, 70, 75, 80, 85, 90, 95, 100
GROWTH = 1.15
# A JPEG that is progressive or has optimised codes takes a second pass, over all of its coefficients.
MOST_PROGRESSIVE_PIXELS, MOST_OPTIMISED_PIXELS = 64_000_000, 16_000_000
# A JPEG's steps are no coarser than this at the frequencies of the mark, or they would round it away.
COARSEST_STEP, MARK_CYCLES = 6, 64
_PNG_COLOUR_CHUNKS = b"cICP", b"mDCV", b"cLLI", b"sRGB", b"gAMA", b"cHRM", b"pHYs"
_TIFF_COMPRESSIONS = {1: "none", 5: "lzw", 7: "jpeg", 32773: "packbits"}
_TIFF_RESOLUTION = Tag.XResolution, Tag.YResolution, Tag.ResolutionUnit
_TIFF_PAGE_TAGS = Tag.NewSubfileType, Tag.PageName, Tag.PageNumber, *_TIFF_RESOLUTION


@dataclass(frozen=True)
class Content:
    """What a file is to hold.

    Attributes:
        strips: Gives the values of the page with an index, from the top.
        like: The source, if it is in the same format. Its settings and colour tags are then kept.
        code_points: The colours' primaries and transfer curve, if the source names them by number.
    """

    pages: Sequence[Page]
    strips: Callable[[int], Iterator[Values]]
    metadata: Metadata
    quality: int | None
    like: Picture | None
    code_points: tuple[int, int] | None

    @property
    def profile(self) -> bytes | None:
        return self.like.blocks.get("icc") if self.like else self.pages[0].profile

    def image(self) -> Image.Image:
        page = self.pages[0]
        mode, (height, width, _) = page.mode + "A" * page.has_alpha, page.values.shape
        return joined((as_image(strip, mode) for strip in self.strips(0)), (width, height))

    def values(self, index: int = 0) -> Values:
        whole, top = np.empty(self.pages[index].values.shape, self.pages[index].values.dtype), 0
        for strip in self.strips(index):
            whole[top : top + len(strip)] = strip
            top += len(strip)
        return whole

    def for_libvips(self, index: int = 0) -> Any:
        page = self.pages[index]
        names = {
            "L": ("b-w", "grey16", "b-w"),
            "RGB": ("srgb", "rgb16", "scrgb"),
            "CMYK": ("cmyk",) * 3,
        }
        name = names[page.mode][min(2, page.values.itemsize // 2)]
        return pyvips.Image.new_from_array(self.values(index), interpretation=name).copy()

    def lossy(self, encode: Callable[[int], bytes]) -> bytes:
        """At the user's quality, or else at the source's size."""
        if self.quality or not self.like:
            return encode(self.quality or USUAL_QUALITY)
        low, high, file = 0, len(QUALITIES) - 1, b""
        while low <= high:
            middle = (low + high) // 2
            trial = encode(QUALITIES[middle])
            if len(trial) >= GROWTH * len(self.like.data):
                file, high = trial, middle - 1
            else:
                low = middle + 1
        return file or trial


def _finer(table: Sequence[int], side: float) -> list[int]:
    """A block's nth frequency is n / 16 cycles a pixel."""
    reach = math.ceil(16 * MARK_CYCLES / side - 0.5)
    return [min(x, COARSEST_STEP) if max(divmod(i, 8)) <= reach else x for i, x in enumerate(table)]


def jpeg(content: Content) -> bytes:
    page, metadata = content.pages[0], content.metadata
    options: dict[str, Any] = {"quality": content.quality or USUAL_QUALITY, "subsampling": 0}
    if content.like:
        source = JpegImagePlugin.JpegImageFile(io.BytesIO(content.like.data))
        sampling = JpegImagePlugin.get_sampling(source)
        options |= {"subsampling": sampling, "progressive": "progressive" in source.info}
        if not content.quality:
            side = math.sqrt(math.prod(page.size))
            sides = [side, *[side / 2 if sampling > 0 else side] * 3]
            tables = (source.quantization[layer[3]] for layer in source.layer)
            options |= {"quality": -1, "qtables": list(map(_finer, tables, sides))}
    pixels = math.prod(page.size)
    options["progressive"] = options.get("progressive", False) and pixels <= MOST_PROGRESSIVE_PIXELS
    options["optimize"] = pixels <= MOST_OPTIMISED_PIXELS
    block, most = metadata.resource_block(), 65_000
    parts = (iptc.PHOTOSHOP + block[start : start + most] for start in range(0, len(block), most))
    return encode_image(
        content.image(),
        "JPEG",
        icc_profile=content.profile,
        exif=metadata.exif_block(),
        xmp=metadata.xmp.packet(),
        extra=b"".join(b"\xff\xed" + (len(part) + 2).to_bytes(2) + part for part in parts),
        comment=metadata.texts.get("Comment"),
        dpi=metadata.dpi or (0, 0),
        **options,
    )


def _png_text(keyword: str, text: str) -> tuple[bytes, bytes]:
    if text.isascii() and not keyword.startswith("XML:"):
        return b"tEXt", f"{keyword}\0{text}".encode("latin-1")
    return b"iTXt", keyword.encode("latin-1") + bytes(5) + text.encode()


def _compressed_png(image: Image.Image) -> bytes:
    """Run lengths alone pack a photograph as well as a search for repeats, in a quarter of the time.

    libvips is as quick, but its threads would hang a process that forks later and writes another.
    """
    file = encode_image(image, compress_type=zlib.Z_RLE)
    is_a_drawing = len(file) < image.width * image.height * len(image.mode) / 4
    return min(file, encode_image(image), key=len) if is_a_drawing else file


def png(content: Content) -> bytes:
    page, metadata, profile = content.pages[0], content.metadata, content.profile
    if page.values.dtype == np.uint8:
        bare = _compressed_png(content.image())
    else:
        bare = content.for_libvips().pngsave_buffer(bitdepth=16, filter="all", keep="none")
    chunks, texts = [], dict(metadata.texts)
    if content.like:
        chunks = [each for each in png_chunks(content.like.data) if each[0] in _PNG_COLOUR_CHUNKS]
    if not content.like and content.code_points and profile:
        chunks.append((b"cICP", bytes([*content.code_points, 0, 1])))
    if not content.like and metadata.dpi:
        chunks.append((b"pHYs", struct.pack(">IIB", *(round(x / 0.0254) for x in metadata.dpi), 1)))
    if profile:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(profile)))
    if (
        metadata.exif
    ):  # Without the gap, exiftool 12 takes a signed file's EXIF for its credentials.
        chunks.append((b"eXIf", metadata.exif_block(gap=2).removeprefix(b"Exif\0\0")))
    if metadata.datasets:
        block = metadata.resource_block()
        texts["Raw profile type iptc"] = f"\niptc\n{len(block):8}\n{block.hex()}\n"
    texts["XML:com.adobe.xmp"] = metadata.xmp.packet().decode()
    chunks += [_png_text(keyword, text) for keyword, text in texts.items() if text]
    added = b"".join(png_chunk(*each) for each in chunks)
    return bare[:PNG_HEADER_BYTES] + added + bare[bare.index(b"IDAT", PNG_HEADER_BYTES) - 4 :]


def _is_lossless_webp(data: bytes) -> bool:
    start = 12
    while start < len(data) and not data.startswith((b"VP8 ", b"VP8L"), start):
        size = int.from_bytes(data[start + 4 : start + 8], "little")
        start += 8 + size + size % 2
    return data.startswith(b"VP8L", start)


def blocks_of(content: Content) -> dict[str, bytes]:
    metadata = content.metadata
    blocks = {
        "exif": metadata.exif_block(),
        "xmp": metadata.xmp.packet(),
        "icc_profile": content.profile,
    }
    return {name: block for name, block in blocks.items() if block}


def webp(content: Content) -> bytes:
    image, blocks = content.image(), blocks_of(content)
    if content.like and not content.quality and _is_lossless_webp(content.like.data):
        return encode_image(image, "WEBP", lossless=True, exact=True, **blocks)
    return content.lossy(lambda quality: encode_image(image, "WEBP", quality=quality, **blocks))


def _bits(content: Content) -> int:
    if content.pages[0].values.dtype == np.uint8:
        return 8
    return content.like.bits if content.like else 12


def avif(content: Content) -> bytes:
    image, blocks, numbers = content.for_libvips(), blocks_of(content), content.code_points
    # libvips cannot name colours by number. So the numbers are written over a profile's box.
    is_numbered = numbers and content.pages[0].profile and not (content.like and content.profile)
    if is_numbered:
        blocks["icc_profile"] = colours.made_profile(colours.SRGB)
    for name, block in blocks.items():
        image.set_type(pyvips.GValue.blob_type, name.replace("_", "-") + "-data", block)
    if "exif" in blocks:  # It writes only the tags that it has also parsed, as it does on loading.
        dot = encode_image(Image.new("L", (1, 1)), "JPEG", exif=blocks["exif"])
        parsed = pyvips.Image.jpegload_buffer(dot)
        image = image.copy(xres=parsed.xres, yres=parsed.yres)
        for name in filter(re.compile("exif-ifd|resolution-unit").match, parsed.get_fields()):
            image.set_type(parsed.get_typeof(name), name, parsed.get(name))
    options = {"compression": "av1", "bitdepth": _bits(content), "effort": 3}
    options["keep"] = "all" if "exif" in blocks else "xmp|icc"
    file = content.lossy(lambda quality: image.heifsave_buffer(Q=quality, **options))
    if not (is_numbered and numbers):
        return file
    box = b"colrrICC" + blocks["icc_profile"]
    numbered = struct.pack(">8s3HB", b"colrnclx", *numbers, 6, 0x80)  # Full-range BT.601, as coded.
    return file.replace(box, numbered.ljust(len(box), b"\0"), 1)


def heic(content: Content) -> bytes:
    import pillow_heif

    page, bits = content.pages[0], _bits(content)
    mode = page.mode + "A" * page.has_alpha + (f";{bits}" if bits > 8 else "")
    values = content.values() >> (16 - bits if bits > 8 else 0)
    options: dict[str, Any] = blocks_of(content)
    if content.code_points and not content.profile:
        primaries, transfer = content.code_points
        options |= {"color_primaries": primaries, "transfer_characteristics": transfer}

    def encode(quality: int) -> bytes:
        file = io.BytesIO()
        pillow_heif.encode(mode, page.size, values.tobytes(), file, quality=quality, **options)
        return file.getvalue()

    return content.lossy(encode)


def bmp(content: Content) -> bytes:
    if content.metadata.xmp.packet():
        raise ImageError("a bmp file cannot say that a model made it; choose png")
    return encode_image(content.image(), "BMP", dpi=content.metadata.dpi or (96, 96))


def _tiff_page(content: Content, index: int) -> bytes:
    """libvips writes few tags. So a new directory is put before its file, with its tags and ours."""
    page, metadata = content.pages[index], content.metadata
    compression = _TIFF_COMPRESSIONS.get(page.tiff_tags.get(Tag.Compression, 0), "deflate")
    image = content.for_libvips(index)
    options: dict[str, Any] = {"compression": compression, "keep": "none"}
    if compression == "jpeg":
        bare = content.lossy(lambda quality: image.tiffsave_buffer(Q=quality, **options))
    else:
        predictor = {1: "none", 3: "float"}.get(page.tiff_tags.get(Tag.Predictor, 2), "horizontal")
        bare = image.tiffsave_buffer(predictor=predictor, **options)
    tags = Image.Exif()
    tags.load(bare)
    tags.update(dict(tags))
    for tag in _TIFF_RESOLUTION:
        tags.pop(tag, None)
    # A directory within another cannot be moved, as those of later pages are.
    tags.update({x: y for x, y in metadata.exif.items() if not (index and isinstance(y, dict))})
    own = [
        *_TIFF_PAGE_TAGS,
        *([] if page.has_alpha else [Tag.ExtraSamples]),
    ]
    tags.update({tag: page.tiff_tags[tag] for tag in own if tag in page.tiff_tags})
    blocks = {
        Tag.XMLPacket: metadata.xmp.packet(),
        Tag.IPTCNAA: iptc.records_of(metadata.datasets),
        Tag.ImageResources: replace(metadata, datasets=[]).resource_block(),
        Tag.InterColorProfile: page.profile,
        Tag.Orientation: page.orientation,
    }
    tags.update({tag: block for tag, block in blocks.items() if block})
    return tags.tobytes().removeprefix(b"Exif\0\0") + bare


def tiff(content: Content) -> bytes:
    if len(content.pages) == 1:
        return _tiff_page(content, 0)
    file = io.BytesIO()
    with TiffImagePlugin.AppendingTiffWriter(file, new=True) as writer:
        for index in range(len(content.pages)):
            writer.write(_tiff_page(content, index))
            writer.newFrame()
    return file.getvalue()
