"""Bring each work's frames into a run, as the very bytes that the model will be shown."""

import hashlib
from collections.abc import Collection, Sequence
from functools import cache
from itertools import product
from pathlib import Path

from PIL import Image

from disco import frames
from disco.frames.manifest import content_hash
from disco.frames.sources import find_videos
from disco.probes import unrelated
from disco.runs.manifest import RunManifest, Settings, StagedFrame
from disco.runs.record import RunRecord, image_path, locked
from disco.works import KINDS, LONGEST_SIDE, Work
from gaussmarker._common import files
from gaussmarker._common.images import encode_image, read_image
from gaussmarker._common.progress import Track
from gaussmarker.errors import UserError

JPEG_QUALITY = 92


def source_of(work: Work, folder: Path) -> Path:
    """A work's source, once it is known to be readable."""
    if work.source is None:
        raise UserError(f"{work.title} has no source; give it a video or a folder of images.")
    frames.check_source(work.source)
    if KINDS[work.kind].is_person and frames.holds_video(work.source):
        raise UserError(f"{work.title} is an artist; give a folder of pictures, not a video.")
    if folder.resolve().is_relative_to(work.source.resolve()) and not frames.holds_video(
        work.source
    ):
        raise UserError(f"{folder} lies among the frames of {work.title}; put the run elsewhere.")
    return work.source


def frames_of(
    source: Path, folder: Path, scenes: int, *, separate: bool = False
) -> list[frames.Frame]:
    """A folder's frames; or a video's, which are kept under `folder`."""
    if not frames.holds_video(source):
        return frames.read_frames(source, separate=separate)
    # Named by content, so that the user's masks still apply when the title or path changes.
    name = f"{content_hash(find_videos(source))[:12]}-{scenes}-scenes"
    return frames.extract_frames(source, folder / "frames" / name, scenes=scenes)


def stage(
    work: Work, source: Path, folder: Path, scenes: int, leave_out: Collection[Path]
) -> list[StagedFrame]:
    """Take a work's frames, from its video if need be, and store each under its hash.

    A picture that an earlier scene holds is left out: its one answer is no second observation.
    """
    found = frames_of(source, folder, scenes, separate=KINDS[work.kind].is_person)
    chosen = [frame for frame in found if frame.path not in leave_out]
    if not chosen:
        raise UserError(f"{source} gives no frames of {work.title}; give another source.")
    # Verdicts count main and neutral scenes apart, so one with both kinds of shot must be one kind.
    main = {frame.scene for frame in chosen if frame.frame_type == "main"}
    staged = [
        StagedFrame(
            work=work.id,
            frame_type="main" if frame.scene in main else "neutral",
            scene=frame.scene,
            shot=frame.shot,
            sha256=store(frame.load(), folder),
            timestamp=frame.timestamp,
            video=frame.video,
            caption=frame.caption,
        )
        for frame in chosen
    ]
    first: dict[str, int] = {}
    return [each for each in staged if first.setdefault(each.sha256, each.scene) == each.scene]


def stage_all(
    works: Sequence[Work], folder: Path, scenes: int, leave_out: Collection[Path], track: Track
) -> list[StagedFrame]:
    """Every work's frames. A bad source is refused before any work is done."""
    sources = [(work, source_of(work, folder)) for work in works]
    with locked(folder):
        tracked = track(sources, "Taking frames", len(sources))
        return [
            x for work, source in tracked for x in stage(work, source, folder, scenes, leave_out)
        ]


def jpeg(image: Image.Image, side: int = LONGEST_SIDE) -> bytes:
    image.thumbnail((side, side), Image.Resampling.LANCZOS)
    return encode_image(image, "JPEG", quality=JPEG_QUALITY)


def store(image: Image.Image, folder: Path) -> str:
    return _stored(jpeg(image), folder)


def _stored(data: bytes, folder: Path) -> str:
    sha256 = hashlib.sha256(data).hexdigest()
    if not image_path(folder, sha256).exists():
        files.replace(image_path(folder, sha256), data)
    return sha256


def share(source: Path, target: Path) -> None:
    """Give another folder a stored frame."""
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            target.hardlink_to(source)
        except OSError:  # The disk has no hard links.
            files.replace(target, source.read_bytes())


@cache
def _unrelated() -> dict[str, bytes]:
    return {hashlib.sha256(data).hexdigest(): data for data in map(jpeg, unrelated.pictures())}


def unrelated_for(earlier: RunManifest | None) -> tuple[str, ...]:
    """The hashes of the pictures that test a model.

    A run keeps its first ones: another JPEG library would give other bytes, and so a second try.
    """
    tested = (each.unrelated for each in (earlier.models.values() if earlier else ()))
    return next(filter(None, tested), tuple(_unrelated()))


def store_extras(record: RunRecord, settings: Settings) -> None:
    """Store the unrelated pictures, and each frame's smaller copies. None is ever enlarged."""
    for sha256 in _unrelated().keys() & settings.unrelated:
        _stored(_unrelated()[sha256], record.folder)
    for sample, side in product(record.samples.values(), settings.probes.sides):
        if not sample.scaled(side).exists():
            files.replace(sample.scaled(side), jpeg(read_image(sample.image), side))
