import json
import math
import pickle
import zipfile

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from gaussmarker import Key, KeyFileError, UserError, detect, embed, import_key
from gaussmarker.schemes.keys import restorer_beside
from gaussmarker.schemes.paper.importing import read_key
from gaussmarker.schemes.paper.inject import write_ring, write_signs
from gaussmarker.schemes.paper.material import disc, material_for
from gaussmarker.schemes.paper.network import SignRestorer
from gaussmarker.schemes.paper.read import rank_p_value
from gaussmarker.schemes.paper.trained import Fuser, PaperRestorer
from tests.schemes.paper.authors import authors_fields
from tests.support import gaussian, key_number, shared

CPU = torch.device("cpu")
KEY = key_number(0, scheme="paper")


@pytest.fixture
def authors(tmp_path):
    """Files that the authors' program made, imported, saved and loaded again."""
    folder = shared("paper-keys")
    import_key(folder / "w1.pth", folder / "w2.pth", tmp_path / "k", gnr=folder / "gnr-nf4.pth")
    expected = json.loads((folder / "expected.json").read_bytes())
    return Key.load(tmp_path / "k"), load_file(folder / "latents.safetensors"), expected


@pytest.mark.parametrize("name", ["spatial_only", "marked", "marked_noisy", "unmarked"])
def test_an_imported_key_gives_the_authors_readings(authors, name):
    key, latents, expected = authors
    [reading] = detect(latents[name], key)
    assert reading.bit_accuracy == expected[name]["bit_accuracy"]
    assert reading.ring_score == pytest.approx(expected[name]["ring_score"], abs=1e-6)
    assert reading.marked == (name != "unmarked")


def test_an_imported_key_marks_as_the_authors_do(authors):
    key, latents, expected = authors
    material = material_for(key, (4, 64, 64), CPU)
    assert torch.equal(
        write_signs(latents["spatial_only"].abs(), material), latents["spatial_only"]
    )
    torch.testing.assert_close(write_ring(latents["spatial_only"], material), latents["marked"])
    assert embed(latents["unmarked"], key).payloads[0].hex() == expected["message_hex"]


def test_an_imported_restorer_gives_the_authors_logits(authors, tmp_path):
    key, latents, _ = authors
    network = PaperRestorer.load(restorer_beside(tmp_path / "k"), key, CPU).network
    logits = network((latents["marked_noisy"] > 0).float())
    torch.testing.assert_close(logits, latents["gnr_logits_of_marked_noisy"])


def test_an_imported_key_refuses_another_shape(authors):
    with pytest.raises(KeyFileError, match="4×64×64, not 3×32×32"):
        embed(gaussian(1, 3, 32, 32), authors[0])


def test_the_published_width_has_the_published_size():
    with torch.device("meta"):
        assert round(sum(p.numel() for p in SignRestorer(4, 128).parameters()) / 1e6, 1) == 30.8


@pytest.fixture
def files(tmp_path):
    """A key of our own in the authors' formats: its fields, and a function that imports them."""
    torch.save(torch.fft.fft2(gaussian(1, 4, 64, 64)), tmp_path / "w2")

    def read(content):
        torch.save(content, tmp_path / "w1")
        return read_key(tmp_path / "w1", tmp_path / "w2")

    return authors_fields(), read


def test_files_saved_from_a_gpu_under_numpy_1_are_the_same_key(files, tmp_path):
    fields, read = files
    key = read(fields)
    with zipfile.ZipFile(tmp_path / "w1") as new, zipfile.ZipFile(tmp_path / "old", "w") as old:
        for name in new.namelist():
            data = new.read(name).replace(b"numpy._core", b"numpy.core")
            old.writestr(name, data.replace(b"\x03\0\0\0cpu", b"\x06\0\0\0cuda:0"))
    assert b"cuda:0" in (tmp_path / "old").read_bytes()
    assert read_key(tmp_path / "old", tmp_path / "w2") == key


def test_pickled_code_is_refused_and_never_run(files, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    fields, read = files
    with pytest.raises(KeyFileError, match="plain arrays"):
        read(fields | {"m": Trap()})
    (tmp_path / "bare").write_bytes(pickle.dumps(Trap()))
    with pytest.raises(KeyFileError, match="plain arrays"):
        read_key(tmp_path / "bare", tmp_path / "w2")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"extra": 1}, "just w, m, key and nonce"),
        ({"w": [1, 0]}, "just w, m, key and nonce"),
        ({"key": b"short"}, "just w, m, key and nonce"),
        ({"nonce": b"other nonce!"}, "two files of one key"),
    ],
)
def test_anything_but_the_expected_arrays_is_refused(files, change, cause):
    fields, read = files
    with pytest.raises(KeyFileError, match=cause):
        read(fields | change)


