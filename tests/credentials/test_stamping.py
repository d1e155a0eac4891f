from datetime import UTC, datetime, timedelta

import pytest

from gaussmarker.credentials import Signer, Trust, read_credentials, stamping
from gaussmarker.errors import CredentialsError, TimeStampError
from tests.credentials.clock import time_stamp_server
from tests.credentials.issuing import BINDING, created, picture, sign_as


@pytest.fixture
def clock(tmp_path):
    with time_stamp_server(tmp_path / "clock") as server:
        yield server


@pytest.fixture
def stamper(chain, clock):
    return Signer.load(chain.chain, chain.key, time_stamp_url=clock.url)


def test_the_stamp_has_the_servers_time_and_is_trusted_by_its_own_root(stamper, clock, chain):
    long_ago = datetime(2001, 2, 3, tzinfo=UTC)
    signed = stamper.sign(picture("JPEG"), model="m", binding=BINDING, created=long_ago)
    said = read_credentials(signed, Trust.load(chain.root))
    assert (said.state, said.created, said.time_stamp_trusted) == ("trusted", long_ago, False)
    assert abs(said.time_stamp - datetime.now(UTC)) < timedelta(minutes=5)
    assert read_credentials(signed, Trust(clock.root.chain_pem().decode())).time_stamp_trusted


def test_an_unstamped_file_reports_no_stamp(signed):
    said = read_credentials(signed)
    assert (said.time_stamp, said.time_stamp_trusted) == (None, False)


def test_the_server_is_asked_once_a_file_and_sent_only_a_hash(stamper, clock):
    stamper.sign(picture(), model="m", binding=BINDING)
    assert len(clock.requests) == 2  # The first was the trial, at loading.
    assert len(clock.requests[1]) < 100
    assert "hush" not in repr(stamper)


def test_a_parents_remote_manifest_is_not_fetched_even_from_that_server(stamper, clock, stranger):
    fetched = []
    handler = type(
        "Watching", (clock.RequestHandlerClass,), {"do_GET": lambda _: fetched.append(1)}
    )
    clock.RequestHandlerClass = handler
    parent, _ = sign_as(stranger, picture(), [created("digitalCapture")], url=clock.url)
    said = read_credentials(stamper.sign(picture(), model="m", binding=None, parent=parent))
    assert (said.state, said.derived, fetched) == ("valid", True, [])


@pytest.mark.parametrize("fault", ["down", "garbled", "stale", "silent"])
def test_no_file_is_signed_without_the_stamp_that_was_asked_for(fault, stamper, clock, monkeypatch):
    monkeypatch.setattr(stamping, "TIMEOUT_SECONDS", 0.3 if fault == "silent" else 30)
    clock.fault = fault
    with pytest.raises(TimeStampError, match=r"^The time stamp server at 127\.0\.0\.1:") as caught:
        stamper.sign(picture(), model="m", binding=None)
    assert "hush" not in str(caught.value)


def test_a_server_that_is_down_is_found_at_loading(chain, clock):
    clock.fault = "down"
    with pytest.raises(TimeStampError):
        Signer.load(chain.chain, chain.key, time_stamp_url=clock.url)


def test_a_damaged_file_is_not_blamed_on_the_server(stamper):
    with pytest.raises(CredentialsError, match="whole file"):
        stamper.sign(picture()[:40], model="m", binding=None)


@pytest.mark.parametrize("url", ["", "clock", "http://", "http://[", "http://127.0.0.1:port"])
def test_an_address_that_is_no_url_is_refused(url, chain):
    with pytest.raises(CredentialsError, match="not a URL"):
        Signer.load(chain.chain, chain.key, time_stamp_url=url)
