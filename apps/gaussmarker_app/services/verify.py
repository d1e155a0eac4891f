"""Verifying uploads. A public server shows only `PublicReading`s."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import Any

from gaussmarker._common import terminal
from gaussmarker.errors import ImageError, UserError
from gaussmarker.reports.evidence import write_report
from gaussmarker.reports.previews import preview
from gaussmarker.reports.public import PublicReading
from gaussmarker.reports.wording import in_words
from gaussmarker.verification.results import FileResult, ImageReading
from gaussmarker.verification.stills import Contents
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.services.jobs import Job
from gaussmarker_app.services.limits import MB, RateLimit, UnavailableError
from gaussmarker_app.services.pictures import Picture, save_picture


@dataclass(frozen=True)
class Exhibit:
    """A file's reading, as far as the visitor may know it, and its picture with that drawn on."""

    reading: ImageReading | PublicReading
    picture: Picture


class Finding(Enum):
    """What a file is counted as, in the order in which files are listed."""

    SUSPICIOUS = "warning", "suspicious"
    UNCERTAIN = "caution", "uncertain"
    CHANGED = "match", "marked but changed"
    UNREAD = "error", "not read"
    MARKED = "match", "marked"
    NOT_FOUND = "none", "with no mark found"
    UNFINISHED = "busy", "to go"

    def __init__(self, tone: str, words: str) -> None:
        self.tone, self.words = tone, words


def _finding(job: Job[Exhibit]) -> Finding:
    """The worst of the file's marks decides. The public is not told of changed parts."""
    if job.result is None:
        return Finding.UNREAD if job.error else Finding.UNFINISHED
    reading = job.result.reading
    if isinstance(reading, PublicReading):
        tones, is_changed = {each.statement.tone for each in reading.marks}, False
    else:
        tones = {in_words(replace(each, changed=())).tone for each in reading.marks}
        is_changed = any(each.changed for each in reading.marks)
    if reading.conflict or "warning" in tones:
        return Finding.SUSPICIOUS
    if "caution" in tones:
        return Finding.UNCERTAIN
    if not reading.marked:
        return Finding.NOT_FOUND
    return Finding.CHANGED if is_changed else Finding.MARKED


def by_finding(jobs: Sequence[Job[Exhibit]]) -> dict[Finding, list[Job[Exhibit]]]:
    groups = {each: [job for job in jobs if _finding(job) is each] for each in Finding}
    return {finding: group for finding, group in groups.items() if group}


def told(result: FileResult, *, public: bool) -> dict[str, Any]:
    """The fields of `verify --json`, or the few that a stranger may have."""
    if public:
        said = PublicReading.of(result.reading).as_json() if result.reading is not None else {}
        answer = {"path": result.path, "status": result.status, **said, "error": result.error}
    else:
        answer = result.as_json()
    for name in answer.keys() & {"caveat", "meaning"}:  # Their advice is worded for the command.
        answer[name] = answer[name] and answer[name].replace("--thorough", "thorough=true")
    return answer


def count_every_image(file: bytes | Path, limit: RateLimit, account: str) -> None:
    """Turn the one image that a file has cost into one for each page, and each picture on a page.

    A file that this puts over the rate costs nothing, so that Retry-After holds for it.
    """
    try:
        count = Contents(file).count
    except ImageError:  # Verifying it will say why.
        return
    if count > 1:
        limit.refund(account)
        limit.spend(account, count)


class VerifyService:
    """Verifies uploads within the server's limits, and says as much as the visitor may know."""

    def __init__(self, space: Backend) -> None:
        self._space, self._public = space, space.settings.public
        self.setup = space.verifier.setup()

    def reading(
        self, source: bytes | Path, *, name: str, public: bool, **search: Any
    ) -> ImageReading:
        """`search` is for `Verifier.verify`. An `ImageError` gives `name`, and none of our folders."""
        try:
            return self._space.verifier.verify(source, **search)
        except ImageError as error:
            raise error.of(name) from None
        except UserError as error:
            if not public:
                raise
            terminal.note(str(error))  # It may name the ledger or the model's folder.
            raise UnavailableError from None

    def admit(self, address: str, upload: bytes | Path) -> None:
        """Count a file against a stranger's rate."""
        if self._public:
            self._space.image_limit.spend(address)
            count_every_image(upload, self._space.image_limit, address)

    def reading_of_upload(self, path: Path) -> ImageReading:
        """By the thorough search, which is the page's."""
        most = self._space.settings.image_mb
        if path.stat().st_size > most * MB:
            raise ImageError(f"it is over {most} MB; save a smaller copy", path.name)
        return self.reading(path, name=path.name, public=self._public, thorough=True)

    def as_json(self, result: FileResult) -> dict[str, Any]:
        """`path` is called `name`, or gradio_client would take the answer for a file to fetch."""
        # A record's text may hold a lone surrogate, which Gradio's JSON cannot.
        text = json.dumps(told(result, public=self._public), ensure_ascii=False)
        fields = json.loads(text.encode(errors="replace"))
        return {"name": fields.pop("path"), **fields}

    def exhibit(self, upload: Path, folder: Path) -> Exhibit:
        """A public server writes no report, so it has no further use for the upload."""
        try:
            reading = self.reading_of_upload(upload)
            shown = PublicReading.of(reading) if self._public else reading
            return Exhibit(shown, save_picture(preview(str(upload), shown)[0], folder, "picture"))
        finally:
            if self._public:
                upload.unlink(missing_ok=True)

    def report(self, jobs: Sequence[Job[Exhibit]], *, private: bool) -> bytes:
        """On the finished jobs, in the page's order. `private` is as for `write_report`."""
        results = []
        for job in (job for group in by_finding(jobs).values() for job in group if job.is_finished):
            reading = job.result.reading if job.result else None
            assert not isinstance(reading, PublicReading)
            results.append(FileResult(str(job.upload), reading, job.error))
        with tempfile.TemporaryDirectory() as folder:
            write_report(
                path := Path(folder, "evidence.html"), results, self.setup, private=private
            )
            return path.read_bytes()
