"""A job that is killed and run again ends with one file and one record for each image."""

import hashlib
import itertools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import skimage.data
from PIL import Image

from gaussmarker import ImageError, Ledger, Marker, UserError, generate_files, mark_files
from gaussmarker.generation.files import digest
from tests.cli.using import photo
from tests.issuing.killing import killed_at
from tests.pipelines.exact import exact
from tests.schemes.tiny import tiny_pipeline
from tests.support import GOLDEN, key_number


@pytest.fixture(scope="module")
def tiny():
    return tiny_pipeline()


def generate(pipe, folder, count=2, signer=None, key=0, **request):
    request = {"seed": 50, "job": "tiny", "num_inference_steps": 1} | request
    with Ledger(folder / "ledger.db", create=True) as ledger:
        marker = Marker(pipe, key_number(key), ledger=ledger, signer=signer)
        return list(generate_files(marker, folder / "out", count, **request))


def hashes(folder):
    """Of the visible files, and of the files that the ledger has recorded."""
    files = (hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.glob("out/[!.]*"))
    with Ledger(folder / "ledger.db") as ledger:
        return sorted(files), sorted(record.file_sha256 for record in ledger.stream())


def kills_survived(work, count, tmp_path):
    for step in itertools.count():
        (folder := tmp_path / str(step)).mkdir()
        Ledger(folder / "ledger.db", create=True).close()
        if not killed_at(step, lambda folder=folder: work(folder)):
            break
        files, recorded = hashes(folder)
        assert set(files) <= set(recorded)
        saved = work(folder)
        files, recorded = hashes(folder)
        assert files == recorded
        assert len(files) == len({each.path for each in saved}) == count
        assert not list(folder.glob("out/*.held"))
    return step


@pytest.mark.system
def test_a_signed_generation_survives_a_kill_at_any_step(tiny, signer, tmp_path):
    assert kills_survived(lambda folder: generate(tiny, folder, 2, signer), 2, tmp_path) >= 12


@pytest.mark.system
def test_signed_marking_survives_a_kill_at_any_step(signer, tmp_path):
    Image.fromarray(skimage.data.astronaut()).resize((256, 256)).save(tmp_path / "a.png")

    def mark(folder):
        with Ledger(folder / "ledger.db") as ledger:
            marker = Marker(None, key_number(0), ledger=ledger, signer=signer)
            return list(mark_files(marker, [tmp_path / "a.png"], folder / "out"))

    assert kills_survived(mark, 1, tmp_path) >= 4


@pytest.mark.parametrize("signs", [False, True])
def test_two_jobs_on_one_folder_make_each_file_once(signs, signer, ledger, tmp_path):
    (tmp_path / "in").mkdir()
    for name in "astronaut", "coffee":
        photo(name).save(tmp_path / "in" / f"{name}.jpg")
    marker = Marker(None, key_number(0), **({"signer": signer, "ledger": ledger} if signs else {}))
    with ThreadPoolExecutor(2) as pool:
        jobs = (mark_files(marker, [tmp_path / "in"], tmp_path / "out") for _ in range(2))
        one, other = pool.map(list, jobs)
    assert [each.path for each in one] == [each.path for each in other]
    assert sorted(os.listdir(tmp_path / "out")) == ["astronaut.jpg", "coffee.jpg"]
    assert sum(each.resumed for each in one + other) == 2
    assert ledger.count() == 2 * signs


def test_an_image_whose_mark_is_lost_is_left_out_and_raised_once_the_rest_are_saved(tmp_path):
    pipe = exact("sd")
    passes = itertools.count()
    pipe.run_safety_checker = lambda pixels, *_: (pixels * bool(next(passes)), None)
    request = {"height": 512, "width": 512, "num_inference_steps": 4}
    with pytest.raises(ImageError, match="1 of the images"):
        list(generate_files(Marker(pipe, key_number(0)), tmp_path, 2, **request))
    assert os.listdir(tmp_path) == ["image-00001.png"]


def test_a_longer_run_makes_only_the_images_that_are_missing(tiny, tmp_path):
    first = generate(tiny, tmp_path, 3)
    first[1].path.unlink()
    second = generate(tiny, tmp_path, 6)
    assert [each.resumed for each in second] == [True, False, True, False, False, False]
    assert [each.record_id for each in second[:3]] == [each.record_id for each in first]
    files, recorded = hashes(tmp_path)
    assert (files, len(files)) == (recorded, 6)


@pytest.mark.parametrize(
    "change",
    [
        {"job": "another"},
        {"key": 1},
        {"seed": 60},
        {"num_inference_steps": 2},
        {"format": "webp"},
        {"fields": {"order": "9"}},
    ],
    ids=str,
)
def test_another_request_is_not_taken_for_done(change, tiny, tmp_path):
    generate(tiny, tmp_path, 1)
    assert not generate(tiny, tmp_path, 1, **change)[0].resumed


def test_a_request_counts_payloads_and_files_by_their_content(tmp_path):
    (path := tmp_path / "start.png").write_bytes(b"one")
    before = digest({"image": path})
    path.write_bytes(b"two")
    assert digest({"image": path}) != before
    assert digest({"payload": b"a"}) != digest({"payload": b"b"})


def test_a_job_needs_a_seed_and_a_damaged_note_is_named(tiny, tmp_path):
    with pytest.raises(UserError, match="seed"):
        generate(tiny, tmp_path, seed=None)
    generate(tiny, tmp_path, 1)
    [note] = tmp_path.glob("out/.resume/*.json")
    note.write_text("{")
    with pytest.raises(UserError, match=f"{note.name} is damaged"):
        generate(tiny, tmp_path, 1)


def test_a_folder_with_version_1_notes_resumes(tiny, tmp_path):
    folder = shutil.copytree(GOLDEN / "resume-1", tmp_path / "job")
    saved = generate(tiny, folder)
    assert [(each.path.name, each.resumed) for each in saved] == [
        ("image-00001.png", True),
        ("image-00002.png", True),
    ]
