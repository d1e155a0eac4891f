"""Check, top up, sign, record and save a batch of finished images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL.Image import Image

from gaussmarker import ImageError, SavedImage, Unmarked
from gaussmarker._common.decoding import PictureFile
from gaussmarker.issuing.drafts import Draft, Terms
from gaussmarker.issuing.folder import Folder
from gaussmarker.issuing.issuer import required_pixel_scheme
from gaussmarker.issuing.notes import NumberedImage
from gaussmarker.issuing.results import Issued
from gaussmarker_comfyui.home import Home

WRONG_MARK_RATE = 1e-6
_MARKED_FOR_ANOTHER = (
    "its noise already holds a mark for other fields or another payload; use another seed and give "
    "both nodes one payload, or leave Mark Model out to give each customer a copy of one image"
)


@dataclass(frozen=True)
class Saver:
    """One run of the save node.

    Attributes:
        again: Whether a loaded image that holds a mark made for other fields may get a new one.
        texts: What a PNG file is to hold beside its picture.
    """

    home: Home
    terms: Terms
    payload: bytes | None
    again: bool
    prompt: str | None
    parent: Path | None
    texts: dict[str, str]

    def save(
        self, images: Sequence[Image], folder: Path, names: Iterator[Path]
    ) -> list[SavedImage | Unmarked]:
        self.home.marker.issuer.check(self.terms, [self.prompt])
        task = NumberedImage(self.prompt or "", None, names, None)
        numbered = enumerate(images, start=1)
        made = ((task, self._issued(image, f"image {number}")) for number, image in numbered)
        return list(Folder(folder, self.home.ledger).fill(made))

    def _issued(self, image: Image, name: str) -> Issued | ImageError:
        issuer = self.home.marker.issuer
        try:
            draft = issuer.draft_of(PictureFile(image), self.payload, self.terms)
            draft = replace(draft, prompt=self.prompt, parent=self.parent, texts=self.texts)
            # A parent's record is searched for only where there may be one.
            terms = replace(self.terms, again=self.again or self.parent is not None)
            [outcome] = issuer.make([issuer.prepare(self._with_its_mark(draft), terms)], terms)
        except ImageError as error:
            outcome = error
        return outcome.of(name) if isinstance(outcome, ImageError) else outcome

    def _with_its_mark(self, draft: Draft) -> Draft:
        """The mark of its noise serves if the image shows it. Otherwise it keeps one for its pixels."""
        issuer = self.home.marker.issuer
        code = self._code_in(draft.picture.pages[0].look.shown)
        drawn = next((mark for mark in self.home.drawn if mark.code == code), None)
        records = self.home.ledger.with_code(issuer.key.id, code) if code else []
        payloads = {each.payload for each in (drawn, *records) if each}
        is_own = bool(payloads) and all(record.fields == self.terms.fields for record in records)
        if issuer.key.payload_bits:  # A payload of the user's own may name a customer too.
            is_own = is_own and payloads == {mark.payload for mark in draft.marks if mark}
        if drawn and is_own:
            return replace(draft, mark=drawn, is_finished=False)
        # Whoever got the old mark would be blamed for a copy in which it outlasts the new one.
        if drawn and self.parent is None:
            raise ImageError(_MARKED_FOR_ANOTHER, action="mark")
        if not is_own and (code or issuer.other_keys):
            issuer.refuse_if_marked(draft, replace(self.terms, again=self.again))
        if code and not self.terms.top_up:
            cause = "it holds another mark, and top-ups are off; turn them on"
            raise ImageError(cause, action="mark")
        return draft

    def _code_in(self, shown: Image) -> bytes | None:
        """The key's mark that a picture shows, if it can be read, or told among those that are known."""
        issuer = self.home.marker.issuer
        key, scheme = issuer.key, required_pixel_scheme(issuer.key)
        found = scheme.finds_mark(shown, key, issuer.restorer)
        if found is None or found.serial:
            return found.code if found else None
        reading = issuer.verifier.verify_version(shown, scheme.version, key)
        if reading and reading.payload and reading.serial:
            return scheme.code(key, (3, 0, 0), reading.payload, reading.serial)
        codes = b"".join({mark.code for mark in self.home.drawn})
        guess = found.identify(lambda _, __, size: np.frombuffer(codes, np.uint8).reshape(-1, size))
        return guess[0].code if guess and guess[1] <= WRONG_MARK_RATE else None
