import json
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from diffusers import AutoencoderKL
from PIL import Image
from sklearn.metrics import roc_curve

from gaussmarker import ModelError, detect, embed, run_bench
from gaussmarker._common import edits
from gaussmarker._common.conditions import EVERYDAY, distortions
from gaussmarker._common.pixels import to_images, to_pixels
from gaussmarker._common.weights import initialised
from gaussmarker.bench import measures, quality
from gaussmarker.bench.attacks import averaging, spectral
from gaussmarker.bench.attacks.compressors import train_stand_in
from gaussmarker.bench.attacks.reuse import with_new_content
from gaussmarker.cli import main
from gaussmarker.pipelines.autoencoders import load_autoencoder
from gaussmarker.pipelines.pixel import PixelAdapter
from tests.schemes.tiny import tiny_pipeline
from tests.support import gaussian, key_number

GREY = Image.new("RGB", (100, 100), (100, 100, 100))


def applied(edit, image=GREY, seed=0):
    return np.asarray(edit(image, np.random.default_rng(seed))).astype(float)


def test_edits_have_the_strength_that_they_state():
    assert (applied(edits.drop(0.8)) == 0).mean() == 0.64
    assert (applied(edits.salt_and_pepper(0.05)) != 100).mean() == pytest.approx(0.05, abs=0.01)
    assert applied(edits.noise(0.05)).std() == pytest.approx(0.05 * 255, rel=0.05)
    factors = [applied(edits.brighten(2), seed=seed).mean() / 100 for seed in range(50)]
    assert 0 <= min(factors) < 0.2 < 1.8 < max(factors) <= 2
    assert [kind.standard for kind in distortions(512) if kind.name == "blur"] == [4]


def test_every_edit_changes_a_picture_repeatably_and_leaves_global_state_alone():
    [picture] = to_images(gaussian(1, 3, 32, 32) / 3)
    state = torch.get_rng_state()
    for edit in [*(kind.make(kind.standard) for kind in distortions(32)), *EVERYDAY.values()]:
        assert np.array_equal(applied(edit, picture), applied(edit, picture))
        assert not np.array_equal(applied(edit, picture), picture)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("count", [24, 100, 900])
def test_recall_at_one_per_cent_is_the_roc_curves_even_with_ties(count):
    marked, unmarked = (gaussian(2, count) * 3).round().numpy() + np.array([[5], [0]])
    false, true, _ = roc_curve(
        [1] * count + [0] * count, [*marked, *unmarked], drop_intermediate=False
    )
    assert (marked > measures.threshold(unmarked)).mean() == true[false <= 0.01].max()


def test_the_kernel_distance_covers_zero_for_one_source_and_not_for_two():
    sets = torch.nn.functional.normalize(gaussian(41, 60, 8), dim=2).double().numpy()
    alike = [quality.kernel_distance(sets[i], sets[i + 1]) for i in range(0, 40, 2)]
    assert sum(figure.low <= 0 <= figure.high for figure in alike) >= 18
    assert quality.kernel_distance(abs(sets[0]), sets[1]).low > 0
    assert quality.variety(abs(sets[0])).high < quality.variety(sets[1]).low


def test_the_optimised_attack_decorrelates_within_its_budget(made):
    pixels = to_pixels(made.images)
    attacked = spectral.decorrelate(pixels, spectral.phases, 20)
    psnr, _ = measures.damage(made.images, to_images(attacked))
    before, after = (torch.view_as_real(spectral.phases(x)).flatten(1) for x in (pixels, attacked))
    assert psnr > spectral.PSNR - 0.2
    assert torch.cosine_similarity(before, after).max() < 0.6


@pytest.mark.parametrize(("scheme", "align"), [("paper", False), ("pilot", True)])
def test_averaging_recovers_what_a_keys_images_share(scheme, align):
    key = key_number(0, scheme=scheme)
    template = averaging.Template.learn(embed(gaussian(8, 3, 32, 32), key).noise, align=align)
    assert detect(template.pattern[None], key)[0].marked


def test_aligning_is_what_sharpens_an_average_of_pilot_images():
    key = key_number(0)
    noise = embed(gaussian(8, 3, 32, 32), key).noise
    plain, aligned = (
        detect(averaging.Template.learn(noise, align=align).pattern[None], key)[0].score
        for align in (False, True)
    )
    assert aligned > 4 * plain


def test_reused_noise_keeps_the_mark_under_new_low_frequencies():
    key = key_number(0)
    marked = embed(gaussian(1, 3, 32, 32), key)
    copies = with_new_content(marked.noise[0], 2, np.random.default_rng(0))
    assert [reading.payload for reading in detect(copies, key)] == marked.payloads * 2
    assert not torch.allclose(copies[0].mean((1, 2)), copies[1].mean((1, 2)), atol=1e-3)


