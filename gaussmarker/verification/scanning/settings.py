"""What a scan verifies with. It holds names and never secrets, so it may be sent to workers."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from gaussmarker.errors import UserError
from gaussmarker.types import Box

Location = str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Scan:
    """The options of `gaussmarker verify`. Whichever process reads the images opens these files.

    Attributes:
        keys: Key files. The first one's restorer is used, and each `paper` key's own.
        model: Needed for a `paper` key, and for most images of the `pilot` mark's version 1.
        restorer: A file made by `train`; by default the one beside the first key, or else the one
            that ships for the model. False uses none.
        ledger: An SQLite file or a postgresql:// URL.
        originals: The unmarked pictures, as files or folders.
        trust: Files of the roots whose credentials count as trusted.
    """

    keys: Sequence[Location]
    model: Location | None = None
    fpr: float | None = None
    sizes: Sequence[tuple[int, int]] = ()
    only_sizes: bool = False
    restorer: Location | Literal[False] | None = None
    ledger: Location | None = field(default=None, repr=False)
    originals: Sequence[Location] = ()
    trust: Sequence[Location] = ()
    device: str | None = None
    dtype: str | None = None
    offload: bool = False
    lora: Sequence[Location] = ()
    region: Box | None = None
    thorough: bool = False

    def __post_init__(self) -> None:
        for name in "keys", "originals", "trust", "lora":
            if isinstance(getattr(self, name), str | os.PathLike):
                raise TypeError(f"A scan's {name} are several files; pass a list.")
        if not all(isinstance(key, str | os.PathLike) for key in self.keys):
            raise TypeError("A scan takes the paths of key files; save a key with key.save(path).")
        if self.model is None and (self.device or self.dtype or self.offload or self.lora):
            raise UserError(
                "A device, a precision, offload and LoRAs are for a model; name it, or leave them out."
            )
        if not self.keys:
            raise UserError("A scan needs a key; give at least one.")
