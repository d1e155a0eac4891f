"""What a file's credentials say, and whether its watermark says otherwise."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from gaussmarker.credentials.binding import Binding

State = Literal["absent", "invalid", "valid", "trusted"]


@dataclass(frozen=True)
class Credentials:
    """A file's Content Credentials. Absent and invalid ones claim nothing.

    Names are the signer's own words, printable and short. Escape them for HTML all the same.

    Attributes:
        state: Anyone can make `valid` credentials; `trusted` ones lead to a root that you chose.
        signer, issuer: Whom the certificate names, and the authority that it names as its source.
        generated: Whether they say that a model made the picture, or a part of it.
        captured: Whether they say that a camera took it, and no model had a part.
        generator: The model, device or software that they name.
        binding: The gaussmarker mark that they say the picture carries.
        problem: Why they are invalid, or that the file only points to credentials elsewhere.
        provider, model_version, created, record_id: What the latest signer says of this very file,
            if it signed with gaussmarker. `created` is by the signer's own clock.
        time_stamp: When a time stamp server saw the signature. Anyone can run such a server.
        time_stamp_trusted: Whether that server's certificate leads to a root that you chose.
        derived: Whether they say that the picture was made from another file.
        source_type: IPTC's term for how the picture came to be, as a URL, if they give one.
    """

    state: State
    signer: str | None = None
    issuer: str | None = None
    generated: bool = False
    captured: bool = False
    generator: str | None = None
    binding: Binding | None = None
    problem: str | None = None
    provider: str | None = None
    model_version: str | None = None
    created: datetime | None = None
    record_id: str | None = None
    time_stamp: datetime | None = None
    time_stamp_trusted: bool = False
    derived: bool = False
    source_type: str | None = None

    def disagreement(self, found: Binding | None, keys_tried: Collection[str] = ()) -> str | None:
        """One sentence if the watermark contradicts these credentials.

        Args:
            found: The mark in the picture, or None if none was found.
            keys_tried: The ids of the keys looked for. Another key's mark could not have been found.
        """
        if self.state not in ("valid", "trusted"):
            return None
        # A photograph may be marked afterwards, in an edit that names the mark.
        if found and self.captured and not (self.derived and self.binding):
            return (
                "The credentials say that a camera took this picture, "
                f"but it carries the mark of key {found.key_id}."
            )
        if not (bound := self.binding):
            return None
        if found is None:
            if bound.key_id not in keys_tried:
                return None
            return (
                f"The credentials name a mark of key {bound.key_id}, but none was found: it is "
                "too weak to read with this model, or they were written for another picture."
            )
        for part, said, read in (
            ("key", bound.key_id, found.key_id),
            ("payload", bound.payload.hex(), found.payload.hex()),
            ("serial", (bound.serial or b"").hex(), (found.serial or b"").hex()),
            ("code", bound.code.hex(), found.code.hex()),
        ):
            if said and read and said != read:
                return (
                    f"The credentials name {part} {said:.64}, but the mark has {part} {read:.64}."
                )
        return None
