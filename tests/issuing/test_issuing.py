"""The file that is handed out is the one that is checked, signed and recorded."""

import hashlib
import io

import pytest
import skimage.data
from PIL import Image

from gaussmarker import Ledger, Marker, MarkWarning, Signer, Verifier
from gaussmarker.credentials import create_test_chain, read_credentials
from gaussmarker.pipelines import load_pipeline
from gaussmarker.schemes.dispatch import pixel_scheme
from tests.credentials.test_statements import actions_of, manifest_of
from tests.linear import KEY, painted
from tests.support import LATENT, key_number, seeded


@pytest.fixture(scope="module")
def signer(tmp_path_factory):
    return Signer.load(*create_test_chain(tmp_path_factory.mktemp("chain"))[:2], provider="Acme")


@pytest.fixture(scope="module")
def latent():
    return load_pipeline(LATENT)


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as opened:
        yield opened


@pytest.fixture
def marker(latent, ledger, signer):
    return Marker(latent, KEY, ledger=ledger, signer=signer, model_version="2.1")


def drawn(marker, seed=0, count=1):
    """Pictures of 192×192 that hold their marks well, and the noise that they grew from."""
    start = marker.latents(batch_size=count, generator=seeded(seed))
    return [painted(noise.float(), share=0.95) for noise in start.latents], start


def photo(name="astronaut"):
    return Image.fromarray(getattr(skimage.data, name)()).resize((256, 256))


@pytest.mark.parametrize("format", ["png", "jpeg", "webp"])
def test_an_upscaled_file_is_signed_and_recorded_as_it_is_handed_out(format, marker, ledger):
    [image], start = drawn(marker)
    made = marker.record([image.resize((640, 640))], start, format=format)
    [file], [record] = made.files, made.records
    assert Image.open(io.BytesIO(file)).format == format.upper()
    assert record.file_sha256 == hashlib.sha256(file).hexdigest()
    assert (record.width, record.height, record.settings["mark_in"]) == (640, 640, "noise")
    reading = Verifier(KEY, ledger=ledger).verify(file)
    assert (reading.record.id, reading.match, reading.conflict) == (record.id, "exact", None)
    said = reading.credentials
    assert (said.state, said.generated, said.derived) == ("valid", True, False)
    assert (said.provider, said.generator, said.model_version) == ("Acme", "small-latent", "2.1")
    assert (said.record_id, said.created) == (record.id, record.created.replace(microsecond=0))


def test_an_upscaled_image_of_version_1_keeps_the_size_of_its_noise(latent, ledger):
    marker = Marker(latent, key_number(0), ledger=ledger, mark_version=1)
    [image], start = drawn(marker)
    [record] = marker.record([image.resize((1024, 1024))], start).records
    assert (record.width, record.height) == (512, 512)


def test_an_edit_links_to_the_very_file_that_it_was_made_from(marker):
    [image], start = drawn(marker)
    first, _ = (marker.record([image], start, fields={"customer": name}) for name in "AB")
    edit = marker.record(*drawn(marker, 1), parent=io.BytesIO(first.files[0]))
    assert edit.records[0].settings["parent"] == first.records[0].id
    [ingredient] = manifest_of(edit.files[0])["ingredients"]
    assert ingredient["active_manifest"] == manifest_of(first.files[0])["label"]
    assert actions_of(edit.files[0])[:2] == ["c2pa.opened", "c2pa.edited"]


def test_a_parent_is_found_after_compression_and_a_strangers_picture_has_no_record(marker):
    first = marker.record(*drawn(marker))
    first.images[0].save(copy := io.BytesIO(), "JPEG", quality=80)
    ours, theirs = (
        marker.record(*drawn(marker, 1), parent=parent) for parent in (copy.getvalue(), photo())
    )
    assert ours.records[0].settings["parent"] == first.records[0].id
    assert "parent" not in theirs.records[0].settings
    assert read_credentials(theirs.files[0]).derived


def test_a_picture_marked_again_gives_its_own_payload_and_names_its_parent(marker):
    first = marker.mark([photo()])
    second = marker.mark(first.files, again=True)
    assert Verifier(KEY).verify(second.files[0]).payload == second.payloads[0] != first.payloads[0]
    settings = second.records[0].settings
    assert (settings["parent"], settings["mark_in"]) == (first.records[0].id, "pixels")
    assert actions_of(second.files[0]) == ["c2pa.opened", "c2pa.watermarked.bound"]


def test_only_the_image_that_lost_its_mark_is_topped_up(marker):
    [sound, _], start = drawn(marker, count=2)
    made = marker.record([sound, photo()], start)
    assert made.mark_in == [each.settings["mark_in"] for each in made.records] == ["noise", "both"]
    assert made.problems == [None, None]
    assert made.images[0].tobytes() == sound.tobytes()
    assert Verifier(KEY).verify(made.files[1]).payload == start.payloads[1]


def test_with_top_ups_off_a_lost_mark_is_told_and_the_pixels_stay(marker):
    with pytest.warns(MarkWarning, match="Image 1 of 1: .* cannot be read: top-ups are off"):
        made = marker.record([photo()], drawn(marker)[1], top_up=False)
    assert "top-ups are off" in made.problems[0]
    assert made.images[0].tobytes() == photo().tobytes()


def test_a_top_up_that_fails_is_told(marker, monkeypatch):
    monkeypatch.setattr(type(pixel_scheme(KEY)), "changes", lambda *_, **__: [iter([])])
    with pytest.warns(MarkWarning, match="cannot be read: a stronger top-up would be seen"):
        generated = marker.record([photo()], drawn(marker)[1])
    assert "cannot be read" in generated.problems[0]
    with pytest.warns(MarkWarning, match="cannot be read"):
        finished = marker.mark([photo()])
    assert (finished.payloads, finished.records, finished.mark_in) == ([None], [None], [None])
    assert read_credentials(finished.files[0]).binding is None
