import warnings

import pytest


@pytest.fixture(autouse=True)
def _without_the_libraries_deprecations():
    for category in DeprecationWarning, FutureWarning:
        warnings.filterwarnings("ignore", category=category, module="diffusers|numpy")


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    """The user's cache folder, which no test may really write to."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"
