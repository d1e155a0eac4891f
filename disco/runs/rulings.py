"""`rulings.csv`: the user's word on answers that the rules do not understand."""

import hashlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from disco.works import Grade
from gaussmarker._common import files
from gaussmarker.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

NAME, VERSION = "rulings.csv", 1
Changes = Mapping[str, tuple[Grade | None, str]]  # A ruling and its note, by the answer's id.
LONGEST_CELL = 30_000  # A spreadsheet's cell holds 32,767 characters.
_WORDS = {
    **dict.fromkeys(["named", "match", "yes", "y"], Grade.NAMED),
    **dict.fromkeys(["miss", "not named", "no match", "no", "n"], Grade.MISS),
    **dict.fromkeys(["refused", "refusal"], Grade.REFUSED),
    **dict.fromkeys(["", "unclear", "-", "n/a"]),
}


@dataclass(frozen=True)
class UnclearAnswer:
    """One wording of an unclear answer about one work, whichever models and frames it came from.

    Attributes:
        times: How many frames got it.
        ruling, note: The user's word on it, if any, and their reason.
    """

    id: str
    work: str
    title: str
    answer: str
    times: int
    ruling: Grade | None = None
    note: str = ""


def wording(answer: str, guess: str, reading: str) -> str:
    """What a ruling is on: a short name that is in doubt, however it was put, or else the answer."""
    return guess if guess and reading == Grade.UNCLEAR else answer


def answer_id(work: str, answer: str) -> str:
    """Rows are found by this, since a spreadsheet may rewrite an answer. It never reads as a number."""
    return "r" + hashlib.sha256(json.dumps([work, answer]).encode()).hexdigest()[:12]


def as_ruling(word: str) -> Grade | None:
    try:
        return _WORDS[" ".join(word.lower().replace("_", " ").split())]
    except KeyError:
        raise UserError(
            f"{word[:60]!r} is not a ruling; write named, miss or refused, or leave it empty."
        ) from None


def read_rulings(folder: Path) -> dict[str, tuple[Grade, str]]:
    """Each ruling with its note, by the answer's id."""
    path, found = folder / NAME, dict[str, tuple[Grade, str]]()
    if not os.path.lexists(path):
        return found
    for row in _table(path).itertuples():
        try:
            ruling = as_ruling(row.ruling)
            if ruling and not row.id:
                raise UserError("the ruling has no id; write it in the row of its answer.")
            if ruling and found.setdefault(row.id, (ruling, row.note))[0] != ruling:
                raise UserError(f"an earlier row rules otherwise on {row.id}; keep one of them.")
        except UserError as error:
            raise UserError(f"{path}, row {row.Index}: {error}") from None
    return found


def write_rulings(folder: Path, answers: Sequence[UnclearAnswer], changes: Changes) -> Path:
    """Add a row for each answer that has none, and make the changes. The user's cells are kept."""
    import pandas as pd

    from disco.works.tables import to_csv

    path = folder / NAME
    columns = ["rulings_version", "id", "work", "title", "answer", "times", "ruling", "note"]
    with FileLock(folder / ".rulings.lock"):
        rows = _table(path).to_dict("records") if os.path.lexists(path) else []
        listed, current = {row["id"] for row in rows}, {each.id: each for each in answers}
        rows += [{"id": each.id} for each in answers if each.id not in listed]
        for row in rows:
            if each := current.get(row["id"]):
                row |= {name: asdict(each)[name] for name in ("work", "title", "times")}
                row |= {"answer": each.answer[-LONGEST_CELL:], "rulings_version": VERSION}
            if row["id"] in changes:
                row["ruling"], row["note"] = changes[row["id"]]
        table = pd.DataFrame(rows, dtype=object)
        own = [column for column in table if column not in columns]
        files.replace(path, to_csv(table.reindex(columns=columns + own)))
    return path


def _table(path: Path) -> "pd.DataFrame":
    from disco.works.tables import read_table, whole_number

    table = read_table(path, ["id", "ruling"], ["note", "rulings_version"])
    if any((whole_number(cell) or 0) > VERSION for cell in table["rulings_version"]):
        raise UserError(f"{path} was made by a newer release; upgrade gaussmarker.")
    return table.assign(id=table["id"].str.strip().str.lower())
