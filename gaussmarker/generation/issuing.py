"""Check images, sign them and record them, before anyone gets them."""

import hashlib
import json
import os
import secrets
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PIL.Image import Image

from gaussmarker._common.images import (
    ImageSource,
    encode_image,
    held,
    is_animated,
    read_editable,
    read_image,
)
from gaussmarker.credentials import Binding
from gaussmarker.credentials.jumbf import active_label
from gaussmarker.credentials.origin import Origin
from gaussmarker.errors import ImageError, MarkWarning, UserError
from gaussmarker.generation.delivery import (
    Delivery,
    Mark,
    MarkIn,
    checked_format,
    deliver,
    why_unfit,
)
from gaussmarker.generation.repeats import warn_of_repeats
from gaussmarker.ledger import fingerprint
from gaussmarker.schemes.dispatch import pixel_scheme
from gaussmarker.schemes.keys import Key
from gaussmarker.schemes.scheme import Scheme
from gaussmarker.types import MarkedNoise, Size
from gaussmarker.verification.verifier import Verifier

if TYPE_CHECKING:
    from gaussmarker.credentials import Signer
    from gaussmarker.ledger import Ledger, Manifest, Record

BLACK = (
    "An image came out black and carries no mark, since a safety checker withheld it or half "
    "precision overflowed; try another seed or prompt, or float32."
)


@dataclass(frozen=True)
class Generated:
    """Images as they are handed out, with each one's payload, prompt and record.

    Each is None where the image carries no mark, no text was given, or nothing was recorded.

    Attributes:
        mark_in: Whether each one's mark is in its "noise", its "pixels" or "both".
        problems: A sentence for each image whose mark is faint or missing, and else None.
    """

    images: list[Image]
    payloads: list[bytes | None]
    prompts: list[str | None]
    records: "list[Record | None]"
    mark_in: list[MarkIn | None]
    problems: list[str | None]
    _issued: list[bytes | None] = field(repr=False)
    _manifests: "dict[str, Manifest]" = field(repr=False, default_factory=dict)

    @property
    def files(self) -> list[bytes]:
        """Each image's file: the very one that was checked, signed and recorded, if it was."""
        pairs = zip(self._issued, self.images, strict=True)
        return [file or encode_image(image) for file, image in pairs]


def marks_of(scheme: Scheme, key: Key, marked: MarkedNoise) -> list[Mark]:
    _, channels, height, width = marked.noise.shape
    code = partial(scheme.code, key, (channels, height, width))
    return [
        Mark(payload, serial, code(payload, serial) if serial else b"", scheme.version)
        for payload, serial in zip(marked.payloads, marked.serials, strict=True)
    ]


@dataclass(frozen=True)
class Draft:
    """A new image, its mark, and how it was made.

    Attributes:
        options: The user's keywords for it. A record keeps those that are text or numbers.
        used: What was really used, be it given or not. A record keeps all that is not None.
        parent: The picture that it is an edit of.
        canvas: The size that it was generated at, if it has been resized since.
    """

    image: Image
    mark: Mark | None
    prompt: str | None
    options: Mapping[str, Any]
    used: Mapping[str, Any]
    parent: ImageSource | None = None
    canvas: Size | None = None


