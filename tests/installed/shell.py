"""Processes that run an example: forked from this one, which has imported torch, or new.

A fork loses its parent's threads, so this process only imports, and leaves all work to its forks.
"""

import multiprocessing
import os
import runpy
import shlex
import shutil
import sys
import tempfile
import time
from importlib import import_module
from pathlib import Path

PATIENCE = 600  # Seconds. The machine may be busy, and a model may have to be downloaded.
SLOW_TO_IMPORT = (
    "diffusers.pipelines.stable_diffusion.pipeline_stable_diffusion",
    "gradio",
    "kornia",
    "matplotlib.figure",
    "pandas",
    "peft",
    "scipy.stats",
    "sklearn.linear_model",
)


class Forked:
    """A call in a process of its own, with no input and with its output in a file."""

    def __init__(self, function, *arguments):
        for name in SLOW_TO_IMPORT:
            import_module(name)
        self._what = "\n".join(map(str, arguments))
        handle, self._log = tempfile.mkstemp(".log", dir=Path.cwd().parent)

        def call():
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(handle, 1)
            os.dup2(handle, 2)
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
            function(*arguments)

        self._process = multiprocessing.get_context("fork").Process(target=call)
        self._process.start()
        os.close(handle)

    @property
    def output(self):
        return Path(self._log).read_text()

    def succeeds(self):
        """Wait for its end, and return its output."""
        self._process.join(PATIENCE)
        self.stop()
        assert self._process.exitcode == 0, f"{self._what}\n{self.output}"
        return self.output

    def says(self, pattern):
        """Wait until a server has printed the pattern, and return the match."""
        deadline = time.monotonic() + PATIENCE
        while not pattern.search(self.output):
            assert self._process.is_alive(), f"{self._what}\n{self.output}"
            assert time.monotonic() < deadline, f"{self._what}\n{self.output}"
            time.sleep(0.1)
        return pattern.search(self.output)[0]

    def stop(self):
        self._process.terminate()
        self._process.join(30)
        self._process.kill()
        self._process.join()


def in_bash(line):
    os.execvp("bash", ["bash", "-o", "pipefail", "-c", line])


def as_script(line):
    """Run a line's installed script in this interpreter."""
    program, *arguments = shlex.split(line, comments=True)
    sys.argv = [shutil.which(program), *arguments]
    runpy.run_path(sys.argv[0], run_name="__main__")


def as_python(source):
    exec(compile(source, "example", "exec"), {"__name__": "__main__"})
