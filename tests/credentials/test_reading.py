import io
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import c2pa
import pillow_heif
import pytest
from PIL import Image

from gaussmarker._common.images import FORMATS, encode_image
from gaussmarker.credentials import (
    Binding,
    Credentials,
    Trust,
    create_test_chain,
    offline,
    read_credentials,
)
from gaussmarker.errors import ImageError
from tests.credentials.camera import signed_in_camera
from tests.credentials.issuing import BINDING, FIRST_BINDING, IPTC, created, issue, picture, sign_as

GOLDEN = Path(__file__).parents[1] / "golden" / "credentials-1"
CAMERA = [created("digitalCapture")]
CROPPED = [{"action": "c2pa.cropped"}]


def flipped(data, position):
    changed = bytearray(data)
    changed[position] ^= 1
    return bytes(changed)


def soft_binding(algorithm, value):
    blocks = [{"scope": {}, "value": value}]
    return {"label": "c2pa.soft-binding", "data": {"alg": algorithm, "blocks": blocks}}


def test_a_file_signed_under_version_1_still_reads():
    said = read_credentials(GOLDEN / "signed.png", Trust.load(GOLDEN / "root.pem"))
    assert (said.state, said.generated, said.generator) == ("trusted", True, "acme/painter")
    assert said.binding == Binding("0123456789abcdef", b"\x00\x11", b"\xc0\xff\xee")


def test_a_file_with_version_2_of_the_binding_still_reads():
    golden = GOLDEN.with_name("credentials-3")
    said = read_credentials(golden / "made.jpg", Trust.load(golden / "root.pem"))
    assert (said.state, said.binding, said.record_id) == ("trusted", BINDING, "ab12")


def test_the_guidances_spelling_of_an_edit_by_a_model_counts_as_generated(stranger):
    data, _ = sign_as(stranger, picture(), [created("compositedWithTrainedAlgorithmicMedia")])
    said = read_credentials(data)
    assert (said.generated, said.source_type) == (
        True,
        IPTC + "compositeWithTrainedAlgorithmicMedia",
    )


def test_a_signature_lapses_with_its_certificate():
    said = read_credentials(GOLDEN / "expired.png")
    assert said.state == "invalid"
    assert "has expired" in said.problem


def test_a_time_stamp_outlasts_the_certificate_only_if_its_own_root_is_trusted():
    signer, clock = (GOLDEN / f"stamped-{name}.pem" for name in ("root", "clock"))
    for roots, state in ([signer], "invalid"), ([clock], "valid"), ([signer, clock], "trusted"):
        assert read_credentials(GOLDEN / "stamped.png", Trust.load(roots)).state == state


def test_only_its_own_root_makes_a_signature_trusted(signed, chain, tmp_path):
    other = create_test_chain(tmp_path).root
    assert read_credentials(signed, Trust.load([other, chain.root])).state == "trusted"
    for trust in (Trust.load([other]), Trust.load([]), None):
        assert read_credentials(signed, trust).state == "valid"


def test_a_root_of_the_same_name_lends_no_trust(authority):
    impostor = issue("Stranger", issue("Root", authority=True))
    data, _ = sign_as(impostor, picture(), CAMERA)
    assert read_credentials(data, Trust(authority.chain_pem().decode())).state == "valid"


@pytest.mark.parametrize("format", [each for each in FORMATS if each != "BMP"])
def test_anyones_credentials_are_read_whatever_the_extension(format, stranger, tmp_path):
    path = tmp_path / "picture.bmp"
    data, _ = sign_as(stranger, picture(format), CAMERA, format=format.lower())
    path.write_bytes(data)
    assert read_credentials(path) == Credentials(
        "valid",
        "Stranger, Stranger Ltd",
        "Root, Root Ltd",
        captured=True,
        generator="Snap 3",
        source_type=IPTC + "digitalCapture",
    )
    assert "damaged" in read_credentials(data.replace(b"Snap 3", b"Snap 4")).problem


def test_a_phones_heic_is_read_too(stranger):
    heic = io.BytesIO()
    pillow_heif.from_pillow(Image.new("RGB", (16, 16))).save(heic)
    assert read_credentials(heic.getvalue()) == Credentials("absent")
    assert read_credentials(sign_as(stranger, heic.getvalue(), CAMERA, format="heic")[0]).captured


