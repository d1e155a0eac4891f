import os
import secrets
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
import torch

from gaussmarker import Marker
from gaussmarker._common import files
from gaussmarker.generation.files import generate_files
from gaussmarker.ledger import Ledger
from tests.ledger.crashes import FORK, WRITERS, unrecorded_after_kills
from tests.ledger.samples import record
from tests.schemes.tiny import tiny_pipeline
from tests.support import key_number


@pytest.mark.system
def test_killed_writers_lose_no_record_of_a_delivered_image(location, tmp_path):
    pipe = tiny_pipeline()

    def generate(ledger, folder):
        torch.set_num_threads(1)  # A forked process has lost its parent's pool of threads.
        marker = Marker(pipe, key_number(0), ledger=ledger)
        list(generate_files(marker, folder, 8, num_inference_steps=1))

    assert unrecorded_after_kills(generate, location, tmp_path, kills=16, images=32) == []


@pytest.mark.system
def test_the_kills_expose_a_writer_that_delivers_first(path, tmp_path):
    def deliver_first(ledger, folder):
        files.create(folder / f"{secrets.token_hex(8)}.png", b"unrecorded")
        time.sleep(60)

    assert unrecorded_after_kills(deliver_first, path, tmp_path, kills=1, images=1)


@pytest.mark.system
def test_a_kill_just_before_the_commit_leaves_none_of_the_batch(location):
    def die_in_the_middle():
        with Ledger(location) as ledger:
            sa.event.listen(sa.Engine, "commit", lambda _: os.kill(os.getpid(), signal.SIGKILL))
            # More than SQLite's cache holds, so that the file itself is half written.
            ledger.add(record(number, fingerprint=bytes(100_000)) for number in range(1, 50))

    with Ledger(location, create=True) as ledger:
        ledger.add([record()])
    writer = FORK.Process(target=die_in_the_middle)
    writer.start()
    writer.join()
    assert writer.exitcode == -signal.SIGKILL
    with Ledger(location) as ledger:
        assert ledger.search() == [record()]


def test_eight_processes_can_create_one_ledger_at_once(location):
    together = FORK.Barrier(WRITERS)

    def create(number):
        together.wait()
        with Ledger(location, create=True) as ledger:
            ledger.add([record(number)])

    creators = [FORK.Process(target=create, args=[number]) for number in range(WRITERS)]
    for creator in creators:
        creator.start()
    for creator in creators:
        creator.join()
    assert [creator.exitcode for creator in creators] == [0] * WRITERS
    with Ledger(location) as ledger:
        assert ledger.count() == WRITERS


def test_threads_can_share_a_ledger(ledger):
    def add_and_read(number):
        ledger.add([record(number)])
        return ledger.get(record(number).id)

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(add_and_read, range(24))) == list(map(record, range(24)))


def test_a_paused_stream_does_not_hold_up_a_writer(ledger, location):
    ledger.add([record(0), record(1)])
    stream = ledger.stream()
    next(stream)
    with Ledger(location, timeout=0.1) as other:
        other.add([record(2)])
    assert list(stream) == [record(0)]