def test_a_stand_in_compressor_learns_to_keep_the_picture(made):
    pixels = to_pixels(made.images)
    untrained = measures.damage(made.images, to_images(torch.zeros_like(pixels)))[0]
    network = train_stand_in(12, pixels, 150).requires_grad_(False)
    assert measures.damage(made.images, to_images(network(pixels)))[0] > untrained + 6


def test_the_quick_benchs_single_image_has_a_figure_with_no_certainty():
    assert measures.mean_share(np.array([0.9])) == measures.Figure(value=0.9, low=0, high=1)


def test_a_missing_autoencoder_is_named(tmp_path):
    with pytest.raises(ModelError, match="Cannot load an autoencoder"):
        load_autoencoder(str(tmp_path))


@pytest.fixture(scope="module")
def benched(tmp_path_factory):
    """A bench that was interrupted half way and resumed, with every inversion that it made."""
    folder, inverted = tmp_path_factory.mktemp("bench"), []
    pipe = str(folder / "<b>tiny")
    tiny_pipeline().save_pretrained(pipe)
    initialised(
        lambda: AutoencoderKL(block_out_channels=(4,), norm_num_groups=2), 0
    ).save_pretrained(folder / "vae")
    invert = PixelAdapter.invert

    def recording(adapter, clean, steps, depth):
        inverted.append((clean.numpy().tobytes(), steps, depth))
        return invert(adapter, clean, steps, depth)

    def interrupting(items, description, total):
        for index, item in enumerate(items):
            if index == 12:
                raise KeyboardInterrupt
            yield item

    def run(**more):
        return run_bench(pipe, folder, size="tiny", autoencoders=[str(folder / "vae")] * 2, **more)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PixelAdapter, "invert", recording)
        patch.setattr("gaussmarker.schemes.paper.read.DECOY_RINGS", 199)
        with pytest.raises(KeyboardInterrupt):
            run(track=interrupting)
        results, made = run(), len(inverted)
        again = run()
    return SimpleNamespace(
        folder=folder, results=results, again=again, inverted=inverted, made=made
    )


def test_an_interrupted_bench_computes_no_inversion_twice(benched):
    assert len(set(benched.inverted)) == len(benched.inverted) == benched.made > 100
    assert benched.again.rows == benched.results.rows


def test_the_command_gives_the_same_rows(benched, command):
    model, vae = benched.folder / "<b>tiny", ["--autoencoder", benched.folder / "vae"]
    arguments = "bench", "--model", model, "--out", benched.folder, "--tiny", *vae, *vae
    printed = json.loads(command(main, *arguments, "--json").out)
    assert printed["rows"] == benched.results.model_dump(mode="json")["rows"]
    assert "report.html" in command(main, *arguments).out


def test_the_results_cover_every_scheme_in_every_row(benched):
    results = json.loads((benched.folder / "results.json").read_bytes())
    assert list(results["schemes"]) == ["pilot", "paper", "spatial only", "frequency only"]
    assert all(row["cells"].keys() == results["schemes"].keys() for row in results["rows"])
    assert sum(row["section"] == "distortion" for row in results["rows"]) == 8
    clean = results["rows"][0]["cells"]
    assert clean["spatial only"]["bit_accuracy"]["value"] > 0.9
    assert clean["frequency only"]["promised"] is None
    for row in results["rows"]:
        assert (row["cells"]["pilot"]["psnr"] is not None) == (
            row["section"] in ("removal", "forgery")
        )


def test_the_report_is_one_file_and_keeps_names_as_text(benched):
    page = (benched.folder / "report.html").read_text()
    assert "&lt;b&gt;tiny" in page
    assert "<b>tiny" not in page
    assert page.count('src="') == page.count('src="data:') > 20


def test_the_pilot_alone_gives_its_own_column(benched, command, tmp_path):
    shutil.copytree(benched.folder, tmp_path, dirs_exist_ok=True)
    model, vae = benched.folder / "<b>tiny", ["--autoencoder", benched.folder / "vae"]
    arguments = "bench", "--model", model, "--out", tmp_path, "--tiny", *vae, *vae, "--json"
    printed = json.loads(command(main, *arguments, "--pilot-only").out)
    whole = benched.results.model_dump(mode="json")["rows"]
    assert [row["cells"] for row in printed["rows"]] == [
        {"pilot": row["cells"]["pilot"]} for row in whole
    ]
    assert "understates" not in (tmp_path / "report.html").read_text()
