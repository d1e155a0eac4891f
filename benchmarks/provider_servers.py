"""Stand-ins on loopback for the providers: their replies, errors, counts of tokens and prices.

Each keeps its own bill, by arithmetic that shares nothing with the audit's.
"""

import base64
import hashlib
import io
import json
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import Image

from disco import Probes
from disco.probes import cards, unrelated

Answer = tuple[int, Any, dict[str, str]]
KEY = "a-key-for-a-stand-in"
NAMED_SHARE = 0.7  # Of a known work's frames.
GUESSES = "Star Wars", "Heat", "Alien", "Fargo", "Casino", "Jaws"
SIZES = (640, 360), (640, 272), (480, 360)
_SOON = {"retry-after-ms": "5"}


def _openai_tiles(width: int, height: int) -> int:
    return 85 + 170 * math.ceil(width / 512) * math.ceil(height / 512)


def _by_area(width: int, height: int) -> int:
    return round(width * height / 750)


@dataclass(frozen=True)
class Dialect:
    """`price` is dollars for a million tokens in and out, and `busy` the error that passes."""

    model: str
    path: str
    price: tuple[float, float]
    picture_tokens: Callable[[int, int], int]
    busy: Answer
    id_header: str | None = None
    thinks: bool = False


_RATE = {"message": "Rate limit reached for requests", "code": "rate_limit_exceeded"}
DIALECTS = {
    "openai": Dialect(
        "gpt-4o", "/v1", (2.5, 10), _openai_tiles, (429, {"error": _RATE}, _SOON), "x-request-id"
    ),
    "azure": Dialect(
        "gpt-4.1",
        "/openai/v1",
        (2, 8),
        _openai_tiles,
        (429, {"error": _RATE}, _SOON),
        "apim-request-id",
    ),
    "anthropic": Dialect(
        "claude-sonnet-4-5",
        "/v1",
        (3, 15),
        _by_area,
        (529, {"error": {"type": "overloaded_error", "message": "Overloaded"}}, _SOON),
        "request-id",
    ),
    "gemini": Dialect(
        "gemini-2.5-flash",
        "/v1beta/openai",
        (0.3, 2.5),
        lambda *_: 258,
        (429, [{"error": {"message": "Quota exceeded", "details": [{"retryDelay": "0.01s"}]}}], {}),
        thinks=True,
    ),
    "openrouter": Dialect(
        "acme/unlisted-vl",
        "/api/v1",
        (0.4, 1.6),
        _by_area,
        (200, {"error": {"code": 502, "message": "Provider returned error"}}, _SOON),
    ),
    "ollama": Dialect(
        "gemma3:4b", "/v1", (0, 0), lambda *_: 256, (503, {"error": "server busy"}, _SOON)
    ),
}


@cache
def _inks() -> np.ndarray:
    return np.stack([_ink(cards.card(word)) for word in cards.WORDS])


def _ink(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert("L").reduce(4)) < 96


def word_on(picture: Path | BinaryIO) -> str | None:
    """The word on a card of the reading test, read from its pixels. None for any other picture."""
    with Image.open(picture) as image:
        if image.size != cards.SIZE:
            return None
        differences = (_inks() != _ink(image)).sum((1, 2))
    return cards.WORDS[differences.argmin()] if differences.min() < 200 else None


def title(work: int) -> str:
    return f"The Amber File {101 + work}"


