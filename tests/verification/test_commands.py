import hashlib
import json
from functools import partial

import numpy as np
import pytest
import torch

from benchmarks import negatives
from gaussmarker._common.images import read_image
from gaussmarker.cli import main
from gaussmarker.schemes.pilot.restorers import shipped
from gaussmarker.schemes.pilot.v1.restorer import Restorer
from tests import transplants
from tests.support import DDPM, key_number


@pytest.fixture
def cli(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return partial(command, main)


@pytest.fixture
def verify(cli, issued):
    ledger = "--ledger", issued.folder / "ledger.db"
    return partial(cli, "verify", "--key", issued.folder / "a.key", "--model", DDPM, *ledger)


def test_a_stripped_copy_leads_back_to_the_record_of_the_signed_file(cli, tmp_path):
    cli("keygen", "old.key"), cli("keygen", "new.key"), cli("test-certificate", "chain")
    shared = "--key", "old.key", "--model", DDPM, "--ledger", "ledger.db", "--json"
    signing = "--certificate", "chain/test-chain.pem", "--signing-key", "chain/test-key.pem"
    made = json.loads(
        cli("generate", *shared, *signing, "--out", "out", "--field", "customer=17").out
    )
    read_image(made["path"]).resize((96, 96)).save("copy.png")
    outcome = cli(
        "verify",
        "--key",
        "new.key",
        *shared,
        "--trust",
        "chain/test-root.pem",
        made["path"],
        "copy.png",
    )
    signed, copy = map(json.loads, outcome.out.splitlines())
    assert (outcome.code, signed["credentials"], copy["credentials"]) == (0, "trusted", "absent")
    assert (signed["record"]["match"], copy["record"]["match"]) == ("exact", "edited")
    assert (copy["record"]["id"], copy["record"]["fields"]) == (made["record"], {"customer": "17"})
    assert (
        copy["record"]["file_sha256"]
        == hashlib.sha256((tmp_path / made["path"]).read_bytes()).hexdigest()
    )
    assert (
        json.loads(
            cli("ledger", "show", made["record"][:8], "--ledger", "ledger.db", "--json").out
        )["payload"]
        == made["payload"]
    )


def test_different_content_exits_1_and_says_so(verify, issued):
    photo = list(negatives.photo_patches(1, 32, np.random.default_rng(0)))
    restorer = Restorer.load(shipped(DDPM), torch.device("cpu"))
    transplants.imprinted(restorer, issued.made.images[:1], photo)[0].save("forged.png")
    outcome = verify("forged.png", issued.paths[0])
    assert outcome.code == 1
    assert "on different content" in outcome.out


def test_a_missing_ledger_is_an_error_and_is_not_created(cli, issued, tmp_path):
    key = "--key", issued.folder / "a.key"
    assert (
        "gone.db"
        in cli("verify", *key, "--model", DDPM, "--ledger", "gone.db", issued.paths[0]).refusal()
    )
    assert list(tmp_path.iterdir()) == []


def test_a_certificate_needs_its_key(cli, issued):
    arguments = "--key", issued.folder / "a.key", "--model", DDPM, "--out", "out"
    assert (
        "--signing-key"
        in cli("generate", *arguments, "--certificate", issued.chain.chain).refusal()
    )


def test_the_report_is_one_file_that_keeps_text_as_text_and_holds_no_secret(
    verify, issued, tmp_path
):
    issued.made.images[0].rotate(30).save("<i>turned.png")
    (tmp_path / "broken.png").write_text("no picture")
    verify(
        issued.paths[1],
        "<i>turned.png",
        tmp_path / "broken.png",
        "--report",
        "report.html",
        "--private",
    )
    page, record = (tmp_path / "report.html").read_text(), issued.made.records[0]
    for shown in (
        record.id,
        record.file_sha256,
        key_number(0).id,
        "&lt;b&gt;17",
        "&lt;i&gt;turned",
        "<td>turned ",
        "Not read",
    ):
        assert shown in page
    for hidden in (
        key_number(0).secret.hex(),
        record.code.hex(),
        "<b>17",
        "<i>turned",
        str(tmp_path.parent),
        "http:",
        "https:",
    ):
        assert hidden not in page
    assert page.count('src="') == page.count('src="data:') == 4
    verify(issued.paths[1], "--report", "report.html")
    assert "customer" not in (tmp_path / "report.html").read_text()


def test_a_report_never_takes_the_place_of_an_image(verify, issued):
    assert ".html" in verify("--report", *issued.paths[:2]).refusal()
