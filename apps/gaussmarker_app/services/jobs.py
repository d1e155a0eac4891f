"""The jobs of a visit. Each is a folder, so a reload, a restart and another browser all find it."""

import logging
import os
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel, TypeAdapter

from gaussmarker._common import files
from gaussmarker.errors import UserError
from gaussmarker_app.services.visits import Visit
from gaussmarker_app.services.workers import Activity, StoppedError, Workers

R = TypeVar("R")
T = TypeVar("T")

NAME = "job.json"
MOST_JOBS = 100
LONGEST_NAME = 200  # In bytes. Most file systems allow 255.
UNEXPECTED = "The server failed unexpectedly, and its terminal says why; try again."
# It may have made a record, or be what brought the app down, so it is not simply run again.
INTERRUPTED = "The app was cut off while it worked on this; ask for it again."
UNREADABLE = "It is damaged, or was stored by a newer release; ask for it again."


class Upload(NamedTuple):
    given_name: str
    file: IO[bytes]

    @property
    def name(self) -> str:
        """Its own, or as much of that as a file can have."""
        printable = "".join(filter(str.isprintable, PureWindowsPath(self.given_name).name))
        short = printable.encode()[-LONGEST_NAME:].decode(errors="ignore")
        return short if short.strip(". ") else "image"


class _StoredJob(BaseModel):
    version: Literal[1] = 1
    name: str
    request: Any
    state: Literal["waiting", "started", "ended"] = "waiting"
    result: Any = None
    error: str | None = None


@dataclass(frozen=True)
class Job(Generic[R, T]):
    """One piece of work, as it stood when it was read. It ends with a `result` or an `error`."""

    folder: Path
    name: str
    request: R
    activity: Activity
    result: T | None = None
    error: str | None = None

    @property
    def id(self) -> str:
        return self.folder.name

    @property
    def is_finished(self) -> bool:
        return self.result is not None or self.error is not None

    @property
    def uploads(self) -> Path:
        """The folder of the files that it works on, which are never served."""
        return self.folder / "uploads"

    @property
    def upload(self) -> Path | None:
        return next(self.uploads.glob("*"), None)

    @property
    def made(self) -> Path:
        """The folder of the files that it makes, which its page may fetch."""
        return self.folder / "made"


