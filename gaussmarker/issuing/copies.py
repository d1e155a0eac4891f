"""Save marked copies of finished pictures in a folder.

A picture's serial follows from its pixels, the payload and the fields. So a run finds what an
earlier one saved by the mark itself, and notes only a strength or a quality that was chosen.
"""

import itertools
import math
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from gaussmarker._common import threads
from gaussmarker._common.decoding import PictureFile, causes_named
from gaussmarker._common.devices import chosen_device
from gaussmarker._common.discovery import find_everything
from gaussmarker._common.files import Content, check_folder
from gaussmarker._common.media import media_type
from gaussmarker._common.video.opening import is_clip, open_clip
from gaussmarker.credentials import read_credentials
from gaussmarker.credentials.signing import SIGNABLE
from gaussmarker.errors import ImageError, UserError
from gaussmarker.issuing.checking import FAINT
from gaussmarker.issuing.drafts import Mark, Terms
from gaussmarker.issuing.encoding import Encoder
from gaussmarker.issuing.folder import Folder, save
from gaussmarker.issuing.formats import SAME, Format, format_of
from gaussmarker.issuing.issuer import Issuer, Prepared
from gaussmarker.issuing.metadata import metadata_of
from gaussmarker.issuing.notes import CopyNote
from gaussmarker.issuing.results import Issued, SavedImage, Unmarked
from gaussmarker.issuing.video import measuring, staging
from gaussmarker.ledger.fingerprint import file_sha256

if TYPE_CHECKING:
    from gaussmarker.ledger import Record

PathLike = str | os.PathLike[str]

MAX_STEM_BYTES = 240  # Most file systems allow names of 255.
GPU_BATCH = 8
HELD_FRAMES = 80  # About as many as an encoder of video holds at once.


class HasIssuer(Protocol):
    @property
    def issuer(self) -> Issuer: ...


class Place(NamedTuple):
    """A picture, and the path of its copy, but for a suffix or a number that it may need."""

    source: Path
    copy: Path

    def names(self, format: Format) -> Iterator[Path]:
        stem, suffix = self.copy.stem, self.copy.suffix
        if suffix.lower() not in format.suffixes:
            suffix = format.suffixes[0]
        while len(os.fsencode(stem)) > MAX_STEM_BYTES:
            stem = stem[:-1]
        yield self.copy.with_name(stem + suffix)
        for number in itertools.count(2):
            yield self.copy.with_name(f"{stem}-{number}{suffix}")


Made = tuple[Place, Issued | ImageError]


def mark_files(
    marker: HasIssuer,
    paths: Iterable[PathLike],
    out: PathLike,
    *,
    payload: bytes | None = None,
    fields: Mapping[str, str] | None = None,
    format: str = SAME,
    model: str | None = None,
    again: bool = False,
    **options: Any,
) -> Iterator[SavedImage | Unmarked]:
    """Save a marked copy of each file, and of each folder's files, in the folder `out`.

    They are made on every core as the result is iterated. A copy keeps its picture's name and
    subfolder, with a number if that is taken: no file is ever replaced. One that an earlier run
    saved is reported, and not made or recorded again. The keywords are those of `Marker.mark`.
    """
    if isinstance(paths, str | os.PathLike):
        raise TypeError("mark_files takes several paths; pass a list.")
    terms = Terms(model, fields or {}, format, again=again, **options)
    copier = Copier(marker.issuer, terms, payload)
    return copier.fill(Path(out), places_of(paths, Path(out)), copier.in_threads)


def places_of(paths: Iterable[PathLike], out: Path) -> Iterator[Place]:
    """Each file's place under `out`. Copies within an input folder are left out."""
    given, copies = [Path(each) for each in paths], out.resolve()
    if out.is_dir() and any(each.is_dir() and each.samefile(out) for each in given):
        raise UserError(
            f"The copies would lie among the pictures in {out}; "
            f"save them in another folder, such as {out / 'marked'}."
        )

    def within(top: Path) -> Iterator[Place]:
        if not top.is_dir():
            yield Place(top, out / top.name)
            return
        inner = copies.relative_to(top.resolve()) if copies.is_relative_to(top.resolve()) else None
        for path in map(Path, find_everything(top)):
            if not (inner and path.relative_to(top).is_relative_to(inner)):
                yield Place(path, out / path.relative_to(top))

    return itertools.chain.from_iterable(map(within, given))


def _same_metadata(earlier: Content, new: Content) -> bool:
    """An earlier copy may hold a location that is now to be dropped, or rights since corrected."""
    if earlier == new or is_clip(new):  # The serial of a clip follows from its metadata too.
        return True
    pictures = (PictureFile(file).decode(least_side=1) for file in (earlier, new))
    held, wanted = (metadata_of(picture, "all").statements() for picture in pictures)
    return held == wanted


