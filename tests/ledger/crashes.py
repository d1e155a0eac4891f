"""Writers in forked processes, killed at random moments."""

import hashlib
import multiprocessing
import random
import signal
import time

from gaussmarker.ledger import Ledger

WRITERS = 8
PATIENCE = 120
FORK = multiprocessing.get_context("fork")


def _delivered(folder):
    return list(folder.glob("*.png"))


def _kill(process):
    process.kill()
    process.join()
    assert process.exitcode == -signal.SIGKILL, "a writer failed by itself"


def unrecorded_after_kills(write, location, folder, *, kills=40, images=80, pause=0.05):
    """The delivered files that have no record, after eight writers have shared a new ledger.

    Each calls `write(ledger, folder)` over and over, which is to record images and deliver them as
    .png files. One is killed and replaced up to `pause` seconds after each delivery, until there
    have been `kills` kills and `images` files. Then all are killed.
    """

    def work():
        with Ledger(location, create=True) as ledger:
            while True:
                write(ledger, folder)

    def started():
        process = FORK.Process(target=work, daemon=True)
        process.start()
        return process

    chance, deadline = random.Random(0), time.monotonic() + PATIENCE
    writers, killed, seen = [started() for _ in range(WRITERS)], 0, 0
    try:
        while killed < kills or seen < images:
            assert time.monotonic() < deadline, "the writers have stopped delivering"
            assert all(each.is_alive() for each in writers), "a writer failed by itself"
            before, seen = seen, len(_delivered(folder))
            time.sleep(chance.uniform(0, pause))
            if seen > before:
                victim = chance.randrange(WRITERS)
                _kill(writers[victim])
                writers[victim] = started()
                killed += 1
    finally:
        for process in writers:
            process.kill()
    for process in writers:
        _kill(process)
    with Ledger(location) as ledger:
        recorded = {record.file_sha256 for record in ledger.stream()}
    return [
        path
        for path in _delivered(folder)
        if hashlib.sha256(path.read_bytes()).hexdigest() not in recorded
    ]
