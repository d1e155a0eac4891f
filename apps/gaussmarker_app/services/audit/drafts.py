"""Works under review. Each is a job, which takes an upload's frames as a model would see them."""

import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

import disco
from disco.audit.staging import share, stage
from disco.frames import holds_video, read_frames
from disco.frames.sources import MANIFEST, find_tables, find_videos, is_image
from disco.report.formats import few
from disco.runs.manifest import RunManifest, StagedFrame
from disco.runs.record import image_path
from disco.works import KINDS, KindName
from disco.works.listing import read_work
from disco.works.work import Label
from gaussmarker._common.images import read_image
from gaussmarker.errors import UserError
from gaussmarker_app.services.jobs import Job, Jobs
from gaussmarker_app.services.pictures import fitted
from gaussmarker_app.services.visits import Visit
from gaussmarker_app.services.workers import Workers

THUMBNAIL = 240


@dataclass(frozen=True)
class Sampling:
    """How many frames to take, if the upload is a video."""

    scenes: int
    shots: int


@dataclass(frozen=True)
class Copying:
    """A work of a saved audit, by its run's folder under the audits' own, and by its id."""

    run: str
    work: str


@dataclass(frozen=True)
class Taken:
    """A work's frames, each with the name of its file.

    Attributes:
        videos, stills: The names of the files that they came from.
        left_out: Those of the upload's other files.
        saved: The work as a saved audit has it, if they came from one.
    """

    frames: list[tuple[StagedFrame, str]]
    videos: list[str] = field(default_factory=list)
    stills: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)
    saved: disco.Work | None = None


class Description(BaseModel):
    """What the page says of one work, as it was typed."""

    title: str = ""
    aliases: str = ""
    year: str = ""
    release_date: str = ""
    kind: KindName = "film"
    label: Label = "suspect"

    @classmethod
    def first(cls, work: disco.Work | None) -> "Description":
        """Before anything is typed."""
        if not work:
            return cls()
        return cls(
            title=work.title,
            aliases=" | ".join(work.aliases),
            year=str(work.year or ""),
            release_date=str(work.release_date or ""),
            kind=work.kind,
            label=work.label,
        )


WorkJob = Job[Sampling | Copying, Taken]


@dataclass(frozen=True)
class Entry:
    """A work whose frames have been taken, with what the page says of it and of them."""

    job: WorkJob
    taken: Taken
    said: Description
    ticked: list[StagedFrame]

    @classmethod
    def of(cls, job: WorkJob, values: Mapping[str, Any]) -> "Entry":
        """A work's fields are named by its job's id, a dot, and a frame's hash or a field's name."""
        assert job.result
        taken, start = job.result, f"{job.id}."
        own = {name.removeprefix(start): values[name] for name in values if name.startswith(start)}
        said = Description.model_validate(Description.first(taken.saved).model_dump() | own)
        if KINDS[said.kind].is_person and taken.stills:  # Their names make no scenes.
            taken = _stills_apart(job.uploads, said.kind)
        ticked = [frame for frame, _ in taken.frames if own.get(frame.sha256, True)]
        return cls(job, taken, said, ticked)

    def work(self, number: int) -> disco.Work:
        """A release date gives its year too, which tells a remake from its original."""
        if not self.said.title.strip():
            raise UserError(
                f"Work {number} has no title; type the one that a model should know it by."
            )
        cells = {name: cell.strip() for name, cell in self.said.model_dump().items()}
        saved = self.taken.saved
        if saved and "kind" not in saved.model_fields_set and self.said.kind == saved.kind:
            del cells["kind"]  # It may be a film or a series, as it was.
        try:
            work = read_work(cells)
            if work.release_date and not work.year:
                work = read_work(cells | {"year": str(work.release_date.year)})
        except UserError as error:
            raise UserError(f"Work {number}: {error}.") from None
        return work.model_copy(update={"details": saved.details if saved else {}})


