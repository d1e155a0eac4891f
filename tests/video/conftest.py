import pytest

from gaussmarker import Ledger, Marker, Signer
from gaussmarker.credentials import create_test_chain
from tests.cli.using import KEY
from tests.video.footage import pan


@pytest.fixture(scope="package")
def signer(tmp_path_factory):
    return Signer.load(*create_test_chain(tmp_path_factory.mktemp("chain"))[:2], provider="Acme")


@pytest.fixture(scope="package")
def issuer(tmp_path_factory):
    with Ledger(tmp_path_factory.mktemp("ledger") / "ledger.db", create=True) as ledger:
        yield Marker(None, KEY, ledger=ledger)


@pytest.fixture(scope="package")
def clips(issuer):
    """Two marked clips of two seconds, which a pipeline might have returned."""
    return issuer.mark([pan("astronaut", 2), pan("coffee", 2)], fps=6)
