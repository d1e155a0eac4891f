import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaussmarker import Key, KeyFileError
from gaussmarker.keys import chacha20
from tests.support import key_number


def test_the_keystream_is_rfc_8439s():
    assert chacha20(bytes(32), 16).hex() == "76b8e0ada0f13d90405d6ae55386bd28"


@given(st.binary(min_size=32, max_size=32), st.integers(0, 32))
def test_a_key_survives_bytes(secret, own_bytes):
    key = Key(secret=secret, payload_bits=8 * own_bytes)
    assert Key.from_bytes(key.to_bytes()) == key


def test_a_saved_key_is_private_and_never_replaced(tmp_path):
    path, key = tmp_path / "a.key", Key.generate()
    key.save(path)
    with pytest.raises(KeyFileError, match="never overwritten"):
        Key.generate().save(path)
    assert Key.load(path) == key
    assert path.stat().st_mode & 0o777 == 0o600
    assert list(tmp_path.iterdir()) == [path]


def test_no_damaged_byte_yields_another_key():
    key = key_number(1, payload_bits=16)
    data = key.to_bytes()
    for place in range(len(data)):
        with pytest.raises(KeyFileError) as refusal:
            Key.from_bytes(data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
        assert key.secret.hex()[:16] not in str(refusal.value)


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff\x00", b"[" * 100_000, b" " * 2**21], ids=len)
def test_other_content_is_called_no_key(data):
    with pytest.raises(KeyFileError, match="not a gaussmarker key"):
        Key.from_bytes(data)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_that_an_editor_saved_again_is_the_same_key(encoding):
    key = key_number(1)
    text = json.dumps(json.loads(key.to_bytes()), indent=4, sort_keys=True).replace("\n", "\r\n")
    assert Key.from_bytes(text.encode(encoding)) == key


def test_a_newer_key_asks_for_an_upgrade():
    with pytest.raises(KeyFileError, match="upgrade"):
        Key.from_bytes(json.dumps({"format": "gaussmarker-key", "version": 99}).encode())


def test_a_key_prints_no_secret():
    key = key_number(1)
    assert repr(key.secret)[2:12] not in f"{key} {key!r}"


@pytest.mark.parametrize("bits", [-8, 12, 264])
def test_impossible_payload_lengths_are_refused(bits):
    with pytest.raises(KeyFileError, match="multiple of 8"):
        Key.generate(payload_bits=bits)
