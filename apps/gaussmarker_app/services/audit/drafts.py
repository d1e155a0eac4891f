"""Works under review. Each upload is one work, whose frames are kept as a model would see them."""

import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, TypeAdapter

import disco
from disco.audit.staging import share, stage
from disco.frames import holds_video, read_frames
from disco.frames.sources import MANIFEST, find_tables, find_videos, is_image
from disco.report.formats import few
from disco.report.gallery import thumbnail
from disco.runs.manifest import StagedFrame
from disco.runs.record import image_path
from disco.works import KINDS, KindName
from disco.works.listing import read_work
from disco.works.work import Label
from gaussmarker._common import files
from gaussmarker.errors import UserError
from gaussmarker_app.services.scratch import Scratch

THUMBNAIL = 240
Key = Annotated[str, Field(pattern="^[0-9a-f]{16,32}$")]


class Description(BaseModel):
    """What the page says of one work, as it was typed. `unticked` has frames' hashes."""

    title: str = ""
    year: str = ""
    aliases: str = ""
    kind: KindName = "film"
    label: Label = "suspect"
    unticked: set[str] = set()


class Form(BaseModel):
    """A page's draft, and the works that the page shows of it."""

    draft: Key
    works: dict[Key, Description] = {}


class Taken(BaseModel):
    """An upload's frames.

    Attributes:
        videos, stills: The names of the files that they came from.
        left_out: Those of the other files.
        frames: Each with the name of its file, and a thumbnail.
    """

    videos: list[str] = []
    stills: list[str] = []
    left_out: list[str] = []
    frames: list[tuple[StagedFrame, str, str | None]]
    details: dict[str, str] = {}

    @property
    def source(self) -> str:
        return few(self.videos or self.stills) or "a saved audit"


_DESCRIPTIONS = TypeAdapter(dict[str, Description])


