"""`gaussmarker mark`."""

from functools import partial
from pathlib import Path

import pytest
from PIL import Image, ImageOps

from gaussmarker import Ledger, Verifier
from gaussmarker.credentials import read_credentials
from tests.cli.using import KEY, SIGNED, lines, photo
from tests.credentials.clock import time_stamp_server
from tests.support import GOLDEN, help_and_imports, key_number

MARK = "mark", "--key", "a.key"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_help_imports_no_torch():
    shown, imported = help_and_imports("gaussmarker", "mark")
    assert "--made-by" in shown
    assert not imported & {"torch", "sqlalchemy", "c2pa"}


def test_a_folder_is_marked_file_for_file_and_nothing_in_it_is_passed_over(cli):
    for folder in "in/.thumbnails", "in/.git", "elsewhere":
        Path(folder).mkdir(parents=True)
    photo().save("in/IMG_1.JPEG", quality=90)
    photo("coffee").save("in/download", "JPEG")
    photo().save("in/.thumbnails/a.jpg")
    photo().save("in/a.jp2")
    Path("in/clip.mp4").write_bytes(b"\0\0\0\x18ftypisom")
    Path("in/deck.pdf").write_bytes(b"%PDF-1.7")
    Path("in/linked").symlink_to("../elsewhere")
    for litter in ".DS_Store", "._IMG_1.JPEG", ".git/config", "Thumbs.db":
        Path("in", litter).touch()
    outcome = cli(*MARK, "in", "--out", "out", "--json")
    by_name = {Path(line["source"]).name: line for line in lines(outcome)}
    for name, copy in ("IMG_1.JPEG", "IMG_1.JPEG"), ("download", "download.jpg"):
        line = by_name.pop(name)
        assert (line["path"], line["mark_in"], line["psnr"] > 38) == (f"out/{copy}", "pixels", True)
        assert Verifier(KEY).verify(line["path"]).payload.hex() == line["payload"]
    causes = {".thumbnails": "hidden", "a.jp2": "2000", "clip.mp4": "video", "deck.pdf": "PDF"}
    causes["linked"] = "link to a folder"
    assert (outcome.code, by_name.keys()) == (2, causes.keys())
    assert all(cause in by_name[name]["error"] in outcome.err for name, cause in causes.items())


def test_a_file_that_runs_out_of_memory_stops_no_other(cli, monkeypatch):
    def png(_):
        raise MemoryError

    monkeypatch.setattr("gaussmarker.issuing.writers.png", png)
    photo().save("a.png")
    photo().save("b.jpg")
    outcome = cli(*MARK, "a.png", "b.jpg", "--out", "out")
    assert (outcome.code, list(contents("out"))) == (2, [Path("out/b.jpg")])
    assert "Cannot mark a.png: there is too little memory" in outcome.err


def test_listed_files_are_marked_at_the_quality_that_is_asked_for(cli):
    photo().save("a.jpg", quality=95)
    Path("list").write_text("a.jpg\n")
    assert cli(*MARK, "--files-from", "list", "--out", "out", "--quality", 80).code < 2
    assert Path("out/a.jpg").stat().st_size < 0.7 * Path("a.jpg").stat().st_size


@pytest.mark.system
@pytest.mark.extras
def test_workers_make_the_files_that_one_process_does(cli):
    Path("in").mkdir()
    photo().save("in/a.jpg")
    Path("in/notes.txt").write_text("mine")
    run = partial(cli, *MARK, "in", "--ledger", "l.db", "--json")
    spread, alone = run("--out", "spread", "--workers", 1), run("--out", "alone")
    assert spread.out.replace("spread", "alone") == alone.out
    assert (spread.code, spread.err) == (2, alone.err)
    assert Path("spread/a.jpg").read_bytes() == Path("alone/a.jpg").read_bytes()


def test_names_that_collide_each_get_a_file_and_a_second_run_adds_none(cli):
    Path("in/out").mkdir(parents=True)
    Path("more/deep").mkdir(parents=True)
    Path("in/out/a.png").write_text("mine")
    photo().save("in/a.jpg")
    photo("coffee").save("in/a.png")
    photo("coffee").save("more/a.png")
    photo("chelsea").save("more/deep/a.png")
    run = partial(cli, *MARK, "in", "more", "--out", "in/out", "--format", "png", "--json")
    first, after_first, second = run(), contents("."), run()
    names = ["a-2.png", "a-3.png", "a-4.png", "deep/a.png"]
    assert [line["path"] for line in lines(first)] == [f"in/out/{name}" for name in names]
    assert lines(second) == [line | {"resumed": True} for line in lines(first)]
    assert (first.code, second.code, contents(".")) == (0, 0, after_first)
    assert Path("in/out/a.png").read_text() == "mine"
    assert "An earlier run had made 4" in second.err


