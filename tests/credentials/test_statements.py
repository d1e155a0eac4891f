"""What a manifest says of a file's origin and its parent."""

import io
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import c2pa
import pytest
from PIL import Image

from gaussmarker._common.images import FORMATS
from gaussmarker.credentials import Binding, Signer, Trust, offline, origin, read_credentials
from gaussmarker.errors import CredentialsError
from tests.credentials.issuing import BINDING, FIRST_BINDING, IPTC, created, picture, sign_as

GOLDEN = Path(__file__).parents[1] / "golden" / "credentials-2"
WHEN = datetime(2026, 3, 4, 6, 6, 7, tzinfo=timezone(timedelta(hours=1)))
FACTS = {"model": "acme/painter", "model_version": "2.1", "created": WHEN, "record_id": "ab12"}
OTHER = Binding(BINDING.key_id, code=b"\x77\x88")


def manifest_of(signed):
    return c2pa.Reader(io.BytesIO(signed), context=offline.context()).get_active_manifest()


def actions_of(signed):
    return [each["action"] for each in manifest_of(signed)["assertions"][0]["data"]["actions"]]


def test_the_manifest_holds_the_actions_the_origin_and_the_binding_and_nothing_more(signer):
    manifest = manifest_of(signer.sign(picture(), binding=BINDING, **FACTS))
    assert not {"thumbnail", "ingredients"} & set(manifest)
    assert all(each["created"] for each in manifest["assertions"])
    when = "2026-03-04T05:06:07Z"
    assert {each["label"]: each["data"] for each in manifest["assertions"]} == {
        "c2pa.actions.v2": {
            "actions": [
                {
                    "action": "c2pa.created",
                    "digitalSourceType": IPTC + "trainedAlgorithmicMedia",
                    "softwareAgent": {"name": "acme/painter", "version": "2.1"},
                    "when": when,
                },
                {"action": "c2pa.watermarked.bound", "when": when},
            ]
        },
        "org.gaussmarker.origin": {
            "version": 1,
            "provider": "For testing only",
            "model": "acme/painter",
            "model_version": "2.1",
            "created": when,
            "record": "ab12",
        },
        "c2pa.soft-binding": {
            "alg": "org.gaussmarker.binding.2",
            "blocks": [{"scope": {}, "value": "ASNFZ4mrze8AEcD/7g=="}],
            "pad": [],
        },
    }


@pytest.mark.parametrize("format", ["PNG", "JPEG", "WEBP", "AVIF", "TIFF"])
def test_each_format_keeps_its_pixels_and_gives_back_what_was_said(format, chain):
    signer = Signer.load(chain.chain, chain.key, provider="Ácme")
    signed = signer.sign(picture(format), binding=BINDING, **FACTS)
    before, after = (Image.open(io.BytesIO(data)) for data in (picture(format), signed))
    assert (after.format, after.mode, after.tobytes()) == (format, before.mode, before.tobytes())
    said = read_credentials(signed)
    assert (said.provider, said.generator, said.model_version) == ("Ácme", "acme/painter", "2.1")
    assert (said.created, said.record_id, said.binding) == (WHEN, "ab12", BINDING)
    assert (said.state, said.generated, said.derived) == ("valid", True, False)


def test_another_format_is_refused(signer):
    with pytest.raises(CredentialsError, match="can be signed"):
        signer.sign(picture("BMP"), model="m", binding=None)


def test_a_picture_of_unknown_origin_is_only_opened_and_watermarked(signer):
    signed = signer.sign(picture(), binding=BINDING, generated=False, **FACTS)
    assert actions_of(signed) == ["c2pa.opened", "c2pa.watermarked.bound"]
    assert b"lgorithmic" not in signed
    assert b"acme/painter" not in signed
    said = read_credentials(signed)
    assert (said.state, said.generated, said.captured) == ("valid", False, False)


def test_an_unnamed_model_still_counts_as_a_model(signer):
    assert read_credentials(signer.sign(picture(), model=None, binding=None)).generated


def test_an_edit_carries_its_parents_credentials_but_reports_its_own(signer):
    parent = signer.sign(picture("WEBP"), binding=BINDING, **FACTS)
    signed = signer.sign(picture(), model="acme/editor", binding=OTHER, parent=parent)
    assert actions_of(signed) == ["c2pa.opened", "c2pa.edited", "c2pa.watermarked.bound"]
    [ingredient] = manifest_of(signed)["ingredients"]
    assert ingredient["relationship"] == "parentOf"
    assert ingredient["active_manifest"] == manifest_of(parent)["label"]
    said = read_credentials(signed)
    assert (said.binding, said.generator, said.derived) == (OTHER, "acme/editor", True)
    assert (said.record_id, said.model_version) == (None, None)


