import hashlib

import numpy as np
import pytest
import torch

from benchmarks import negatives
from benchmarks.provenance import other_records
from gaussmarker import Ledger, LedgerError, Marker, UserError, Verifier
from gaussmarker._common import edits
from gaussmarker._common.images import encode_image
from gaussmarker.credentials import Binding
from gaussmarker.schemes.pilot.restorers import shipped
from gaussmarker.schemes.pilot.v1.layout import plan_for
from gaussmarker.schemes.pilot.v1.restorer import Restorer
from tests import transplants
from tests.schemes.tiny import tiny_pipeline
from tests.support import DDPM, LATENT, key_number, seeded


def edited(images, edit):
    return [edit(image, np.random.default_rng(0)) for image in images]


@pytest.fixture
def ledger(tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as opened:
        yield opened


def test_the_file_that_was_issued_is_exact_and_its_credentials_agree(issued):
    for path, record in zip(issued.paths, issued.made.records, strict=True):
        reading = issued.marker.verify(path)
        assert (reading.record, reading.match, reading.basis) == (record, "exact", "payload")
        assert record.file_sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
        assert (reading.credentials.state, reading.conflict) == ("valid", None)
        assert reading.credentials.binding.code == record.code


@pytest.mark.parametrize(
    "edit",
    [
        edits.chain(edits.crop(0.75, corner=True), edits.mirror()),
        edits.rotate(75),
        edits.resize(8),
        edits.drop(0.5),
        edits.caption_bar(),
        lambda image, _: image.point(lambda level: 0.6 * level + 20),
    ],
)
def test_an_honest_edit_finds_its_record_again(issued, edit):
    readings = list(issued.marker.verify_all(edited(issued.made.images, edit)))
    assert [(each.record, each.match) for each in readings] == [
        (record, "edited") for record in issued.made.records
    ]


def test_the_outline_places_a_crop_in_its_original(issued):
    crop = issued.made.images[0].crop((5, 1, 31, 27))
    top_left, _, bottom_right, _ = issued.marker.verify(crop).outline
    assert top_left == pytest.approx((-5 / 26, -1 / 26), abs=0.04)
    assert bottom_right == pytest.approx((27 / 26, 31 / 26), abs=0.04)


def test_the_ledger_names_images_whose_payload_cannot_be_decoded_and_never_a_stranger(
    issued, pipe, ledger
):
    key, blurred = key_number(0), edited(issued.made.images, edits.blur(1.2))
    ledger.add(other_records(issued.made.records[0], key, plan_for((3, 32, 32), 0), 1000))
    marker = Marker(pipe, key, ledger=ledger)
    assert [(each.marked, each.record) for each in marker.verify_all(blurred)] == [(True, None)] * 3
    ledger.add(issued.made.records)
    pairs = list(zip(marker.verify_all(blurred), issued.made.records, strict=True))
    assert all(reading.record in (None, record) for reading, record in pairs)
    helped = [(reading, record) for reading, record in pairs if reading.basis == "ledger"]
    assert helped
    for reading, record in helped:
        assert (reading.payload, reading.match) == (record.payload, "edited")
        assert reading.record_p_value <= 1e-4


def test_a_mark_imprinted_on_a_photograph_is_different_content(issued):
    photos = list(negatives.photo_patches(3, 32, np.random.default_rng(0)))
    restorer = Restorer.load(shipped(DDPM), torch.device("cpu"))
    forged = transplants.imprinted(restorer, issued.made.images, photos)
    assert [(each.record, each.match) for each in issued.marker.verify_all(forged)] == [
        (record, "different_content") for record in issued.made.records
    ]


def test_of_records_that_share_a_serial_the_likest_is_named(issued, pipe, ledger):
    own, other, _ = issued.made.records
    ledger.add(
        [
            own,
            other.model_copy(
                update={"code": own.code, "created": other.created.replace(year=2999)}
            ),
        ]
    )
    reading = Marker(pipe, key_number(0), ledger=ledger).verify(
        issued.made.images[0].resize((64, 64))
    )
    assert reading.record == own


def test_a_ledger_raises_no_alarm_on_photographs(issued):
    photos = negatives.photo_patches(40, 32, np.random.default_rng(0))
    readings = list(issued.marker.verify_all(photos, fpr=0.05))
    assert sum(each.marked for each in readings) <= 2
    assert not any(each.record for each in readings)


def test_credentials_written_for_another_image_are_flagged(issued, tmp_path):
    binding = Binding(key_number(0).id, code=issued.made.records[1].code)
    forged = issued.signer.sign(encode_image(issued.made.images[0]), model="m", binding=binding)
    (tmp_path / "a.png").write_bytes(forged)
    assert binding.code.hex() in issued.marker.verify(tmp_path / "a.png").conflict
    assert "another key" in Verifier(key_number(5)).verify(tmp_path / "a.png").caveat


def test_retired_keys_share_one_inversion_and_are_counted(issued, pipe):
    image, calls = issued.made.images[0], []
    alone = Marker(pipe, key_number(0), restorer=False).verify(image)
    marker = Marker(pipe, key_number(1), other_keys=[key_number(2), key_number(0)], restorer=False)
    with pipe.unet.register_forward_hook(lambda *_: calls.append(1)):
        reading = marker.verify(image)
    assert (reading.key_id, reading.payload, len(calls)) == (key_number(0).id, alone.payload, 2)
    assert reading.p_value == pytest.approx(3 * alone.p_value, rel=1e-3, abs=0)


def test_keys_of_both_schemes_can_be_tried_together(ledger):
    pipe, paper = tiny_pipeline(32), key_number(0, scheme="paper")
    made = Marker(pipe, paper, ledger=ledger).generate(batch_size=2, generator=seeded(0))
    marker = Marker(pipe, key_number(1), other_keys=[paper], ledger=ledger)
    same, resized = marker.verify_all([made.images[0], made.images[1].resize((64, 64))])
    assert (same.key_id, same.record, same.match) == (paper.id, made.records[0], "exact")
    assert (resized.marked, resized.record) == (True, None)


def test_the_ledger_supplies_an_unusual_size_and_can_go_without_prompts(ledger):
    marker = Marker.from_pretrained(LATENT, key_number(0), ledger=ledger, keep_prompts=False)
    made = marker.generate(
        "a cat",
        negative_prompt="a dog",
        width=320,
        height=256,
        num_inference_steps=6,
        generator=seeded(0),
    )
    reading = marker.verify(
        made.images[0].crop((12, 9, 300, 250)).resize((400, 335)), only_sizes=True
    )
    assert (reading.record, reading.match, reading.size) == (made.records[0], "edited", (320, 256))
    assert reading.record.prompt is None
    assert set(reading.record.settings) == {
        "sampler",
        "num_inference_steps",
        "guidance_scale",
        "seed",
    }


def test_a_service_records_the_images_of_its_own_call(ledger):
    from gaussmarker.pipelines import load_pipeline

    pipe, size = load_pipeline(LATENT), {"width": 256, "height": 256}
    marker = Marker(pipe, key_number(0, payload_bits=16), ledger=ledger)
    start = marker.latents(generator=seeded(0), payload=b"\x11", **size)
    images = pipe("a cat", latents=start.latents, num_inference_steps=6, **size).images
    made = marker.record(images, start, prompt="a cat", fields={"order": "9"})
    reading = marker.verify(images[0].rotate(90))
    assert (reading.record, reading.payload) == (made.records[0], b"\x00\x11")
    assert (reading.record.prompt, reading.record.fields) == ("a cat", {"order": "9"})


def test_no_image_is_handed_out_if_its_record_cannot_be_written(ledger, monkeypatch, tmp_path):
    from gaussmarker.generation.files import generate_files

    def full(*_):
        raise LedgerError("The disk is full.")

    monkeypatch.setattr(ledger, "add_files", full)
    with pytest.raises(LedgerError):
        list(
            generate_files(
                Marker(tiny_pipeline(), key_number(0), ledger=ledger), tmp_path / "out", 1
            )
        )
    assert list((tmp_path / "out").iterdir()) == []


def test_unmarked_images_get_no_record_and_fields_need_a_ledger(ledger):
    pipe = tiny_pipeline()
    assert Marker(pipe, key_number(0), ledger=ledger).generate(mark=False).records == [None]
    assert ledger.count() == 0
    with pytest.raises(UserError, match="ledger"):
        Marker(pipe, key_number(0)).generate(fields={"customer": "17"})
