"""The metadata that a copy keeps: whose the picture is and where it came from, and nothing that leaks."""

import io
import re
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any

from PIL import ExifTags, Image, JpegImagePlugin, TiffImagePlugin

from gaussmarker._common.media import png_chunks
from gaussmarker._common.pictures import Picture
from gaussmarker.issuing import iptc
from gaussmarker.issuing.xmp import Xmp

Tag, IFD = ExifTags.Base, ExifTags.IFD

CHOICES = "rights", "all", "none"
MAX_TEXT_BYTES = 2**24

# These say how to show the picture, so even "none" keeps them.
_EXIF_FOR_DISPLAY = """
    Orientation XResolution YResolution ResolutionUnit WhitePoint PrimaryChromaticities
    TransferFunction ColorSpace Gamma
""".split()  # noqa: SIM905
_EXIF_RIGHTS = """
    Artist Copyright ImageDescription DocumentName Software XPTitle XPAuthor XPSubject XPKeywords
    ExifVersion DateTime DateTimeOriginal DateTimeDigitized OffsetTime OffsetTimeOriginal
    OffsetTimeDigitized SubsecTimeOriginal SubsecTimeDigitized
""".split()  # noqa: SIM905
_EXIF_KEPT = {
    "none": {Tag[name] for name in _EXIF_FOR_DISPLAY},
    "rights": {Tag[name] for name in _EXIF_FOR_DISPLAY + _EXIF_RIGHTS} | {*range(0xA436, 0xA439)},
}
# What no copy keeps: how the source's pixels were stored, and what may hold them unmarked.
_EXIF_OF_THE_SOURCE = {
    *range(254, 267), 273, *range(277, 282), 284, *range(288, 294), 317, *range(320, 342), 347,
    *range(512, 533), 700, 33723, 34377, 34675, 37724, 52545, Tag.MakerNote, *IFD,
}  # fmt: skip
_XMP_RIGHTS = """
    xmpRights:* plus:* cc:* TC260:* dc:creator dc:rights dc:title dc:description dc:subject dc:date
    dc:source dc:publisher dc:contributor dc:identifier lr:hierarchicalSubject photoshop:Credit
    photoshop:Source photoshop:Headline photoshop:DateCreated photoshop:Instructions
    photoshop:AuthorsPosition photoshop:CaptionWriter photoshop:TransmissionReference
    photoshop:*Categor* xmp:CreateDate xmp:ModifyDate xmp:CreatorTool tiff:Artist tiff:Copyright
    tiff:ImageDescription exif:DateTimeOriginal Iptc4xmpCore:CreatorContactInfo
    Iptc4xmpCore:*Accessibility Iptc4xmpCore:SubjectCode Iptc4xmpExt:DigitalSource*
    Iptc4xmpExt:AISystem* Iptc4xmpExt:*RightsExpr Iptc4xmpExt:ArtworkOrObject Iptc4xmpExt:RegistryId
    Iptc4xmpExt:DigImageGUID
""".split()  # noqa: SIM905
_XMP_OF_THE_SOURCE = """
    xmp:Thumbnails xmpNote:* dcterms:provenance tiff:Orientation GImage:* GDepth:* GCamera:*
    Container:* hdrgm:*
""".split()  # noqa: SIM905
# Datasets of IPTC's second record, with the XMP property of each that has one.
_IPTC_RIGHTS = {
    5: "dc:title",
    25: "dc:subject",
    40: "photoshop:Instructions",
    55: "photoshop:DateCreated",
    80: "dc:creator",
    85: "photoshop:AuthorsPosition",
    103: "photoshop:TransmissionReference",
    105: "photoshop:Headline",
    110: "photoshop:Credit",
    115: "photoshop:Source",
    116: "dc:rights",
    120: "dc:description",
    122: "photoshop:CaptionWriter",
    **dict.fromkeys([0, 12, 15, 20, 60, 62, 63, 65, 118]),
}
_IPTC_CHARACTER_SET = 1, 90
# Photoshop's resolution, its flag and link for copyright, and clipping paths.
_RESOURCE_RIGHTS = {0x03ED, 0x040A, 0x040B, *range(0x07D0, 0x0BB8)}
_RESOURCES_OF_THE_SOURCE = {0x0404, 0x0409, 0x040C, 0x040F, 0x0422, 0x0423, 0x0424, 0x0425}
# The keywords of a PNG's texts, with the XMP property of each that has one.
_TEXT_RIGHTS = {
    "author": "dc:creator",
    "artist": "dc:creator",
    "copyright": "dc:rights",
    "title": "dc:title",
    "description": "dc:description",
    **dict.fromkeys(["creation time", "disclaimer", "source", "software", "aigc"]),
    # A video's tags, of which Matroska's hold the label of AI origin too.
    **dict.fromkeys(["creation_time", "date", "license", "publisher", "digitalsourcetype"]),
    **dict.fromkeys(["aisystemused", "aisystemversionused"]),
}
# Generators put these where a caption belongs: ComfyUI, Automatic1111 and Midjourney.
_PROMPT = re.compile(
    r'^(prompt|workflow):\s*\{|"class_type"|Steps: \d+, Sampler: |Job ID: [0-9a-f-]{36}'
)


