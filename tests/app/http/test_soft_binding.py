"""C2PA's Soft Binding Resolution API."""

import io
import json
import shutil
from dataclasses import replace

import c2pa
import pytest

from gaussmarker import Ledger, Marker, Signer
from gaussmarker.credentials import offline
from gaussmarker.issuing.copies import mark_files
from gaussmarker.verification.results import ImageReading
from gaussmarker_app.services.manifests import manifests_of
from tests.app.http.calling import BEARER, PAYLOAD, query_for, refusal


def read(file, store=None):
    with (
        offline.context() as context,
        c2pa.Reader("image/png", io.BytesIO(file), store, context=context) as reader,
    ):
        return json.loads(reader.json())


def by_content(client, file, **more):
    return client.post("/v1/matches/byContent", content=file, **more)


@pytest.fixture(scope="module")
def ids(issued):
    """As the C2PA library reads them from the signed files."""
    return [read(file)["active_manifest"] for file in issued.made.files]


def test_a_stripped_picture_leads_back_to_its_signed_manifest(owner, issued, ids):
    for stripped, signed, id in zip(issued.stripped, issued.made.files, ids, strict=True):
        [match] = by_content(owner, stripped, headers={"Content-Type": "image/jpeg"}).json()[
            "matches"
        ]
        assert (match["manifestId"], match["similarityScore"] > 90) == (id, True)
        fetched = owner.get(f"/v1/manifests/{id}")
        assert fetched.headers["Content-Type"] == "application/c2pa"
        assert read(signed, fetched.content)["validation_state"] == "Valid"
        assert owner.get(f"/manifests/{id}").content == fetched.content
    assert read(issued.made.files[0], fetched.content)["validation_state"] == "Invalid"


def test_a_binding_names_its_own_manifest_and_no_other_of_that_customer(owner, issued, ids):
    for record, id in zip(issued.records, ids, strict=True):
        query = query_for(record)
        unpadded = query | {"value": query["value"].rstrip("=")}
        for answer in (
            owner.get("/v1/matches/byBinding", params=query),
            owner.get("/matches/byBinding", params=unpadded | {"maxResults": 10**30}),
            owner.post("/v1/matches/byBinding", json=query),
        ):
            assert answer.json() == {"matches": [{"manifestId": id}]}
    for change in {"serial": b""}, {"key_id": 16 * "0"}, {"payload": b"\0\0"}:
        other = query_for(record.model_copy(update=change))
        assert owner.get("/v1/matches/byBinding", params=other).json() == {"matches": []}


def test_a_manifests_own_binding_names_it(owner, issued, ids):
    for file, id in zip(issued.made.files, ids, strict=True):
        assertions = read(file)["manifests"][id]["assertions"]
        [said] = (each["data"] for each in assertions if each["label"] == "c2pa.soft-binding")
        query = {"alg": said["alg"], "value": said["blocks"][0]["value"]}
        answer = owner.get("/v1/matches/byBinding", params=query)
        assert answer.json() == {"matches": [{"manifestId": id}]}


def test_bad_queries_get_the_specifications_statuses(owner, issued):
    query = query_for(issued.records[0])
    for change in (
        {"alg": "com.example.other"},
        {"value": "é"},
        {"value": "AAAA"},
        {"maxResults": 0},
    ):
        assert refusal(owner.get("/v1/matches/byBinding", params=query | change))[:3] == "400"
    assert refusal(by_content(owner, b""))[:3] == "400"
    assert refusal(by_content(owner, b"%PDF-1.7"))[:3] == "415"
    assert refusal(by_content(owner, iter([bytes(2_000_000)])))[:3] == "413"
    assert "own bytes" in refusal(owner.post("/v1/matches/byContent", files={"file": b"-"}))
    assert refusal(owner.get("/v1/manifests/urn:c2pa:%00"))[:3] == "404"


def test_a_public_server_gives_manifests_only_if_told_to_and_only_for_a_picture(start, issued, ids):
    closed, open_ = start(public=True), start(public=True, public_manifests=True, rate=1)
    route, query = f"/v1/manifests/{ids[0]}", query_for(issued.records[0])
    for answer in (
        by_content(closed, issued.stripped[0]),
        closed.get(route),
        closed.get(route.removeprefix("/v1")),
        closed.get("/v1/matches/byBinding", params=query),
        open_.post("/v1/matches/byBinding", json=query),
    ):
        assert refusal(answer).startswith("403")
    assert by_content(open_, issued.stripped[0]).json() == {"matches": [{"manifestId": ids[0]}]}
    assert by_content(open_, issued.stripped[0]).status_code == 429
    store = open_.get(route).content
    assert store == closed.get(route, headers=BEARER).content
    assert b"tabby" not in store
    assert b"Lovelace" not in store


def test_a_moved_mark_borrows_no_manifest_and_a_tie_is_not_told_to_strangers(owner, issued, ids):
    def found(public, **changes):
        return {id for id, _ in manifests_of(ledger, replace(reading, **changes), public=public)}

    ledger, (first, second) = owner.backend.ledger, issued.records
    reading = ImageReading(True, 0, 9, record=first, match="edited", similarity=0.9)
    assert found(False, match="different_content") == found(False, match="cannot_tell") == set()
    assert found(False, tied=(second.id,)) == set(ids)
    assert found(True, tied=(second.id,)) == set()
    assert found(True, others=(replace(reading, record=second),)) == set(ids)


def test_the_mark_command_keeps_an_edits_manifest_until_its_record_is_deleted(
    start, issued, ids, tmp_path
):
    path = shutil.copy(issued.folder / "ledger.db", tmp_path / "ledger.db")
    (tmp_path / "parent.png").write_bytes(issued.made.files[0])
    client = start(ledger=str(path))
    client.headers.update(BEARER)
    with Ledger(path) as ledger:
        marker = Marker(None, issued.key, ledger=ledger, signer=Signer.load(*issued.chain[:2]))
        [saved] = mark_files(
            marker, [tmp_path / "parent.png"], tmp_path / "out", payload=PAYLOAD, again=True
        )
        file = saved.path.read_bytes()
        route = f"/v1/manifests/{(id := read(file)['active_manifest'])}"
        whole, active = (
            client.get(route, params={"returnActiveManifest": each}).content
            for each in (False, True)
        )
        assert read(file, whole)["manifests"].keys() == {id, ids[0]}
        assert [each.count(b"jumdc2ma") for each in (whole, active)] == [2, 1]
        assert whole.endswith(active[active.index(b"jumdc2ma") :])
        ledger.delete([saved.record_id])
    assert client.get(route).status_code == 404
    assert id.encode() not in path.read_bytes()
