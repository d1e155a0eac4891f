"""Prompts: read from a user's file, and dealt out to the images of a batch."""

import os
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any

from gaussmarker.errors import UserError
from gaussmarker.pipelines.keywords import EMBEDDINGS, TEXTS

MAX_FILE_CHARACTERS = 10_000_000
MAX_LINE_CHARACTERS = 10_000


def read_prompts(path: str | os.PathLike[str]) -> list[str]:
    """Each line of a UTF-8 text file that is not blank."""
    no_text = UserError(f"{path} is not UTF-8 text; save it as UTF-8, with one prompt a line.")
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_CHARACTERS + 1)
    except UnicodeDecodeError:
        raise no_text from None
    if "\0" in text:
        raise no_text
    if len(text) > MAX_FILE_CHARACTERS:
        raise UserError(f"{path} holds over {MAX_FILE_CHARACTERS:,} characters; split it.")
    text = unicodedata.normalize("NFC", text)
    # Joined files keep a byte order mark each, and pasted text has non-breaking spaces.
    lines = [" ".join(line.replace("\ufeff", "").split()) for line in text.split("\n")]
    for number, line in enumerate(lines, start=1):
        if len(line) > MAX_LINE_CHARACTERS:
            raise UserError(
                f"Line {number} of {path} has over {MAX_LINE_CHARACTERS:,} characters; "
                "write one prompt a line."
            )
    if not any(lines):
        raise UserError(f"{path} holds no prompt; write one prompt a line.")
    return list(filter(None, lines))


def per_prompt(options: Mapping[str, Any]) -> dict[str, Sequence[Any]]:
    """The options that hold an entry for each prompt: lists of texts, and their embeddings."""
    given = {
        name: value
        for name, value in options.items()
        if TEXTS.fullmatch(name) or EMBEDDINGS.fullmatch(name)
        if value is not None and not isinstance(value, str)
    }
    lengths = {len(value) for value in given.values()}
    if len(lengths) > 1 or 0 in lengths:
        counts = " and ".join(f"{len(value)} in {name}" for name, value in given.items())
        raise UserError(f"Cannot make images from {counts}; give one entry for each prompt.")
    return given
