"""The issuer, which checks, signs and records each image before anyone gets it."""

import hashlib
import json
import secrets
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL.Image import Image

from gaussmarker._common.decoding import HeldSource, PictureFile, causes_named
from gaussmarker._common.images import encode_image, read_image
from gaussmarker._common.pictures import Look, Page, Picture, in_depth, strips_of, turned
from gaussmarker._common.video.clip import Clip
from gaussmarker.credentials import Binding
from gaussmarker.credentials.jumbf import active_label
from gaussmarker.credentials.origin import Origin
from gaussmarker.credentials.signing import SIGNABLE
from gaussmarker.errors import ImageError, MarkWarning, UserError
from gaussmarker.issuing import recording
from gaussmarker.issuing.checking import BLANK, Checked, Checker, why_unfit
from gaussmarker.issuing.drafts import Draft, Mark, Terms
from gaussmarker.issuing.encoding import Encoder
from gaussmarker.issuing.labels import labelled
from gaussmarker.issuing.results import Generated, Issued, MarkError
from gaussmarker.issuing.video.encoding import ClipEncoder
from gaussmarker.ledger import fingerprint
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dispatch import pixel_scheme
from gaussmarker.schemes.keys import MAX_VERSION_2_BITS, Key
from gaussmarker.schemes.scheme import PixelScheme
from gaussmarker.verification.verifier import Verifier

if TYPE_CHECKING:
    from gaussmarker.credentials import Signer
    from gaussmarker.ledger import Ledger, Record

MAX_NAME = 255
NOT_SIGNED = "C2PA does not cover {} files, so the copy is not signed."


def required_pixel_scheme(key: Key) -> PixelScheme:
    scheme = pixel_scheme(key)
    if scheme:
        return scheme
    cause = (
        f"carries {key.payload_bits} bits of your own"
        if key.scheme == "pilot"
        else "is the paper's"
    )
    raise UserError(
        f"Key {key.id} {cause}, so it can only mark a model's noise; make a pilot key with up to "
        f"{MAX_VERSION_2_BITS} payload bits to mark pixels."
    )


@dataclass(frozen=True)
class Prepared:
    """A draft that nothing forbids, the file that it is to become, and what that will say of it."""

    draft: Draft
    encoder: Encoder | ClipEncoder
    source_type: str | None


