"""Sign images and record them, before anyone gets them."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from PIL.Image import Image

from gaussmarker.credentials import Binding
from gaussmarker.errors import UserError
from gaussmarker.images import encode_image
from gaussmarker.keys import Key
from gaussmarker.provenance import fingerprint
from gaussmarker.schemes.pilot.payload import Message, code_of
from gaussmarker.schemes.pilot.plan import plan_for
from gaussmarker.schemes.results import Size
from gaussmarker.sizes import Sizes

if TYPE_CHECKING:
    from gaussmarker.credentials import Signer
    from gaussmarker.ledger import Ledger, Record


@dataclass(frozen=True)
class Draft:
    """A new image. `options` are the pipeline's keywords for it, its prompt among them."""

    image: Image
    payload: bytes | None
    serial: bytes | None
    options: Mapping[str, Any]


@dataclass(frozen=True)
class Issuer:
    key: Key
    ledger: "Ledger | None"
    signer: "Signer | None"
    keep_prompts: bool

    def check(self, prompts: Sequence[str | None], fields: Mapping[str, str]) -> None:
        """Refuse what the ledger would, before any image is made."""
        if fields and not self.ledger:
            raise UserError("Fields are kept in a ledger; give one, or leave them out.")
        if self.ledger:
            from gaussmarker.ledger import checked_fields, checked_prompt

            checked_fields(fields)
            for prompt in prompts if self.keep_prompts else []:
                checked_prompt(prompt)

    def issue(
        self, drafts: list[Draft], sizes: Sizes, fields: Mapping[str, str]
    ) -> tuple[list[bytes], "list[Record | None]"]:
        """Each image's PNG file and its record, which is durable when this returns."""
        if not self.ledger and not self.signer:
            return [], [None] * len(drafts)
        files = [self._file(draft, sizes.model) for draft in drafts]
        records = [
            self._record(draft, file, sizes, fields)
            for draft, file in zip(drafts, files, strict=True)
        ]
        if self.ledger:
            self.ledger.add([record for record in records if record])
        return files, records

    def _file(self, draft: Draft, model: str) -> bytes:
        png = encode_image(draft.image)
        if not self.signer:
            return png
        binding = Binding(self.key.id, draft.payload, draft.serial) if draft.payload else None
        return self.signer.sign(png, model=model, binding=binding)

    def _record(
        self, draft: Draft, file: bytes, sizes: Sizes, fields: Mapping[str, str]
    ) -> "Record | None":
        if not self.ledger or draft.payload is None:
            return None
        from gaussmarker.ledger import Record

        code = b""
        if draft.serial:
            plan = plan_for(sizes.shape(Size(*draft.image.size)), self.key.payload_bits)
            message = Message(draft.payload if plan.own_bytes else b"", draft.serial)
            code = code_of(self.key, plan, message)
        settings: dict[str, Any] = {
            name: value
            for name, value in draft.options.items()
            if isinstance(value, str | int | float) and (self.keep_prompts or "prompt" not in name)
        }
        return Record(
            key_id=self.key.id,
            scheme=self.key.scheme,
            payload=draft.payload,
            serial=draft.serial,
            code=code,
            model=sizes.model,
            prompt=settings.pop("prompt", None) or None,
            settings=settings,
            width=draft.image.width,
            height=draft.image.height,
            file_sha256=hashlib.sha256(file).hexdigest(),
            pixels_sha256=fingerprint.pixels_sha256(draft.image),
            fingerprint=fingerprint.of(draft.image),
            fields=dict(fields),
        )
