"""The verify-only mode. Each test is another visitor, as a proxy on loopback would report them."""

import re
from html import unescape

import pytest

from tests.app.servers import call, file_named, finished, listed, upload, verify

pytestmark = pytest.mark.system


def visitor(number):
    return {"X-Forwarded-For": f"198.51.100.{number}"}


def test_verifying_is_all_that_can_be_called(public, held):
    with public.http() as http:
        config = http.get("/config")
        for tab in "marked", "generated", "stressed":
            assert http.post(f"/results/{tab}/{'0' * 32}").status_code in (404, 405)
    handlers = [each["api_name"] for each in config.json()["dependencies"] if each["backend_fn"]]
    assert handlers == ["verify"]
    assert str(held.data) not in config.text


def test_an_answer_holds_no_score_payload_or_private_field(public, held):
    made = held.records[0]
    with public.client(headers=visitor(1)) as client:
        answer, unmarked = verify(client, held.first), verify(client, held.photograph)
    words = {name: answer.pop(name) for name in ("headline", "meaning")}
    assert answer == {
        "name": "first.png",
        "status": "marked",
        "record": {"id": made.id, "created": str(made.created.date()), "match": "exact"},
        "credentials": "absent",
        "conflict": False,
        "error": None,
    }
    assert unmarked["status"] == "not_found"
    assert not re.search(r"\d", f"{words} {unmarked}")


def test_the_page_shows_no_more_than_the_endpoint(public, held):
    with public.http(headers=visitor(2)) as http:
        url, _ = listed(http, held.first, held.moved)
        html = finished(http, url)
        assert {http.post(f"{url}/{x}").status_code for x in ("report", "edit")} == {404}
    assert "on a different picture" in html
    assert "download" not in re.sub(r'src="[^"]*"', "", html)
    assert html.count("<img") == 2  # The visitor's own, and no record's thumbnail.
    text, made = unescape(re.sub(r"<[^>]*>", " ", html)), held.records[0]
    assert "Lovelace" not in text
    for allowed in made.id, str(made.created.date()), "1 suspicious", "1 marked":
        text = text.replace(allowed, "")
    assert not re.search(r"\d", text)


def test_a_batch_counts_each_image_against_its_own_visitors_rate(public, held):
    with public.http(headers=visitor(3)) as http, public.http(headers=visitor(4)) as other:
        file = file_named(upload(http, held.damaged).json()[0])
        url, (*_, refused) = listed(http, *[held.damaged] * 6)
        assert (refused.status_code, "5 images a minute" in refused.text) == (429, True)
        assert "5 not read" in finished(http, url)
        assert "5 images a minute; try again in" in call(http, "verify", file)[0]["error"]
        assert "it is damaged" in call(other, "verify", file)[0]["error"]


def test_uploads_are_limited_in_size_and_number_and_a_refusal_is_a_sentence(public, held):
    def batch(count):
        return http.post("/gradio_api/upload", files=[("files", bytes(1_000_000))] * count)

    with public.http(headers=visitor(5)) as http:
        assert batch(6).text == "The files are over 1 MB in all; send less at once."
        assert {batch(1).status_code for _ in range(5)} == {200}
        assert batch(1).text.startswith("The limit is 5 MB of uploads a minute; try again in")
        *taken, refused = [upload(http, held.first) for _ in range(15)]
    assert ({each.status_code for each in taken}, refused.status_code) == ({200}, 429)
    assert f"a minute; try again in {refused.headers['Retry-After']} second" in refused.text


def test_the_page_and_the_api_share_a_visitors_rate(public, held):
    with public.http(headers=visitor(6)) as http:
        listed(http, *[held.damaged] * 4)
        first, second = (
            http.post("/v1/verify", files={"file": held.first.read_bytes()}) for _ in "12"
        )
    assert (first.json()["record"]["id"], second.status_code) == (held.records[0].id, 429)
    assert "p_value" not in first.json()
