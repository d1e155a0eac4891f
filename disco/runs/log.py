"""`queries.jsonl`: every question and raw reply, appended durably as it arrives."""

import hashlib
import json
import os
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from disco.models import Question, Reply
from disco.models.interface import Usage
from disco.probes import cards
from disco.probes.answers import UNASKED
from disco.runs.chain import Chain, hashed
from disco.runs.serving import Serving
from gaussmarker._common import jsonl

NAME = "queries.jsonl"


class _Query(BaseModel):
    model: dict[str, str]
    round: int = 1
    prompt: str
    image: str | None
    max_tokens: int
    more_images: tuple[str, ...] = ()
    logits: bool = False
    options: tuple[str, ...] = ()


class Card(BaseModel, frozen=True, extra="forbid"):
    """The word in a picture of the reading test, and which try of that test it was, from 1."""

    word: str
    attempt: int


class _Line(BaseModel, extra="forbid"):
    key: str
    time: str
    query: _Query
    reply: Reply
    card: Card | None


@dataclass(frozen=True)
class Entry:
    """A logged reply, with its place in the log and the limit on tokens that it had."""

    reply: Reply
    line: int = 0
    time: str = ""
    max_tokens: int = 0
    logits: bool = False


@dataclass
class ReadingTest:
    """One test of whether a model can read a card: where it starts in the log, and how it went."""

    line: int
    cards: list[tuple[str, str, Reply]]  # Each picture's name, its word and the reply.
    passed: bool = False


def _query(identity: Mapping[str, str], round: int, question: Question) -> dict[str, Any]:
    seldom = {
        "more_images": [image.stem for image in question.more_images],
        "logits": question.logits,
        "options": question.options,
        "round": round > 1 and round,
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
    fields["card"] = query.pop("card", None)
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
    """One model's lines of a log, in one round.

    Attributes:
        bills: The usage of each reply that was paid for.
        pictures: By prompt, the names of the pictures about which it has answered.
    """

    def __init__(self, identity: Mapping[str, str], round: int) -> None:
        self.identity, self.round, self.serving = dict(identity), round, Serving()
        self.entries: dict[tuple[object, ...], list[Entry]] = defaultdict(list)
        self.bills: list[Usage | None] = []
        self.pictures: dict[str, set[str]] = defaultdict(set)
        self.tests: list[ReadingTest] = []
        self._last_answer = 0

    def add(self, number: int, line: _Line) -> None:
        query, reply = line.query, line.reply
        images = (query.image, *query.more_images) if query.image else ()
        entry = Entry(reply, number, line.time, query.max_tokens, query.logits)
        self.entries[query.prompt, images, query.options].append(entry)
        self.serving.add(line.time, reply)
        if reply.usage or reply.outcome == "answered":
            self.bills.append(reply.usage)
        if not query.image or reply.outcome == "failed":
            return
        self.pictures[query.prompt].add(query.image)
        if not line.card:
            self._last_answer = number
        elif (was_read := cards.was_read(line.card.word, reply)) is not None:
            if line.card.attempt == 1 or not self.tests:
                self.tests.append(ReadingTest(number, []))
            self.tests[-1].cards.append((query.image, line.card.word, reply))
            self.tests[-1].passed |= was_read

    def entry(self, question: Question) -> Entry:
        """The last reply to a question. One with logits, or whole under a lower limit, serves too."""
        images = tuple(image.stem for image in question.images)
        exact, other = Entry(UNASKED), None
        for each in self.entries.get((question.prompt, images, question.options), ()):
            has_room = each.max_tokens == question.max_tokens
            if each.reply.outcome != "cut_off":
                has_room = each.max_tokens <= question.max_tokens
            if (each.max_tokens, each.logits) == (question.max_tokens, question.logits):
                exact = each
            elif has_room and each.logits >= question.logits and each.reply.outcome != "failed":
                other = each
        return other if other and exact.reply.outcome == "failed" else exact

    def find(self, question: Question) -> Reply:
        """The logged reply, or `UNASKED`."""
        return self.entry(question).reply

    @property
    def awaits_test(self) -> bool:
        """Whether it has answered about a picture since it was last tested."""
        return self._last_answer > (self.tests[-1].line if self.tests else 0)

    def tests_around(self, line: int) -> list[ReadingTest]:
        """The reading tests just before and just after a line, or none until there is one after."""
        after = bisect_left(self.tests, line, key=lambda test: test.line)
        return self.tests[max(0, after - 1) : after + 1] if after < len(self.tests) else []


class QueryLog:
    """Every model's queries in one run. Threads may share it; only one process may append."""

    def __init__(self, folder: Path) -> None:
        self._path, self._lock = folder / NAME, threading.Lock()
        self.models: dict[tuple[frozenset[tuple[str, str]], int], ModelLog] = {}
        self.chain, self._length, self._ends_line = Chain(), 0, True
        if not os.path.lexists(self._path):  # A link that leads nowhere is no empty log.
            return
        with self._path.open("rb") as file:
            jsonl.replay(file, self._remember, "run again to ask anew", is_whole=is_whole)
            self._length = file.tell()  # The next append writes over a torn line.
            if self._length:
                file.seek(-1, os.SEEK_CUR)
                self._ends_line = file.read(1) == b"\n"

    def of(self, identity: Mapping[str, str], round: int = 1) -> ModelLog:
        key = frozenset(identity.items()), round
        return self.models.setdefault(key, ModelLog(identity, round))

    def append(
        self, model: ModelLog, question: Question, reply: Reply, card: Card | None = None
    ) -> None:
        query = _query(model.identity, model.round, question)
        time = datetime.now(UTC).isoformat(timespec="seconds")
        said = {name: value for name, value in asdict(reply).items() if value not in ((), None)}
        entry = {"key": hashed(query), "time": time, **query, "reply": said}
        if card:
            entry["card"] = card.model_dump()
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
        self.of(line.query.model, line.query.round).add(self.chain.lines, line)
