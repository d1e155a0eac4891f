"""Each page's examples are run in order, in a folder of its own that holds the reader's belongings.

They run as printed, but for `LOCAL` and `SMALLER`.
"""

import json
import re
import socket
from contextlib import ExitStack
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from tests.installed import belongings as own
from tests.installed.shell import Forked, as_python, as_script, in_bash

CHECKOUT = Path(__file__).parents[2]
EXAMPLE = re.compile(r"^```(sh|python)\n(.*?)^```", re.M | re.S)
PAGES = [
    page
    for page in [CHECKOUT / "README.md", *sorted(CHECKOUT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text()) and page.stem != "api"  # tests/app/http runs those.
]
GIVEN = {
    "README": [own.films, own.pictures, own.small_latent],
    "app": [own.keys, own.images, own.ledger, own.small_latent, own.tiny_vlms],
    "audit-results": [own.works, own.tiny_vlms],
    "auditing": [own.films, own.works, own.tiny_vlms],
    "credentials": [own.keys, own.pictures],
    "ledger": [own.ledger],
    "marking": [own.pictures],
    "paper": [own.tiny_ddpm, own.authors_key_files],
    "pipelines": [own.keys, own.small_latent],
    "providers": [own.works],
    "restorers": [own.tiny_ddpm, own.comfyui_output, own.photographs],
    "results": [own.tiny_ddpm],
    "scale": [own.keys, own.images, own.works, own.tiny_vlms],
    "verifying": [own.keys, own.images, own.pictures],
    "video": [own.keys, own.clip],
    "watermarking": [own.small_latent, own.comfyui_output, own.tiny_sdxl],
    "works": [own.films],
}
# Every machine is this one, every server is on loopback, and every path is in the page's folder.
LOCAL = {
    r"\b(0\.0\.0\.0|10\.0\.0\.\d)\b": "127.0.0.1",
    r":(8000|8786)\b": ":{port}",
    r"dask scheduler": "dask scheduler --port {port}",
    r"make app|gaussmarker app": "gaussmarker app --port 0",
    r" /secrets/": " ",
    r" /archive": " archive",
}
# The options that are added to a long job.
SMALLER = {
    r"gaussmarker train --images": "--steps 2 --width 4",
    r"gaussmarker train --pictures": "--steps 2 --width 4 --batch 1",
    r"gaussmarker train --model": "--steps 2 --width 4 --pairs 32",
    r"gaussmarker train --key paper": "--steps 2 --width 2 --examples 5 --negatives 1",
    r"gaussmarker bench": "--tiny --autoencoder vae --autoencoder vae",
    r"stabilityai/": "--steps 2",
    r"disco-audit experiment": "--frames 2 --exposure 0 --exposure 1",
    r"disco-audit experiment --out": "--films 4",
    r"dask worker": "--nworkers 1",
}
# Each server, and what it prints once it is ready. It runs until its page ends.
SERVERS = {
    "gaussmarker app": re.compile(r"http://\S+(?= )"),
    "dask scheduler": re.compile("Scheduler at"),
    "dask worker": re.compile("Registered to"),
}
# All other lines, and all of the README's, get bash and a new interpreter.
FORKABLE = re.compile(r"(gaussmarker|disco-audit) (?!.*(--workers|[|<>$*;&]))")
NEEDS_EXTRAS = re.compile(r"--workers|--scheduler|\.pdf")
APP = "http://127.0.0.1:7860"


class Reader:
    """Someone who follows one page."""

    def __init__(self, stack, *, forks):
        self._stack, self._forks, self._with_login = stack, forks, None
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]

    def run_python(self, example):
        if APP in example:
            example = example.replace(APP, self._with_login)
        Forked(as_python, example).succeeds()

    def run_shell(self, example):
        for printed in example.replace("\\\n", " ").splitlines():
            line = self._adapted(re.sub(r"(^| )#.*", "", printed).strip())
            if line.startswith("make "):
                assert f"\n{line}\n" in (CHECKOUT / ".ci/run").read_text()
            elif line and line != "source .venv/bin/activate":  # This environment is active.
                self._run(line)

    def _adapted(self, line):
        for pattern, options in SMALLER.items():
            if re.search(pattern, line):
                line = f"{line} {options}"
        for pattern, local in LOCAL.items():
            line = re.sub(pattern, local.format(port=self._port), line)
        if "--digest DIGEST" in line:
            checked = Forked(as_script, line.replace("--digest DIGEST", "--json")).succeeds()
            [found] = re.findall(r"^\{.*", checked, re.M)
            line = line.replace("DIGEST", json.loads(found)["digest"])
        return line

    def _run(self, line):
        runner = as_script if self._forks and FORKABLE.match(line) else in_bash
        process = Forked(runner, line)
        self._stack.callback(process.stop)
        server = " ".join(line.split()[:2])
        if server not in SERVERS:
            process.succeeds()
            return
        announced = process.says(SERVERS[server])
        if server == "gaussmarker app":
            with build_opener(ProxyHandler({})).open(announced) as page:
                assert b"gaussmarker" in page.read()
            if "--user" in line:
                self._with_login = announced


def marked(page):
    needs_extras = NEEDS_EXTRAS.search(str(EXAMPLE.findall(page.read_text())))
    return pytest.param(page, id=page.stem, marks=[pytest.mark.extras] if needs_extras else [])


@pytest.mark.parametrize("page", list(map(marked, PAGES)))
def test_the_examples_work(page, give, monkeypatch):
    give(*GIVEN.get(page.stem, []))
    monkeypatch.setenv("GAUSSMARKER_APP_PASSWORD", "a password for the tests")
    with ExitStack() as stack:
        reader = Reader(stack, forks=page.stem != "README")
        for language, example in EXAMPLE.findall(page.read_text()):
            if language == "sh":
                reader.run_shell(example)
            else:
                reader.run_python(example)