@pytest.mark.parametrize("format", FORMATS)
def test_a_picture_without_credentials_has_none_even_if_it_is_cut_short(format):
    data = picture(format)
    for length in (len(data), len(data) // 2, 12, 0):
        assert read_credentials(data[:length]) == Credentials("absent")


def test_changed_pixels_void_every_claim(signed, chain):
    other = encode_image(Image.new("RGB", (16, 16), "red"))
    moved = signed[: signed.index(b"IDAT") - 4] + other[other.index(b"IDAT") - 4 :]
    said = read_credentials(moved, Trust.load(chain.root))
    assert "changed since signing" in said.problem
    assert said == Credentials("invalid", problem=said.problem)


def test_damage_never_raises_and_never_alters_a_claim(signed):
    whole = read_credentials(signed)
    damaged = [flipped(signed, position) for position in range(0, 2600, 11)]
    damaged += [signed[:length] for length in range(0, len(signed), 499)]
    readings = [read_credentials(data) for data in damaged]
    for said in readings:  # Padding and framing are not signed, so some damage is harmless.
        assert said in (whole, Credentials("absent")) or (said.state == "invalid" and said.problem)
    assert sum(said.state == "invalid" for said in readings) > len(readings) / 2


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(ImageError, match="No such file"):
        read_credentials(tmp_path / "missing.png")


def test_an_edit_inherits_from_its_original_only_if_that_was_valid(signed, stranger):
    said = read_credentials(sign_as(stranger, picture(), CROPPED, parent=signed)[0])
    assert (said.signer, said.generator) == ("Stranger, Stranger Ltd", "acme/painter")
    assert (said.generated, said.binding) == (True, BINDING)
    said = read_credentials(sign_as(stranger, picture(), CROPPED, parent=flipped(signed, -20))[0])
    assert (said.state, said.generated, said.binding) == ("valid", False, None)


def test_a_generated_part_makes_a_photograph_generated_but_lends_it_no_binding(signed, stranger):
    photograph, _ = sign_as(stranger, picture(), CAMERA)
    assert read_credentials(sign_as(stranger, picture(), CROPPED, parent=photograph)[0]).captured
    said = read_credentials(
        sign_as(stranger, picture(), CROPPED, parent=photograph, part=signed)[0]
    )
    assert (said.state, said.generated, said.captured, said.binding) == ("valid", True, False, None)


def test_an_action_takes_what_it_lacks_from_its_template(stranger):
    data = {
        "actions": [{"action": "c2pa.edited", "softwareAgentIndex": 0}],
        "templates": [
            {"action": "c2pa.edited", "digitalSourceType": IPTC + "trainedAlgorithmicMedia"}
        ],
        "softwareAgents": [{"name": "Filler"}],
    }
    edits = {"label": "c2pa.actions", "data": data}
    said = read_credentials(sign_as(stranger, picture(), CAMERA, assertions=[edits])[0])
    assert (said.generated, said.generator) == (True, "Filler")


def test_foreign_and_malformed_bindings_are_passed_over(stranger):
    others = [
        soft_binding("com.example.mark", "ffffffffffffffff:00"),
        soft_binding("gaussmarker.binding.2", "ffffffffffffffff:00"),
        soft_binding("gaussmarker.binding.1", "ffffffffffffffff:0"),
        soft_binding("gaussmarker.binding.1", "<script>:00"),
    ]
    ours = soft_binding("gaussmarker.binding.1", "0123456789abcdef:0011:c0ffee")
    for assertions, binding in ((others, None), ([*others, ours], FIRST_BINDING)):
        said = read_credentials(sign_as(stranger, picture(), CAMERA, assertions=assertions)[0])
        assert (said.state, said.binding) == ("valid", binding)


def test_a_manifests_text_comes_out_short_and_printable(authority):
    holder = issue("CN=Some\x1b[2Jone", authority)
    actions = [created("digitalCapture", "a\n\u202e" + "b" * 50_000)]
    said = read_credentials(sign_as(holder, picture(), actions)[0])
    assert said.signer.startswith("Some")
    assert (said.signer + said.generator).isprintable()
    assert len(said.generator) == 200


@pytest.fixture
def remote(stranger, monkeypatch):
    """A PNG that points to its manifest on a loopback server, that manifest, and the requests."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_response(200)
            self.send_header("Content-Length", str(len(store)))
            self.end_headers()
            self.wfile.write(store)

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        url = f"http://127.0.0.1:{server.server_port}/manifest"
        data, store = sign_as(stranger, picture(), CAMERA, url=url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield data, store, requests
        server.shutdown()


def test_a_remote_manifest_is_reported_and_not_fetched(remote):
    data, _, requests = remote
    said = read_credentials(data)
    assert (said.state, requests) == ("absent", [])
    assert "never fetched" in said.problem


@pytest.mark.parametrize("guards", [("NO_FETCHING", "NO_HOSTS"), ("NO_HOSTS", "NO_FETCHING")])
def test_the_server_is_asked_only_once_both_guards_are_off(guards, remote, monkeypatch):
    data, _, requests = remote
    monkeypatch.setattr(offline, guards[0], {})
    read_credentials(data)
    assert requests == []
    monkeypatch.setattr(offline, guards[1], {})
    assert read_credentials(data).state == "valid"
    assert requests == ["/manifest"]


def test_a_sidecar_is_not_read(remote, tmp_path):
    data, store, _ = remote
    path = tmp_path / "picture.png"
    path.write_bytes(data)
    path.with_suffix(".c2pa").write_bytes(store)
    with path.open("rb") as file:
        assert c2pa.Reader("png", file, store, offline.context()).get_validation_state() == "Valid"
    assert read_credentials(path).state == "absent"


OURS = Credentials("valid", generated=True, binding=FIRST_BINDING)
PHOTOGRAPH = Credentials("trusted", captured=True)
PILOT_ALONE = Binding(BINDING.key_id, b"")
OTHER_KEY = "f" * 16


@pytest.mark.parametrize(
    ("said", "found", "tried", "words"),
    [
        (
            OURS,
            replace(BINDING, payload=b"\0\x12"),
            [],
            "payload 0011, but the mark has payload 0012",
        ),
        (OURS, replace(BINDING, serial=b"\1"), [], "serial c0ffee, but the mark has serial 01"),
        (OURS, replace(PILOT_ALONE, key_id=OTHER_KEY), [], f"the mark has key {OTHER_KEY}"),
        (replace(OURS, binding=BINDING), replace(BINDING, code=b"\1"), [], "the mark has code 01"),
        (OURS, None, [OTHER_KEY, BINDING.key_id], "none was found"),
        (PHOTOGRAPH, PILOT_ALONE, [], "a camera took"),
    ],
)
def test_a_contradiction_is_named_unless_the_credentials_are_invalid(said, found, tried, words):
    assert words in said.disagreement(found, tried)
    assert replace(said, state="invalid").disagreement(found, tried) is None


@pytest.mark.parametrize(
    ("said", "found"),
    [
        (OURS, BINDING),
        (OURS, PILOT_ALONE),
        (OURS, replace(BINDING, serial=None)),
        (OURS, None),
        (PHOTOGRAPH, None),
        (Credentials("valid", generated=True), BINDING),
        (Credentials("absent"), BINDING),
    ],
)
def test_silence_on_either_side_is_no_contradiction(said, found):
    assert said.disagreement(found, [OTHER_KEY]) is None


def test_a_hash_that_leaves_out_the_exif_header_is_not_called_a_change(stranger):
    exif = Image.Exif()
    exif[0x010F] = "Snap"
    jpeg = encode_image(Image.new("RGB", (16, 16), "red"), "JPEG", exif=exif)
    proper, loose = (signed_in_camera(stranger, jpeg, hash_exif=each) for each in (True, False))
    assert read_credentials(proper).captured
    said = read_credentials(loose)
    assert said == Credentials("invalid", problem=said.problem)
    assert "exclusion does not match the manifest location" in said.problem
    assert "changed since signing" not in said.problem
    assert "changed since signing" in read_credentials(flipped(proper, -4)).problem
