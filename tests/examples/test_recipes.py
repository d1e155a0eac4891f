"""The recipes of docs/marking.md."""

from functools import partial
from pathlib import Path
from runpy import run_path

import pytest
import skimage.data
from fastapi.testclient import TestClient
from PIL import Image

from gaussmarker import Ledger, Marker, ModelError, Signer, Verifier
from gaussmarker._common.images import encode_image
from gaussmarker.credentials import create_test_chain
from tests.linear import KEY
from tests.pipelines.exact import exact
from tests.support import LATENT

EXAMPLES = Path(__file__).parents[2] / "examples"


def photo(name="astronaut"):
    return Image.fromarray(getattr(skimage.data, name)()).resize((384, 384))


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as opened:
        yield opened


def test_the_service_hands_out_files_that_lead_to_their_customers(ledger, tmp_path):
    chain, signing_key, _ = create_test_chain(tmp_path)
    pipe = exact("sd")
    pipe.unet.register_to_config(sample_size=64)
    service = run_path(EXAMPLES / "image_service.py")
    marker = Marker(pipe, KEY, ledger=ledger, signer=Signer.load(chain, signing_key))
    client = TestClient(service["create_app"](marker))
    upload = partial(client.post, "/mark", data={"customer": "18"})
    answers = {
        "17": client.post(
            "/generate", data={"prompt": "a fox", "customer": "17", "format": "jpeg"}
        ),
        "18": upload(files={"file": encode_image(photo())}),
    }
    for customer, answer in answers.items():
        reading = Verifier(KEY, ledger=ledger).verify(answer.content)
        assert (reading.match, reading.record.fields) == ("exact", {"customer": customer})
        assert reading.credentials.record_id == answer.headers["X-Record-Id"]
        assert reading.credentials.generated == (customer == "17")
    refused = upload(files={"file": answers["18"].content})
    assert (refused.status_code, ledger.count()) == (422, 2)
    assert "already holds" in refused.json()["detail"]


def test_the_service_listens_only_once_its_model_has_loaded(tmp_path, monkeypatch):
    chain, signing_key, _ = create_test_chain(tmp_path)
    KEY.save(keyfile := tmp_path / "my.key")
    hosts = []
    monkeypatch.setattr("uvicorn.run", lambda _, host, port: hosts.append(host))
    start = run_path(EXAMPLES / "image_service.py")["main"]
    rest = [str(each) for each in (keyfile, tmp_path / "ledger.db", chain, signing_key)]
    with pytest.raises(ModelError):
        start(str(tmp_path), *rest)
    start(LATENT, *rest)
    assert hosts == ["127.0.0.1"]
