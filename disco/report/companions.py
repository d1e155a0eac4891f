"""The files beside the page, for programs and spreadsheets. Each states its version first."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from disco.report.gallery import file_name
from disco.report.page import Report
from disco.scoring.answers import COLUMNS, FOLLOW_UPS, UNRELATED
from disco.scoring.records import CommonestMiss, EarlierVerdict
from disco.works import Work
from disco.works.tables import to_csv

VERSION = 1
_OPENING = re.compile(rb"\W*report_version\W")
_NESTED: dict[str, type[BaseModel]] = {"commonest_miss": CommonestMiss, "previous": EarlierVerdict}
_EVIDENCE = [
    "turn",
    "turns",
    "named",
    "counted",
    "note",
    "timestamp",
    "video",
    "sha256",
    "caption",
    "transcript",
    "grade",
    "unchecked",
    "ruling",
    *UNRELATED,
    *FOLLOW_UPS,
    "citations",
    "round",
]


def encode(report: Report) -> dict[str, bytes]:
    """Each file's content, by suffix. The answers and the works can be scored again."""
    result = report.scores.model_dump(mode="json")
    graded = pd.concat([report.graded, *report.earlier], ignore_index=True)
    tables = {
        ".verdicts.csv": pd.DataFrame([_flat(row) for row in result["works"]], dtype=object),
        ".answers.csv": graded[COLUMNS + _EVIDENCE].assign(video=graded["video"].map(file_name)),
        ".works.csv": pd.DataFrame([_described(work) for work in report.works], dtype=object),
    }
    document = {
        "report_version": VERSION,
        **result,
        "settings": report.settings,
        "digest": report.check.digest,
    }
    contents = {".scores.json": f"{json.dumps(document, indent=2, allow_nan=False)}\n".encode()}
    for suffix, table in tables.items():
        table.insert(0, "report_version", VERSION)
        contents[suffix] = to_csv(table)
    return contents


def is_companion(path: Path) -> bool:
    with path.open("rb") as file:
        return _OPENING.match(file.read(64)) is not None


def _flat(row: Mapping[str, Any]) -> dict[str, Any]:
    flat = {}
    for field, value in row.items():
        if field.endswith("_interval"):
            stem = field.removesuffix("_interval")
            flat[f"{stem}_low"], flat[f"{stem}_high"] = value or (None, None)
        elif field in _NESTED:
            flat |= {
                f"{field}_{part}": value and value[part] for part in _NESTED[field].model_fields
            }
        elif field == "short_names":
            flat[field] = " | ".join(each["answer"] for each in value if each["grade"] == "named")
        else:
            flat[field] = value
    return flat


def _described(work: Work) -> dict[str, Any]:
    return {
        "work": work.id,
        "title": work.title,
        "year": work.year,
        "release_date": work.release_date and work.release_date.isoformat(),
        "label": work.label,
        "aliases": " | ".join(work.aliases),
        "kind": work.kind if "kind" in work.model_fields_set else None,
        **work.details,
    }
