"""Signing a picture's file, or claims about one."""

import base64
import io
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import c2pa
import jwt
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.hazmat.primitives.serialization import Encoding
from PIL import Image

from gaussmarker._common.files import Content, opened
from gaussmarker._common.images import encode_image
from gaussmarker._common.media import media_type
from gaussmarker.credentials import certificates, offline, stamping, statements
from gaussmarker.credentials.binding import Binding
from gaussmarker.credentials.certificates import PathLike
from gaussmarker.credentials.origin import Origin
from gaussmarker.credentials.reading import read_credentials
from gaussmarker.credentials.redaction import redactions
from gaussmarker.errors import CredentialsError, TimeStampError, UserError

SIGNABLE: tuple[str, ...]
SIGNABLE = "image/png", "image/jpeg", "image/webp", "image/avif", "image/tiff", "image/heic"
SIGNABLE += "image/gif", "video/mp4", "video/quicktime"
_CURVES = {"secp256r1": "es256", "secp384r1": "es384", "secp521r1": "es512"}


class Signed(NamedTuple):
    """A file, and the C2PA manifest store inside it."""

    file: Content
    store: bytes


@dataclass(frozen=True)
class Signer:
    """A certificate chain and its private key. Make one with `load`; threads may share it."""

    _chain_path: PathLike
    _algorithm: str
    _chain: tuple[x509.Certificate, ...] = field(repr=False)
    _key: bytes = field(repr=False)
    provider: str | None = None
    _time_stamp_url: str | None = field(default=None, repr=False)

    @classmethod
    def load(
        cls,
        chain_path: PathLike,
        key_path: PathLike,
        *,
        provider: str | None = None,
        time_stamp_url: str | None = None,
    ) -> Self:
        """Read PEM files, and prove with a trial signature that they make valid credentials.

        An encrypted key takes its passphrase from GAUSSMARKER_SIGNING_PASSPHRASE.

        Args:
            provider: Whom the manifests name as the provider; by default, the certificate's
                organisation.
            time_stamp_url: An RFC 3161 server, which is asked once now and once for each file.
                It is sent a hash of the signature. Without one, signing opens no connection.
        """
        chain = certificates.load_chain(chain_path)
        key = certificates.load_private_key(key_path)
        if not _belongs(key, chain[0]):
            raise CredentialsError(
                f"The key {key_path} does not belong to the first certificate in {chain_path}; "
                "give the key that the certificate was issued for."
            )
        algorithm, provider = _algorithm(key, key_path), provider or _organisation(chain[0])
        signer = cls(chain_path, algorithm, tuple(chain), certificates.key_pem(key), provider)
        dot = encode_image(Image.new("L", (1, 1)))
        try:
            trial = signer.sign(dot, model="trial", binding=None)
        except CredentialsError:
            trial = b""
        if read_credentials(trial).state != "valid":
            raise CredentialsError(
                f"C2PA does not accept the certificate in {chain_path}; get one that is not an "
                "authority's own, and has an authority key identifier, the digitalSignature key "
                "usage and an extended key usage for C2PA claims, documents or e-mail."
            )
        if time_stamp_url is not None:
            stamping.host_of(time_stamp_url)
            signer = replace(signer, _time_stamp_url=time_stamp_url)
            signer.sign(dot, model="trial", binding=None)
        return signer

    def sign(
        self,
        png: bytes,
        *,
        model: str | None,
        binding: Binding | None,
        record_id: str | None = None,
        created: datetime | None = None,
        model_version: str | None = None,
        parent: bytes | None = None,
        generated: bool = True,
    ) -> bytes:
        """The same file with credentials, in place of any that it had. Its pixels stay as they are.

        All that is given here becomes public, but for the parent's pixels.

        Args:
            png: A PNG, JPEG, WebP, AVIF, TIFF, HEIC, GIF, MP4 or MOV file.
            created: When the picture was made or marked; by default, now.
            parent: The file that this picture was made from, in any format. Its own credentials,
                if it has any, are carried along without their thumbnails and metadata.
            generated: Whether a model made the picture, or made it from `parent`. If False, the
                manifest says only that it was opened and watermarked, and names no model.
        """
        origin = Origin(None, model, model_version, created or datetime.now(UTC), record_id)
        source_type = statements.MADE_BY_A_MODEL if parent is None else statements.EDITED_BY_A_MODEL
        file, _ = self.sign_as(png, origin, binding, parent, source_type if generated else None)
        assert isinstance(file, bytes)
        return file

    def sign_as(
        self,
        png: Content,
        origin: Origin,
        binding: Binding | None,
        parent: Content | None,
        source_type: str | None,
    ) -> Signed:
        """`sign`, which also gives the manifest store. A file on the disk is signed in its place."""
        certificates.check_dates(self._chain, self._chain_path)  # A long run can outlast them.
        if media_type(png) not in SIGNABLE:
            raise CredentialsError(
                "Only PNG, JPEG, WebP, AVIF, TIFF, HEIC, GIF, MP4 and MOV can be signed; convert it."
            )
        origin = replace(origin, provider=self.provider)
        if (
            source_type == statements.MADE_BY_A_MODEL
            and read_credentials(parent or b"").state == "absent"
        ):
            parent = None  # It is no edit, and there are no credentials to carry along.
        if not source_type:
            origin = replace(origin, model=None, model_version=None)
            parent = png if parent is None else parent  # What was opened must be an ingredient.
        redacted = redactions(parent) if parent else []
        if redacted is None:
            parent, redacted = b"", []  # What they hold is unknown, so they are not carried along.
        said = statements.manifest(
            origin, binding, source_type, opened=parent is not None, redacted=redacted
        )
        if (url := self._time_stamp_url) is None:
            return self._sign(png, said, parent, None)
        try:
            signed = stamping.in_time(partial(self._sign, png, said, parent, url), url)
        except TimeStampError:
            raise
        except CredentialsError:
            self._sign(png, said, parent, None)  # This raises if the file is at fault.
            signed = Signed(b"", b"")
        if read_credentials(signed.file).time_stamp is None:
            raise stamping.failure(url, "cannot be reached, or gave no valid time stamp")
        return signed

    def sign_claims(self, claims: dict[str, Any], media_subtype: str) -> str:
        """A JSON Web Token (RFC 7519) of that `typ`, with the certificate chain as its `x5c`."""
        certificates.check_dates(self._chain, self._chain_path)
        chain = [base64.b64encode(x.public_bytes(Encoding.DER)).decode() for x in self._chain]
        algorithm = "EdDSA" if self._algorithm == "ed25519" else self._algorithm.upper()
        return jwt.encode(claims, self._key, algorithm, {"typ": media_subtype, "x5c": chain})

    def _sign(
        self, data: Content, manifest: dict[str, Any], parent: Content | None, url: str | None
    ) -> Signed:
        chain = certificates.chain_pem(self._chain)
        info = c2pa.C2paSignerInfo(self._algorithm, chain, self._key, ta_url=url)
        beside = data.with_suffix(".signed") if isinstance(data, Path) else None
        try:
            with (
                opened(data) as unsigned,
                beside.open("w+b") if beside else io.BytesIO() as signed,
                offline.context() as context,
                c2pa.Signer.from_info(info) as signer,
                c2pa.Builder(manifest, context) as builder,
            ):
                if parent is not None:
                    _add_parent(builder, parent)
                store = builder.sign(signer, media_type(data), unsigned, signed)
                if isinstance(signed, io.BytesIO):
                    return Signed(signed.getvalue(), store)
            assert isinstance(data, Path)
            assert beside
            return Signed(beside.replace(data), store)
        except c2pa.C2paError as error:
            raise CredentialsError(
                f"Cannot sign the image ({error}); check that it is a whole file."
            ) from None
        finally:
            if beside:
                beside.unlink(missing_ok=True)


