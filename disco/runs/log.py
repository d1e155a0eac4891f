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
from gaussmarker.errors import UserError


class _Query(BaseModel):
    model: dict[str, str]
    prompt: str
    image: str | None


class _Line(BaseModel, extra="forbid"):
    key: str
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


def cache_key(identity: Mapping[str, str], question: Question) -> str:
    """A hash of everything that changes an answer."""
    return _hashed(_query(identity, question))


def _hashed(query: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(query, sort_keys=True).encode()).hexdigest()


def _is_torn(line: bytes) -> bool:
    """Whether a kill cut it short. An editor may drop the last line break from a whole one."""
    if line.endswith(b"\n"):
        return False
    try:
        json.JSONDecoder().raw_decode(line.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        return True
    return False


class QueryLog:
    """The last reply to each query. Threads may share it; only one process may append."""

    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / "queries.jsonl", threading.Lock()
        self._replies: dict[str, Reply] = {}
        self._asked: dict[frozenset[tuple[str, str]], set[tuple[str, str]]] = defaultdict(set)
        self._length, self._ends_line = 0, True
        if not os.path.lexists(self._path):  # A link that leads nowhere is no empty log.
            return
        with self._path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                if _is_torn(line):
                    break  # The next append writes over it.
                self._length, self._ends_line = self._length + len(line), line.endswith(b"\n")
                if line.strip():
                    self._remember(self._parse(line, number))

    def _remember(self, line: _Line) -> None:
        self._replies[line.key] = line.reply
        asked = self._asked[frozenset(line.query.model.items())]
        if line.query.image and line.reply.outcome != "failed":
            asked.add((line.query.prompt, line.query.image))

    def _parse(self, line: bytes, number: int) -> _Line:
        try:
            query = dict(json.loads(line))
            key, reply, _ = query.pop("key"), query.pop("reply"), query.pop("time")
            # Under a damaged key, a reply would pass for one that was never asked for.
            if key != _hashed(query):
                raise ValueError("wrong key")
            return _Line.model_validate({"key": key, "query": query, "reply": reply})
        except (ValueError, KeyError, TypeError, RecursionError):
            raise UserError(
                f"Line {number} of {self._path} is damaged; delete it, and run again to ask anew."
            ) from None

    def knows(self, identity: Mapping[str, str]) -> bool:
        """Whether the log held any query to this model when it was opened."""
        return frozenset(identity.items()) in self._asked

    def pictures(self, identity: Mapping[str, str], prompt: str) -> set[str]:
        """The names of those about which it had answered this prompt, when the log was opened."""
        asked = self._asked.get(frozenset(identity.items()), ())
        return {image for words, image in asked if words == prompt}

    def find(self, identity: Mapping[str, str], question: Question) -> Reply | None:
        """A reply with logits also serves the same question without."""
        reply = self._replies.get(cache_key(identity, question))
        return reply or self._replies.get(cache_key(identity, replace(question, logits=True)))

    def append(self, identity: Mapping[str, str], question: Question, reply: Reply) -> None:
        key, time = cache_key(identity, question), datetime.now(UTC).isoformat(timespec="seconds")
        said = {name: value for name, value in asdict(reply).items() if value != ()}
        entry = {"key": key, "time": time, **_query(identity, question), "reply": said}
        line = json.dumps(entry).encode() + b"\n"
        with self._lock, self._path.open("ab") as file:
            line = line if self._ends_line else b"\n" + line
            file.truncate(self._length)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
            self._length, self._ends_line = self._length + len(line), True
            self._replies[key] = reply
