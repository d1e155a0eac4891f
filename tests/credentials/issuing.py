"""Certificates and other people's credentials, made without the code under test."""

import io
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import c2pa
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.x509.oid import ExtendedKeyUsageOID
from PIL import Image

from gaussmarker._common.images import encode_image
from gaussmarker.credentials import Binding

PEM = serialization.Encoding.PEM
IPTC = "http://cv.iptc.org/newscodes/digitalsourcetype/"
BINDING = Binding("0123456789abcdef", code=bytes.fromhex("0011c0ffee"))
FIRST_BINDING = Binding("0123456789abcdef", bytes.fromhex("0011"), bytes.fromhex("c0ffee"))


def picture(format="PNG"):
    return encode_image(Image.linear_gradient("L").resize((16, 16)).convert("RGB"), format)


@dataclass
class Holder:
    key: object
    chain: list

    def chain_pem(self):
        return b"".join(certificate.public_bytes(PEM) for certificate in self.chain)

    def key_pem(self, passphrase=None):
        encryption = (
            serialization.BestAvailableEncryption(passphrase)
            if passphrase
            else serialization.NoEncryption()
        )
        return self.key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)

    def save(self, folder):
        (folder / "chain.pem").write_bytes(self.chain_pem())
        (folder / "key.pem").write_bytes(self.key_pem())
        return folder / "chain.pem", folder / "key.pem"


def issue(name, by=None, *, key=None, authority=False, days=(-1, 30), without=(), purpose=None):
    """A certificate for `name`, self-signed unless issued `by` a holder."""
    key = key or ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string(name if "=" in name else f"CN={name},O={name} Ltd")
    issuer_key = by.key if by else key
    start, end = (datetime.now(UTC) + timedelta(days=offset) for offset in days)
    builder = x509.CertificateBuilder(
        by.chain[0].subject if by else subject,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        start,
        end,
    )
    extensions = [
        x509.BasicConstraints(authority, None),
        x509.KeyUsage(not authority, *[False] * 4, authority, *[False] * 3),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(issuer_key.public_key()),
    ]
    if not authority:
        extensions.append(x509.ExtendedKeyUsage([purpose or ExtendedKeyUsageOID.EMAIL_PROTECTION]))
    for extension in extensions:
        if not isinstance(extension, without):
            critical = isinstance(extension, x509.BasicConstraints | x509.KeyUsage)
            builder = builder.add_extension(extension, critical)
    digest = None if isinstance(issuer_key, ed25519.Ed25519PrivateKey) else hashes.SHA256()
    return Holder(key, [builder.sign(issuer_key, digest), *(by.chain if by else [])])


def created(source_type, agent="Snap 3"):
    action = {"action": "c2pa.created", "digitalSourceType": IPTC + source_type}
    return action | {"softwareAgent": {"name": agent}}


def sign_as(
    holder,
    data,
    actions,
    *,
    format="png",
    assertions=(),
    parent=None,
    part=None,
    url=None,
    thumbnail=False,
    version=2,
):
    """Sign as another program would. Returns the file and its manifest store.

    With `url` the file only points there. It is an edit of the PNG `parent`, with `part` in it.
    """
    settings = {
        "verify": {"verify_after_sign": False},
        "builder": {"thumbnail": {"enabled": thumbnail}},
    }
    manifest = {
        "claim_version": version,
        "claim_generator_info": [{"name": "Other program"}],
        "assertions": [{"label": "c2pa.actions", "data": {"actions": actions}}, *assertions],
    }
    info = c2pa.C2paSignerInfo("es256", holder.chain_pem(), holder.key_pem(), None)
    builder = c2pa.Builder(manifest, c2pa.Context.from_dict(settings))
    if parent:
        builder.set_intent(c2pa.C2paBuilderIntent.EDIT)
        builder.add_ingredient({"relationship": "parentOf"}, "png", io.BytesIO(parent))
    if part:
        builder.add_ingredient(
            {"relationship": "componentOf", "title": "part"}, "png", io.BytesIO(part)
        )
    if url:
        builder.set_remote_url(url)
        builder.set_no_embed()
    signed = io.BytesIO()
    store = builder.sign(c2pa.Signer.from_info(info), format, io.BytesIO(data), signed)
    return signed.getvalue(), store
