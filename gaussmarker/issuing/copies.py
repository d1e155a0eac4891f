"""Save marked copies of finished pictures in a folder.

A picture's serial follows from its pixels, the payload and the fields. So a run finds what an
earlier one saved by the mark itself, and keeps no list of its own.
"""

import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from gaussmarker._common.discovery import find_images
from gaussmarker._common.files import check_writable
from gaussmarker._common.images import read_image
from gaussmarker.credentials import read_credentials
from gaussmarker.credentials.media import media_type
from gaussmarker.errors import ImageError, UserError
from gaussmarker.issuing.checking import FAINT, WOULD_BE_SEEN
from gaussmarker.issuing.drafts import Draft, Terms
from gaussmarker.issuing.encoding import checked_format, suffix_of
from gaussmarker.issuing.folder import Folder, save
from gaussmarker.issuing.issuer import Issuer, required_pixel_scheme
from gaussmarker.issuing.results import Issued, SavedImage, Unmarked
from gaussmarker.ledger.fingerprint import file_sha256

if TYPE_CHECKING:
    from gaussmarker.ledger import Record

PathLike = str | os.PathLike[str]

MAX_STEM_BYTES = 240  # Most file systems allow names of 255.


class HasIssuer(Protocol):
    @property
    def issuer(self) -> Issuer: ...


def mark_files(
    marker: HasIssuer,
    paths: Iterable[PathLike],
    out: PathLike,
    *,
    payload: bytes | None = None,
    fields: Mapping[str, str] | None = None,
    format: str = "png",
    model: str | None = None,
    again: bool = False,
) -> Iterator[SavedImage | Unmarked]:
    """Save a marked copy of each file, and of each folder's images, in the folder `out`.

    They are made as the result is iterated. A copy keeps its picture's name and subfolder, with a
    number if that is taken: no file is ever replaced. One that an earlier run saved is reported,
    and not made or recorded again. The keywords are those of `Marker.mark`.
    """
    if isinstance(paths, str | os.PathLike):
        raise TypeError("mark_files takes several paths; pass a list.")
    given, folder, issuer = [Path(each) for each in paths], Path(out), marker.issuer
    if folder.is_dir() and any(each.is_dir() and each.samefile(folder) for each in given):
        raise UserError(
            f"The copies would lie among the pictures in {folder}; "
            f"save them in another folder, such as {folder / 'marked'}."
        )
    terms = Terms(model, fields or {}, format, again=again)
    issuer.check(terms)
    claimed: dict[Path, Path] = {}

    def outcomes() -> Iterator[SavedImage | Unmarked]:
        for source, place in _pictures(given, folder):
            try:
                draft = issuer.draft_of(source, payload, terms)
                copy = _Copy(issuer, terms, draft, source, folder / place, claimed)
                [outcome] = Folder(folder, issuer.ledger).fill(
                    [[copy]], lambda due: [due[0].make()]
                )
            except ImageError as error:
                yield Unmarked(source, str(error.of(str(source))))
                continue
            if isinstance(outcome, SavedImage):
                claimed[outcome.path] = source.resolve()
            yield outcome

    return outcomes()


def _pictures(paths: Iterable[Path], out: Path) -> Iterator[tuple[Path, Path]]:
    """Each picture and its place under `out`. Copies within an input folder are left out."""
    copies = out.resolve()
    for top in paths:
        if not top.is_dir():
            yield top, Path(top.name)
            continue
        inner = copies.relative_to(top.resolve()) if copies.is_relative_to(top.resolve()) else None
        for path in map(Path, find_images([top])):
            if not (inner and path.relative_to(top).is_relative_to(inner)):
                yield path, path.relative_to(top)


@dataclass(frozen=True)
class _Copy:
    """The task of marking one picture. Two equal ones each get a copy, since theirs are `claimed`."""

    issuer: Issuer
    terms: Terms
    draft: Draft
    source: Path
    place: Path
    claimed: dict[Path, Path]

    def make(self) -> Issued | Unmarked:
        issued = self.issuer.make(self.draft, self.terms)
        if issued.payload is None:  # An unmarked copy would pass for a marked one.
            return Unmarked(self.source, f"{self.source}: {issued.problem}")
        check_writable(self.place)  # If that fails, nothing is recorded.
        return issued

    def names(self, issued: Issued | None = None) -> Iterator[Path]:
        stem, suffix = self.place.stem, suffix_of(self.terms.format)
        while len(os.fsencode(stem)) > MAX_STEM_BYTES:
            stem = stem[:-1]
        yield self.place.with_name(stem + suffix)
        for number in itertools.count(2):
            yield self.place.with_name(f"{stem}-{number}{suffix}")

    def earlier(self, folder: Folder) -> SavedImage | None:
        mark, terms, own = self.draft.mark, self.terms, self.source.resolve()
        assert mark
        records = {
            record.file_sha256: record
            for record in (
                folder.ledger.with_code(self.issuer.key.id, mark.code) if folder.ledger else []
            )
            if (record.model, record.fields) == (terms.model or "", terms.fields)
        }
        for path in itertools.takewhile(os.path.lexists, self.names()):
            if self.claimed.get(path, own) != own:
                continue
            record = records.get(file_sha256(path) or "")
            is_its_copy = record if folder.ledger else self._carries_the_mark(path)
            if is_its_copy and self._is_signed_as_asked(path):
                return self._resumed(folder, path, record)
        for record in records.values():
            waiting = folder.waiting(record) or b""
            is_wanted = media_type(waiting) == f"image/{checked_format(terms.format)}"
            if is_wanted and self._is_signed_as_asked(waiting):
                return self._resumed(folder, save(waiting, self.names()), record)
        return None

    def _carries_the_mark(self, path: Path) -> bool:
        mark = self.draft.mark
        assert mark
        try:
            found = self.issuer.verifier.glance(read_image(path), mark.version)
        except ImageError:
            return False
        return found is not None and (found.payload, found.serial) == (mark.payload, mark.serial)

    def _is_signed_as_asked(self, file: Path | bytes) -> bool:
        if self.issuer.signer is None:
            return True
        said = read_credentials(file)
        return said.binding is not None and (said.generated or self.terms.model is None)

    def _resumed(self, folder: Folder, path: Path, record: "Record | None") -> SavedImage:
        key, mark = self.issuer.key, self.draft.mark
        assert mark
        assert mark.serial
        if record:
            folder.release(record)
        scheme = required_pixel_scheme(key)
        is_sound = scheme.meets_margin(read_image(path), key, mark)
        problem = None if is_sound else FAINT.format(WOULD_BE_SEEN)
        record_id = record.id if record else None
        return SavedImage(path, mark.payload, None, record_id, "pixels", problem, True, self.source)
