"""Write an animated WebP, PNG or GIF file."""

import io
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
from PIL import Image

from gaussmarker._common.media import PNG_HEADER_BYTES, png_chunk, png_chunks
from gaussmarker._common.pictures import Page, as_image, joined
from gaussmarker._common.video.animations import Paged
from gaussmarker.issuing import writers
from gaussmarker.issuing.changing import changed_strips
from gaussmarker.issuing.encoding import Encoder
from gaussmarker.issuing.video.muxing import Changed

# A lossy WebP under this quality smooths much of a mark away.
WEBP_QUALITY = 95
CLEAR = 255  # The index of a GIF's transparent colour.


def _in_palette(marked: Image.Image, source: Page) -> Image.Image:
    """A frame that leaves room gets new colours. Any other keeps its own, and is dithered among them."""
    counted = as_image(source.values[..., :3], "RGB").getcolors(CLEAR + 1) or []
    if len(counted) <= CLEAR // 2:
        indexed = marked.convert("RGB").quantize(CLEAR)
    else:
        colours: list[Any] = [colour for _, colour in sorted(counted, reverse=True)[:CLEAR]]
        palette = Image.new("P", (1, 1))
        palette.putpalette(np.ravel(colours).tolist())
        indexed = marked.convert("RGB").quantize(palette=palette)
    if source.has_alpha and source.values[..., -1].min() == 0:
        indexed.paste(CLEAR, mask=Image.fromarray(source.values[..., -1] == 0))
        indexed.info["transparency"] = CLEAR
    return indexed


def _frame(page: Page, change: Any, format: str) -> Image.Image:
    mode, (height, width, _) = "RGB" + "A" * page.has_alpha, page.values.shape
    marked = joined((as_image(x, mode) for x in changed_strips(page, change)), (width, height))
    return _in_palette(marked, page) if format == "gif" else marked


def _is_lossless(webp: bytes) -> bool:
    """By its first frame, whose chunks follow 24 bytes of header."""
    return webp.startswith(b"VP8L", webp.find(b"ANMF") + 24)


def animation(
    clip: Paged, changed: Changed, format: str, still: Encoder, quality: int | None
) -> bytes:
    """`still` would write one of its frames as a picture, and gives the file's metadata."""
    first, *rest = (_frame(frame.stored, change, format) for frame, change in changed)
    # Each frame's end is rounded, so that errors do not add up.
    delays = [round(end) - round(start) for start, end in pairwise([0, *accumulate(clip.delays)])]
    options: dict[str, Any] = {"duration": delays, "loop": clip.plays}
    if format == "gif":
        options["disposal"] = 2 if any(x.has_transparency_data for x in (first, *rest)) else 1
        options["loop"] = None if clip.plays == 1 else max(0, clip.plays - 1)
        options["comment"] = still.content.metadata.texts.get("Comment", "")
    if format == "webp":
        like = still.content.like
        is_lossless = not quality and (like is None or _is_lossless(like.data))
        options |= {"lossless": is_lossless, "quality": quality or WEBP_QUALITY}
        options |= writers.blocks_of(still.content) | {"method": 0 if is_lossless else 4}
    file = io.BytesIO()
    first.save(file, format, save_all=True, append_images=rest, **options)
    data = file.getvalue()
    if format != "png":
        return data
    chunks = (png_chunk(*each) for each in png_chunks(still.sample()) if each[0] != b"IHDR")
    return data[:PNG_HEADER_BYTES] + b"".join(chunks) + data[PNG_HEADER_BYTES:]
