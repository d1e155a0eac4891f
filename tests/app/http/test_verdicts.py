"""Signed verdicts, checked by jwcrypto, which shares no code with the library that signs them."""

import base64
import hashlib
import json
import time
from dataclasses import replace

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from jwcrypto import jwk, jws, jwt
from PIL import Image

from gaussmarker import Signer
from gaussmarker._common.images import encode_image
from gaussmarker.credentials import Credentials, certificates, signing
from gaussmarker.errors import CredentialsError
from gaussmarker.verification.results import ImageReading
from gaussmarker_app.services.verdicts import signed_verdict
from tests.app.http.calling import BEARER, post, refusal
from tests.support import GOLDEN


def checked(token, root):
    """The claims of a token whose own certificate was issued by `root`."""
    header = jwt.JWT(jwt=token).token.jose_header
    [signer] = (x509.load_der_x509_certificate(base64.b64decode(each)) for each in header["x5c"])
    signer.verify_directly_issued_by(x509.load_pem_x509_certificate(root.read_bytes()))
    assert header["typ"] == "gaussmarker-verdict+jwt"
    return json.loads(jwt.JWT(jwt=token, key=jwk.JWK.from_pyca(signer.public_key())).claims)


def test_a_verdict_holds_the_files_hash_and_the_public_answer_whoever_asks(start, issued):
    client, file, before = start(public=True), issued.stripped[0], int(time.time())
    public = post(client, "verify", file).json()
    del public["path"], public["error"]
    for headers in {}, BEARER:
        answer = post(client, "verdict", file, "words of my own.jpg", headers=headers)
        assert answer.headers["Content-Type"] == "application/jwt"
        claims = checked(answer.text, issued.chain.root)
        assert before <= claims.pop("iat") <= time.time()
        assert claims["detector"].pop("version")
        assert claims == {
            "version": 1,
            "sha256": hashlib.sha256(file).hexdigest(),
            "verdict": "marked",
            "layer": "mark",
            "detector": {"name": "gaussmarker", "fpr": 1e-6, "thorough": False},
            "answer": public,
        }


def test_todays_claims_are_those_of_version_1(owner, issued):
    folder = GOLDEN / "verdict-1"
    stored = checked((folder / "verdict.jwt").read_text(), folder / "root.pem")
    new = checked(post(owner, "verdict", issued.stripped[0]).text, issued.chain.root)
    assert (stored.keys(), stored["detector"].keys()) == (new.keys(), new["detector"].keys())
    assert [stored[each] for each in ("version", "verdict", "layer")] == [1, "marked", "mark"]


def test_a_changed_verdict_does_not_check_out(owner, issued):
    mine, other = (post(owner, "verdict", each).text.split(".") for each in issued.stripped)
    with pytest.raises((jws.InvalidJWSSignature, jwt.JWTMissingKey)):
        checked(".".join([mine[0], other[1], mine[2]]), issued.chain.root)


def test_no_caller_can_steer_the_verdict(owner, issued):
    for query in "fpr=0.9", "region=0,0,64,64":
        assert refusal(post(owner, f"verdict?{query}", issued.stripped[0])).startswith("400")
    assert post(owner, "verdict", b"not a picture").status_code == 422


def test_only_trusted_credentials_give_a_verdict(start, owner, issued):
    plain = encode_image(Image.linear_gradient("L").resize((64, 64)))
    file = Signer.load(*issued.chain[:2]).sign(plain, model="acme/painter", binding=None)
    trusting = start(trust=[issued.chain.root])
    for client, said in (
        (trusting, ("declared_generated", "credentials")),
        (owner, ("not_found", None)),
    ):
        token = post(client, "verdict", file, headers=BEARER).text
        claims = checked(token, issued.chain.root)
        assert (claims["verdict"], claims["layer"]) == said
        assert "acme" not in str(claims)


def test_a_weak_or_a_moved_mark_is_never_signed_as_marked(owner, issued):
    found = ImageReading(True, 0, 9, basis="payload")
    moved = replace(found, record=issued.records[0], match="different_content")
    for reading, said in (
        (replace(found, basis="pilot"), ("pilot_alone", "mark")),
        (moved, ("different_content", "ledger")),
        (replace(moved, match="cannot_tell"), ("cannot_tell", "ledger")),
        (replace(found, others=(moved,)), ("different_content", "ledger")),
        (replace(moved, basis="ledger", match="edited"), ("marked", "ledger")),
        (ImageReading(False, 1, 0, credentials=Credentials("trusted")), ("not_found", None)),
    ):
        token = signed_verdict(owner.backend, b"", reading, thorough=False)
        claims = checked(token, issued.chain.root)
        assert (claims["verdict"], claims["layer"]) == said


def test_without_a_current_certificate_nothing_is_signed(start, owner, issued, monkeypatch):
    def expired(*_):
        raise CredentialsError("It expired.")

    unsigned = start(certificate=None, signing_key=None)
    assert "404 This server signs no" in refusal(post(unsigned, "verdict", b"-", headers=BEARER))
    monkeypatch.setattr(certificates, "check_dates", expired)
    assert "503 The server's certificate" in refusal(post(owner, "verdict", issued.stripped[0]))


def test_every_kind_of_signing_key_signs_claims():
    curves = ec.SECP256R1(), ec.SECP384R1(), ec.SECP521R1()
    keys = [ed25519.Ed25519PrivateKey.generate(), rsa.generate_private_key(65537, 2048)]
    for key in *keys, *map(ec.generate_private_key, curves):
        signer = Signer("", signing._algorithm(key, ""), (), certificates.key_pem(key))
        token = signer.sign_claims({"a": 1}, "jwt")
        assert jwt.JWT(jwt=token, key=jwk.JWK.from_pyca(key.public_key())).claims == '{"a":1}'
