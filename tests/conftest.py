from dataclasses import dataclass

import pytest
from hypothesis import settings

from gaussmarker import terminal

terminal.quieten_libraries()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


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
