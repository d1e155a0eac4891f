"""Partners' tokens, from the command that issues them to the server that takes them."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from gaussmarker._common.partners import add_partner, partner_with, read_partners
from gaussmarker.cli import main
from gaussmarker.errors import PartnersError
from tests.app.http.calling import BEARER, post, refusal
from tests.support import GOLDEN


@pytest.fixture
def file(tmp_path):
    return tmp_path / "partners.json"


@pytest.fixture
def partner(command, file):
    return lambda *arguments: command(main, "partner", *arguments, "--partners", file)


def sent(token):
    return {"Authorization": f"Bearer {token.strip()}"}


def test_a_token_works_from_its_issue_to_its_revocation_with_no_restart(
    partner, file, start, issued
):
    first = sent(partner("add", "Acme News").out)
    client, public = start(partners=file), start(public=True)
    second = sent(partner("add", "Zeta").out)
    answer = post(client, "verify", issued.stripped[0], headers=second).json()
    assert answer == post(public, "verify", issued.stripped[0]).json()
    assert answer["record"]["id"] == issued.records[0].id
    assert partner("revoke", "zeta").code == 0
    assert "401 The token is wrong or has" in refusal(post(client, "verify", b"-", headers=second))
    assert post(client, "verify", b"-", headers=first).status_code == 422
    assert json.loads(partner("list", "--json").out)["name"] == "Acme News"


def test_each_partner_has_one_rate_wherever_it_calls_from(partner, file, start):
    slow, fast = (sent(partner("add", f"p{rate}", "--rate", rate).out) for rate in (1, 3))
    client = start(partners=file, public=True, rate=2)
    for headers, rate in (slow, 1), ({}, 2), (fast, 3):
        *taken, refused = [post(client, "verify", b"-", headers=headers) for _ in range(rate + 1)]
        assert {each.status_code for each in taken} == {422}
        assert refusal(refused).startswith(f"429 The limit is {rate} images")
    elsewhere = type(client)(client.app, "http://127.0.0.1", client=("192.0.2.1", 1))
    assert post(elsewhere, "verdict", b"-", headers=slow).status_code == 429
    assert post(elsewhere, "verify", b"-").status_code == 422


def test_the_file_is_private_and_what_it_holds_is_no_token(partner, file):
    token = partner("add", "acme").out.strip()
    [stored] = read_partners(file)
    assert (token in file.read_text(), file.stat().st_mode & 0o077) == (False, 0)
    assert stored.sha256 == hashlib.sha256(token.encode()).hexdigest()
    assert partner_with(stored.sha256, file) is None
    assert "acme" in partner("list").out


def test_mistakes_are_named_and_change_nothing(partner, file):
    assert "start the file with" in partner("revoke", "acme").refusal()
    partner("add", "acme")
    before = file.read_bytes()
    assert "has a token already" in partner("add", "ACME").refusal()
    assert "no partner 'zeta'" in partner("revoke", "zeta").refusal()
    for name in "", "a\nb", "a ", 65 * "a":
        assert "cannot be named" in partner("add", name).refusal()
    assert file.read_bytes() == before
    for content, cause in {
        '{"format": "gaussmarker-key", "version": 1}': "not a partners file",
        '{"format": "gaussmarker-partners", "version": 2}': "upgrade gaussmarker",
    }.items():
        file.write_text(content)
        assert cause in partner("add", "zeta").refusal()
        assert file.read_text() == content


def test_a_lost_file_admits_no_partner_and_does_not_stop_the_operator(partner, file, start):
    token = sent(partner("add", "acme").out)
    client = start(partners=file)
    file.unlink()
    answer = refusal(post(client, "verify", b"-", headers=token))
    assert answer == "503 The server cannot answer just now; try again later."
    assert post(client, "verify", b"-", headers=BEARER).status_code == 422
    with pytest.raises(PartnersError, match="Cannot read"):
        start(partners=file)


def test_changes_at_the_same_time_are_all_kept(file):
    with ThreadPoolExecutor(8) as pool:
        tokens = list(pool.map(lambda name: add_partner(file, name, 1), "abcdefgh"))
    assert [partner_with(each, file).name for each in tokens] == list("abcdefgh")


def test_a_file_of_version_1_is_read():
    found = partner_with(f"gmp_{64 * '0'}", GOLDEN / "partners-1.json")
    assert (found.name, found.rate, found.issued.year) == ("Acme News", 120, 2027)