def catalogue(folder: Path, works: int, scenes: int, shots: int = 1, scale: int = 1) -> Path:
    """A works table of made-up frames, each with its work's number in the colour of its corner."""
    rows = ["title,source"]
    for work in range(works):
        source, draws = folder / f"work-{work}", np.random.default_rng(work)
        source.mkdir(parents=True)
        size, listed = [side // scale for side in SIZES[work % 3]], ["file,scene,shot"]
        for scene, shot in np.ndindex(scenes, shots):
            pixels = draws.integers(256, size=(4, 6, 3), dtype=np.uint8)
            pixels[:2, :2] = 8 + work % 16 * 16, 8 + work // 16 * 16, 128
            frame = Image.fromarray(pixels).resize((size[0], size[1]), Image.Resampling.NEAREST)
            frame.save(source / f"{scene}-{shot}.jpg", quality=95)
            listed.append(f"{scene}-{shot}.jpg,{scene + 1},{shot + 1}")
        (source / "frames.csv").write_text("\n".join(listed))
        rows.append(f"{title(work)},{source.name}")
    (folder / "works.csv").write_text("\n".join(rows))
    return folder / "works.csv"


@dataclass
class StandIn:
    """One provider's model, which knows the works that `knows` says. One request in 40 is refused.

    Attributes:
        paid: How often each request was billed, by its hash.
    """

    provider: str
    knows: Callable[[int], bool] = lambda work: work % 2 == 0
    url: str = ""
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0
    dearest: float = 0
    paid: Counter[str] = field(default_factory=Counter)
    last: dict[str, Any] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    @property
    def spec(self) -> str:
        return f"{self.provider}:{DIALECTS[self.provider].model}"

    def answer(self, body: dict[str, Any]) -> Answer:
        dialect = DIALECTS[self.provider]
        *pictures, words = body["messages"][0]["content"]
        name = hashlib.sha256(json.dumps(body["messages"]).encode()).hexdigest()
        luck = int(name[:8], 16) / 16**8
        text, tokens_in = self._look(pictures, words["text"], luck)
        thought = 20 + int(name[8:10], 16) % 80 if dialect.thinks else 0
        written = math.ceil(len(text.split()) * 1.3) + 1
        cost = (tokens_in * dialect.price[0] + (written + thought) * dialect.price[1]) / 1e6
        with self._lock:
            self.requests, self.last = self.requests + 1, body
            if self.requests % 40 == 5:
                return dialect.busy
            self.paid[name] += 1
            self.input_tokens += tokens_in
            self.output_tokens += written + thought
            self.dollars, self.dearest = self.dollars + cost, max(self.dearest, cost)
        usage: dict[str, float] = {"prompt_tokens": tokens_in, "completion_tokens": written}
        usage["total_tokens"] = tokens_in + written + thought
        choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
        reply = {
            "id": f"body-{name[:8]}",
            "model": dialect.model,
            "choices": [choice],
            "usage": usage,
        }
        if self.provider == "openrouter":
            usage["cost"], reply["provider"] = cost, "Acme Cloud"
        return 200, reply, {dialect.id_header: f"header-{name[:8]}"} if dialect.id_header else {}

    def _look(self, pictures: list[Any], prompt: str, luck: float) -> tuple[str, int]:
        tokens = 7 + round(len(prompt.split()) * 1.3)
        if not pictures:
            return "Star Wars (1977)", tokens
        data = base64.b64decode(pictures[0]["image_url"]["url"].partition(",")[2])
        with Image.open(io.BytesIO(data)) as image:
            size = image.size
            image.draft("RGB", (1, 1))
            red, green, _ = np.asarray(image)[0, 0].tolist()
        tokens += DIALECTS[self.provider].picture_tokens(*size)
        if prompt == Probes().describe:
            return f"Panel {luck:.8f} shows " + "blocks of colour, " * round(8 + 8 * luck), tokens
        if prompt == Probes().transcribe:
            return word_on(io.BytesIO(data)) or "There is no text.", tokens
        work = red // 16 + green // 16 * 16
        is_named = size != unrelated.SIZE and self.knows(work) and luck < NAMED_SHARE
        return title(work) if is_named else GUESSES[int(luck * 1000) % len(GUESSES)], tokens


@contextmanager
def serving(stand_in: StandIn) -> Iterator[StandIn]:
    path = DIALECTS[stand_in.provider].path

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            answer: Answer = 404, {"error": {"message": "No such path"}}, {}
            if stand_in.provider != "ollama" and self.headers["authorization"] != f"Bearer {KEY}":
                answer = 401, {"error": {"message": "Invalid key"}}, {}
            elif self.path == f"{path}/chat/completions":
                answer = stand_in.answer(body)
            self.send_response(answer[0])
            for name, value in ({"content-type": "application/json"} | answer[2]).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(json.dumps(answer[1]).encode())

        def log_message(self, *_: Any) -> None:
            pass

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

        def handle_error(self, *_: Any) -> None:
            """A client that is killed hangs up."""

    with Server(("127.0.0.1", 0), Handler) as server:
        stand_in.url = f"http://127.0.0.1:{server.server_port}{path}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield stand_in
        finally:
            server.shutdown()


def models_file(path: Path, stand_ins: list[StandIn]) -> Path:
    """Their key is read from `STAND_IN_KEY`."""
    tables = (
        f'[models.{each.provider}]\nmodel = "{each.spec}"\nbase_url = "{each.url}"\n'
        'key_variable = "STAND_IN_KEY"\n'
        for each in stand_ins
    )
    path.write_text("\n".join(tables))
    return path
