import pytest

from gaussmarker import Ledger, Signer
from gaussmarker.credentials import create_test_chain
from tests.cli.using import photo


@pytest.fixture(scope="package")
def signer(tmp_path_factory):
    return Signer.load(*create_test_chain(tmp_path_factory.mktemp("chain"))[:2], provider="Acme")


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as opened:
        yield opened


@pytest.fixture(scope="package")
def master(tmp_path_factory):
    """A photograph's file, for other programs to convert."""
    path = tmp_path_factory.mktemp("master") / "master.png"
    photo().save(path)
    return path
