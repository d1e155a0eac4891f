"""`queries.jsonl`: every question and raw reply, appended durably as it arrives."""

import hashlib
import json
import os
import threading
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from disco.models import Question, Reply
from disco.models.interface import Usage
from disco.runs.chain import Chain, hashed
from disco.runs.serving import Serving
from gaussmarker._common import jsonl

NAME = "queries.jsonl"
UNASKED = Reply("", "failed", "not asked yet")


class _Query(BaseModel):
    model: dict[str, str]
    prompt: str
    image: str | None


class _Line(BaseModel, extra="forbid"):
    key: str
    time: str
    query: _Query
    reply: Reply


def _query(identity: Mapping[str, str], question: Question) -> dict[str, Any]:
    seldom = {
        "more_images": [image.stem for image in question.more_images],
        "logits": question.logits,
        "options": question.options,
    }
    return {
        "model": identity,
        "prompt": question.prompt,
        "image": question.image.stem if question.image else None,
        "max_tokens": question.max_tokens,
        "temperature": 0,
        **{name: value for name, value in seldom.items() if value},
    }


def parsed(entry: Any) -> _Line:
    """Raise `ValueError`, `LookupError` or `TypeError` for a damaged line."""
    query = dict(entry)
    fields = {name: query.pop(name) for name in ("key", "time", "reply")}
    for name in "chain", "image_sha256":
        query.pop(name, None)
    # Under a damaged key, a reply would pass for one that was never asked for.
    if fields["key"] != hashed(query):
        raise ValueError("wrong key")
    return _Line.model_validate({**fields, "query": query})


def is_whole(line: bytes) -> bool:
    """An editor may drop the last line break from a line that no kill cut short."""
    try:
        json.JSONDecoder().raw_decode(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return False
    return True


class ModelLog:
    """One model's lines of a log.

    Attributes:
        bills: The usage of each reply that was paid for.
        pictures: By prompt, the names of the pictures about which it has answered.
    """

    def __init__(self, identity: Mapping[str, str]) -> None:
        self.identity, self.serving = dict(identity), Serving()
        self.replies: dict[str, Reply] = {}
        self.bills: list[Usage | None] = []
        self.pictures: dict[str, set[str]] = defaultdict(set)

    def add(self, line: _Line) -> None:
        self.replies[line.key] = line.reply
        self.serving.add(line.time, line.reply)
        if line.reply.usage or line.reply.outcome == "answered":
            self.bills.append(line.reply.usage)
        if line.query.image and line.reply.outcome != "failed":
            self.pictures[line.query.prompt].add(line.query.image)

    def find(self, question: Question) -> Reply:
        """The last reply, or `UNASKED`. A reply with logits also serves the question without."""
        for asked in question, replace(question, logits=True):
            if reply := self.replies.get(hashed(_query(self.identity, asked))):
                return reply
        return UNASKED


class QueryLog:
    """Every model's queries in one run. Threads may share it; only one process may append."""

    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / NAME, threading.Lock()
        self.models: dict[frozenset[tuple[str, str]], ModelLog] = {}
        self.chain, self._length, self._ends_line = Chain(), 0, True
        if not os.path.lexists(self._path):  # A link that leads nowhere is no empty log.
            return
        with self._path.open("rb") as file:
            jsonl.replay(file, self._remember, "run again to ask anew", is_whole=is_whole)
            self._length = file.tell()  # The next append writes over a torn line.
            if self._length:
                file.seek(-1, os.SEEK_CUR)
                self._ends_line = file.read(1) == b"\n"

    def of(self, identity: Mapping[str, str]) -> ModelLog:
        return self.models.setdefault(frozenset(identity.items()), ModelLog(identity))

    def append(self, identity: Mapping[str, str], question: Question, reply: Reply) -> None:
        query, time = _query(identity, question), datetime.now(UTC).isoformat(timespec="seconds")
        said = {name: value for name, value in asdict(reply).items() if value not in ((), None)}
        entry = {"key": hashed(query), "time": time, **query, "reply": said}
        if question.image and "-" in question.image.stem and question.image.is_file():
            # A frame is named by its hash, and a scaled copy is not.
            entry["image_sha256"] = hashlib.sha256(question.image.read_bytes()).hexdigest()
        with self._lock, jsonl.opened(self._path, "ab") as file:
            entry["chain"] = self.chain.link(entry)
            line = json.dumps(entry).encode() + b"\n"
            line = line if self._ends_line else b"\n" + line
            file.truncate(self._length)
            jsonl.append(file, line)
            self._length, self._ends_line = self._length + len(line), True
            self._remember(entry)

    def _remember(self, entry: Any) -> None:
        line = parsed(entry)
        self.chain.add(entry)
        self.of(line.query.model).add(line)
