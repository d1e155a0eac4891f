"""Verifying, marking and records, and who may have which."""

import json
import re
import shutil
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

import pytest
from PIL import Image
from skimage import data

from gaussmarker import ImageError, Ledger, Marker, Signer
from gaussmarker._common.images import encode_image
from gaussmarker.cli import main
from gaussmarker.cli.serve import TOKEN_VARIABLE
from gaussmarker_app.http import queue, schemas
from tests.app.http.calling import BEARER, PAYLOAD, PROMPT, post, refusal
from tests.app.servers import FIELDS, PATIENCE, TOKEN
from tests.support import LATENT, seeded


def test_the_answer_is_the_commands_own(owner, issued, command, tmp_path):
    (path := tmp_path / "copy.jpg").write_bytes(issued.stripped[0])
    options = "--key", issued.folder / "my.key", "--ledger", issued.folder / "ledger.db"
    printed = json.loads(command(main, "verify", "--json", *options, path).out)
    answer = post(owner, "verify", issued.stripped[0], "C:\\Users\\ada\\copy.jpg").json()
    assert answer == printed | {"path": "copy.jpg"}
    assert (answer["record"]["prompt"], answer["record"]["fields"]) == (PROMPT, FIELDS)
    schemas.Reading.model_validate(answer)


def test_the_search_is_thorough_only_on_request(owner, monkeypatch):
    searches = []

    def verify(_, **search):
        searches.append(search)
        raise ImageError("it is not read")

    def asked(query):
        post(owner, f"verify{query}", b"-")
        return searches.pop()

    monkeypatch.setattr(owner.backend.verifier, "verify", verify)
    assert asked("") == {"thorough": False, "fpr": None, "region": None}
    assert asked("?thorough=true&fpr=1e-9&region=1,2,30,40") == {
        "thorough": True,
        "fpr": 1e-9,
        "region": (1, 2, 30, 40),
    }


@pytest.mark.parametrize("settings", [{"public": True}, {"token": None}])
def test_a_stranger_gets_no_prompt_field_payload_or_score(start, issued, settings):
    public, record = start(**settings), issued.records[0]
    for file, match, state in (
        (issued.stripped[0], "edited", "absent"),
        (issued.made.files[0], "exact", "valid"),
    ):
        answer = post(public, "verify", file).json()
        schemas.PublicReading.model_validate(answer)
        words = answer.pop("headline") + answer.pop("meaning")
        assert answer == {
            "path": "upload.jpg",
            "status": "marked",
            "record": {"id": record.id, "created": str(record.created.date()), "match": match},
            "credentials": state,
            "conflict": False,
            "error": None,
        }
        assert not re.search(r"\d|tabby|Lovelace|acme", words)
    assert refusal(post(public, "verify?fpr=1e-30", issued.stripped[0])).startswith("403")


def test_the_operator_gets_everything_from_a_public_server(start, issued):
    full = post(start(public=True), "verify", issued.stripped[0], headers=BEARER).json()
    assert full["record"]["prompt"] == PROMPT


def test_no_route_tells_a_stranger_what_a_model_was_asked(start, issued, tmp_path):
    location, signer = str(tmp_path / "ledger.db"), Signer.load(*issued.chain[:2])
    with Ledger(location, create=True) as ledger:
        made = Marker.from_pretrained(LATENT, issued.key, ledger=ledger, signer=signer).generate(
            PROMPT, payload=PAYLOAD, fields=FIELDS, generator=seeded(0), num_inference_steps=8
        )
    [record], [file] = made.records, made.files
    public = start(public=True, public_manifests=True, ledger=location, model=LATENT)
    assert post(public, "verify", file, headers=BEARER).json()["record"]["prompt"] == PROMPT
    answer = post(public, "verify", file).text
    assert record.id in answer
    rest = answer.replace(record.id, "").replace(str(record.created.date()), "")
    assert not re.search(r"\d|tabby|Lovelace|customer|small-latent", rest)
    [match] = public.post("/matches/byContent", content=file).json()["matches"]
    assert match.keys() == {"manifestId"}
    store = public.get(f"/manifests/{match['manifestId']}").raise_for_status().content
    assert not re.search(b"tabby|Lovelace|customer", store)
    assert public.get(f"/v1/records/{record.id}").status_code == 401


def test_advice_names_the_apis_own_option(start, owner):
    plain = encode_image(Image.fromarray(data.coffee()[:256, :256]))
    for client in owner, start(public=True):
        assert "add thorough=true." in post(client, "verify", plain).text