@dataclass(frozen=True)
class Issuer:
    """`verifier` knows all the keys and the ledger, and finds the record of an edit's parent."""

    key: Key
    ledger: "Ledger | None"
    signer: "Signer | None"
    keep_prompts: bool
    verifier: Verifier | None
    model_version: str | None = None
    adds_records: bool = True

    def check(
        self, prompts: Sequence[str | None], fields: Mapping[str, str], format: str = "png"
    ) -> None:
        """Refuse what issuing would, before any image is made."""
        checked_format(format)
        if fields and not self.ledger:
            raise UserError("Fields are kept in a ledger; give one, or leave them out.")
        if self.ledger:
            from gaussmarker.ledger import checked_fields, checked_prompt

            checked_fields(fields)
            for prompt in prompts if self.keep_prompts else []:
                checked_prompt(prompt)

    def pixel_mark(self, image: Image, payload: bytes | None, request: str) -> Mark:
        """A mark for an image whose noise carries none. The same pixels and request repeat it."""
        if not isinstance(payload, bytes | None):
            raise TypeError(f"A payload is bytes, not {type(payload).__name__}.")
        if (scheme := pixel_scheme(self.key)) is None:
            raise UserError(
                f"Key {self.key.id} can only mark a model's noise; make a pilot key with up to 64 "
                "payload bits to mark pixels."
            )
        context = (fingerprint.pixels_sha256(image) + request).encode(errors="surrogatepass")
        shown, serial = scheme.new_payload(self.key, payload, context)
        code = scheme.code(self.key, (3, image.height, image.width), shown, serial)
        return Mark(shown, serial, code, scheme.version, in_noise=False)

    def draft_of(
        self, given: ImageSource, payload: bytes | None, fields: Mapping[str, str], again: bool
    ) -> Draft:
        """A finished picture with its new mark. Other fields give the same picture another serial."""
        source = held(given)
        picture = read_editable(source)
        name = "the picture" if isinstance(source, bytes | Image) else os.fspath(source)
        mark = self.pixel_mark(picture, payload, json.dumps(dict(fields), sort_keys=True))
        if unfit := why_unfit(picture):
            raise ImageError(f"Cannot mark {name}: {unfit}.")
        if is_animated(source):
            raise ImageError(
                f"Cannot mark {name}: it is an animation; save its frames as pictures."
            )
        if not again and (found := Verifier(self.key).verify(picture)):
            carried = f", with the payload {found.payload.hex()}" if found.payload else ""
            raise ImageError(
                f"Cannot mark {name}: it already holds this key's mark{carried}; use it as it is, "
                "or ask to mark it again."
            )
        return Draft(picture, mark, None, {}, {}, parent=source)

    def issue(
        self,
        drafts: Sequence[Draft],
        model: str | None,
        fields: Mapping[str, str],
        format: str = "png",
        top_up: bool = True,
    ) -> Generated:
        """Their records are durable when this returns. With no `model`, none is said to have made them."""
        deliveries = [self._delivered(draft, checked_format(format), top_up) for draft in drafts]
        files, records = [each.lossy_file for each in deliveries], list["Record | None"]()
        manifests: dict[str, Manifest] = {}
        for index, (draft, delivery) in enumerate(zip(drafts, deliveries, strict=True)):
            if delivery.problem:
                which = "" if delivery.problem == BLACK else f"Image {index + 1} of {len(drafts)}: "
                warnings.warn(which + delivery.problem, MarkWarning, stacklevel=3)
            record = None
            if self.ledger or self.signer:
                files[index], record, manifest = self._signed_and_recorded(
                    draft, delivery, model, fields
                )
                if record and manifest:
                    manifests[record.id] = manifest
            records.append(record)
        if self.ledger:
            warn_of_repeats(self.ledger, list(filter(None, records)), self.adds_records)
        if self.ledger and self.adds_records:
            self.ledger.add([record for record in records if record], manifests)
        return Generated(
            [each.image for each in deliveries],
            [each.mark.payload if each.mark else None for each in deliveries],
            [draft.prompt for draft in drafts],
            records,
            [each.mark_in for each in deliveries],
            [each.problem for each in deliveries],
            files,
            manifests,
        )

    def _delivered(self, draft: Draft, format: str, top_up: bool) -> Delivery:
        if draft.image.getbbox() is None:
            return replace(deliver(draft.image, None, self.key, format, False), problem=BLACK)
        return deliver(draft.image, draft.mark, self.key, format, top_up)

    def _signed_and_recorded(
        self, draft: Draft, delivery: Delivery, model: str | None, fields: Mapping[str, str]
    ) -> "tuple[bytes, Record | None, Manifest | None]":
        file, mark, created = delivery.file, delivery.mark, datetime.now(UTC)
        record_id = secrets.token_hex(16) if self.ledger and mark else None
        parent = None if draft.parent is None else held(draft.parent)
        store = None
        if self.signer:
            file, store = self.signer.sign_as(
                file,
                Origin(None, model, self.model_version, created, record_id),
                Binding(self.key.id, mark.payload, mark.serial) if mark else None,
                None if parent is None else _file_of(parent),
                generated=model is not None,
            )
        if not (record_id and mark):
            return file, None, None
        from gaussmarker.ledger import Manifest, Record

        shown = read_image(delivery.image)
        given = {
            name: value
            for name, value in draft.options.items()
            if isinstance(value, str | int | float) and (self.keep_prompts or "prompt" not in name)
        }
        used = {
            **draft.used,
            "model_version": self.model_version,
            "parent": self._record_of(parent),
        }
        if mark.version > 1:
            used |= {"mark_version": mark.version, "mark_in": delivery.mark_in}
        # A detector of version 1 takes its sizes from the ledger, and needs that of the noise.
        size = Size(*shown.size) if mark.version > 1 or not draft.canvas else draft.canvas
        record = Record(
            id=record_id,
            created=created,
            key_id=self.key.id,
            scheme=self.key.scheme,
            payload=mark.payload,
            serial=mark.serial,
            code=mark.code,
            model=model or "",
            prompt=(draft.prompt or None) if self.keep_prompts else None,
            settings=given | {name: value for name, value in used.items() if value is not None},
            width=size.width,
            height=size.height,
            file_sha256=hashlib.sha256(file).hexdigest(),
            pixels_sha256=fingerprint.pixels_sha256(shown),
            fingerprint=fingerprint.of(shown),
            fields=dict(fields),
        )
        return file, record, Manifest(active_label(store), store) if store else None

    def _record_of(self, parent: str | os.PathLike[str] | bytes | Image | None) -> str | None:
        if parent is None or self.ledger is None:
            return None
        picture = read_image(parent)
        if exact := self.ledger.with_pixels(fingerprint.pixels_sha256(picture)):
            file = hashlib.sha256(_file_of(parent)).hexdigest()  # Records may share their pixels.
            fitting = [each for each in exact if each.file_sha256 == file] or exact
            return fitting[0].id if len(fitting) == 1 else None
        if self.verifier is None:
            return None
        reading = self.verifier.verify(picture)
        is_sole = reading.match == "edited" and not (reading.tied or reading.others)
        return reading.record.id if reading.record and is_sole else None


def _file_of(source: str | os.PathLike[str] | bytes | Image) -> bytes:
    if isinstance(source, Image):
        return encode_image(read_image(source), compress_level=1)
    return source if isinstance(source, bytes) else Path(source).read_bytes()
