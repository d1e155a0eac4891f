"""An audit while it is asked, and what is kept of that with its runs."""

import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Literal, Self

from pydantic import BaseModel, Field

import disco
from disco.audit.scheduler import Progress
from gaussmarker._common import files
from gaussmarker.errors import UserError
from gaussmarker_app.services.audit.plans import Share
from gaussmarker_app.services.audit.wording import cause_of
from gaussmarker_app.services.workers import Activity

NAME = "app.json"
MESSAGES = 5


class LastAttempt(BaseModel):
    """The limit under which the app last asked, and the failures that ended that."""

    version: Literal[1] = 1
    max_cost: float | None = Field(default=None, ge=0)
    failures: list[str] = []

    @property
    def typed_limit(self) -> str:
        return "" if self.max_cost is None else f"{self.max_cost:.6f}".rstrip("0").rstrip(".")

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            return cls.model_validate_json((folder / NAME).read_bytes())
        except FileNotFoundError:
            return cls()
        except ValueError:
            raise UserError(
                f"{folder / NAME} is damaged or from a newer release; delete it, which loses only "
                "the limit on the cost and the last failure."
            ) from None

    def save(self, folder: Path) -> None:
        files.replace(folder / NAME, self.model_dump_json(indent=1).encode())


class Asking:
    """One press of Start, Resume or Ask again. It belongs to the server, and pages only look at it.

    Attributes:
        messages: The latest delays and failures, each with its time.
    """

    def __init__(self, group: disco.AuditGroup, max_cost: float | None) -> None:
        self._group: disco.AuditGroup | None = group
        self.works, self.shares = group.audits[0].plan.works, list(map(Share.of, group.audits))
        self.progress = Progress(done=0, total=1, queries=0, spent=group.spent().dollars)
        self.messages = deque[tuple[float, str]](maxlen=MESSAGES)
        self.attempt = LastAttempt(max_cost=max_cost)
        self.attempt.save(group.folder)

    def run(self, activity: Activity) -> None:
        """It never raises."""
        group, self._group = self._group, None
        assert group
        try:
            results = group.run(
                allow_sending=True,
                max_cost=self.attempt.max_cost,
                stop=activity.stop,
                notify=lambda message: self.messages.append((time.monotonic(), message)),
                progress=lambda now: setattr(self, "progress", now),
            )
            self.attempt.failures = [cause_of(each.error) for each in results if each.error]
        except Exception as error:
            self.attempt.failures = [cause_of(error)]
        with suppress(OSError):  # On a full disk, the page still learns of it from this object.
            self.attempt.save(group.folder)