def test_a_bad_restorer_leaves_no_key_behind(files, tmp_path):
    files[1](files[0])
    with pytest.raises(KeyFileError, match="not a restorer"):
        import_key(tmp_path / "w1", tmp_path / "w2", tmp_path / "k", gnr=tmp_path / "w1")
    assert not (tmp_path / "k").exists()


@pytest.mark.parametrize("shape", [(3, 32, 32), (4, 64, 96), (16, 36, 44)])
def test_any_shape_gets_about_64_copies_a_bit_and_a_ring_in_the_last_channel(shape):
    material = material_for(KEY, shape, CPU)
    assert 48 <= math.prod(shape) / material.message.numel() <= 64
    noise = gaussian(1, *shape)
    changed = (write_ring(noise, material) != noise).flatten(2).any(2)[0]
    assert changed.tolist() == [False] * (shape[0] - 1) + [True]
    assert disc(*shape[1:]).sum() == 49
    [reading] = detect(embed(noise, KEY).noise, KEY)
    assert (reading.marked, reading.basis, reading.bit_accuracy) == (True, "score", 1)
    assert reading.payload is None


def test_each_ablation_marks_its_own_domain_alone():
    noise = gaussian(1, 3, 32, 32)
    spatial, frequency = (
        detect(embed(noise, key).noise, key)[0]
        for key in (KEY.model_copy(update={"domain": each}) for each in ("spatial", "frequency"))
    )
    assert spatial.marked
    assert frequency.marked
    assert spatial.bit_accuracy == 1 > 0.75 > frequency.bit_accuracy
    assert frequency.ring_score > spatial.ring_score + 0.05


@pytest.mark.parametrize("domain", [None, "frequency"])
@pytest.mark.parametrize(
    "noise", [gaussian(1, 3, 32, 32), 9 + gaussian(1, 3, 32, 32).cumsum(3)], ids=["a", "b"]
)
def test_a_fresh_keys_p_value_is_exact_over_keys(domain, noise, monkeypatch):
    monkeypatch.setattr("gaussmarker.schemes.paper.read.DECOY_RINGS", 199)
    keys = (key_number(n, scheme="paper", domain=domain) for n in range(200))
    p_values = np.array([detect(noise, key)[0].p_value for key in keys])
    for alpha in (0.5, 0.1):
        error = 3 * math.sqrt(alpha * (1 - alpha) / 200)
        assert alpha / 4 < np.mean(p_values <= alpha) <= alpha + error


def test_a_rate_below_what_the_test_supports_is_refused():
    with pytest.raises(UserError, match="48 message bits"):
        detect(gaussian(1, 3, 32, 32), KEY, fpr=1e-20)


def test_a_rank_among_negatives_is_a_valid_p_value_even_with_ties():
    scores = gaussian(2000, 100).round()
    p_values = np.array([rank_p_value(float(row[0]), row[1:]) for row in scores])
    assert 0 < np.mean(p_values <= 0.1) <= 0.1
    assert rank_p_value(math.inf, scores[0]) == 1 / 101


def test_a_rank_holds_under_the_edit_whose_negatives_score_highest():
    negatives = gaussian(9, 200) + 3 * (torch.arange(9) == 4)[:, None]
    p_values = np.array([rank_p_value(float(x), negatives) for x in gaussian(500, seed=1) + 3])
    assert 0.05 < np.mean(p_values <= 0.1) < 0.15


def test_no_frequency_key_takes_most_faint_noise_for_its_ring(monkeypatch):
    monkeypatch.setattr("gaussmarker.schemes.paper.read.DECOY_RINGS", 199)
    faint = 0.01 * gaussian(12, 3, 16, 16)
    for number in range(30):
        key = key_number(number, scheme="paper", domain="frequency")
        assert sum(map(bool, detect(faint, key, fpr=0.1))) <= 6


def test_the_fusers_plain_numbers_score_as_scikit_learn_does():
    marked, unmarked = gaussian(50, 2).double() + 1, gaussian(50, 2, seed=1).double()
    rows = torch.cat([marked, unmarked])
    scaled = StandardScaler().fit(unmarked.numpy()).transform(rows.numpy())
    theirs = MLPClassifier((100,), alpha=1, max_iter=1000, random_state=0)
    theirs.fit(scaled, [1] * 50 + [0] * 50)
    ours = Fuser.fit(marked, unmarked)(rows).sigmoid()
    np.testing.assert_allclose(ours, theirs.predict_proba(scaled)[:, 1], atol=1e-9)
