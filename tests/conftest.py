import gc
import os
from dataclasses import dataclass

import pytest
from hypothesis import settings

from gaussmarker._common import system, terminal
from tests.support import DDPM, SHARED, key_number, seeded

terminal.quieten_libraries()
system.reuse_freed_memory()
gc.set_threshold(50_000)  # Each full collection walks every large library that a test has imported.
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")

# ComfyUI is no dependency of ours, so its server is tested only where this names its folder.
collect_ignore = [] if os.environ.get("GAUSSMARKER_TEST_COMFYUI") else ["comfyui/test_server.py"]


def pytest_sessionfinish(session):
    """In CI, a test may skip only for want of a GPU, or of the whole folder of reference data."""
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if not (reporter and os.environ.get("GAUSSMARKER_FORBID_SKIPS")):
        return
    excuses = ["CUDA", "GPU"]
    if not SHARED.is_dir():
        excuses.append("the reference data")
    for report in reporter.stats.get("skipped", []):
        *_, reason = report.longrepr
        if not any(excuse in reason for excuse in excuses):
            reporter.write_line(f"\n{report.nodeid} may not be skipped here. {reason}", red=True)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    def refusal(self):
        """The one sentence of an expected failure."""
        assert (self.code, self.out) == (2, "")
        [sentence] = self.err.strip().splitlines()
        return sentence


@pytest.fixture
def command(capsys):
    """Run a command's real entry point in this process."""

    def run(main, *arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture(scope="session", autouse=True)
def _own_cache_folder(tmp_path_factory):
    """No test writes to the user's cache, though models are still read from it."""
    from huggingface_hub import constants

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_HOME", constants.HF_HOME)
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def pipe():
    from gaussmarker.pipelines import load_pipeline

    return load_pipeline(DDPM)


@pytest.fixture(scope="session")
def marker(pipe):
    from gaussmarker import Marker

    return Marker(pipe, key_number(0))


@pytest.fixture(scope="session")
def made(marker):
    return marker.generate(batch_size=3, generator=seeded(0))
