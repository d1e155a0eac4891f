"""The file that is handed out is the one that is checked, signed and recorded."""

import hashlib
import io

import pytest
import skimage.data
from PIL import Image

from gaussmarker import ImageError, Marker, MarkError, MarkWarning, UserError, Verifier
from gaussmarker.credentials import read_credentials
from gaussmarker.pipelines import load_pipeline
from tests.credentials.test_statements import actions_of, manifest_of
from tests.linear import KEY, painted
from tests.support import LATENT, key_number, seeded


@pytest.fixture(scope="module")
def latent():
    return load_pipeline(LATENT)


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


def test_an_image_whose_mark_cannot_be_read_gets_no_record_and_the_rest_are_kept(marker, ledger):
    [sound, _], start = drawn(marker, count=2)
    with pytest.raises(MarkError, match="image 2 of 2: its mark cannot be read") as raised:
        marker.record([sound, Image.new("RGB", sound.size, "white")], start)
    assert list(raised.value.errors) == [1]
    assert raised.value.kept.payloads == start.payloads[:1]
    assert list(ledger.stream()) == raised.value.kept.records


def test_a_picture_that_cannot_be_marked_unseen_is_an_error(marker, ledger):
    speck = Image.new("RGBA", (600, 600))
    speck.paste(photo().resize((12, 12)), (20, 20))
    with pytest.raises(MarkError, match="a stronger one would be seen") as raised:
        marker.mark([speck, photo()])
    assert [record.payload for record in ledger.stream()] == raised.value.kept.payloads != []


def test_version_1_is_checked_where_it_is_read_with_no_model(pipe, ledger):
    marker = Marker(pipe, key_number(0), ledger=ledger)
    unmarked, start = photo().resize((32, 32)), marker.latents()
    with pytest.raises(MarkError, match="version 1 is never topped up"):
        marker.record([unmarked], start)
    assert ledger.count() == 0
    with pytest.warns(MarkWarning, match="cannot be read"):
        assert marker.record([unmarked], start, top_up=False).payloads == start.payloads


def test_a_paper_mark_is_not_checked_by_a_retired_pilot_keys_detector(pipe):
    marker = Marker(pipe, key_number(0, scheme="paper"), other_keys=[key_number(1)])
    assert marker.record([photo().resize((32, 32))], marker.latents()).problems == [None]


def test_a_greater_strength_changes_the_picture_more():
    weak, usual, strong = (
        Marker(None, KEY).mark([photo()], strength=x)[0].psnr for x in (0.5, 1, 4)
    )
    assert weak > usual >= strong


def test_a_picture_with_a_retired_keys_mark_is_not_marked_again_unasked():
    retired = key_number(1)
    [first] = Marker(None, retired).mark([photo()])
    with pytest.raises(ImageError, match=f"already holds the mark of key {retired.id}"):
        Marker(None, KEY, other_keys=[retired]).mark([first.file])


def test_a_key_with_too_many_bits_for_pixels_is_told_the_limit():
    with pytest.raises(UserError, match=r"72 bits of your own.*up to 64"):
        Marker(None, key_number(0, payload_bits=72))


def test_two_files_of_one_customer_have_credentials_that_only_the_key_links(signer):
    key, customer = key_number(0, payload_bits=32), b"acme"
    made = Marker(None, key, signer=signer).mark([photo(), photo("coffee")], payload=customer)
    one, other = (read_credentials(file).binding for file in made.files)
    assert (one.payload, one.serial) == (b"", None)
    assert sum(x == y for x, y in zip(one.code, other.code, strict=True)) <= 1
    assert customer not in one.code
    swapped = signer.sign(made.files[0], model=None, binding=other, generated=False)
    assert Verifier(key).verify(made.files[0]).conflict is None
    assert "name code" in Verifier(key).verify(swapped).conflict
