"""From a video, or a folder of episodes, to a folder of frames."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, count, groupby
from pathlib import Path

from PIL import Image, ImageOps

from disco.frames.checking import check_source
from disco.frames.folder import read_frames
from disco.frames.frame import Frame
from disco.frames.manifest import FramesManifest, Origin, content_hash
from disco.frames.scenes import choose, find_scenes
from disco.frames.sources import MANIFEST, SHEET, find_videos, holds_video
from disco.frames.survey import find_crop, plan_times, survey
from disco.frames.table import write_table
from disco.frames.video import Video
from disco.works import LONGEST_SIDE, MAX_SHOTS
from disco.works.work import FRAMES_TABLE
from gaussmarker._common import files
from gaussmarker._common.images import encode_image
from gaussmarker._common.sheets import Tile, contact_sheet
from gaussmarker._common.video.display import Display
from gaussmarker.errors import UserError

MAX_SCENES = 200
SAMPLES = 1800  # in a survey for up to 45 scenes
TILE = 240, 180

_OURS = re.compile(rf"scene-\d+-shot-\d\.jpg|{FRAMES_TABLE}|{SHEET}|{files.STAGED.pattern}")

Progress = Callable[[int, int], None]


def extract_frames(
    source: Path,
    out: Path,
    *,
    scenes: int = 30,
    shots: int = MAX_SHOTS,
    progress: Progress | None = None,
) -> list[Frame]:
    """Write up to `scenes` scenes of up to `shots` frames, their table and a contact sheet.

    A folder finished from the same source and settings is read as the user has left it, and an
    unfinished one is made again. `progress` is called with the steps done and their total.
    """
    source, out = Path(source), Path(out)
    if not (1 <= scenes <= MAX_SCENES and 1 <= shots <= MAX_SHOTS):
        raise UserError(
            f"Cannot take {scenes} scenes of {shots} shots; "
            f"ask for 1 to {MAX_SCENES} scenes of 1 to {MAX_SHOTS} shots."
        )
    if source.is_dir() and not holds_video(source):
        raise UserError(f"{source} holds no video; a folder of images is audited as it is.")
    check_source(source)
    videos = find_videos(source)
    manifest = FramesManifest(
        format="disco-frames/1", source=content_hash(videos), scenes=scenes, shots=shots
    )
    if _is_finished(out, manifest):
        return read_frames(out)

    manifest.save(out)
    for leftover in out.iterdir():
        if _OURS.fullmatch(leftover.name):
            leftover.unlink()
    frames, tiles, origins = [], {}, {}
    for scene, shot, path, time, image in _pictures(videos, scenes, shots, progress):
        name = f"scene-{scene:03}-shot-{shot}.jpg"
        video = path.relative_to(source if source.is_dir() else source.parent).as_posix()
        video = video.encode(errors="replace").decode()  # a name need not be valid Unicode
        files.replace(out / name, encode_image(image, "JPEG", quality=95, subsampling=0))
        origins[name] = Origin(video=video, timestamp=round(time, 6))
        frames.append(Frame(out / name, scene, shot, timestamp=round(time, 6), video=video))
        episode = f"\n{video[-36:]}" if len(videos) > 1 else ""
        caption = f"{Path(name).stem}   {_clock(time)}{episode}"
        tiles[scene, shot] = Tile(ImageOps.contain(image, TILE), caption)
    if not frames:
        (out / MANIFEST).unlink()
        raise UserError(
            f"Found only blank frames and credits in {source}; "
            "give another video, or a folder of images."
        )
    write_table(out / FRAMES_TABLE, frames)
    files.replace(out / SHEET, encode_image(_sheet(tiles), compress_level=3))
    manifest.model_copy(update={"frames": origins}).save(out)
    return frames


def _is_finished(out: Path, wanted: FramesManifest) -> bool:
    """Raise rather than let anything of the user's be overwritten."""
    if out.exists() and not out.is_dir():
        raise UserError(f"{out} is a file; name a new folder for the frames.")
    found = FramesManifest.load(out)
    if found is None:
        if out.exists() and any(not path.name.startswith(".") for path in out.iterdir()):
            raise UserError(f"{out} already holds other files; name a new folder for the frames.")
        return False
    if found.frames is None:
        return False
    if found.model_copy(update={"frames": None}) != wanted:
        settings = f"taken as {found.scenes} scenes of {found.shots} shots"
        which = settings if found.source == wanted.source else "of another video"
        raise UserError(f"{out} already holds frames {which}; name a new folder, or delete it.")
    return True


def _pictures(
    videos: Sequence[Path], scenes: int, shots: int, progress: Progress | None
) -> Iterator[tuple[int, int, Path, float, Image.Image]]:
    """Survey the videos, then yield each chosen frame: scene, shot, video, time and picture."""
    timelines = []
    for path in videos:
        with Video(path) as video:
            timelines.append(video.timeline)
    lengths = [timeline.seconds for timeline in timelines]
    seconds, budget = sum(lengths) or 1, max(SAMPLES, 40 * scenes)
    plans = [plan_times(length, 1 + int(budget * length / seconds)) for length in lengths]
    # The longer the work, the less it matters where a sample falls, and keyframes are cheap.
    slack = min(seconds / (2 * MAX_SHOTS * max(scenes, 30)), 12)
    steps, total = count(1), sum(map(len, plans)) + scenes * shots

    def advance() -> None:
        if progress:
            progress(next(steps), total)

    display, samples, crops = Display(LONGEST_SIDE), [], []
    for episode, path in enumerate(videos):
        with Video(path, timelines[episode]) as video:
            crops.append(find_crop(video, display))
            samples += survey(video, episode, plans[episode], slack, display, crops[-1], advance)
    chosen = choose(find_scenes(samples), [0, *accumulate(lengths)], scenes, shots)
    wanted = [(n, m, pick) for n, scene in enumerate(chosen, 1) for m, pick in enumerate(scene, 1)]
    for episode, group in groupby(wanted, lambda entry: entry[2].episode):
        entries = list(group)
        with Video(videos[episode], timelines[episode]) as video:
            found = video.frames(sample.time for *_, sample in entries)
            for (scene, shot, _), shown in zip(entries, found, strict=True):
                advance()
                if shown:
                    pixels = display.show(shown[1], video.stream)[crops[episode]]
                    time = video.timeline.as_played(shown[0])
                    yield scene, shot, video.path, time, Image.fromarray(pixels)
    if progress:
        progress(total, total)


def _clock(seconds: float) -> str:
    return f"{int(seconds // 3600)}:{int(seconds // 60 % 60):02}:{int(seconds % 60):02}"


def _sheet(tiles: dict[tuple[int, int], Tile]) -> Image.Image:
    """A row for each scene."""
    rows, columns = (max(place[axis] for place in tiles) for axis in (0, 1))
    gap = Tile(Image.new("RGB", TILE, "white"), "")
    grid = [tiles.get((n + 1, m + 1), gap) for n in range(rows) for m in range(columns)]
    return contact_sheet(grid, columns, (TILE[0], max(t.image.height for t in tiles.values())))
