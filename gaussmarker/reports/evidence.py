"""Evidence to hand to someone else: one HTML file that needs no network and holds no secret."""

import os
import platform
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from PIL.Image import Image

from gaussmarker._common import files, pages
from gaussmarker._common.decoding import content_of
from gaussmarker._common.images import encode_image
from gaussmarker._common.video.opening import is_clip
from gaussmarker.errors import ImageError, UserError
from gaussmarker.ledger.fingerprint import file_sha256
from gaussmarker.reports import wording
from gaussmarker.reports.previews import for_display, page_of, preview, shown_marks
from gaussmarker.verification.gathering import beside_others
from gaussmarker.verification.results import MAX_REPORT_IMAGES, FileResult, ImageReading, Setup

PACKAGES = ("gaussmarker", "torch", "diffusers", "pillow", "c2pa-python")


def check_report(path: Path, images: int) -> None:
    """Refuse a report that could not be written, or would replace some other kind of file."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise UserError(f"A report is a web page, and {path} is not named as one; end it in .html.")
    if images > MAX_REPORT_IMAGES:
        raise UserError(f"A report holds up to {MAX_REPORT_IMAGES:,} images; verify fewer at once.")
    files.check_writable(path)


def _thumbnail(recorded: Image) -> str:
    return pages.data_uri(encode_image(for_display(recorded, 144)), "image/png")


def _exhibit(result: FileResult) -> dict[str, Any]:
    # A file's folders are the verifier's own business.
    name, reading = Path(result.path).name, result.reading
    if reading is None:
        return {
            "name": name,
            "reading": None,
            "error": str(result.error).replace(result.path, name),
        }
    return {
        "name": name,
        "reading": reading,
        "marks": shown_marks(reading),
        "drawn": wording.drawn(reading),
        "figures": list(_figures(result.path, reading)),
    }


def _figures(path: str, reading: ImageReading) -> Iterator[dict[str, Any]]:
    """The picture, or each page or span with a mark. There is none if the file has changed."""
    try:
        data = path if is_clip(path) else content_of(path)
    except (OSError, ImageError):
        return
    if file_sha256(data) != reading.file_sha256:
        return
    for page in dict.fromkeys(map(page_of, reading.marks)):
        picture, size = preview(data, reading, page)
        source = pages.data_uri(encode_image(picture, "JPEG", quality=90), "image/jpeg")
        yield {"page": page, "is_frame": data is path, "size": size, "source": source}


def write_report(
    path: str | os.PathLike[str],
    results: Sequence[FileResult],
    setup: Setup,
    *,
    private: bool = False,
) -> None:
    """Write the report on verified files. One that has changed since is reported without its picture.

    Args:
        private: Show each record's prompt, settings and fields, and the records that a picture
            merely resembles.
    """
    check_report(Path(path), len(results))
    page = pages.environment("gaussmarker.reports").get_template("evidence.html")
    text = page.render(
        exhibits=[_exhibit(result) for result in results],
        setup=setup,
        private=private,
        made=datetime.now(UTC),
        versions={"Python": platform.python_version()} | {name: version(name) for name in PACKAGES},
        thumbnail=_thumbnail,
        in_seconds=wording.in_seconds,
        in_pixels=wording.in_pixels,
        beside_others=beside_others,
        chance=wording.chance,
        credential_states=wording.CREDENTIALS,
    )
    files.replace(Path(path), text.encode(errors="backslashreplace"))