def _decoded(text: bytes) -> str:
    """Older files are in Latin-1, and seldom say so."""
    try:
        return text.decode()
    except UnicodeDecodeError:
        return text.decode("latin-1")


def _png_texts(png: bytes) -> Iterator[tuple[str, bytes]]:
    room = MAX_TEXT_BYTES
    for name, content in png_chunks(png):
        keyword, _, text = content.partition(b"\0")
        is_compressed = name == b"zTXt" or (name == b"iTXt" and text[:1] == b"\1")
        if name == b"eXIf":
            yield "exif", content
        if name not in (b"tEXt", b"zTXt", b"iTXt") or room <= 0:
            continue
        text = text[2:].split(b"\0", 2)[-1] if name == b"iTXt" else text[is_compressed:]
        with suppress(zlib.error, ValueError, IndexError):
            text = zlib.decompressobj().decompress(text, room) if is_compressed else text
            room -= len(text)
            if keyword.startswith(b"Raw profile type "):  # Lines of a name, a length, and hex.
                text = bytes.fromhex(text.lstrip().split(b"\n", 2)[2].decode())
            yield keyword.decode("latin-1"), text


def _writable(tags: Mapping[int, Any]) -> dict[int, Any]:
    """Those that Pillow can write. It reads text as Latin-1, and would write it as ASCII."""
    kept = {}
    for tag, value in tags.items():
        trial = Image.Exif()
        with suppress(Exception):  # A tag may hold anything.
            is_accented = isinstance(value, str) and not value.isascii()
            trial[tag] = value.encode("latin-1") if is_accented else value
            trial.tobytes()
            kept[tag] = trial[tag]
    return kept