class Jobs(Generic[R, T]):
    """One kind of work, of which each visit has a list.

    Args:
        name: That of the lists' folders.
        request: The type of what is asked for.
        result: The type of what `work` returns. With None, results are held in memory alone, and
            are worked out again after a restart.

    Attributes:
        lock: Hold it to decide what to add, so that a second click sees the first.
    """

    def __init__(
        self,
        name: str,
        request: type[R],
        result: type[T] | None,
        work: Callable[[Job[R, T]], T],
        workers: Workers,
    ) -> None:
        self.name, self._work, self._workers = name, work, workers
        self._request = TypeAdapter(request)
        self._result = TypeAdapter(result) if result else None
        self._held: dict[Path, T] = {}
        self._last_id = 0
        self.lock = threading.RLock()

    def listed(self, visit: Visit) -> list[Job[R, T]]:
        """Oldest first. Those that a restart left waiting are taken up again."""
        with self.lock:
            activities = self._workers.activities()
            return [self._read(each, activities.get(each)) for each in self._folders(visit)]

    def stamp(self, visit: Visit) -> list[object]:
        """It changes whenever a job of the list is added, saved or removed."""
        with self.lock:
            return [(each.name, (each / NAME).stat().st_mtime_ns) for each in self._folders(visit)]

    def check_room(self, visit: Visit, count: int = 1) -> None:
        if len(self.listed(visit)) + count > MOST_JOBS:
            raise UserError(
                f"The list holds up to {MOST_JOBS}; download what you need, and clear it."
            )

    def add(self, visit: Visit, name: str, request: R, uploads: Sequence[Upload] = ()) -> str:
        """Returns the job's id. A failure adds nothing."""
        with self.lock:
            self.check_room(visit)
            visit.make()
            self._last_id = max(time.time_ns(), self._last_id + 1)
            job = Job[R, T](
                visit.folder / self.name / f"{self._last_id:016x}", name, request, Activity()
            )
        try:
            job.made.mkdir(parents=True)
            _store(uploads, job.uploads)
            with self.lock:
                self._save(job)
                self._workers.submit(job.folder, partial(self._run, job))
        except BaseException:
            shutil.rmtree(job.folder, ignore_errors=True)
            raise
        return job.id

    def remove(self, visit: Visit, id: str) -> None:
        self._remove(visit, lambda each: each == id)

    def clear(self, visit: Visit, but: str = "") -> None:
        """Jobs that wait are never started. `but` is the id of one that stays."""
        self._remove(visit, lambda each: each != but)

    def forget_results(self) -> None:
        """Those that are held in memory are worked out again when they are next looked at."""
        with self.lock:
            self._held.clear()

    def _folders(self, visit: Visit) -> list[Path]:
        return sorted(each.parent for each in visit.folder.glob(f"{self.name}/*/{NAME}"))

    def _remove(self, visit: Visit, is_chosen: Callable[[str], bool]) -> None:
        with self.lock:
            for folder in self._folders(visit):
                if is_chosen(folder.name):
                    self._workers.stop(folder)
                    self._held.pop(folder, None)
                    (folder / NAME).unlink()
                    shutil.rmtree(folder, ignore_errors=True)

    def _read(self, folder: Path, activity: Activity | None) -> Job[R, T]:
        try:
            stored = _StoredJob.model_validate_json((folder / NAME).read_bytes())
            request, result = self._request.validate_python(stored.request), self._held.get(folder)
            if self._result and stored.result is not None:
                result = self._result.validate_python(stored.result)
        except (FileNotFoundError, ValueError):
            return Job[Any, T](folder, "An earlier job", None, Activity(), error=UNREADABLE)
        error = stored.error
        if stored.state == "started" and not activity:
            error = INTERRUPTED
        job = Job(folder, stored.name, request, activity or Activity(), result, error)
        if not job.is_finished and not activity:
            self._workers.submit(folder, partial(self._run, job))
        return job

    def _run(self, job: Job[R, T], activity: Activity) -> None:
        job = Job(job.folder, job.name, job.request, activity)
        if not self._update(job, state="started"):
            return
        try:
            result = self._work(job)
        except StoppedError:
            self._update(job, state="waiting")
        except Exception as error:
            self._update(job, state="ended", error=_cause(error, job))
        else:
            self._finish(job, result)

    def _finish(self, job: Job[R, T], result: T) -> None:
        with self.lock:
            if self._result:
                stored = self._result.dump_python(result, mode="json")
                self._update(job, state="ended", result=stored)
            elif self._update(job, state="ended"):
                self._held = {at: each for at, each in self._held.items() if at.exists()}
                self._held[job.folder] = result

    def _update(self, job: Job[R, T], **fields: Any) -> bool:
        """False if the job has been removed, when whatever its work has since written goes too."""
        with self.lock:
            if not (job.folder / NAME).exists():
                shutil.rmtree(job.folder, ignore_errors=True)
                return False
            self._save(job, **fields)
            return True

    def _save(self, job: Job[R, T], **fields: Any) -> None:
        request = self._request.dump_python(job.request, mode="json")
        stored = _StoredJob(name=job.name, request=request, **fields)
        files.replace(job.folder / NAME, stored.model_dump_json().encode())


def _store(uploads: Sequence[Upload], folder: Path) -> None:
    folder.mkdir()
    for upload in uploads:
        if (folder / upload.name).exists():
            raise UserError(f"Two files are named {upload.name}; rename one.")
        upload.file.seek(0)
        with (folder / upload.name).open("wb") as copy:
            shutil.copyfileobj(upload.file, copy)


def _cause(error: Exception, job: Job[Any, Any]) -> str:
    """In a sentence that names none of the server's folders, which are no visitor's business."""
    if isinstance(error, UserError):
        cause = str(error).replace(f"{job.uploads}{os.sep}", "")
        return cause.replace(str(job.uploads), "the upload").encode(errors="replace").decode()
    if (job.folder / NAME).exists():  # Otherwise it was removed under its work.
        logging.getLogger(__name__).error("A job failed.", exc_info=error)
    return UNEXPECTED
