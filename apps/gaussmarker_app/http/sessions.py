"""The clients that have been let in, kept on disk so that a restart signs nobody out."""

import hashlib
import secrets
import time
from contextlib import suppress
from pathlib import Path

from gaussmarker._common import files
from gaussmarker.errors import UserError
from gaussmarker_app.http.guard import PLACE

MOST_SESSIONS = 1000
SESSION_DAYS = 30
SESSION_SECONDS = SESSION_DAYS * 24 * 60 * 60


class Sessions:
    """A private folder with an empty file for each session, named by the session's hash.

    Args:
        login: It goes into each hash, so that another user or password ends every session.

    Attributes:
        place: The secret sub-path that browsers are moved under. A browser sends a host's cookies
            to all its ports, whoever listens there, but only with the cookie's own path.
    """

    def __init__(self, folder: Path, login: tuple[str, str] | None) -> None:
        self._folder, self._login = folder, login
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with suppress(FileExistsError):
            files.create(folder / "place", f"/at-{secrets.token_hex(8)}".encode(), private=True)
        self.place = (folder / "place").read_text(errors="replace")
        if not PLACE.fullmatch(self.place):
            raise UserError(f"{folder} is damaged; delete it, which only signs everyone out.")

    def _file(self, session: str) -> Path:
        named = ascii((session, self._login)).encode()
        return self._folder / f"{hashlib.sha256(named).hexdigest()}.session"

    def __contains__(self, session: str) -> bool:
        try:
            return time.time() < self._file(session).stat().st_mtime + SESSION_SECONDS
        except FileNotFoundError:
            return False

    def start(self) -> str:
        """A new session, for which the oldest may have to end."""
        session = secrets.token_urlsafe(32)
        self._folder.mkdir(mode=0o700, exist_ok=True)  # It may have been deleted, to end them all.
        self._file(session).touch(0o600)
        with suppress(FileNotFoundError):  # Another app may be clearing the same folder.
            by_age = sorted(self._folder.glob("*.session"), key=lambda file: file.stat().st_mtime)
            for file in by_age[:-MOST_SESSIONS]:
                file.unlink()
        return session

    def end(self, session: str) -> None:
        self._file(session).unlink(missing_ok=True)
