"""`.ci/installed` runs these, with the interpreter of an environment that a user might have made."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.installed import belongings
from tests.installed.shell import Forked


@pytest.fixture(autouse=True)
def _activated_elsewhere(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "app-data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def give(tmp_path_factory):
    """Copy belongings into the current folder. Each is made when it is first asked for."""
    made = {}

    def copy(*makers):
        for maker in makers:
            if maker not in made:
                made[maker] = tmp_path_factory.mktemp(maker.__name__)
                Forked(belongings.make_in, made[maker], maker).succeeds()
            shutil.copytree(made[maker], ".", dirs_exist_ok=True)

    return copy
