"""`/verify`, through gradio_client."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image

from gaussmarker.cli import main
from tests.app.servers import FIELDS, PATIENCE, verify
from tests.support import DDPM

pytestmark = pytest.mark.system

CLIENTS = 20


def test_verify_is_the_only_endpoint_and_answers_as_the_command_does(app, held, command):
    with app.client(download_files=False) as client:
        assert list(client.view_api(return_format="dict")["named_endpoints"]) == ["/verify"]
        answer, damaged = verify(client, held.first), verify(client, held.damaged)
    printed = command(
        main,
        *("verify", "--json", "--model", DDPM, "--ledger", held.data / "ledger.db"),
        *("--key", held.data / "pilot.key", "--key", held.data / "paper.key", held.first),
    )
    expected = json.loads(printed.out)
    assert (answer.pop("name"), answer["p_value"] < 1e-6) == ("first.png", True)
    assert answer.keys() == expected.keys() - {"path"}
    for name in "status", "basis", "key_id", "payload", "credentials", "error":
        assert answer[name] == expected[name]
    assert (answer["record"]["id"], answer["record"]["match"]) == (held.records[0].id, "exact")
    assert answer["record"]["fields"] == FIELDS | {"desk": "caf?"}
    assert damaged["status"] == "error"
    assert damaged["error"].startswith("Cannot read damaged.png")


def test_twenty_clients_at_once_each_get_their_own_answer(app, held, tmp_path):
    """The images share one name, and no two files have the same answer."""
    together = threading.Barrier(CLIENTS)

    def visit(number):
        path = tmp_path / str(number) / "image.png"
        path.parent.mkdir()
        if number >= 16:
            path.write_bytes(bytes(number))
            path = path.rename(path.with_name(f"{number}.png"))
        else:
            picture = Image.open([held.first, held.second][number % 2])
            if number // 8:
                picture = picture.transpose(Image.Transpose.FLIP_LEFT_RIGHT)
            picture.rotate(90 * (number // 2 % 4)).save(path)
        with app.client(download_files=False) as client:
            together.wait(PATIENCE)
            return verify(client, path)

    with ThreadPoolExecutor(CLIENTS) as pool:
        answers = list(pool.map(visit, range(CLIENTS)))
    for number, answer in enumerate(answers[:16]):
        pose = answer["pose"]
        assert answer["record"]["id"] == held.records[number % 2].id
        assert pose["mirrored"] == bool(number // 8)
        assert round(pose["rotation_deg"] / 90) % 4 == number // 2 % 4
    for number, answer in enumerate(answers[16:], start=16):
        assert answer["error"].startswith(f"Cannot read {number}.png")
