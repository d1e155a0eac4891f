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


class _Line(BaseModel):
    key: str
    model: dict[str, str]
    prompt: str
    image: str | None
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
    text = json.dumps(_query(identity, question), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


class QueryLog:
    """The last reply to each query. Threads may share it; only one process may append."""

    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / "queries.jsonl", threading.Lock()
        self._replies: dict[str, Reply] = {}
        self._asked: dict[frozenset[tuple[str, str]], set[tuple[str, str]]] = defaultdict(set)
        self._length = 0
        if not self._path.exists():
            return
        with self._path.open("rb") as file:
            for number, line in enumerate(file, start=1):
                if not line.endswith(b"\n"):
                    break  # Torn by a kill. The next append writes over it.
                self._length += len(line)
                if line.strip():
                    entry = self._parse(line, number)
                    self._replies[entry.key] = entry.reply
                    asked = self._asked[frozenset(entry.model.items())]
                    if entry.image and entry.reply.outcome != "failed":
                        asked.add((entry.prompt, entry.image))

    def _parse(self, line: bytes, number: int) -> _Line:
        try:
            return _Line.model_validate(json.loads(line))
        except (ValueError, RecursionError):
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
            file.truncate(self._length)
            file.write(line)
            file.flush()
            os.fsync(file.fileno())
            self._length += len(line)
            self._replies[key] = reply
