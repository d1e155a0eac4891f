"""A visit: all that one address of the page shows, kept in a folder of the same name."""

import os
import re
import shutil
import threading
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, JsonValue

from gaussmarker._common import files
from gaussmarker.errors import UserError
from gaussmarker_app.services.limits import MB

NAME = re.compile("[0-9a-f]{32}")
MOST_VISITS = 200
LARGEST_VALUES = 1 * MB
_LOCK = threading.RLock()


class _StoredValues(BaseModel):
    version: Literal[1] = 1
    values: dict[str, JsonValue]


@dataclass(frozen=True)
class Visit:
    """Its folder is made only once there is something to keep, so looking costs the server nothing."""

    folder: Path

    def make(self) -> None:
        """A new visit takes the place of the least recently seen, if there are too many."""
        with _LOCK:
            if self.folder.exists():
                return
            others = sorted(self.folder.parent.iterdir(), key=os.path.getmtime, reverse=True)
            for each in others[MOST_VISITS - 1 :]:
                shutil.rmtree(each, ignore_errors=True)
            self.folder.mkdir()

    def values(self, panel: str) -> dict[str, Any]:
        """What was typed and ticked. A file that cannot be read leaves the fields to be filled anew."""
        try:
            return _StoredValues.model_validate_json(self._path(panel).read_bytes()).values
        except (FileNotFoundError, ValueError):
            return {}

    def edit(self, panel: str, changes: Mapping[str, Any]) -> None:
        """The other fields stay, whichever browser filled them."""
        with _LOCK:
            self._save(panel, self.values(panel) | dict(changes))

    def reset(self, panel: str, *starts: str) -> None:
        """Give their first values back to the fields whose names start so."""
        with _LOCK:
            values = self.values(panel)
            self._save(
                panel, {name: values[name] for name in values if not name.startswith(starts)}
            )

    def _path(self, panel: str) -> Path:
        return self.folder / panel / "values.json"

    def _save(self, panel: str, values: dict[str, Any]) -> None:
        data = _StoredValues(values=values).model_dump_json().encode()
        if len(data) > LARGEST_VALUES:
            raise UserError(f"The fields hold over {LARGEST_VALUES // MB} MB; shorten them.")
        self.make()
        files.replace(self._path(panel), data)


class Visits:
    """The visits in a folder that only this user can read. Whoever knows a name can see its visit."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(mode=0o700, exist_ok=True)

    def seen(self, name: str) -> Visit:
        """The visit of this name, whose deletion is put off."""
        if not NAME.fullmatch(name):
            raise UserError("The address is incomplete; open the app's first page.")
        with suppress(FileNotFoundError):
            os.utime(self.folder / name)
        return Visit(self.folder / name)

    def all(self) -> list[Visit]:
        return [Visit(each) for each in self.folder.iterdir()]
