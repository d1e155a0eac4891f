"""Run work in a forked process, which is killed just before one of its steps on the disk."""

import itertools
import os
import signal
import sys

import sqlalchemy as sa
import torch

from tests.ledger.crashes import FORK


def killed_at(step, work):
    """Whether `work` was killed. A step is a commit, or a file's new name, or a held one's removal."""

    def run():
        torch.set_num_threads(1)  # A forked process has lost its parent's pool of threads.
        steps = itertools.count()

        def next_step(*_):
            if next(steps) == step:
                os.kill(os.getpid(), signal.SIGKILL)

        def watch(event, arguments):
            removal = event == "os.remove" and str(arguments[0]).endswith(".held")
            if removal or event in ("os.link", "os.rename"):
                next_step()

        def inserted(connection, _, statement, *__):
            if statement.startswith("INSERT"):
                sa.event.listen(connection, "commit", next_step)

        sys.addaudithook(watch)
        sa.event.listen(sa.Engine, "after_cursor_execute", inserted)
        work()

    process = FORK.Process(target=run)
    process.start()
    process.join()
    assert process.exitcode in (0, -signal.SIGKILL)
    return process.exitcode != 0