def test_a_picture_that_cannot_be_marked_is_named_and_stops_no_other(cli):
    photo().save("good.png")
    assert cli(*MARK, "good.png", "--out", "first").code == 0
    Path("cut.png").write_bytes(Path("good.png").read_bytes()[:900])
    Image.new("RGB", (300, 300), "white").save("blank.png")
    photo(size=(40, 40)).save("tiny.png")
    see_through = photo()
    see_through.putalpha(200)
    see_through.save("glass.png")
    photo().save("moving.webp", save_all=True, append_images=[photo("coffee")])
    causes = {
        "moving.webp": "animation is not written as jpeg",
        "cut.png": "damaged",
        "gone.png": "No such file",
        "blank.png": "blank",
        "tiny.png": "too small",
        "first/good.png": "already holds",
        "glass.png": "transparency",
    }
    outcome = cli(*MARK, *causes, "good.png", "--out", "out", "--format", "jpeg", "--json")
    *refused, saved = lines(outcome)
    assert (outcome.code, list(contents("out"))) == (2, [Path("out/good.jpg")])
    assert Verifier(KEY).verify(saved["path"]).payload.hex() == saved["payload"]
    for (name, cause), line, said in zip(
        causes.items(), refused, outcome.err.splitlines(), strict=True
    ):
        assert line == {"path": None, "payload": None, "source": name, "error": said}
        assert name in said
        assert cause in said


def test_a_faint_mark_is_told_on_every_run(cli):
    ImageOps.expand(photo(size=(64, 64)), (0, 0, 600, 600), "white").save("a.png")
    for _ in range(2):
        outcome = cli(*MARK, "a.png", "--out", "out")
        assert outcome.code == 1
        assert "too faint in the pixels" in outcome.out
        assert outcome.err.startswith("out/a.png: Its mark is read, but is under the margin")


def test_credentials_name_a_model_only_if_the_user_does(cli):
    photo().save("a.png")
    run = partial(cli, *MARK, "a.png", "--out", "out", "--ledger", "l.db", *SIGNED, "--json")
    [plain] = lines(run())
    with time_stamp_server(Path("clock")) as clock:
        named = "--made-by", "acme/painter", "--model-version", "2", "--provider", "Acme"
        [told] = lines(run(*named, "--time-stamp-url", clock.url, "--field", "order=9"))
    first, second = read_credentials(plain["path"]), read_credentials(told["path"])
    assert (first.state, first.generated, first.record_id) == ("valid", False, plain["record"])
    assert (second.generated, second.generator, second.model_version) == (True, "acme/painter", "2")
    assert (second.provider, bool(second.time_stamp)) == ("Acme", True)
    with Ledger("l.db") as ledger:
        reading = Verifier(KEY, ledger=ledger).verify(told["path"])
    assert (reading.record.id, reading.record.fields) == (told["record"], {"order": "9"})
    assert (reading.match, reading.conflict) == ("exact", None)


def test_another_strength_or_quality_resumes_only_its_own_copy(cli):
    photo().save("a.jpg")

    def copy(*options):
        [line] = lines(cli(*MARK, "a.jpg", "--out", "out", "--ledger", "l.db", "--json", *options))
        return Path(line["path"]).name, "resumed" in line

    weaker, coarser = ("--strength", 0.5), ("--quality", 80)
    assert [copy(*weaker), copy()] == [("a.jpg", False), ("a-2.jpg", False)]
    [note] = Path("out/.resume").iterdir()
    assert note.read_bytes() == (GOLDEN / "copy-note-1.json").read_bytes()
    assert [copy(*coarser), copy(*weaker)] == [("a-3.jpg", False), ("a.jpg", True)]
    assert Ledger("l.db").count() == 1


def test_a_picture_with_a_retired_keys_mark_is_marked_only_when_asked_again(cli):
    key_number(1, version=2).save("new.key")
    photo().save("a.png")
    cli(*MARK, "a.png", "--out", "old")
    run = partial(cli, "mark", "--key", "new.key", "--key", "a.key", "old", "--out", "new")
    assert f"already holds the mark of key {KEY.id}" in run().err
    assert run("--again").code < 2
    assert Verifier(key_number(1, version=2)).verify("new/a.png").marked


def test_a_deleted_copy_is_made_again_under_its_own_record(cli):
    photo().save("a.png")
    run = partial(cli, *MARK, "a.png", "--out", "out", "--ledger", "l.db", "--json")
    first = lines(run())
    Path("out/a.png").unlink()
    assert lines(run()) == first
    assert list(contents("out")) == [Path("out/a.png")]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["in", "--out", "in"], "another folder"),
        (["empty", "--out", "o"], "no images"),
        (["in", "--out", "o", "--format", "gif"], "avif or tiff"),
        (["in", "--out", "o", "--metadata", "some"], "rights, all or none"),
        (["in", "--out", "o", "--strength", "nan"], "0.25 to 4"),
        (["in", "--out", "o", "--format", "png", "--quality", "9"], "no quality"),
        (["in", "--out", "o", "--device", "tpu"], "no device"),
        (["--out", "o"], "nothing to mark"),
        (["in", "--out", "o", "--field", "a=b"], "ledger"),
        (["in", "--out", "o", "--payload", "ff" * 40], "too long"),
        (["in", "--out", "o", "--provider", "Acme"], "--certificate"),
        (["in", "--out", "o", "--model-version", "2"], "--made-by"),
        (["in", "--out", "a.key"], "a.key"),
    ],
)
def test_what_is_wrong_for_every_picture_is_one_sentence(cli, arguments, cause):
    Path("in").mkdir()
    Path("empty").mkdir()
    for name in "ab":
        photo().save(f"in/{name}.png")
    assert cause in cli(*MARK, *arguments).refusal()
