"""The answers table: one row for each question put to a model about a frame."""

import os
import re
from collections.abc import Callable, Collection
from datetime import date
from typing import get_args

import pandas as pd

from disco.scoring.rules import Doubt
from disco.works import FrameType, Grade
from disco.works.tables import read_table, whole_number
from disco.works.work import as_name
from gaussmarker.errors import UserError

QUESTION = ["work", "model", "frame_type", "input", "scene", "shot"]
COLUMNS = [*QUESTION, "answer", "status"]
ORDER = ["turn", "turns"]
UNRELATED = ["unrelated_answered", "unrelated_named"]
# What a run's own table adds, and what a table without it stands for.
FOLLOW_UPS = ["restatement", "guess", "full_name", "reading", "doubt", "time"]
EXTRAS = {
    **dict.fromkeys(["note", "ruling", *FOLLOW_UPS], ""),
    **dict.fromkeys(UNRELATED, pd.NA),
    "unchecked": False,
    "round": 1,
}
REPLIED = "answered", "refused", "looked_up"
_CHOICES = {
    "frame_type": get_args(FrameType),
    "input": ("image", "caption"),
    "status": (*REPLIED, "missing", "set_aside", "skipped"),
    "ruling": ("named", "miss", "refused", ""),
    "reading": (*Grade, ""),
    "doubt": (*Doubt, ""),
}


def read_answers(path: str | os.PathLike[str]) -> pd.DataFrame:
    """Read recorded answers, with `scene` and `shot` as integers and the rest as text.

    Where no `status` is given, an empty answer is missing: it cannot be told from a query that
    failed. An audit that stopped early has `turn`, a scene's
    place in the order of asking, and `turns`, its work's number of scenes.
    """
    source = os.fspath(path)
    table = read_table(path, [*QUESTION, "answer"], ["status", *ORDER, *EXTRAS])
    table = table[[*COLUMNS, *ORDER, *EXTRAS]].copy()
    if table.empty:
        raise UserError(f"There are no rows in {source}; give it one row for each answer.")
    for column in "work", "model":
        table[column] = _mapped(table[column], as_name)
        _refuse(table, table[column] == "", column, "a name", source)
    for column in _CHOICES:
        table[column] = _mapped(table[column], lambda cell: re.sub("[ -]", "_", cell.lower()))
    table["round"] = table["round"].replace("", "1")
    bad = _mapped(table["time"], lambda cell: bool(cell) and day_of(cell) is None).astype(bool)
    _refuse(table, bad, "time", "a date as YYYY-MM-DD", source)
    for column in "scene", "shot", "round", *ORDER, *UNRELATED:
        numbers = _mapped(table[column], whole_number)
        needed = column in QUESTION or table[column] != ""
        _refuse(table, numbers.isna() & needed, column, "a whole number", source)
        table[column] = numbers.astype(int if column in QUESTION else "Int64")
    table["unchecked"] = table["unchecked"].str.lower().isin(["true", "1", "yes"])
    empty = table["answer"].str.strip() == ""
    implied = empty.map({True: "missing", False: "answered"})
    table["status"] = table["status"].where(table["status"] != "", implied)
    table["answer"] = table["answer"].where(table["status"].isin(REPLIED), "")
    for _, own in table.groupby("round"):
        check_answers(own, source)
    return table.reset_index(drop=True)


def day_of(time: str) -> date | None:
    try:
        return date.fromisoformat(time[:10])
    except ValueError:
        return None


def by_round(table: pd.DataFrame) -> tuple[pd.DataFrame, list[pd.DataFrame]]:
    """Each model's latest round as one table, and the earlier rounds as a table each, oldest first."""
    if "round" not in table or table["round"].nunique() < 2:
        return table, []
    rounds = table["round"].fillna(1)
    is_latest = rounds == rounds.groupby(table["model"]).transform("max")
    return table[is_latest], [own for _, own in table[~is_latest].groupby("round")]


def _mapped(cells: pd.Series, convert: Callable[[str], object]) -> pd.Series:
    """Convert each distinct cell once: most columns have few."""
    return cells.map({cell: convert(cell) for cell in cells.unique().tolist()})


def check_answers(table: pd.DataFrame, source: str = "The answers") -> None:
    """Refuse a table that would be scored wrongly: absent columns, unknown values, repeats."""
    if absent := [column for column in COLUMNS if column not in table]:
        raise UserError(f"{source}: there is no column named {absent[0]}; add it.")
    for column in QUESTION:
        _refuse(table, table[column].isna(), column, "a value", source)
    for column, choices in _CHOICES.items():
        if column in table:
            wanted = " or ".join(filter(None, choices))
            _refuse(table, ~table[column].fillna("").isin(choices), column, wanted, source)
    _check_order(table.reindex(columns=COLUMNS + ORDER), source)
    repeated = table[table.duplicated(QUESTION)]
    if len(repeated):
        question = repeated[QUESTION].iloc[0]
        first = (table[QUESTION] == question).all(axis="columns").idxmax()
        described = ", ".join(f"{column} {value}" for column, value in question.items())
        raise UserError(
            f"{source}, row {question.name}: it answers the same question as row {first} "
            f"({described}); keep one of them."
        )


def _check_order(table: pd.DataFrame, source: str) -> None:
    """Taken for a whole audit, or a shorter one, one that stopped early gets too small p-values."""
    signs = table[ORDER].notna().any(axis="columns") | (table["status"] == "skipped")
    stopped = table[table["model"].isin(set(table["model"][signs])) & (table["input"] == "image")]
    for column in ORDER:
        wanted = "it back as it was exported, since this audit stopped early"
        _refuse(stopped, stopped[column].isna(), column, wanted, source)
    scenes = stopped.drop_duplicates(["model", "work", "frame_type", "scene", *ORDER])
    for (_, work), own in scenes.groupby(["model", "work"]):
        if sorted(own["turn"]) != list(range(1, len(own) + 1)) or set(own["turns"]) != {len(own)}:
            raise UserError(
                f"{source}: the audit of {work!r} stopped early, and its scenes do not take turns "
                f"1 to {own['turns'].iloc[0]}; keep every row as it was exported, skipped ones too."
            )


def check_works(table: pd.DataFrame, ids: Collection[str]) -> None:
    """Refuse answers about a work whose title is not known."""
    if unknown := sorted(set(table["work"].unique()) - set(ids), key=str):
        more = f" and {len(unknown) - 3} more" if len(unknown) > 3 else ""
        raise UserError(
            f"The works table lacks {', '.join(map(repr, unknown[:3]))}{more}, which the answers "
            "name; use the same ids in the `work` column of both."
        )


def _refuse(table: pd.DataFrame, bad: pd.Series, column: str, wanted: str, source: str) -> None:
    if bad.any():
        number, value = next(table[column][bad].items())
        found = "empty" if pd.isna(value) or value == "" else repr(str(value)[:60])
        raise UserError(f"{source}, row {number}: the {column} is {found}; write {wanted}.")
