"""The next image is drawn while the last is issued."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from runpy import run_path

import pytest
from fastapi.testclient import TestClient

from gaussmarker import Ledger, Marker, generate_files
from gaussmarker.issuing.issuer import Issuer
from tests.linear import KEY
from tests.pipelines.exact import exact

SERVICE = Path(__file__).parents[2] / "examples" / "image_service.py"
QUICK = {"num_inference_steps": 2, "format": "jpeg"}


@pytest.fixture
def pipe():
    pipe = exact("sd")
    pipe.unet.register_to_config(sample_size=64)
    return pipe


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as opened:
        yield opened


def on_second_image(pipe, action):
    calls = iter([None, action])

    def before(*_):
        due = next(calls, None)
        if due:
            due()

    pipe.encode_prompt = lambda *a, encode=pipe.encode_prompt, **k: before() or encode(*a, **k)


@pytest.fixture
def meeting(pipe, monkeypatch):
    """Drawing the second image and issuing the first each wait for the other."""
    together, first, make = threading.Barrier(2, timeout=60), iter([True]), Issuer.make

    def waiting(*arguments):
        if next(first, False):
            together.wait()
        return make(*arguments)

    monkeypatch.setattr(Issuer, "make", waiting)
    on_second_image(pipe, together.wait)


def test_a_folders_images_overlap_and_are_saved_in_order(pipe, meeting, tmp_path):
    saved = generate_files(Marker(pipe, KEY), tmp_path, 1, prompt=["a", "b"], **QUICK)
    assert [(x.path.stem, x.prompt) for x in saved] == [("image-00001", "a"), ("image-00002", "b")]


def test_the_services_requests_overlap(pipe, meeting, ledger):
    client = TestClient(run_path(SERVICE)["create_app"](Marker(pipe, KEY, ledger=ledger)))

    def ask(customer):
        return client.post("/generate", data={"prompt": "a", "customer": customer}).status_code

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(ask, ["17", "18"])) == [200, 200]


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt])
def test_what_was_drawn_is_saved_though_the_next_batch_fails(pipe, ledger, tmp_path, failure):
    def fail():
        raise failure

    on_second_image(pipe, fail)
    saved = generate_files(Marker(pipe, KEY, ledger=ledger), tmp_path / "out", 2, **QUICK)
    assert ledger.get(next(saved).record_id)
    with pytest.raises(failure):
        next(saved)


def test_nothing_is_saved_or_recorded_that_was_not_asked_for(pipe, ledger, tmp_path):
    saved = generate_files(Marker(pipe, KEY, ledger=ledger), tmp_path / "out", 3, **QUICK)
    first = next(saved)
    saved.close()
    assert (list(first.path.parent.iterdir()), ledger.count()) == ([first.path], 1)
