"""The Verify tab's jobs: a file's reading as its card shows it, and the order of the cards."""

import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from enum import Enum
from pathlib import Path
from types import NoneType
from typing import Any

from gaussmarker.reports.evidence import write_report
from gaussmarker.reports.previews import page_of, preview
from gaussmarker.reports.public import PublicReading
from gaussmarker.reports.wording import Tone, in_words
from gaussmarker.types import Box
from gaussmarker.verification.gathering import beside_others
from gaussmarker.verification.results import FileResult, ImageReading, Match
from gaussmarker_app.services.jobs import Job, Jobs, Upload
from gaussmarker_app.services.limits import MOST_WAITING, RateLimitError
from gaussmarker_app.services.pictures import Picture, save_picture
from gaussmarker_app.services.verdicts import signed_verdict
from gaussmarker_app.services.verify import VerifyService
from gaussmarker_app.services.visits import Visit
from gaussmarker_app.services.workspace import Workspace

VERDICT = "verdict.jwt"
QUEUE_SECONDS = 10  # After which a page tries again, if too many pictures were waiting.


class Finding(Enum):
    """What a file is counted as, in the order in which files are listed."""

    SUSPICIOUS = "warning", "suspicious"
    UNCERTAIN = "caution", "uncertain"
    SHARED = "caution", "with two marks in one place"
    CHANGED = "caution", "marked but changed"
    UNREAD = "error", "not read"
    MARKED = "match", "marked"
    NOT_FOUND = "none", "with no mark found"
    UNFINISHED = "busy", "to go"

    def __init__(self, tone: str, words: str) -> None:
        self.tone, self.words = tone, words


def _worst(tones: set[Tone], *, is_marked: bool, has_conflict: bool) -> Finding:
    if has_conflict or "warning" in tones:
        return Finding.SUSPICIOUS
    if "caution" in tones:
        return Finding.UNCERTAIN
    return Finding.MARKED if is_marked else Finding.NOT_FOUND


@dataclass(frozen=True)
class Figure:
    """The file's picture, page or frame, with the reading drawn on it."""

    picture: Picture
    page: int | None
    second: float | None = None


@dataclass(frozen=True)
class Exhibit:
    """The owner's. It is never stored, so after a restart it is true to the keys and the ledger."""

    reading: ImageReading
    figures: list[Figure]

    @property
    def finding(self) -> Finding:
        """The worst of the file's marks decides."""
        reading = self.reading
        tones = {in_words(replace(each, changed=())).tone for each in reading.marks}
        worst = _worst(tones, is_marked=reading.marked, has_conflict=bool(reading.conflict))
        if worst is not Finding.MARKED:
            return worst
        if any(beside_others(each, reading.marks) for each in reading.marks):
            return Finding.SHARED
        if any(each.changed for each in reading.marks):
            return Finding.CHANGED
        return worst


@dataclass(frozen=True)
class PublicMark:
    """One mark of a `PublicReading`, as it is stored."""

    tone: Tone
    match: Match | None
    record_id: str | None
    made: date | None
    tied: int
    region: Box | None
    page: int | None
    span: tuple[int, int] | None = None


@dataclass(frozen=True)
class PublicExhibit:
    """A stranger's. It is stored, because the file is not kept to be read again."""

    marks: list[PublicMark]
    credentials: str | None
    conflict: bool
    figures: list[Figure]

    @property
    def finding(self) -> Finding:
        tones = {each.tone for each in self.marks}
        return _worst(tones, is_marked=bool(self.marks), has_conflict=self.conflict)


def by_finding(jobs: Sequence[Job[None, Any]]) -> dict[Finding, list[Job[None, Any]]]:
    groups: dict[Finding, list[Job[None, Any]]] = {each: [] for each in Finding}
    for job in jobs:
        if job.result:
            groups[job.result.finding].append(job)
        else:
            groups[Finding.UNREAD if job.error else Finding.UNFINISHED].append(job)
    return {finding: group for finding, group in groups.items() if group}


def _figures(job: Job[None, Any], reading: ImageReading | PublicReading) -> list[Figure]:
    """Each page or span that has a mark, or else one picture of the file."""
    figures = []
    for place, mark in {page_of(each): each for each in reading.marks}.items():
        picture, _ = preview(str(job.upload), reading, place)
        saved = save_picture(picture, job.made, f"picture{place or ''}")
        figures.append(Figure(saved, mark.page, place if mark.span else None))
    return figures


class Exhibits:
    """Verifies the page's uploads, by the thorough search."""

    def __init__(self, space: Workspace) -> None:
        self._space, self.service = space, VerifyService(space)
        self.jobs: Jobs[None, Any]
        if space.settings.public:
            self.jobs = Jobs("verified", NoneType, PublicExhibit, self._for_stranger, space.reading)
        else:
            self.jobs = Jobs("verified", NoneType, None, self._for_owner, space.reading)

    def add(self, visit: Visit, upload: Upload, caller: str, *, opens_batch: bool) -> None:
        """A new batch replaces a finished list, but only once one of its files has been taken."""
        if not opens_batch:
            self.jobs.check_room(visit)
        if self._space.settings.public:
            if len(self._space.reading.activities()) >= MOST_WAITING:
                raise RateLimitError(f"{MOST_WAITING} pictures are waiting", QUEUE_SECONDS)
            self.service.admit(caller, upload.file.read())
        with self.jobs.lock:
            if opens_batch and all(job.is_finished for job in self.jobs.listed(visit)):
                self.jobs.clear(visit)
            self.jobs.add(visit, upload.name, None, [upload])

    def refresh(self, visit: Visit) -> None:
        """Have the owner's files read again if a record that they show has since been erased."""
        readings = [job.result.reading for job in self.jobs.listed(visit) if job.result]
        shown = [mark.record.id for each in readings for mark in each.marks if mark.record]
        if self._space.ledger.missing(shown):
            self.jobs.forget_results()

    def report(self, visit: Visit, *, private: bool) -> bytes:
        """On the finished jobs, in the page's order. `private` is as for `write_report`."""
        results = [
            FileResult(str(job.upload), job.result and job.result.reading, job.error)
            for group in by_finding(self.jobs.listed(visit)).values()
            for job in group
            if job.is_finished
        ]
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "evidence.html")
            write_report(path, results, self.service.setup, private=private)
            return path.read_bytes()

    def _reading(self, job: Job[None, Any]) -> ImageReading:
        """The verdict is signed too, if the server has a certificate."""
        assert job.upload
        reading = self.service.reading_of_upload(job.upload)
        verdict = signed_verdict(self._space, job.upload, reading, thorough=True)
        if verdict:
            (job.made / VERDICT).write_text(verdict)
        else:  # An earlier start of the app may have had a certificate, and other keys.
            (job.made / VERDICT).unlink(missing_ok=True)
        return reading

    def _for_owner(self, job: Job[None, Exhibit]) -> Exhibit:
        reading = self._reading(job)
        return Exhibit(reading, _figures(job, reading))

    def _for_stranger(self, job: Job[None, PublicExhibit]) -> PublicExhibit:
        """The upload is deleted, whether or not it could be read."""
        upload = job.upload
        assert upload
        try:
            told = PublicReading.of(self._reading(job))
            figures = _figures(job, told)
        finally:
            upload.unlink(missing_ok=True)
        marks = [
            PublicMark(
                x.statement.tone, x.match, x.record_id, x.made, x.tied, x.region, x.page, x.span
            )
            for x in told.marks
            if x.marked
        ]
        return PublicExhibit(marks, told.credentials, told.conflict, figures)
