from contextlib import ExitStack, closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from PIL import Image
from skimage import data
from starlette.testclient import TestClient

from gaussmarker import Ledger, Marker, Signer
from gaussmarker._common.decoding import PictureFile
from gaussmarker._common.images import encode_image
from gaussmarker.credentials import create_test_chain
from gaussmarker.issuing.drafts import Terms
from gaussmarker_app.server import create_api_alone
from gaussmarker_app.services.backend import Backend
from gaussmarker_app.settings import ServerSettings
from tests.app.http.calling import PAYLOAD, PROMPT
from tests.app.servers import FIELDS, TOKEN
from tests.support import key_number


@pytest.fixture(scope="package")
def issued(tmp_path_factory):
    """Two signed pictures whose records have a prompt, fields and a customer's payload."""
    folder, key = tmp_path_factory.mktemp("issued"), key_number(0, version=2, payload_bits=16)
    key.save(folder / "my.key")
    chain = create_test_chain(folder / "certs")
    pictures = [Image.fromarray(each) for each in (data.chelsea(), data.rocket()[100:, 200:])]
    with Ledger(folder / "ledger.db", create=True) as ledger:
        issuer = Marker(None, key, ledger=ledger, signer=Signer.load(*chain[:2])).issuer
        terms = Terms("acme/painter", FIELDS)
        drafts = [issuer.draft_of(PictureFile(each), PAYLOAD, terms) for each in pictures]
        drafts = [replace(each, prompt=PROMPT, parent=None) for each in drafts]
        made = issuer.issue(drafts, terms)
    return SimpleNamespace(
        folder=folder,
        key=key,
        chain=chain,
        made=made,
        records=made.records,
        stripped=[encode_image(each, "JPEG", quality=90) for each in made.images],
    )


@pytest.fixture(scope="package")
def start(issued):
    """Starts `gaussmarker serve`'s app in this process, and gives a client of it."""
    usual = ServerSettings(
        host="127.0.0.1",
        port=0,
        token=TOKEN,
        partners=None,
        public=False,
        public_manifests=False,
        rate=1000,
        image_mb=1,
        concurrency=2,
        keys=[issued.folder / "my.key"],
        ledger=str(issued.folder / "ledger.db"),
        originals=[],
        model=None,
        loading={},
        restorer=None,
        certificate=issued.chain.chain,
        signing_key=issued.chain.key,
        trust=[],
    )

    def started(**changes):
        backend = stack.enter_context(closing(Backend(replace(usual, **changes))))
        client = TestClient(create_api_alone(backend), "http://127.0.0.1")
        client.backend = backend
        return stack.enter_context(client)

    with ExitStack() as stack:
        yield started


@pytest.fixture(scope="package")
def owner(start):
    client = start()
    client.headers["Authorization"] = f"Bearer {TOKEN}"
    return client
