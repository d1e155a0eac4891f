"""The two trainings of a paper key's restorer, and the trained example that the demo uses."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

from gaussmarker import Key, Marker, RestorerError, Scan, Verifier, embed, run_scan, train
from gaussmarker._common import edits, train_loop, weights
from gaussmarker.pipelines.pixel import PixelAdapter
from gaussmarker.schemes.keys import restorer_beside
from gaussmarker.schemes.paper import examples
from gaussmarker.schemes.paper.contrast import blurred, normalised
from gaussmarker.schemes.paper.inpainting import inpainted
from gaussmarker.schemes.paper.read import read
from gaussmarker.schemes.paper.trained import PaperRestorer
from tests.schemes.tiny import tiny_pipeline
from tests.support import gaussian, key_number, seeded

CPU = torch.device("cpu")
KEY = key_number(0, scheme="paper")
PUBLIC = Path(__file__).parents[3] / "examples/public-key/PUBLIC.key"
GOLDEN = Path(__file__).parents[2] / "golden/paper-2"
FEW = {"examples": 5, "negatives": 1, "inversion_steps": 1}
SHORT = {"steps": 4, "width": 2, "batch": 4}


def test_normalising_lifts_a_faint_map_off_a_pictures_shapes():
    signs = gaussian(8, 3, 32, 32).sign()
    noise = 0.02 * signs + 8 * blurred(gaussian(8, 3, 32, 32, seed=1), 6)
    before, after = ((each.sign() == signs).float().mean() for each in (noise, normalised(noise)))
    assert before < 0.55 < 0.65 < after
    assert normalised(torch.zeros(1, 3, 16, 16)).eq(0).all()


@pytest.mark.parametrize("size", [(32, 32), (17, 90)])
def test_inpainting_fills_blank_pixels_from_their_surroundings_and_keeps_the_rest(size):
    pixels = 0.5 + 0.01 * gaussian(1, 3, *size)
    covered = pixels.clone()
    covered[..., 2:-1, 3:-5], covered[..., 0, 0] = -1, 1
    filled, kept = inpainted(covered), covered == pixels
    assert filled[kept].equal(pixels[kept])
    assert (filled - 0.5).abs().max() < 0.05
    assert inpainted(-torch.ones(1, 3, *size)).eq(0).all()


@pytest.fixture(scope="module")
def public(pipe):
    """The example's key, and one of its images."""
    key = Key.load(PUBLIC)
    assert b"PUBLIC" in key.secret
    return key, Marker(pipe, key).generate(generator=seeded(0)).images[0]


@pytest.mark.parametrize("edit", [edits.rotate(75), edits.crop(0.75, corner=True)])
def test_the_public_example_mends_a_rotated_and_a_cropped_image(pipe, public, edit):
    key, image = public
    edited = edit(image, np.random.default_rng(0))
    reading = Verifier(key, model=pipe, restorer=restorer_beside(PUBLIC)).verify(edited, fpr=1e-6)
    assert reading.marked
    assert reading.bit_accuracy > 0.9 > Verifier(key, model=pipe).verify(edited).bit_accuracy


@pytest.mark.parametrize("first", [True, False])
def test_a_trained_key_keeps_its_training_beside_other_keys(pipe, public, tmp_path, first):
    key, image = public
    edits.rotate(75)(image, np.random.default_rng(0)).save(tmp_path / "turned.png")
    KEY.save(tmp_path / "other.key")
    keys, results = [PUBLIC, tmp_path / "other.key"], []
    scan = Scan(keys=keys if first else keys[::-1], model=pipe.name_or_path)
    run_scan(scan, [tmp_path / "turned.png"], on_result=results.append)
    assert results[0].reading.key_id == key.id


@pytest.mark.parametrize("name", ["by-edit", "noise"])
def test_a_useless_restorer_costs_the_untrained_test_only_half_of_its_rate(name):
    key = Key.load(PUBLIC)
    useless = PaperRestorer.load(GOLDEN / f"{name}.safetensors", key, CPU)
    torch.nn.init.zeros_(useless.network.leave.weight)
    [faint] = embed(gaussian(1, 3, 32, 32), key).noise + 4 * gaussian(1, 3, 32, 32, seed=1)
    untrained, trained = read(faint, key, 0.01), read(faint, key, 0.01, useless, faint)
    assert trained.p_value == pytest.approx(2 * untrained.p_value, rel=1e-6, abs=0)
    assert trained.p_value < 1e-3


def test_a_rate_too_low_for_a_calibration_is_read_untrained_with_a_warning():
    key = Key.load(PUBLIC)
    [noise] = embed(gaussian(1, 3, 32, 32), key).noise
    with pytest.warns(UserWarning, match="200 negatives, too few"):
        reading = read(noise, key, 1e-6, PaperRestorer.load(GOLDEN / "gated.safetensors", key, CPU))
    assert reading == read(noise, key, 1e-6)


def test_training_never_replaces_a_restorer_of_the_earlier_recipe(pipe, tmp_path):
    shutil.copy(GOLDEN / "gated.safetensors", tmp_path / "r")
    with pytest.raises(RestorerError, match="earlier recipe"):
        train(pipe, tmp_path / "r", key=Key.load(PUBLIC))


def test_training_gives_the_model_no_more_than_the_devices_batch(tmp_path, monkeypatch):
    batches, denoise = set(), PixelAdapter._denoise

    def counted(self, sample, timestep):
        batches.add(len(sample))
        return denoise(self, sample, timestep)

    monkeypatch.setattr(PixelAdapter, "_denoise", counted)
    monkeypatch.setattr(examples, "batch_size", lambda *_: 3)
    train(tiny_pipeline(), tmp_path / "r", key=KEY, **SHORT, **FEW)
    assert batches == {3, 2, 1}


@pytest.mark.filterwarnings("ignore:The restorer of key")
@pytest.mark.parametrize(
    ("published", "kind"), [(True, "paper restorer, version 3"), (False, "paper noise restorer")]
)
def test_a_training_resumes_by_the_recipe_that_it_began_with(
    tmp_path, monkeypatch, published, kind
):
    monkeypatch.setattr(train_loop, "CHECKPOINT_STEPS", 2)
    pipe, out, settings = tiny_pipeline(), tmp_path / "r", SHORT | FEW

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(pipe, out, key=KEY, report=interrupt, published=published, **settings)
    with pytest.raises(RestorerError, match=r"differs in .*inversions"):
        train(pipe, out, key=KEY, published=not published, **settings)
    lines = []
    train(pipe, out, key=KEY, report=lines.append, **settings)
    assert [line.split()[1] for line in lines] == ["4"]
    assert weights.kind_of(out) == kind