def test_a_marked_picture_is_the_recorded_file_and_is_found_again(owner):
    photo = encode_image(Image.fromarray(data.coffee()[:256, 150:450]))
    form = {"field": ["customer=18", "note=a=b"], "payload": "ff", "format": "JPG"}
    marked = post(owner, "mark", photo, data=form)
    assert (marked.status_code, marked.headers["Content-Type"]) == (200, "image/jpeg")
    record = owner.get(f"/v1/records/{marked.headers['Gaussmarker-Record'].upper()}").json()
    schemas.Record.model_validate(record)
    assert record["fields"] == {"customer": "18", "note": "a=b"}
    assert record["settings"]["source"] == "upload.jpg"
    retried = post(owner, "mark", photo, data=form)
    assert retried.headers["Gaussmarker-Record"] == record["id"]
    found = post(owner, "verify", marked.content).json()
    assert found["payload"] == marked.headers["Gaussmarker-Payload"] == "00ff"
    assert (found["record"]["id"], found["record"]["match"]) == (record["id"], "exact")
    assert found["credentials"] == "valid"
    assert re.match("422 .* already holds", refusal(post(owner, "mark", marked.content, data=form)))


@pytest.mark.parametrize(
    ("settings", "verifying"),
    [({}, 401), ({"token": None}, 422), ({"public": True}, 422)],
)
def test_marking_and_records_need_the_token(start, issued, settings, verifying):
    client, route = start(**settings), f"/v1/records/{issued.records[0].id}"
    assert post(client, "verify", b"-").status_code == verifying
    assert client.get("/v1/health").json() == {"status": "ok"}
    assert client.head("/v1/health").status_code == 200
    for given in None, "Bearer", "Bearer None", f"Bearer {TOKEN[:-1]}", f"Basic {TOKEN}":
        headers = {"Authorization": given} if given else {}
        for answer in (
            post(client, "mark", b"-", headers=headers),
            client.get(route, headers=headers),
        ):
            assert refusal(answer).startswith("401")
            assert answer.headers["WWW-Authenticate"] == "Bearer"
    assert client.get(route, headers=BEARER).status_code == (401 if "token" in settings else 200)


def test_with_no_token_other_sites_are_kept_out(start):
    client = start(token=None)
    for headers, status in (
        ({"Host": "studio.example"}, 400),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ):
        assert post(client, "verify", b"-", headers=headers).status_code == status


def test_each_bad_request_gets_its_status_and_its_cause(owner, issued):
    good, count = issued.stripped[0], owner.backend.ledger.count()
    tiny = encode_image(Image.new("RGB", (9, 9)))
    form = {"Content-Type": "multipart/form-data; boundary=x"}
    answers = {
        "400 The field 'file'": owner.post("/v1/verify"),
        "400 .*'file' .*Expected": owner.post("/v1/verify", data={"file": "photo.png"}),
        "400 There are 2 files": owner.post("/v1/verify", files=[("file", good)] * 2),
        "400 The field 'thoro'": post(owner, "verify?thoro=1", good),
        "400 The field 'thorough'": post(owner, "verify", good, data={"thorough": "true"}),
        "400 The field 'fpr'": post(owner, "verify?fpr=nan", good),
        "400 .* is not a region": post(owner, "verify?region=9,9,1,1", good),
        "400 .*form fields": post(owner, "mark?format=jpeg", good),
        "400 .*choose same": post(owner, "mark", good, data={"format": "gif"}),
        "400 .*has no value": post(owner, "mark", good, data={"field": "customer"}),
        "400 .*shorten": post(owner, "mark", good, data={"field": "a=" + 2000 * "b"}),
        "400 .*payload": post(owner, "mark", good, data={"payload": "010203"}),
        "400 The field 'id'": owner.get(f"/v1/records/{issued.records[0].id[:8]}"),
        "404 There is no record": owner.get(f"/v1/records/{32 * '0'}"),
        "404 There is no such route": owner.get("/docs"),
        "405 .*GET": owner.get("/v1/verify"),
        "413 The file is over 1 MB": post(owner, "verify", bytes(1_000_001)),
        "413 .*over 1 MB": post(owner, "mark", bytes(2_000_000)),
        "413 .*1 MB": owner.post("/v1/verify", content=iter([bytes(2_000_000)]), headers=form),
        "422 Cannot read a.png: it is damaged": post(owner, "verify", good[:900], "a.png"),
        "422 .*it is empty": post(owner, "verify", b""),
        "422 .*too small": post(owner, "mark", tiny, data={"payload": "01"}),
    }
    said = {pattern: refusal(answer) for pattern, answer in answers.items()}
    assert {pattern: each for pattern, each in said.items() if not re.match(pattern, each)} == {}
    assert owner.backend.ledger.count() == count