def chosen_signer(
    certificate: PathLike | None,
    signing_key: PathLike | None,
    *,
    provider: str | None = None,
    time_stamp_url: str | None = None,
) -> Signer | None:
    if not certificate and not signing_key:
        if provider or time_stamp_url:
            raise UserError(
                "--provider and --time-stamp-url are for signed files; "
                "give --certificate and --signing-key too."
            )
        return None
    if not certificate or not signing_key:
        raise UserError("Signing takes both --certificate and --signing-key; give the other too.")
    return Signer.load(certificate, signing_key, provider=provider, time_stamp_url=time_stamp_url)


def _add_parent(builder: c2pa.Builder, parent: Content) -> None:
    """Add it with its credentials or, if the library cannot parse it, as a file that has none."""
    with suppress(c2pa.C2paError), opened(parent) as file:
        builder.add_ingredient(statements.PARENT, media_type(parent), file)
        return
    builder.add_ingredient(statements.PARENT, "application/octet-stream", io.BytesIO(b"\0"))


def _organisation(certificate: x509.Certificate) -> str | None:
    names = certificate.subject.get_attributes_for_oid(x509.NameOID.ORGANIZATION_NAME)
    return str(names[0].value) if names else None


def _belongs(key: PrivateKeyTypes, certificate: x509.Certificate) -> bool:
    try:
        return key.public_key() == certificate.public_key()
    except (ValueError, UnsupportedAlgorithm):
        return False


def _algorithm(key: PrivateKeyTypes, path: PathLike) -> str:
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in _CURVES:
        return _CURVES[key.curve.name]
    if isinstance(key, rsa.RSAPrivateKey) and key.key_size >= 2048:
        return "ps256"
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return "ed25519"
    raise CredentialsError(
        f"C2PA does not allow the kind of key in {path}; "
        "use P-256, P-384, P-521, Ed25519, or RSA of at least 2048 bits."
    )