def _as_before(
    prepared: Prepared, path: Path, record: "Record | None", problem: str | None, psnr: float | None
) -> Issued:
    """The copy that an earlier run saved."""
    mark, notes, records = prepared.draft.mark, prepared.encoder.notes, [record] if record else []
    assert mark
    issued = Issued(b"", mark.payload, None, "pixels", problem, psnr, notes, records, mark=mark)
    if prepared.draft.clip:
        return replace(issued, on_disk=path)
    return replace(issued, file=path.read_bytes())


@dataclass(frozen=True)
class Copier:
    """A job that marks files. Any thread or worker may `make` copies, and one thread saves them."""

    issuer: Issuer
    terms: Terms
    payload: bytes | None

    def __post_init__(self) -> None:
        """What is wrong for every picture is raised now."""
        self.issuer.check(self.terms)
        self.issuer.pixel_mark("", self.payload, {})

    @property
    def batch_size(self) -> int:
        return 1 if chosen_device(self.terms.device).type == "cpu" else GPU_BATCH

    @property
    def note(self) -> CopyNote:
        return CopyNote.of(self.terms)

    def fill(
        self,
        out: Path,
        places: Iterable[Place],
        spread: Callable[[Iterable[Place]], Iterable[Made]],
    ) -> Iterator[SavedImage | Unmarked]:
        claimed: dict[Path, Path] = {}
        tasks = ((_Copy(self, place, claimed), made) for place, made in spread(places))
        for outcome in Folder(out, self.issuer.ledger).fill(tasks):
            if isinstance(outcome, SavedImage) and outcome.source:
                claimed[outcome.path] = outcome.source.resolve()
            yield outcome

    def in_threads(self, places: Iterable[Place]) -> Iterator[Made]:
        left, size, cores = iter(places), self.batch_size, threads.cores()
        batches = iter(lambda: list(itertools.islice(left, size)), [])
        return itertools.chain.from_iterable(threads.ahead(self.make, batches, cores, cores))

    def make(self, places: list[Place]) -> list[Made]:
        """The copies, which are neither recorded nor saved yet."""
        outcomes: dict[int, Issued | ImageError] = {}
        files: dict[int, PictureFile] = {}
        for index, place in enumerate(places):
            try:
                if is_clip(place.source):
                    outcomes[index] = self._made_of_clip(place)
                else:
                    files[index] = PictureFile(place.source)
            except ImageError as error:
                outcomes[index] = error
        # Large pictures gain nothing from a batch, and several would not fit in memory.
        is_small = sum(file.pixels for file in files.values()) <= threads.ROOM_PIXELS // 2
        for group in [list(files)] if is_small else [[index] for index in files]:
            with threads.room_for(sum(files[index].pixels for index in group)):
                outcomes |= self._made(
                    {index: (places[index], files.pop(index)) for index in group}
                )
        return [(place, outcomes[index]) for index, place in enumerate(places)]

    def _made(self, group: dict[int, tuple[Place, PictureFile]]) -> dict[int, Issued | ImageError]:
        outcomes: dict[int, Issued | ImageError] = {}
        due: dict[int, Prepared] = {}
        for index, (place, file) in group.items():
            try:
                draft = self.issuer.draft_of(file, self.payload, self.terms)
                prepared = self.issuer.prepare(draft, self.terms)
                earlier = self._earlier(place, prepared)
                if earlier:
                    outcomes[index] = earlier
                    continue
                self.issuer.refuse_if_marked(draft, self.terms)
                due[index] = prepared
            except ImageError as error:
                outcomes[index] = error
        return outcomes | dict(zip(due, self.issuer.make([*due.values()], self.terms), strict=True))

    def _made_of_clip(self, place: Place) -> Issued | ImageError:
        clip = open_clip(place.source)
        with threads.room_for(min(threads.ROOM_PIXELS, HELD_FRAMES * math.prod(clip.size))):
            draft = self.issuer.draft_of(clip, self.payload, self.terms)
            prepared, mark = self.issuer.prepare(draft, self.terms), draft.mark
            assert mark
            for path, record in self.copies(place, prepared.encoder.format, mark):
                copy, checker = open_clip(path), self.issuer.checker(self.terms)
                is_sound = checker.measured(copy, mark).meets_margin
                problem = None if is_sound else FAINT.format(checker.clip_obstacle)
                return _as_before(prepared, path, record, problem, measuring.psnr(clip, copy))
            self.issuer.refuse_if_marked(draft, self.terms)
            with staging.working_file(place.copy) as working:
                prepared = replace(prepared, draft=replace(draft, working=working))
                [made] = self.issuer.make([prepared], self.terms)
                if isinstance(made, ImageError):
                    return made
                return replace(made, on_disk=staging.set_aside(working))

    def _earlier(self, place: Place, prepared: Prepared) -> Issued | None:
        """The copy that an earlier run saved, measured again."""
        draft, encoder, checker = prepared.draft, prepared.encoder, self.issuer.checker(self.terms)
        mark = draft.mark
        assert mark
        assert isinstance(encoder, Encoder)
        for path, record in self.copies(place, encoder.format, mark):
            with causes_named(draft.name, "mark"):
                sample = encoder.sample()
            copy = PictureFile(path).decode()
            if not _same_metadata(copy.data, sample):
                continue
            problem = None
            if not checker.meets_margin(copy.pages[0].look.shown, mark):
                [[changes, *_]] = checker.changes([draft])
                least = next(changes or iter([]), None)
                # The least change that was judged enough may lie just under the margin.
                if not (least and least.meets_margin and encoder.keeps_a_change):
                    problem = FAINT.format(checker.obstacle(encoder, least))
            return _as_before(prepared, path, record, problem, encoder.psnr(copy))
        return None

    def records_of(self, mark: Mark) -> "dict[str, Record]":
        """Those of a mark, by the hash of each of their files."""
        ledger = self.issuer.ledger
        if not ledger:
            return {}
        records = ledger.with_code(self.issuer.key.id, mark.code)
        further = [each for record in records for each in ledger.further_files(record)]
        return {each.file_sha256: each for each in records + further}

    def copies(
        self, place: Place, format: Format, mark: Mark, known: Content = b""
    ) -> Iterator["tuple[Path, Record | None]"]:
        """The files at a place that carry its mark, with their records. `known` is one that does."""
        paths = list(itertools.takewhile(os.path.lexists, place.names(format)))
        records = self.records_of(mark) if paths else {}
        known_digest = file_sha256(known) if paths else None
        for path in filter(Path.is_file, paths):
            digest = file_sha256(path) or ""
            is_known = digest == known_digest
            if not (is_known or self.note.is_of(path.parent, digest)):
                continue
            is_a_copy = digest in records
            if not self.issuer.ledger:
                is_a_copy = is_known or self._carries(path, mark)
            if is_a_copy and self.is_as_asked(path):
                yield path, records.get(digest)

    def _carries(self, path: Path, mark: Mark) -> bool:
        with suppress(ImageError):
            checker = self.issuer.checker(self.terms)
            if is_clip(path):
                return checker.measured(open_clip(path), mark).is_read
            return checker.reads(PictureFile(path).decode().pages[0].look.shown, mark)
        return False

    def is_as_asked(self, file: Content) -> bool:
        if self.issuer.signer is None or media_type(file) not in SIGNABLE:
            return True
        said = read_credentials(file)
        return said.binding is not None and (said.generated or self.terms.model is None)