def gathered(
    draft: Sequence[Entry], folder: Path, *, described: bool
) -> tuple[list[disco.Work], list[StagedFrame]]:
    """The works and their ticked frames, which are put in `folder`.

    Queries can be counted before the works are `described`.
    """
    works, frames = dict[str, disco.Work](), list[StagedFrame]()
    for number, entry in enumerate(draft, 1):
        which, kind = f"Work {number}", entry.said.kind
        if not entry.ticked:
            raise UserError(f"{which} has no ticked frame; tick some, or remove the work.")
        if entry.taken.videos and KINDS[kind].is_person:
            raise UserError(f"{which} is an artist; upload pictures, not a video.")
        work = entry.work(number) if described else disco.Work(title=which, kind=kind)
        if work.id in works:
            raise UserError(f"{which} has another work's title and year; change or remove it.")
        works[work.id] = work
        for frame in entry.ticked:
            share(image_path(entry.job.folder, frame.sha256), image_path(folder, frame.sha256))
            frames.append(frame.model_copy(update={"work": work.id}))
    return list(works.values()), frames


def draft_jobs(audits: Path, workers: Workers) -> Jobs[Sampling | Copying, Taken]:
    request: Any = Sampling | Copying
    return Jobs("drafted", request, Taken, partial(_take, audits), workers)


def copy_works(
    jobs: Jobs[Sampling | Copying, Taken], visit: Visit, audits: Path, run: disco.Run
) -> None:
    """Add a saved audit's works, with the very frames that it showed, unless they are listed."""
    record = run.records[0]
    place = record.folder.relative_to(audits).as_posix()
    with jobs.lock:
        listed = [job.request for job in jobs.listed(visit)]
        new = [work for work in record.manifest.works if Copying(place, work.id) not in listed]
        jobs.check_room(visit, len(new))
        for work in new:
            jobs.add(visit, "a saved audit", Copying(place, work.id))


def _take(audits: Path, job: WorkJob) -> Taken:
    if isinstance(job.request, Copying):
        return _from_saved(audits / job.request.run, job.request.work, job.folder)
    if holds_video(job.uploads):
        return _from_videos(job, job.request)
    return _from_stills(job.uploads, "film")


def _from_saved(run: Path, id: str, folder: Path) -> Taken:
    manifest = RunManifest.load(run)
    [work] = [each for each in manifest.works if each.id == id]
    frames = [each for each in manifest.frames if each.work == id]
    for frame in frames:
        share(image_path(run, frame.sha256), image_path(folder, frame.sha256))
        _save_thumbnail(frame, folder)
    return Taken([(each, "") for each in frames], saved=work.model_copy(update={"source": None}))


def _from_videos(job: WorkJob, asked: Sampling) -> Taken:
    """The videos are deleted once their frames are taken."""
    out, videos = job.folder / "frames", [each.name for each in find_videos(job.uploads)]
    shutil.rmtree(out, ignore_errors=True)  # A restart may have cut the last try short.
    disco.extract_frames(
        job.uploads, out, scenes=asked.scenes, shots=asked.shots, progress=job.activity.advance
    )
    left_out = sorted({*os.listdir(job.uploads)} - {*videos})
    taken = Taken(_staged(out, "film"), videos=videos, left_out=left_out)
    for folder in out, job.uploads:
        shutil.rmtree(folder)
    return taken


def _from_stills(stills: Path, kind: KindName) -> Taken:
    names = {*os.listdir(stills)} - {MANIFEST, *(each.name for each in find_tables(stills))}
    if not any(map(is_image, names)):
        sent = few(sorted(os.listdir(stills)))
        raise UserError(f"There is no video or picture in {sent}; upload one, such as an MP4.")
    frames = _staged(stills, kind)
    used = [name for _, name in frames]
    return Taken(frames, stills=used, left_out=sorted(names - {*used}))


_stills_apart = lru_cache(maxsize=100)(_from_stills)


def _staged(source: Path, kind: KindName) -> list[tuple[StagedFrame, str]]:
    """They are stored in the job's folder, which `source` lies in."""
    found = read_frames(source, separate=KINDS[kind].is_person)
    names = {(each.scene, each.shot): each.path.name for each in found}
    staged = stage(disco.Work(title="this work", kind=kind), source, source.parent, 0, ())
    distinct = {each.sha256: each for each in staged}.values()  # A tick stands for a hash.
    for frame in distinct:
        _save_thumbnail(frame, source.parent)
    return [(each, names[each.scene, each.shot]) for each in distinct]


def _save_thumbnail(frame: StagedFrame, folder: Path) -> None:
    picture = fitted(read_image(image_path(folder, frame.sha256)), THUMBNAIL)
    picture.save(folder / "made" / f"{frame.sha256}.jpg", quality=85)