@pytest.mark.parametrize("format", [each for each in FORMATS if each != "BMP"])
def test_a_marked_photograph_stays_a_photograph_and_disagrees_only_with_another_mark(
    format, signer, stranger
):
    parent, _ = sign_as(
        stranger, picture(format), [created("digitalCapture")], format=format.lower()
    )
    signed = signer.sign(picture(), model=None, binding=BINDING, parent=parent, generated=False)
    said = read_credentials(signed)
    assert (said.captured, said.generated, said.disagreement(BINDING)) == (True, False, None)
    assert said.disagreement(OTHER)


@pytest.mark.parametrize("change", [(b"", b""), (b"Snap 3", b"Snap 4"), (b"jumdc2cl", b"jumdc2xx")])
def test_a_parents_credentials_leak_no_location_and_no_unmarked_thumbnail(change, signer, stranger):
    leaks = [
        {"label": label, "data": {"exif:GPSLatitude": "a secret"}}
        for label in ("stds.exif", "com.acme.camera", "com.acme.camera")
    ]
    terms = {"label": "cawg.training-mining", "data": {"entries": "no training"}}
    shot, _ = sign_as(
        stranger, picture(), [created("digitalCapture")], assertions=[*leaks, terms], thumbnail=True
    )
    edit, _ = sign_as(
        stranger, picture(), [{"action": "c2pa.cropped"}], parent=shot, thumbnail=True
    )
    assert b"a secret" in edit
    assert edit.count(b"IDAT") + edit.count(b"JFIF") > picture().count(b"IDAT")
    signed = edit.replace(*change)
    for _ in range(2):
        signed = signer.sign(picture(), model=None, binding=None, parent=signed, generated=False)
        assert b"a secret" not in signed
        assert signed.count(b"IDAT") + signed.count(b"JFIF") == picture().count(b"IDAT")
        said = read_credentials(signed)
        assert (said.state, said.captured) == ("valid", not change[0])
        assert change[0] or b"no training" in signed


def test_a_parent_in_c2pa_1_leaks_no_thumbnail_of_its_ingredient(signer, stranger):
    parent, _ = sign_as(stranger, picture(), [], part=picture(), thumbnail=True, version=1)
    assert b"c2pa.databoxes" in parent
    signed = signer.sign(picture(), model=None, binding=None, parent=parent, generated=False)
    assert signed.count(b"IDAT") + signed.count(b"JFIF") == picture().count(b"IDAT")
    assert read_credentials(signed).state == "valid"


def test_a_parent_without_usable_credentials_is_still_named_and_lends_no_claim(signer, stranger):
    photograph, _ = sign_as(stranger, picture(), [created("digitalCapture")])
    altered = photograph.replace(b"Snap 3", b"Snap 4")
    malformed = photograph.replace(b"jumdc2cl", b"jumdc2xx")
    for parent in picture("BMP"), picture("JPEG"), b"", picture()[:40], altered, malformed:
        signed = signer.sign(picture(), model=None, binding=None, parent=parent, generated=False)
        said = read_credentials(signed)
        assert (said.state, said.derived, said.captured) == ("valid", True, False)


@pytest.mark.parametrize("when", [7, "soon", "2026-03-04", "0001-01-01T00:00:00+09:00"])
def test_a_malformed_origin_claims_nothing(when):
    assert origin.from_assertion({"version": 1, "created": when, "provider": []}) == origin.Origin()
    assert origin.from_assertion({"version": 2, "provider": "Acme"}) is None


def test_files_signed_with_version_1_of_the_origin_still_read():
    trust = Trust.load([GOLDEN / "root.pem", GOLDEN / "clock.pem"])
    made, edit, marked = (
        read_credentials(GOLDEN / name, trust) for name in ("made.png", "edit.jpg", "marked.webp")
    )
    assert {said.state for said in (made, edit, marked)} == {"trusted"}
    assert (made.provider, made.generator, made.model_version) == ("Acme", "acme/painter", "2.1")
    assert (made.created, made.record_id, made.binding) == (WHEN, "ab12", FIRST_BINDING)
    assert (made.time_stamp.tzinfo, made.time_stamp_trusted) == (UTC, True)
    assert (edit.derived, edit.generated, edit.binding, edit.record_id) == (
        True,
        True,
        Binding(BINDING.key_id, b"\x77\x88", b"\1\2\3"),
        "cd34",
    )
    assert (marked.generated, marked.binding) == (False, FIRST_BINDING)
