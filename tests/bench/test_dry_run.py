"""`check --images` and `train --images`."""

import json
from functools import partial

import pytest
from PIL import Image, ImageOps

from gaussmarker import Key, Verifier, try_copies
from gaussmarker.bench.dry_run import EDITS, try_edits
from gaussmarker.cli import main
from gaussmarker.schemes.dry_run import read_original
from gaussmarker.schemes.pilot.v2.noise import training
from gaussmarker.schemes.pilot.v2.noise.rebuilding import rebuild
from tests.linear import KEY, comfyui_file, graph, marked, saved
from tests.support import gaussian, shared


def copy_of(path, name, edit=lambda picture: picture):
    with Image.open(path) as picture:
        edit(picture.convert("RGB")).save(name)
    return name


def test_the_batch_row_and_the_space_are_found_and_all_that_were_tried_are_counted(tmp_path):
    path = comfyui_file(tmp_path / "a.png", space="wan", batch=3, row=2)
    rebuilt = rebuild(path)
    assert (rebuilt.space, rebuilt.tried, rebuilt.is_visible) == ("wan", 15, True)
    assert rebuilt.noise.equal(gaussian(3, 16, 64, 64, seed=7)[2])
    small = copy_of(path, tmp_path / "b.png", lambda picture: picture.convert("L").resize((48, 48)))
    [[(every, _)], [(named, _)]] = (try_copies([path], [small], space=x) for x in (None, "wan"))
    assert every.reading.score == pytest.approx(named.reading.score - 1.609, abs=0.01)  # ln 5


def test_check_reports_each_edit_and_each_file_that_it_passed_over(command, tmp_path):
    comfyui_file(tmp_path / "good.png")
    comfyui_file(tmp_path / "lcm.png", nodes=graph(sampler_name="lcm"))
    saved(tmp_path / "small.png", Image.new("RGB", (256, 256)), graph(width=256, height=256))
    (tmp_path / "torn.png").write_bytes((tmp_path / "good.png").read_bytes()[:5000])
    outcome = command(main, "check", "--images", *sorted(tmp_path.iterdir()), "--json")
    run = json.loads(outcome.out)
    assert (outcome.code, run["dry_run"], run["works"]) == (0, True, True)
    assert [each["space"] for each in run["images"]] == ["sd"]
    assert {each["found"] for each in run["trials"]} == {1}
    reasons = [each["reason"] for each in run["passed_over"]]
    for reason, word in zip(reasons, ["fresh noise", "too small", "damaged"], strict=True):
        assert word in reason
        assert reason in " ".join(outcome.err.split())


def test_another_seed_finds_nothing(command, tmp_path, monkeypatch):
    few = {name: EDITS[name] for name in ("none", "mirrored")}  # Each costs a whole search.
    monkeypatch.setattr("gaussmarker.bench.dry_run.try_edits", partial(try_edits, chosen=few))
    path = comfyui_file(tmp_path / "a.png", nodes=graph(8))
    outcome = command(main, "check", "--images", path)
    assert outcome.code == 1
    assert "This is a dry run" in outcome.out
    assert "1 of 1" not in outcome.out


def test_a_turned_quarter_of_a_picture_is_found_by_the_thorough_search(command, tmp_path):
    path = comfyui_file(tmp_path / "a.png")
    copy = copy_of(
        path, tmp_path / "b.png", lambda picture: picture.rotate(30).crop((100, 140, 356, 396))
    )
    words = "check", "--images", path, "--copies", copy
    assert [command(main, *words, *more).code for more in ([], ["--thorough"])] == [1, 0]


def test_copies_are_reported_in_order_with_their_originals(command, tmp_path):
    first, second, other = (comfyui_file(tmp_path / f"{seed}.png", seed) for seed in (1, 2, 3))
    copies = [
        copy_of(second, tmp_path / "z.jpg", ImageOps.mirror),
        other,
        copy_of(first, tmp_path / "y.webp", lambda picture: picture.resize((300, 200))),
    ]
    options = [word for copy in copies for word in ("--copies", copy)]
    outcome = command(main, "check", "--images", first, "--images", second, *options, "--json")
    lines = [json.loads(line) for line in outcome.out.splitlines()]
    assert [(each["path"], each["status"], each["basis"], each["original"]) for each in lines] == [
        (str(copies[0]), "marked", "payload", str(second)),
        (str(other), "not_found", None, None),
        (str(copies[2]), "marked", "payload", str(first)),
    ]
    assert lines[0]["pose"]["mirrored"]
    assert lines[0]["p_value"] < 1e-6 < lines[1]["p_value"]
    assert outcome.code == 1


def test_the_pictures_of_one_batch_are_told_apart(tmp_path):
    rows = [comfyui_file(tmp_path / f"{row}.png", batch=2, row=row) for row in range(2)]
    assert [original for _, original in try_copies(rows, rows)] == [str(path) for path in rows]


def test_a_dry_runs_key_verifies_nothing(tmp_path):
    path = comfyui_file(tmp_path / "a.png")
    assert not Verifier(Key.from_bytes(read_original(path).detector.key.to_bytes())).verify(path)


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (("--space", "sd4"), "choose one of"),
        (("--steps", 3), "dry run"),
        (("--model", "a"), "either"),
    ],
)
def test_options_that_do_not_fit_a_dry_run_are_refused(command, tmp_path, options, said):
    path = comfyui_file(tmp_path / "a.png")
    assert said in command(main, "check", "--images", path, *options).refusal()


@pytest.mark.parametrize("name", ["flux_dev_example", "sd3_simple_example", "sdxl_simple_example"])
def test_a_real_picture_would_keep_its_payload_and_another_seed_finds_nothing(tmp_path, name):
    path = shared("real-images") / f"{name}.png"
    copy = copy_of(path, tmp_path / "a.jpg", lambda picture: ImageOps.mirror(picture.reduce(2)))
    [(result, _)] = try_copies([path], [copy])
    assert (result.reading.basis, result.reading.pose.mirrored) == ("payload", True)
    with Image.open(path) as picture:
        wrong = saved(
            tmp_path / "b.png", picture, graph(width=picture.width, height=picture.height)
        )
    [(result, _)] = try_copies([wrong], [copy])
    assert result.reading.p_value > 0.01


def test_training_learns_from_the_pictures_that_show_their_noise(command, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "EXAMPLES", 4)
    (folder := tmp_path / "in").mkdir()
    comfyui_file(folder / "1.png", 1)
    comfyui_file(folder / "wrong.png", nodes=graph(8))
    out = tmp_path / "own.safetensors"
    train = "train", "--images", folder, "--out", out, "--steps", 3, "--width", 4
    outcome = command(main, *train)
    assert outcome.code == 2
    assert "at least 2 pictures" in outcome.err

    comfyui_file(folder / "2.png", 2)
    outcome = command(main, *train)
    assert outcome.code == 0
    assert "does not show its seed's noise" in " ".join(outcome.err.split())
    picture, payload = marked()
    verifier = Verifier(KEY, restorer=out)
    assert verifier.verify(picture.rotate(20)).payload == payload
    assert verifier._weights_hashes(2) != Verifier(KEY)._weights_hashes(2)