@dataclass(frozen=True)
class Issuer:
    """The way from drafts to files. Its `verifier` knows the retired keys too, and the ledger."""

    key: Key
    verifier: Verifier
    ledger: "Ledger | None" = None
    signer: "Signer | None" = None
    keep_prompts: bool = True
    model_version: str | None = None
    mark_version: int | None = None
    restorer: RestorerChoice = None
    other_keys: Sequence[Key] = ()

    def check(self, terms: Terms, prompts: Sequence[str | None] = ()) -> None:
        """Refuse what issuing would, before any image is made."""
        if terms.fields and not self.ledger:
            raise UserError("Fields are kept in a ledger; give one, or leave them out.")
        if self.ledger:
            from gaussmarker.ledger import checked_fields, checked_prompt

            checked_fields(terms.fields)
            for prompt in prompts if self.keep_prompts else []:
                checked_prompt(prompt)

    def checker(self, terms: Terms) -> Checker:
        return Checker(self.key, self.verifier, self.restorer, terms)

    def pixel_mark(self, pixels_sha256: str, payload: bytes | None, request: object) -> Mark:
        """A mark for an image whose noise carries none. The same pixels and request repeat it."""
        if not isinstance(payload, bytes | None):
            raise TypeError(f"A payload is bytes, not {type(payload).__name__}.")
        if self.mark_version == 1:
            raise UserError("Version 1 cannot mark finished pictures; leave the version out.")
        scheme = required_pixel_scheme(self.key)
        context = pixels_sha256 + json.dumps(request, sort_keys=True)
        payload, serial = scheme.new_payload(self.key, payload, context.encode())
        code = scheme.code(self.key, (3, 0, 0), payload, serial)  # It is the same at every size.
        return Mark(payload, serial, code, scheme.version, in_noise=False)

    def draft_of(
        self, file: PictureFile | Clip, payload: bytes | None, terms: Terms, name: str | None = None
    ) -> Draft:
        """A finished picture with a mark for each page. Other fields give it other serials.

        Args:
            name: Of its file, for its record, if that is not the name that it is read from.
        """
        used = {"source": PurePath(name or file.name or "").name[:MAX_NAME] or None}
        if isinstance(file, Clip):
            with causes_named(file.name, "mark"):
                request = [dict(terms.fields), terms.metadata, terms.model, self.model_version]
                picture, mark = _frame_of(file), self.pixel_mark(file.sha256, payload, request)
            length = {"seconds": round(file.seconds, 3)}
            return Draft(
                picture, mark, used=used | length, name=file.name, is_finished=True, clip=file
            )
        picture = file.decode(all_pages=True)
        with causes_named(file.name, "mark"):
            if picture.is_animated:
                raise ImageError(
                    "it is a series, or a damaged animation; save its frames as pictures"
                )
            marks: list[Mark | None] = []
            for number, page in enumerate(picture.pages, start=1):
                mark = self.pixel_mark(_identity(page), payload, dict(terms.fields))
                cause = why_unfit(page.look)
                if cause and (number == 1 or cause != BLANK):
                    raise ImageError(f"on page {number}, {cause}" if number > 1 else cause)
                marks.append(None if cause else mark)
        return Draft(
            picture, marks[0], used=used, further=marks[1:], name=file.name, is_finished=True
        )

    def prepare(self, draft: Draft, terms: Terms) -> Prepared:
        """Raises `ImageError` if the format cannot hold the picture."""
        is_edit, signs = draft.parent is not None, self.signer is not None
        with causes_named(draft.name, "mark"):
            metadata, source_type = labelled(
                draft.picture,
                draft.file,
                terms.metadata,
                terms.model,
                self.model_version,
                is_edit,
                signs,
            )
            if draft.clip:
                clip = ClipEncoder(draft.clip, draft.picture, metadata, terms.format, terms.quality)
                if signs and clip.format.kinds[0] not in SIGNABLE:
                    clip.notes.append(NOT_SIGNED.format(clip.format.name))
                return Prepared(draft, clip, source_type)
            metadata.texts |= draft.texts
            encoder = Encoder(draft.picture, metadata, terms.format, terms.quality)
            if signs and encoder.format.kinds[0] not in SIGNABLE:
                raise ImageError(f"a {encoder.format.name} file cannot be signed; choose png")
            if signs and draft.further:
                cause = "credentials would add a page on which other programs fail"
                raise ImageError(f"{cause}; split it into its pages, or leave the signer out")
        return Prepared(draft, encoder, source_type)

    def refuse_if_marked(self, draft: Draft, terms: Terms) -> None:
        for key_id, payload in () if terms.again else self._marks_in(draft):
            whose = "this key's mark" if key_id == self.key.id else f"the mark of key {key_id}"
            carried = f", with the payload {payload.hex()}" if payload else ""
            remedy = "use it as it is, or ask to mark it again"
            raise ImageError(f"it already holds {whose}{carried}; {remedy}", draft.name, "mark")

    def _marks_in(self, draft: Draft) -> Iterator[tuple[str | None, bytes | None]]:
        """The key's id and the payload of each that a cheap look finds."""
        if draft.clip:
            reading = self.verifier.glance_at(draft.clip)
            yield from ((each.key_id, each.payload) for each in reading.marks if each)
            return
        for key in dict.fromkeys([self.key, *self.other_keys]):
            scheme = pixel_scheme(key)
            for page in draft.picture.pages:
                found = scheme and scheme.finds_mark(page.look.shown, key, self.restorer)
                if found:
                    yield key.id, found.payload

    def issue(self, drafts: Sequence[Draft], terms: Terms) -> Generated:
        """Make each draft's file. Their records are durable when this returns, or raises `MarkError`."""
        outcomes = list(self.make([self.prepare(draft, terms) for draft in drafts], terms))
        made = Generated(each for each in outcomes if isinstance(each, Issued))
        if self.ledger:
            made = Generated(recording.add_records(self.ledger, made))
        errors = {}
        for index, outcome in enumerate(outcomes):
            which = f"image {index + 1} of {len(outcomes)}"
            if isinstance(outcome, ImageError):
                errors[index] = (
                    outcome.of(outcome.source or which) if len(outcomes) > 1 else outcome
                )
                continue
            for sentence in filter(None, [outcome.problem, *outcome.notes]):
                warnings.warn(f"{which.capitalize()}: {sentence}", MarkWarning, stacklevel=3)
        if errors:
            raise MarkError(errors, made)
        return made

    def make(self, batch: Sequence[Prepared], terms: Terms) -> Iterator[Issued | ImageError]:
        """Checked and signed files, whose records are not in the ledger yet."""
        outcomes = self.checker(terms).check([(each.draft, each.encoder) for each in batch])
        for prepared, outcome in zip(batch, outcomes, strict=True):
            try:
                yield (
                    outcome
                    if isinstance(outcome, ImageError)
                    else self._issued(prepared, outcome, terms)
                )
            except ImageError as error:
                yield error.of(prepared.draft.name)

    def _issued(self, prepared: Prepared, checked: Checked, terms: Terms) -> Issued:
        draft, file, mark = prepared.draft, checked.file, checked.marks[0]
        now, store = datetime.now(UTC), None
        entries = {
            page: self._entry(draft, each, now)
            for page, each in enumerate(checked.marks)
            if each and self.ledger
        }
        record_id, created = entries.get(0, (None, now))
        if self.signer and prepared.encoder.format.kinds[0] in SIGNABLE:
            file, store = self.signer.sign_as(
                file,
                Origin(None, terms.model, self.model_version, created, record_id),
                Binding(self.key.id, code=mark.code) if mark else None,
                draft.file or _file_of(draft.parent),
                prepared.source_type,
            )
        records, manifest = [], None
        if record_id:
            from gaussmarker.ledger import Manifest

            manifest = Manifest(active_label(store), store) if store else None
            shared = {"created": now, "file_sha256": fingerprint.file_sha256(file)}
            for page, (id, _) in entries.items():
                records.append(self._record(draft, checked, page, terms, id=id, **shared))
        return Issued(
            file if isinstance(file, bytes) else b"",
            mark.payload if mark else None,
            draft.prompt,
            checked.mark_in,
            checked.problem,
            checked.psnr,
            prepared.encoder.notes,
            records,
            manifest,
            mark,
            file if isinstance(file, Path) else None,
        )

    def _entry(self, draft: Draft, mark: Mark, now: datetime) -> tuple[str, datetime]:
        """The id and the date of a page's record.

        A finished picture's id follows from its mark, so two who mark it at once sign the same one.
        """
        assert self.ledger
        if not draft.is_finished:
            return secrets.token_hex(16), now
        standing = recording.standing_record(self.ledger, self.key, mark)
        if standing:
            return standing.id, standing.created
        return self.key.mac("record id", mark.code)[:16].hex(), now

    def _record(
        self, draft: Draft, checked: Checked, page: int, terms: Terms, **given: Any
    ) -> "Record":
        from gaussmarker.ledger import Record

        look, mark = checked.looks[page], checked.marks[page]
        assert mark
        options = {
            name: value
            for name, value in draft.options.items()
            if isinstance(value, str | int | float) and (self.keep_prompts or "prompt" not in name)
        }
        used = {
            **draft.used,
            "model_version": self.model_version,
            "parent": self._parent_id(draft, page, terms),
            "page": page + 1 if draft.further else None,
        }
        size = look.size
        if mark.version > 1:
            used |= {"mark_version": mark.version, "mark_in": checked.mark_in}
        elif draft.canvas:  # Its detector takes its sizes from the ledger, and needs the noise's.
            size = draft.canvas
        pixels_sha256, stored = look.pixels_sha256, fingerprint.of(look.view)
        if checked.moments:  # Decoders of video may differ by a level, so only its file is exact.
            pixels_sha256 = given["file_sha256"]
            stored = fingerprint.of_clip(look.view, checked.moments)
        return Record(
            key_id=self.key.id,
            scheme=self.key.scheme,
            payload=mark.payload,
            serial=mark.serial,
            code=mark.code,
            model=terms.model or "",
            prompt=(draft.prompt or None) if self.keep_prompts else None,
            settings=options | {name: value for name, value in used.items() if value is not None},
            width=size.width,
            height=size.height,
            pixels_sha256=pixels_sha256,
            fingerprint=stored,
            fields=dict(terms.fields),
            **given,
        )

    def _parent_id(self, draft: Draft, page: int, terms: Terms) -> str | None:
        """The record of the picture that a page was made from, by its pixels or else by its mark."""
        assert self.ledger
        look: Look
        if draft.clip:
            exact = self.ledger.with_pixels(draft.clip.sha256)
            reading = self.verifier.glance_at(draft.clip) if terms.again and not exact else None
            return recording.sole_record(exact, reading)
        if draft.is_finished and draft.parent is None:
            source, look = draft.picture.data, draft.picture.pages[page].look
        elif draft.parent is None:
            return None
        else:
            parent = PictureFile(draft.parent).decode()
            source, look = parent.data, parent.pages[0].look
        exact = recording.records_of_pixels(self.ledger, source, look.pixels_sha256)
        # A picture that may not hold a mark has been searched for one already.
        reading = self.verifier.verify_version(look.shown, 2) if terms.again and not exact else None
        return recording.sole_record(exact, reading)


def _frame_of(clip: Clip) -> Picture:
    """The first of its seconds' frames that can hold a mark."""
    cause = None
    for frame in clip.samples(1):
        picture = clip.picture(frame)
        cause = why_unfit(picture.pages[0].look)
        if cause is None:
            return picture
        if cause != BLANK:
            break
    raise ImageError(cause or BLANK)


def _identity(page: Page) -> str:
    """What two pictures share only if they look the same on every ground."""
    digest, is_opaque = hashlib.sha256(), True
    for strip in strips_of(turned(page.values, page.orientation)) if page.has_alpha else ():
        alpha = np.ascontiguousarray(in_depth(strip[..., len(page.mode)], np.uint8))
        digest.update(alpha.data)
        is_opaque = is_opaque and alpha.min() == 255
    return page.look.pixels_sha256 + ("" if is_opaque else digest.hexdigest())


def _file_of(source: HeldSource | None) -> bytes | None:
    if isinstance(source, Image):
        return encode_image(read_image(source), compress_level=1)
    return source if isinstance(source, bytes | None) else Path(source).read_bytes()