@dataclass(frozen=True)
class _Copy:
    """The task of saving one copy. Two equal pictures each get their own, since it is `claimed`."""

    copier: Copier
    place: Place
    claimed: dict[Path, Path]

    @property
    def source(self) -> Path:
        return self.place.source

    def names(self, issued: Issued) -> Iterator[Path]:
        if issued.record and not self.place.copy.parent.is_dir():
            check_folder(self.place.copy.parent)  # If that fails, nothing is recorded.
        self.copier.note.keep(self.place.copy.parent, file_sha256(issued.content) or "")
        return self.place.names(format_of(media_type(issued.content)))

    def earlier(self, folder: Folder, issued: Issued) -> SavedImage | None:
        copier, mark, own = self.copier, issued.mark, self.source.resolve()
        assert mark
        format = format_of(media_type(issued.content))
        resumed = partial(self._resumed, folder, issued)
        for path, record in copier.copies(self.place, format, mark, issued.content):
            is_free = self.claimed.get(path, own) == own
            if is_free and _same_metadata(path, issued.content):
                return resumed(path, record)
        for record in copier.records_of(mark).values():
            if not copier.note.is_of(self.place.copy.parent, record.file_sha256):
                continue
            waiting = folder.waiting(record) or b""
            is_as_asked = media_type(waiting) in format.kinds and copier.is_as_asked(waiting)
            if is_as_asked and _same_metadata(waiting, issued.content):
                return resumed(save(waiting, self.place.names(format)), record)
        return None

    def _resumed(
        self, folder: Folder, issued: Issued, path: Path, record: "Record | None"
    ) -> SavedImage:
        if record:
            folder.release(record)
        return replace(issued.saved_as(path, record, self.source), resumed=True)