@dataclass
class Metadata:
    """What a copy will hold.

    Attributes:
        exif: Its tags. A directory within it is a dictionary.
        resources: Photoshop's, but for the one that holds the `datasets` of IPTC.
        texts: A PNG's texts, or a JPEG's comment.
        notes: Sentences on what could not be kept.
    """

    exif: dict[int, Any] = field(default_factory=dict)
    xmp: Xmp = field(default_factory=Xmp)
    datasets: list[iptc.Dataset] = field(default_factory=list)
    resources: dict[int, tuple[bytes, bytes]] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)
    dpi: tuple[float, float] | None = None
    notes: list[str] = field(default_factory=list)

    def exif_block(self, gap: int = 0) -> bytes:
        """`gap` is the number of bytes between its header and its first directory."""
        if not self.exif:
            return b""
        exif = Image.Exif()
        exif.update(self.exif)
        block = exif.tobytes(8 + gap)  # It is big-endian, and always points to the 8th byte.
        return block[:10] + (8 + gap).to_bytes(4) + bytes(gap) + block[14:]

    def resource_block(self) -> bytes:
        records = (
            {iptc.IPTC_RESOURCE: (b"", iptc.records_of(self.datasets))} if self.datasets else {}
        )
        return iptc.resource_block(self.resources | records)

    def statements(self) -> tuple[object, ...]:
        """All that it says but the picture's size, in a form that can be compared."""
        tags = dict(self.exif)
        inner = dict(tags.pop(IFD.Exif, {}))
        inner.pop(Tag.ExifImageWidth, None)
        inner.pop(Tag.ExifImageHeight, None)
        exif = Metadata(tags | {IFD.Exif: inner}).exif_block()
        return exif, self.xmp.texts(), self.resource_block(), self.texts

    def move_into_xmp(self, *, datasets: bool, texts: bool) -> None:
        """For a format that has no place for them. What the XMP already says stands."""
        moved: dict[str | None, list[str]] = {}
        for (record, number), value in self.datasets if datasets else []:
            text = _decoded(value)
            if number == 55:
                text = f"{text[:4]}-{text[4:6]}-{text[6:]}"
            moved.setdefault(_IPTC_RIGHTS.get(number) if record == 2 else None, []).append(text)
        for keyword, text in self.texts.items() if texts else []:
            moved.setdefault(_TEXT_RIGHTS.get(keyword.lower()), [text])
        for name, values in moved.items():
            if name and not self.xmp.get(name):
                self.xmp.set(name, values)


