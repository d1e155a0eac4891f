import io
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID
from PIL import Image

from gaussmarker.cli import main
from gaussmarker.credentials import (
    Binding,
    Signer,
    Trust,
    certificates,
    create_test_chain,
    read_credentials,
)
from gaussmarker.errors import CredentialsError
from tests.credentials.issuing import BINDING, Holder, issue, picture


def state_under(authority, paths):
    signed = Signer.load(*paths).sign(picture(), model="m", binding=BINDING)
    return read_credentials(signed, Trust(authority.chain_pem().decode())).state


def refusal(*paths):
    with pytest.raises(CredentialsError) as caught:
        Signer.load(*paths)
    return str(caught.value)


def test_signing_leaves_the_pixels_alone(signed):
    before, after = (Image.open(io.BytesIO(data)) for data in (picture(), signed))
    assert (after.mode, after.size, after.tobytes()) == (before.mode, before.size, before.tobytes())


def test_an_unmarked_image_is_signed_as_generated_and_claims_no_mark(signer):
    signed = signer.sign(picture(), model="modèle \udcff", binding=None)
    said = read_credentials(signed)
    assert (said.generated, said.generator, said.binding) == (True, "modèle ?", None)
    assert b"watermarked" not in signed


def test_threads_that_share_a_signer_each_get_their_own_binding_back(signer):
    bindings = [Binding(BINDING.key_id, code=bytes([n] * n)) for n in range(32)]

    def round_trip(binding):
        return read_credentials(signer.sign(picture(), model="m", binding=binding)).binding

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(round_trip, bindings)) == bindings


@pytest.mark.parametrize(
    "make_key",
    [
        lambda: ec.generate_private_key(ec.SECP384R1()),
        lambda: ec.generate_private_key(ec.SECP521R1()),
        lambda: rsa.generate_private_key(65537, 2048),
        ed25519.Ed25519PrivateKey.generate,
    ],
    ids=["P-384", "P-521", "RSA", "Ed25519"],
)
def test_each_kind_of_key_signs_through_an_intermediate(make_key, authority, tmp_path):
    holder = issue("Studio", issue("Branch", authority, authority=True), key=make_key())
    assert state_under(authority, holder.save(tmp_path)) == "trusted"


@pytest.mark.parametrize(
    "purpose", ["1.3.6.1.4.1.62558.2.1", "1.3.6.1.5.5.7.3.36", "1.3.6.1.4.1.311.76.59.1.9"]
)
def test_a_certificate_for_claims_or_documents_alone_is_accepted(purpose, authority, tmp_path):
    holder = issue("Studio", authority, purpose=x509.ObjectIdentifier(purpose))
    assert state_under(authority, holder.save(tmp_path)) == "trusted"


def test_windows_line_ends_and_the_older_key_form_are_read(authority, stranger, tmp_path):
    chain, key = stranger.save(tmp_path)
    older = stranger.key.private_bytes(
        Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()
    )
    chain.write_bytes(stranger.chain_pem().replace(b"\n", b"\r\n"))
    key.write_bytes(older.replace(b"\n", b"\r\n"))
    assert state_under(authority, (chain, key)) == "trusted"


@pytest.mark.parametrize(
    ("cause", "make"),
    [
        ("expired on", lambda root: issue("A", root, days=(-9, -1))),
        ("not valid before", lambda root: issue("A", root, days=(1, 9))),
        ("An issuer's", lambda root: issue("A", issue("B", root, authority=True, days=(-9, -1)))),
        ("does not belong", lambda root: Holder(root.key, issue("A", root).chain)),
        ("out of order", lambda root: Holder(root.key, issue("A", root).chain[::-1])),
        ("not allow", lambda root: issue("A", root, key=ec.generate_private_key(ec.SECP256K1()))),
        ("not allow", lambda root: issue("A", root, key=rsa.generate_private_key(65537, 1024))),
        ("not accept", lambda root: root),
        ("not accept", lambda root: issue("A", root, without=x509.AuthorityKeyIdentifier)),
        ("not accept", lambda root: issue("A", root, without=x509.ExtendedKeyUsage)),
        ("not accept", lambda root: issue("A", root, purpose=ExtendedKeyUsageOID.SERVER_AUTH)),
        ("not accept", lambda root: issue("A", root, purpose=ExtendedKeyUsageOID.CODE_SIGNING)),
    ],
)
def test_an_unfit_certificate_is_refused_at_load(cause, make, authority, tmp_path):
    assert cause in refusal(*make(authority).save(tmp_path))