class Draft:
    """One page's works. The page holds only keys, which are never taken as paths."""

    def __init__(self, scratch: Scratch, form: Form) -> None:
        self._scratch, self._shown = scratch, form.works
        self.folder = scratch.drafts / form.draft
        self.folder.mkdir(exist_ok=True)

    @property
    def is_empty(self) -> bool:
        return not self._shown

    def save(self) -> None:
        """Keep what the page says, for when it is reloaded."""
        self._describe(self._shown)

    def entries(self) -> list[tuple[str, Description, Taken]]:
        """Every work, in the order of the uploads."""
        stored = self._stored()
        keys = sorted(each.name for each in self.folder.glob("works/*"))
        described = {key: stored.get(key, Description()) for key in keys}
        return [(key, each, self._taken(key, each.kind)) for key, each in described.items()]

    def add(
        self, uploads: Sequence[str], scenes: int, shots: int, progress: Callable[[int, int], None]
    ) -> None:
        """Gather the uploads, which Gradio keeps in a folder each. A failure changes nothing."""
        with self._scratch.holding(uploads), tempfile.TemporaryDirectory(dir=self.folder) as name:
            upload, work = Path(name, "upload"), Path(name, "work")
            upload.mkdir()
            work.mkdir()
            for path in map(Path, uploads):
                if (upload / path.name).exists():
                    raise UserError(f"Two files are named {path.name}; rename one.")
                os.link(path, upload / path.name)
            try:
                if holds_video(upload):
                    taken = self._from_videos(upload, work, scenes, shots, progress)
                else:
                    taken = self._from_stills(upload.rename(work / "stills"), "film")
            except UserError as error:
                raise UserError(_without_folders(str(error), name)) from None
            self._keep(work, taken)

    def add_saved(self, run: disco.Run) -> None:
        """The works of an earlier audit, with the very frames that it showed."""
        record = run.records[0]
        for work in record.manifest.works:
            frames = [each for each in record.manifest.frames if each.work == work.id]
            for each in frames:
                share(image_path(record.folder, each.sha256), image_path(self.folder, each.sha256))
            taken = Taken(frames=[self._pictured(x, "") for x in frames], details=work.details)
            key = self._keep(Path(tempfile.mkdtemp(dir=self.folder)), taken)
            year, aliases = str(work.release_date or work.year or ""), "; ".join(work.aliases)
            described = Description(
                title=work.title, year=year, aliases=aliases, kind=work.kind, label=work.label
            )
            self._describe({key: described})

    def remove(self, key: str) -> None:
        if key in self._shown:
            shutil.rmtree(self.folder / "works" / key, ignore_errors=True)

    def clear(self) -> None:
        """A work that arrived after the page was last drawn stays."""
        for key in self._shown:
            self.remove(key)

    def chosen(self, *, described: bool) -> tuple[list[disco.Work], list[StagedFrame]]:
        """The works that the page shows, and their ticked frames.

        Queries can be counted before the works are `described`.
        """
        if self.is_empty:
            raise UserError("There are no frames to ask about; upload a video or frames first.")
        works, frames = dict[str, disco.Work](), list[StagedFrame]()
        for number, (key, said) in enumerate(self._shown.items(), 1):
            taken, which = self._taken(key, said.kind), f"Work {number}"
            ticked = [each for each, *_ in taken.frames if each.sha256 not in said.unticked]
            if not ticked:
                raise UserError(f"{which} has no ticked frame; tick some, or remove the work.")
            if taken.videos and KINDS[said.kind].is_person:
                raise UserError(f"{which} is an artist; upload pictures, not a video.")
            work = _work(said, which) if described else disco.Work(title=which, kind=said.kind)
            if work.id in works:
                raise UserError(f"{which} has another work's title and year; change or remove it.")
            works[work.id] = work.model_copy(update={"details": taken.details})
            frames += [each.model_copy(update={"work": work.id}) for each in ticked]
        return list(works.values()), frames

    def _stored(self) -> dict[str, Description]:
        path = self.folder / "described.json"
        return _DESCRIPTIONS.validate_json(path.read_bytes()) if path.exists() else {}

    def _describe(self, works: dict[str, Description]) -> None:
        files.replace(
            self.folder / "described.json", _DESCRIPTIONS.dump_json(self._stored() | works)
        )

    def _keep(self, work: Path, taken: Taken) -> str:
        key = f"{time.time_ns():016x}"
        files.replace(work / "taken.json", taken.model_dump_json().encode())
        (self.folder / "works").mkdir(exist_ok=True)
        work.rename(self.folder / "works" / key)
        return key

    def _taken(self, key: str, kind: KindName) -> Taken:
        work = self.folder / "works" / key
        if not work.exists():
            raise UserError(
                "The frames on this page are gone: they were audited, or kept for six hours, or the "
                "app was restarted. Reload the page."
            )
        path = work / "taken.json"
        if KINDS[kind].is_person and (work / "stills").exists():  # Their names make no scenes.
            path = work / "taken-apart.json"
            if not path.exists():
                taken = self._from_stills(work / "stills", kind)
                files.replace(path, taken.model_dump_json().encode())
        return Taken.model_validate_json(path.read_bytes())

    def _from_videos(
        self,
        upload: Path,
        work: Path,
        scenes: int,
        shots: int,
        progress: Callable[[int, int], None],
    ) -> Taken:
        out, videos = work.with_name("frames"), [each.name for each in find_videos(upload)]
        disco.extract_frames(upload, out, scenes=scenes, shots=shots, progress=progress)
        left_out = sorted({*os.listdir(upload)} - {*videos})
        return Taken(videos=videos, left_out=left_out, frames=self._staged(out, "film"))

    def _from_stills(self, stills: Path, kind: KindName) -> Taken:
        names = {*os.listdir(stills)} - {MANIFEST, *(each.name for each in find_tables(stills))}
        if not any(map(is_image, names)):
            sent = few(sorted(os.listdir(stills)))
            raise UserError(f"There is no video or picture in {sent}; upload one, such as an MP4.")
        frames = self._staged(stills, kind)
        used = [name for _, name, _ in frames]
        return Taken(stills=used, left_out=sorted(names - {*used}), frames=frames)

    def _staged(self, source: Path, kind: KindName) -> list[tuple[StagedFrame, str, str | None]]:
        found = read_frames(source, separate=KINDS[kind].is_person)
        names = {(each.scene, each.shot): each.path.name for each in found}
        staged = stage(disco.Work(title="this work", kind=kind), source, self.folder, 0, ())
        distinct = {each.sha256: each for each in staged}.values()  # A tick stands for a hash.
        return [self._pictured(each, names[each.scene, each.shot]) for each in distinct]

    def _pictured(self, frame: StagedFrame, name: str) -> tuple[StagedFrame, str, str | None]:
        return frame, name, thumbnail(image_path(self.folder, frame.sha256), THUMBNAIL)


def _work(said: Description, which: str) -> disco.Work:
    if not said.title.strip():
        raise UserError(f"{which} has no title; type the one that a model should know it by.")
    cells = {
        name: str(getattr(said, name)).strip() for name in ("title", "aliases", "kind", "label")
    }
    year = said.year.strip()
    try:
        return read_work(cells | {"release_date" if len(year) > 6 else "year": year})
    except UserError as error:
        raise UserError(f"{which}: {error}.") from None


def _without_folders(message: str, scratch: str) -> str:
    """A message about an upload, with only the names that the visitor gave."""
    folder = rf"{re.escape(scratch)}.(upload|frames|work.stills)"
    return re.sub(folder, "the upload", re.sub(rf"{folder}{re.escape(os.sep)}", "", message))
