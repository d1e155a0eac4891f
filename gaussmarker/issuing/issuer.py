"""The issuer, which checks, signs and records each image before anyone gets it."""

import hashlib
import json
import secrets
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL.Image import Image

from gaussmarker._common.images import (
    HeldSource,
    encode_image,
    is_animated,
    name_of,
    read_editable,
    read_image,
)
from gaussmarker.credentials import Binding
from gaussmarker.credentials.jumbf import active_label
from gaussmarker.credentials.origin import Origin
from gaussmarker.errors import ImageError, MarkWarning, UserError
from gaussmarker.issuing import checking, recording
from gaussmarker.issuing.drafts import Draft, Mark, Terms
from gaussmarker.issuing.encoding import checked_format
from gaussmarker.issuing.results import Generated, Issued
from gaussmarker.ledger import fingerprint
from gaussmarker.schemes.dispatch import pixel_scheme
from gaussmarker.schemes.keys import MAX_VERSION_2_BITS, Key
from gaussmarker.schemes.scheme import PixelScheme
from gaussmarker.types import Size
from gaussmarker.verification.verifier import Verifier

if TYPE_CHECKING:
    from gaussmarker.credentials import Signer
    from gaussmarker.ledger import Ledger


def required_pixel_scheme(key: Key) -> PixelScheme:
    scheme = pixel_scheme(key)
    if scheme is None:
        raise UserError(
            f"Key {key.id} can only mark a model's noise; make a pilot key with up to "
            f"{MAX_VERSION_2_BITS} payload bits to mark pixels."
        )
    return scheme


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

    def check(self, terms: Terms, prompts: Sequence[str | None] = ()) -> None:
        """Refuse what issuing would, before any image is made."""
        checked_format(terms.format)
        if terms.fields and not self.ledger:
            raise UserError("Fields are kept in a ledger; give one, or leave them out.")
        if self.ledger:
            from gaussmarker.ledger import checked_fields, checked_prompt

            checked_fields(terms.fields)
            for prompt in prompts if self.keep_prompts else []:
                checked_prompt(prompt)

    def pixel_mark(self, image: Image, payload: bytes | None, request: object) -> Mark:
        """A mark for an image whose noise carries none. The same pixels and request repeat it."""
        if not isinstance(payload, bytes | None):
            raise TypeError(f"A payload is bytes, not {type(payload).__name__}.")
        if self.mark_version == 1:
            raise UserError("Version 1 cannot mark finished pictures; leave the version out.")
        scheme = required_pixel_scheme(self.key)
        context = fingerprint.pixels_sha256(image) + json.dumps(request, sort_keys=True)
        payload, serial = scheme.new_payload(self.key, payload, context.encode())
        code = scheme.code(self.key, (3, image.height, image.width), payload, serial)
        return Mark(payload, serial, code, scheme.version, in_noise=False)

    def draft_of(self, source: HeldSource, payload: bytes | None, terms: Terms) -> Draft:
        """A finished picture with its new mark. Other fields give the same picture another serial."""
        picture = read_editable(source)
        mark = self.pixel_mark(picture, payload, dict(terms.fields))
        cause = checking.why_unfit(picture)
        if is_animated(source):
            cause = "it is an animation; save its frames as pictures"
        if cause:
            raise ImageError(cause, name_of(source), "mark")
        return Draft(picture, mark, parent=source)

    def issue(self, drafts: Sequence[Draft], terms: Terms) -> Generated:
        """Make each draft's file. Their records are durable when this returns."""
        made = Generated(self.make(draft, terms) for draft in drafts)
        for number, problem in enumerate(made.problems, start=1):
            if problem:
                warnings.warn(f"Image {number} of {len(made)}: {problem}", MarkWarning, 3)
        if self.ledger:
            recording.add_records(self.ledger, made)
        return made

    def make(self, draft: Draft, terms: Terms) -> Issued:
        """A checked and signed file, whose record is not in the ledger yet."""
        parent_id = self._parent_id(draft, terms)
        checked = checking.check(draft.image, draft.mark, terms, self.key, self.verifier)
        file, mark, created = checked.file, checked.mark, datetime.now(UTC)
        record_id = secrets.token_hex(16) if self.ledger and mark else None
        store = None
        if self.signer:
            file, store = self.signer.sign_as(
                file,
                Origin(None, terms.model, self.model_version, created, record_id),
                Binding(self.key.id, mark.payload, mark.serial) if mark else None,
                None if draft.parent is None else _file_of(draft.parent),
                generated=terms.model is not None,
            )
        said = mark.payload if mark else None, draft.prompt, checked.mark_in, checked.problem
        if not (record_id and mark):
            return Issued(file, *said)
        from gaussmarker.ledger import Manifest, Record

        used = {**draft.used, "model_version": self.model_version, "parent": parent_id}
        size = Size(*checked.shown.size)
        if mark.version > 1:
            used |= {"mark_version": mark.version, "mark_in": checked.mark_in}
        elif draft.canvas:  # Its detector takes its sizes from the ledger, and needs the noise's.
            size = draft.canvas
        record = Record(
            id=record_id,
            created=created,
            key_id=self.key.id,
            scheme=self.key.scheme,
            payload=mark.payload,
            serial=mark.serial,
            code=mark.code,
            model=terms.model or "",
            prompt=(draft.prompt or None) if self.keep_prompts else None,
            settings=self._given(draft) | {name: x for name, x in used.items() if x is not None},
            width=size.width,
            height=size.height,
            file_sha256=hashlib.sha256(file).hexdigest(),
            pixels_sha256=fingerprint.pixels_sha256(checked.shown),
            fingerprint=fingerprint.of(checked.shown),
            fields=dict(terms.fields),
        )
        return Issued(file, *said, record, Manifest(active_label(store), store) if store else None)

    def _given(self, draft: Draft) -> dict[str, Any]:
        return {
            name: value
            for name, value in draft.options.items()
            if isinstance(value, str | int | float) and (self.keep_prompts or "prompt" not in name)
        }

    def _parent_id(self, draft: Draft, terms: Terms) -> str | None:
        """Search the parent once: for a mark that forbids a new one, and for its record."""
        if draft.parent is None or (terms.again and not self.ledger):
            return None
        picture = read_image(draft.parent)
        reading = self.verifier.glance(picture, 2)
        if reading and not terms.again:
            carried = f", with the payload {reading.payload.hex()}" if reading.payload else ""
            raise ImageError(
                f"it already holds the mark of key {reading.key_id}{carried}; use it as it is, "
                "or ask to mark it again",
                name_of(draft.parent),
                "mark",
            )
        if not self.ledger:
            return None
        pixels_sha256 = fingerprint.pixels_sha256(picture)
        exact = recording.records_of_pixels(self.ledger, draft.parent, pixels_sha256)
        return recording.sole_record(exact, reading)


def _file_of(source: HeldSource) -> bytes:
    if isinstance(source, Image):
        return encode_image(read_image(source), compress_level=1)
    return source if isinstance(source, bytes) else Path(source).read_bytes()