def test_a_wrong_file_is_refused_by_name(stranger, tmp_path):
    chain, key = stranger.save(tmp_path)
    der = tmp_path / "chain.der"
    der.write_bytes(stranger.chain[0].public_bytes(Encoding.DER))
    assert f"{der} is damaged or is not a certificate" in refusal(der, key)
    assert f"{key} is damaged or is not a certificate" in refusal(key, chain)
    assert f"{chain} is not a private key" in refusal(chain, chain)
    assert "No such file" in refusal(chain, tmp_path / "missing.pem")
    with pytest.raises(CredentialsError, match="not a certificate"):
        Trust.load([chain, key])


def test_an_encrypted_key_needs_its_passphrase(authority, stranger, tmp_path, monkeypatch):
    chain, key = stranger.save(tmp_path)
    key.write_bytes(stranger.key_pem("sésame".encode()))
    monkeypatch.delenv("GAUSSMARKER_SIGNING_PASSPHRASE", raising=False)
    assert "is encrypted; set GAUSSMARKER_SIGNING_PASSPHRASE" in refusal(chain, key)
    monkeypatch.setenv("GAUSSMARKER_SIGNING_PASSPHRASE", "barley")
    assert "does not open" in refusal(chain, key)
    assert "barley" not in refusal(chain, key)
    monkeypatch.setenv("GAUSSMARKER_SIGNING_PASSPHRASE", "sésame")
    assert state_under(authority, (chain, key)) == "trusted"


def test_a_certificate_that_expires_during_a_run_says_so(signer, monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls, zone):
            return datetime.now(zone) + timedelta(days=4000)

    monkeypatch.setattr(certificates, "datetime", Later)
    with pytest.raises(CredentialsError, match="expired on"):
        signer.sign(picture(), model="m", binding=None)


def test_half_a_file_is_not_signed(signer):
    with pytest.raises(CredentialsError, match="whole file"):
        signer.sign(picture()[:40], model="m", binding=None)


def test_a_signer_does_not_show_its_key(signer, chain):
    assert not any(line in repr(signer) for line in chain.key.read_text().splitlines())


def test_a_test_chain_is_named_as_one_and_its_key_is_private(chain, signed):
    said = read_credentials(signed)
    assert said.signer.startswith("gaussmarker test signer")
    assert said.issuer.startswith("gaussmarker test root")
    assert stat.S_IMODE(chain.key.stat().st_mode) == 0o600
    assert b"PRIVATE" not in chain.chain.read_bytes() + chain.root.read_bytes()


def test_a_test_chain_replaces_nothing_and_leaves_no_half(tmp_path):
    (tmp_path / "test-root.pem").write_text("mine")
    with pytest.raises(CredentialsError, match=r"test-root\.pem already exists"):
        create_test_chain(tmp_path)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"test-root.pem": "mine"}


def test_the_command_prints_flags_that_work_and_refuses_a_second_run(command, tmp_path):
    words = command(main, "test-certificate", tmp_path / "new").out.split()
    flags = ("--certificate", "--signing-key", "--trust")
    chain, key, root = (words[words.index(flag) + 1] for flag in flags)
    signed = Signer.load(chain, key).sign(picture(), model="m", binding=None)
    assert read_credentials(signed, Trust.load(root)).state == "trusted"
    assert "already exists" in command(main, "test-certificate", tmp_path / "new").refusal()
