import pytest

from gaussmarker.credentials import Signer, create_test_chain
from tests.credentials.issuing import BINDING, issue, picture


@pytest.fixture(scope="package")
def chain(tmp_path_factory):
    return create_test_chain(tmp_path_factory.mktemp("chain"))


@pytest.fixture(scope="package")
def signer(chain):
    return Signer.load(chain.chain, chain.key)


@pytest.fixture(scope="package")
def signed(signer):
    return signer.sign(picture(), model="acme/painter", binding=BINDING)


@pytest.fixture(scope="package")
def authority():
    return issue("Root", authority=True)


@pytest.fixture(scope="package")
def stranger(authority):
    return issue("Stranger", authority)
