"""Twenty clients call `/v1/mark`: the server's rate beside the `mark` command's, and its memory.

    python -m benchmarks.api_load PICTURES [ROUNDS]

Both mark twenty of the folder's 1024×1024 pictures, as JPEGs, on every core and into a ledger.
They take turns, a round at a time, so that a busy machine slows them alike. Every file has pixels
of its own. Neither's start is counted, nor a first round to warm up.
"""

import io
import os
import re
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import httpx
import psutil
from PIL import Image

from gaussmarker import Key, Ledger, find_images
from gaussmarker._common import terminal

CLIENTS, SIZE, QUALITY = 20, (1024, 1024), 90
ROUNDS = 3
TOKEN = secrets.token_hex(32)


class Cost(NamedTuple):
    wall: float
    processor: float


def save_rounds(pictures: Path, folder: Path, count: int) -> list[list[Path]]:
    """Each round has the same pictures, a few pixels narrower than the round before."""
    fitting = (each for each in map(Image.open, find_images([pictures])) if each.size == SIZE)
    chosen = [each.convert("RGB") for each in islice(fitting, CLIENTS)]
    if len(chosen) < CLIENTS:
        sys.exit(f"{pictures} has fewer than {CLIENTS} pictures of 1024×1024.")
    folder.mkdir()
    rounds = [[folder / f"{turn:03}-{n:02}.jpg" for n in range(CLIENTS)] for turn in range(count)]
    for turn, paths in enumerate(rounds):
        for picture, path in zip(chosen, paths, strict=True):
            picture.crop((turn, 0, *SIZE)).save(path, quality=QUALITY)
    return rounds


@contextmanager
def started(*arguments: object) -> Iterator[psutil.Popen]:
    command = [str(each) for each in (Path(sys.executable).with_name("gaussmarker"), *arguments)]
    variables = os.environ | {"GAUSSMARKER_API_TOKEN": TOKEN}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with psutil.Popen(command, env=variables, text=True, **output) as process:
        try:
            yield process
        finally:
            process.kill()


def cost(process: psutil.Process, work: Callable[[], object]) -> Cost:
    start, before = time.perf_counter(), sum(process.cpu_times()[:2])
    work()
    return Cost(time.perf_counter() - start, sum(process.cpu_times()[:2]) - before)


def row(name: str, rounds: list[tuple[Cost, Cost]], megabytes: float) -> list[str]:
    count = CLIENTS * len(rounds)
    server, command = (Cost(*map(sum, zip(*each))) for each in zip(*rounds))  # noqa: B905
    return [
        name,
        f"{count / server.wall:.2f}, {count / command.wall:.2f}",
        f"{command.wall / server.wall:.0%}",
        f"{server.processor / count:.3f}, {command.processor / count:.3f}",
        f"{command.processor / server.processor:.0%}",
        f"{server.processor / server.wall:.2f}, {command.processor / command.wall:.2f}",
        f"{megabytes:.0f}",
    ]


def main(pictures: Path, count: int, folder: Path, stack: ExitStack) -> None:
    Key.generate().save(key := folder / "my.key")
    # One round is to warm up, and a last one keeps all the command's threads at work.
    *rounds, _ = save_rounds(pictures, folder / "pictures", count + 2)
    served, own = (("--key", key, "--ledger", folder / name) for name in ("served.db", "own.db"))
    server = stack.enter_context(started("serve", "--port", 0, *served))
    command = stack.enter_context(
        started("mark", "--json", *own, folder / "pictures", "--out", folder / "out")
    )
    http = stack.enter_context(httpx.Client(timeout=None, trust_env=False))
    http.headers["Authorization"] = f"Bearer {TOKEN}"
    [http.base_url] = re.findall(r"http://\S+", server.stdout.readline())
    clients = stack.enter_context(ThreadPoolExecutor(CLIENTS))

    def post(path: Path) -> None:
        answer = http.post("/v1/mark", files={"file": path.read_bytes()}).raise_for_status()
        assert Image.open(io.BytesIO(answer.content)).size == Image.open(path).size

    def post_all(paths: list[Path]) -> None:
        list(clients.map(post, paths))

    def read_a_round() -> None:
        command.resume()
        assert len(list(islice(command.stdout, CLIENTS))) == CLIENTS
        command.suspend()

    costs, rows = [], []
    for number, paths in enumerate(rounds):
        printed = cost(command, read_a_round)
        costs.append((cost(server, partial(post_all, paths)), printed))
        megabytes = server.memory_info().rss / 1e6
        rows.append(row(f"round {number}" if number else "warming up", costs[-1:], megabytes))
    with Ledger(folder / "served.db") as ledger, Ledger(folder / "own.db") as other:
        assert other.count() >= ledger.count() == CLIENTS * len(rounds)
    header = ["A second", "Rate", "Processor s", "Rate by processor", "Cores used", "Server's MB"]
    terminal.print_table(["Server, command", *header], [*rows, row("all", costs[1:], megabytes)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, ExitStack() as opened:
        main(Path(sys.argv[1]), int(sys.argv[2]) if sys.argv[2:] else ROUNDS, Path(scratch), opened)