class _Reader:
    """Reads a picture's metadata, and keeps what the user's choice allows."""

    def __init__(self, picture: Picture, choice: str) -> None:
        self._choice, self._picture, self.kept = choice, picture, Metadata()
        self._blocks, self._texts = dict(picture.blocks), dict(picture.tags)
        if picture.kind == "image/png":
            self._open_png(picture.data)
        if picture.kind == "image/jpeg":
            self._open_jpeg(picture.data)
        # NovelAI's description is its prompt.
        self._caption_is_prompt = "NovelAI" in self._texts.get("Software", "")
        for kind, read in ("EXIF", self._exif), ("XMP", self._xmp), ("IPTC", self._iptc):
            with self._noted_if_damaged(kind):
                read()
        self.kept.texts = {
            keyword: text
            for keyword, text in self._texts.items()
            if self._keeps(keyword.lower() in _TEXT_RIGHTS, text)
            and self._keeps(not (self._caption_is_prompt and keyword == "Description"))
        }

    @contextmanager
    def _noted_if_damaged(self, kind: str) -> Iterator[None]:
        try:
            yield
        except Exception:  # Metadata is anyone's data, in any shape.
            self.kept.notes.append(f"Its {kind} is damaged, so the copy lacks it.")

    def _keeps(self, is_a_right: bool, value: object = "") -> bool:
        text = _decoded(value) if isinstance(value, bytes) else str(value)
        if self._choice == "rights":
            return is_a_right and not _PROMPT.search(text)
        return self._choice == "all"

    def _open_png(self, png: bytes) -> None:
        blocks = {"xml:com.adobe.xmp": "xmp", "exif": "exif", "app1": "exif", "xmp": "xmp"}
        blocks |= {"iptc": "iptc", "8bim": "iptc"}
        for keyword, text in _png_texts(png):
            name = keyword.lower().removeprefix("raw profile type ")
            if name in blocks:
                self._blocks[blocks[name]] = text
            elif name == keyword.lower():
                self._texts[keyword] = _decoded(text)
        density = dict(png_chunks(png)).get(b"pHYs", b"")
        if density[8:] == b"\1":  # Dots in a metre.
            across, down = (
                round(int.from_bytes(x) * 0.0254, 2) for x in (density[:4], density[4:8])
            )
            self.kept.dpi = across, down

    def _open_jpeg(self, jpeg: bytes) -> None:
        header = JpegImagePlugin.JpegImageFile(io.BytesIO(jpeg))
        parts = (part for name, part in header.applist if part.startswith(iptc.PHOTOSHOP))
        self._blocks["iptc"] = b"".join(part.removeprefix(iptc.PHOTOSHOP) for part in parts)
        if header.info.get("jfif_unit"):
            self.kept.dpi = header.info.get("dpi")
        if "comment" in header.info:
            self._texts["Comment"] = _decoded(header.info["comment"])

    def _exif(self) -> None:
        exif = Image.Exif()
        if self._picture.kind == "image/tiff":
            data = self._picture.data
            exif.endian, exif.bigtiff = "<" if data[:2] == b"II" else ">", b"+" in data[2:4]
            first = TiffImagePlugin.ImageFileDirectory_v2(data[: 16 if exif.bigtiff else 8]).next
            exif.load_from_fp(io.BytesIO(data), first)
            self._blocks["photoshop"] = exif.get(Tag.ImageResources, b"")
        elif "exif" in self._blocks:
            exif.load(self._blocks["exif"])
        inner = self._tags(exif.get_ifd(IFD.Exif))
        if IFD.Interop in exif.get_ifd(IFD.Exif):
            inner[IFD.Interop] = _writable(
                {x: y for x, y in exif.get_ifd(IFD.Interop).items() if x < 3}
            )
        places = _writable(exif.get_ifd(IFD.GPSInfo)) if self._choice == "all" else {}
        directories = {IFD.Exif: inner, IFD.GPSInfo: places}
        tags: dict[int, Any] = self._tags(exif) | {
            tag: each for tag, each in directories.items() if each
        }
        self.kept.exif = tags
        unit = {2: 1.0, 3: 2.54}.get(tags.get(Tag.ResolutionUnit, 2))
        dots = [float(tags.get(tag, 0)) for tag in (Tag.XResolution, Tag.YResolution)]
        if unit and not self.kept.dpi and all(0 < each < 25_000 for each in dots):
            self.kept.dpi = unit * dots[0], unit * dots[1]

    def _tags(self, tags: Mapping[int, Any]) -> dict[int, Any]:
        wanted = {
            tag: tags[tag]
            for tag in set(tags) - _EXIF_OF_THE_SOURCE
            if tag in _EXIF_KEPT["none"] or self._keeps(tag in _EXIF_KEPT["rights"], tags[tag])
        }
        if "NovelAI" in str(wanted.get(Tag.Software)) and self._choice != "all":
            wanted.pop(Tag.ImageDescription, None)
        return _writable(wanted)

    def _xmp(self) -> None:
        def is_kept(name: str, text: str) -> bool:
            if any(fnmatchcase(name, pattern) for pattern in _XMP_OF_THE_SOURCE):
                return False
            return self._keeps(any(fnmatchcase(name, pattern) for pattern in _XMP_RIGHTS), text)

        xmp = Xmp(self._blocks.get("xmp"))
        xmp.keep(is_kept)
        self.kept.xmp = xmp

    def _iptc(self) -> None:
        resources = iptc.resources_in(self._blocks.get("photoshop", b""))
        resources |= iptc.resources_in(self._blocks.get("iptc", b""))
        _, records = resources.get(iptc.IPTC_RESOURCE, (b"", b""))
        for (record, number), value in iptc.datasets_in(records):
            is_a_right = (record, number) == _IPTC_CHARACTER_SET
            is_a_right |= record == 2 and number in _IPTC_RIGHTS
            if number < 200 and self._keeps(is_a_right, value):  # The later ones are a preview.
                self.kept.datasets.append(((record, number), value))
        self.kept.resources = {
            number: resource
            for number, resource in resources.items()
            if number not in _RESOURCES_OF_THE_SOURCE and self._keeps(number in _RESOURCE_RIGHTS)
        }


def metadata_of(picture: Picture, choice: str) -> Metadata:
    """What one of `CHOICES` keeps of a picture's metadata."""
    return _Reader(picture, choice).kept
