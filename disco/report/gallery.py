"""The answers arranged for reading: by work, scene and frame, each picture once for all models.

Pictures are `data:` addresses, so that the page needs no other file.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from PIL import Image

from disco.report.formats import without_marks
from disco.scoring import WorkScore
from disco.scoring.answers import REPLIED
from gaussmarker._common.images import FORMATS, encode_image, read_image
from gaussmarker._common.pages import data_uri
from gaussmarker.errors import ImageError

Format = Literal["WEBP", "JPEG"]  # A PDF can hold a JPEG as it is.
WIDEST, NARROWEST = 320, 112
_PIXELS = 1000 * WIDEST**2  # Up to a thousand frames get the full width.
EXAMPLES = 5  # Frames of a work for each model, in a PDF that cannot show all.
Outcome = Literal[
    "named", "wrong", "refused", "unclear", "missing", "looked_up", "set_aside", "extra"
]
_OUTCOMES: dict[str, Outcome] = {"miss": "wrong", "unchecked": "missing"}


@dataclass(frozen=True)
class ReplyEntry:
    model: str
    input: str
    outcome: Outcome
    answer: str
    note: str
    caption: str
    transcript: str
    ruled: bool
    restatement: str
    citations: list[str]


@dataclass
class FrameEntry:
    shot: int
    picture: str | None
    timestamp: float | None
    replies: list[ReplyEntry] = field(default_factory=list)
    sha256: str = ""


@dataclass
class SceneEntry:
    frame_type: str
    number: int
    video: str
    frames: list[FrameEntry] = field(default_factory=list)
    named_by: set[str] = field(default_factory=set)


def arrange(graded: pd.DataFrame, format: Format = "WEBP") -> dict[str, list[SceneEntry]]:
    """Each work's scenes, from the table that `grade` returns."""
    graded = graded[graded["status"] != "skipped"]
    frame_key = ["work", "frame_type", "scene", "shot", "sha256"]
    width = thumbnail_width(len(graded.drop_duplicates(frame_key)))
    ordered = graded.sort_values([*frame_key, "model", "input"], ascending=[True] * 6 + [False])
    works: dict[str, list[SceneEntry]] = defaultdict(list)
    for row in ordered.itertuples():
        scenes = works[row.work]
        if not scenes or (scenes[-1].frame_type, scenes[-1].number) != (row.frame_type, row.scene):
            scenes.append(SceneEntry(row.frame_type, row.scene, file_name(row.video)))
        scene = scenes[-1]
        if not scene.frames or (scene.frames[-1].shot, scene.frames[-1].sha256) != (
            row.shot,
            row.sha256,
        ):
            timestamp = None if pd.isna(row.timestamp) else row.timestamp
            scene.frames.append(
                FrameEntry(
                    row.shot, thumbnail(row.image, width, format), timestamp, sha256=row.sha256
                )
            )
        reply = _reply(row)
        scene.frames[-1].replies.append(reply)
        if reply.input == "image" and reply.outcome == "named":
            scene.named_by.add(reply.model)
    return works


def examples(
    graded: pd.DataFrame, scores: Iterable[WorkScore]
) -> dict[tuple[str, str], list[FrameEntry]]:
    """By model and work, the first few named frames of a recognised one, each from another scene."""
    named = graded[graded["named"] & graded["counted"] & (graded["input"] == "image")]
    first = named.drop_duplicates(["model", "work", "frame_type", "scene"])
    recognised = {(each.model, each.work) for each in scores if each.verdict == "recognised"}
    found = {}
    for (model, work), own in first.groupby(["model", "work"]):
        if (model, work) in recognised:
            scenes = arrange(own.head(EXAMPLES), "JPEG")[work]
            found[model, work] = [each.frames[0] for each in scenes if each.frames[0].picture]
    return found


def file_name(video: object) -> str:
    """A video without its folders, which a report's reader has no business knowing."""
    return Path(video).name if isinstance(video, str | Path) else ""


def _reply(row: Any) -> ReplyEntry:
    outcome = _OUTCOMES.get(row.grade, row.grade)
    if row.status in REPLIED and not row.counted:
        outcome = "extra"
    return ReplyEntry(
        model=row.model,
        input=row.input,
        outcome=outcome,
        answer=without_marks(row.answer),
        note=row.note,
        caption=row.caption,
        transcript=without_marks(row.transcript),
        ruled=bool(row.ruling),
        restatement=without_marks(row.restatement),
        citations=row.citations.splitlines(),
    )


def thumbnail_width(frames: int) -> int:
    """Thumbnails shrink as they multiply, so that a large audit's page still opens quickly."""
    return max(NARROWEST, min(WIDEST, math.isqrt(_PIXELS // max(frames, 1))))


def thumbnail(path: Path, width: int, format: Format = "WEBP") -> str | None:
    """None if the frame's file is gone or damaged: its answers still stand."""
    try:
        with Image.open(path, formats=FORMATS) as file:
            # Before loading, so that a JPEG is decoded at a fraction of its size.
            file.thumbnail((width, width), Image.Resampling.BILINEAR)
            image = read_image(file)
    except (OSError, ImageError, Image.DecompressionBombError):
        return None
    options = {"quality": 55, "method": 2} if format == "WEBP" else {"quality": 75}
    return data_uri(encode_image(image, format, **options), f"image/{format.lower()}")
