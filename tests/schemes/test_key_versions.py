import json

import pytest

from gaussmarker import Key, KeyFileError
from gaussmarker.cli import main
from tests.support import GOLDEN


@pytest.mark.parametrize(
    ("options", "version"),
    [
        ((), 2),
        (("--payload-bits", 64), 2),
        (("--payload-bits", 72), 1),
        (("--scheme", "paper"), 1),
    ],
)
def test_a_new_keys_file_states_the_newest_version_that_can_serve(
    command, tmp_path, options, version
):
    """The first release calls a file newer if its `format` is right and its `version` is over 1."""
    path = tmp_path / "a.key"
    assert command(main, "keygen", path, *options).code == 0
    fields = json.loads(path.read_bytes())
    assert (fields["format"], fields["version"]) == ("gaussmarker-key", version)
    assert fields.keys() == {"format", "version", "scheme", "secret", "payload_bits", "checksum"}
    assert Key.load(path).version == version


@pytest.mark.parametrize("name", ["pilot-1/serial.key", "pilot-1/own.key", "paper-1/fresh.key"])
def test_a_released_key_keeps_its_version_and_its_file(name):
    key = Key.load(GOLDEN / name)
    assert key.version == 1
    assert json.loads(key.to_bytes()) == json.loads((GOLDEN / name).read_bytes())


@pytest.mark.parametrize(("version", "said"), [(1, "damaged"), (3, "newer")])
def test_a_changed_version_is_noticed(version, said):
    fields = json.loads((GOLDEN / "pilot-2/serial.key").read_bytes()) | {"version": version}
    with pytest.raises(KeyFileError, match=said):
        Key.from_bytes(json.dumps(fields).encode())