def test_a_stranger_over_the_rate_is_told_how_long_to_wait(start):
    public = start(public=True, rate=2)
    *_, images = answers = [post(public, "verify", b"-") for _ in range(3)]
    assert [each.status_code for each in answers] == [422, 422, 429]
    *_, requests = [public.get("/v1/services/supportedAlgorithms") for _ in range(6)]
    for answer, limit in (images, "2 images"), (requests, "8 requests"):
        seconds = int(answer.headers["Retry-After"])
        assert 0 < seconds <= 60
        assert f"429 The limit is {limit} a minute; try again in {seconds} s" in refusal(answer)
    assert post(public, "verify", b"-", headers=BEARER).status_code == 422
    assert public.get("/v1/health").status_code == 200


def test_a_full_queue_refuses_at_once_and_the_server_stays_healthy(start, monkeypatch):
    client, release = start(public=True, concurrency=1), threading.Event()

    def verify(data, **_):
        assert release.wait(PATIENCE)
        raise ImageError(data.decode())

    monkeypatch.setattr(queue, "MOST_WAITING", 2)
    monkeypatch.setattr(client.backend.verifier, "verify", verify)
    with ThreadPoolExecutor(4) as pool:
        sent = {pool.submit(post, client, "verify", name.encode()): name for name in "abcd"}
        refused = next(as_completed(sent))
        health = client.get("/v1/health")
        release.set()
    assert (refused.result().status_code, health.status_code) == (503, 200)
    assert refused.result().headers["Retry-After"] == "5"
    del sent[refused]
    for answer, name in sent.items():
        assert answer.result().json()["error"] == f"Cannot read upload.jpg: {name}."


def test_a_lost_ledger_is_no_verdict_and_only_the_owner_learns_where_it_was(
    start, issued, tmp_path
):
    path = shutil.copy(issued.folder / "ledger.db", tmp_path / "secret-place.db")
    public = start(public=True, public_manifests=True, ledger=str(path))
    path.unlink()
    for answer in (
        post(public, "verify", issued.stripped[0]),
        public.get("/v1/health"),
        public.get("/v1/manifests/any"),
    ):
        assert refusal(answer) == "503 The server cannot answer just now; try again later."
    assert "secret-place" in refusal(post(public, "verify", issued.stripped[0], headers=BEARER))


def test_health_does_not_wait_out_a_locked_ledger(start, issued, tmp_path):
    path = shutil.copy(issued.folder / "ledger.db", tmp_path / "ledger.db")
    client = start(ledger=str(path))
    with ThreadPoolExecutor(1) as pool, closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        locked = pool.submit(client.get, "/v1/health").result(30)  # Other requests wait 60 s.
    assert (locked.status_code, locked.headers["Retry-After"]) == (503, "5")
    assert client.get("/v1/health").status_code == 200


def test_the_command_refuses_to_start_unguarded(command, issued, monkeypatch):
    def refused(*options):
        return command(main, "serve", "--key", issued.folder / "my.key", *options).refusal()

    monkeypatch.delenv(TOKEN_VARIABLE, raising=False)
    assert "put a token in" in refused("--host", "0.0.0.0")
    assert "give --public too" in refused("--public-manifests")
    for weak in "", "hunter2", TOKEN.replace("-", " "):
        monkeypatch.setenv(TOKEN_VARIABLE, weak)
        assert "at least 32" in refused()


@pytest.mark.parametrize("chosen", [{"strength": "1.5"}, {"format": "png", "metadata": "none"}])
def test_the_api_gives_the_file_that_the_command_does(start, issued, command, tmp_path, chosen):
    exif = Image.Exif()
    exif[315] = "Zoe"
    Image.fromarray(data.coffee()).save(source := tmp_path / "a.jpg", quality=88, exif=exif)
    form = {"payload": "0102", "made_by": "acme/painter", **chosen}
    options = [f"--{name.replace('_', '-')}={value}" for name, value in form.items()]
    command(
        main, "mark", "--key", issued.folder / "my.key", source, "--out", tmp_path / "out", *options
    )
    unsigned = start(certificate=None, signing_key=None, ledger=None)
    answer = unsigned.post(
        "/v1/mark", files={"file": source.read_bytes()}, data=form, headers=BEARER
    )
    assert answer.content == next(tmp_path.glob("out/a.*")).read_bytes()
    assert answer.headers["Content-Type"] == f"image/{chosen.get('format', 'jpeg')}"
    assert (b"Zoe" in answer.content) == ("metadata" not in chosen)
