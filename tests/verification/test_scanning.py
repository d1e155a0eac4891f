import json
import os
import shutil
import subprocess
import tracemalloc
from functools import partial
from io import BytesIO
from itertools import count, islice
from pathlib import Path

import pytest
from hypothesis import given, strategies as st
from PIL import Image

from gaussmarker import FileResult, Scan, UserError, find_images, run_scan
from gaussmarker._common import discovery
from gaussmarker._common.discovery import MAX_PATH_BYTES, listed_files
from gaussmarker.cli import main, verdicts
from gaussmarker.verification.scanning.journal import Journal
from tests.support import DDPM, GOLDEN, key_number, program

USING = "--key", "a.key", "--model", DDPM


@pytest.fixture
def verify(command, made, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    key_number(0).save("a.key")
    Path("pics/sub").mkdir(parents=True)
    made.images[0].save("pics/a é.png")
    made.images[1].save("pics/sub/two\nlines.png")
    Image.new("RGB", (32, 32), "teal").save("pics/plain.png")
    Path("pics/text.png").write_text("no picture")
    return partial(command, main, "verify", *USING)


def paths(text):
    return [json.loads(line)["path"] for line in text.splitlines()]


def test_the_summary_gives_the_false_alarms_to_expect_among_the_files_read(verify):
    shown = verify("pics", "--fpr", 0.02).out
    assert "2 marked, 1 not found, 1 unread." in shown
    assert "among 3 read, at 0.02 each: at most 0.06 on average" in shown
    assert "up to 0.01/3" in shown


def test_a_run_cut_off_at_any_byte_resumes_to_the_same_file(verify):
    whole = verify("pics", "--out", "r.jsonl", "--json")
    written = Path("r.jsonl").read_bytes()
    ends = [at + 1 for at, byte in enumerate(written) if byte == ord("\n")]
    for done, cut in (0, 0), (0, ends[0] + 9), (2, ends[2]), (2, ends[3] - 1), (4, ends[4]):
        Path("r.jsonl").write_bytes(written[:cut])
        resumed = verify("pics", "--out", "r.jsonl", "--json")
        assert paths(resumed.out) == paths(whole.out)[done:]
        assert paths(Path("r.jsonl").read_text().partition("\n")[2]) == paths(whole.out)
        assert (resumed.code, resumed.err.splitlines()[0]) == (2, whole.err.splitlines()[0])


def test_only_new_and_changed_files_are_done_again_and_errors_only_on_request(verify, made):
    again = partial(verify, "pics", "pics", "--out", "r.jsonl", "--json")
    assert len(paths(again().out)) == 4
    made.images[2].save("pics/0 new.png")
    made.images[2].save("pics/plain.png")
    later = again()
    assert paths(later.out) == ["pics/0 new.png", "pics/plain.png"]
    assert "4 marked, 0 not found, 1 unread." in later.err
    assert paths(again("--retry-errors").out) == ["pics/text.png"]


def test_a_resumed_scan_says_that_a_file_was_deleted_whether_it_is_named_or_not(verify):
    assert "deleted" not in verify("pics", "--out", "r.jsonl").err
    os.remove("pics/a é.png")
    os.remove("pics/text.png")
    for named in "pics", "pics/a é.png":
        assert "deleted or moved: 1, such as pics/a é.png" in verify(named, "--out", "r.jsonl").err


def test_results_of_version_1_are_resumed(verify):
    shutil.copy(GOLDEN / "scan-1.jsonl", "r.jsonl")
    gone = "old/marked.png", "old/plain.png", "old/text.png"
    resumed = verify(*gone, "pics/plain.png", "--restorer", "none", "--out", "r.jsonl", "--json")
    assert paths(resumed.out) == ["pics/plain.png"]
    assert "1 marked, 2 not found, 1 unread." in resumed.err


@pytest.mark.parametrize(
    ("edit", "more", "cause"),
    [
        (bytes, ["--fpr", 0.001], "differ in their fpr"),
        (bytes, ["--key", "b.key"], "differ in their keys"),
        (bytes, ["--report", "a.html"], "in one run"),
        (lambda data: data.replace(b'"version": 2', b'"version": 3'), [], "newer release"),
        (lambda data: data.replace(b'"status"', b"?", 1), [], "Line 2"),
        (lambda data: data.partition(b"\n")[2], [], "holds no scan's results"),
        (lambda _: b"my thesis", [], "holds no scan's results"),
    ],
)
def test_results_that_cannot_be_resumed_are_left_as_they_are(verify, edit, more, cause):
    key_number(1).save("b.key")
    verify("pics/text.png", "--out", "r.jsonl")
    Path("r.jsonl").write_bytes(before := edit(Path("r.jsonl").read_bytes()))
    assert cause in verify("pics", "--out", "r.jsonl", *more).refusal()
    assert Path("r.jsonl").read_bytes() == before


def test_two_scans_do_not_share_a_results_file(verify):
    with Journal.open(Path("r.jsonl"), {}):
        assert "Another scan" in verify("pics", "--out", "r.jsonl").refusal()


def test_a_list_is_read_from_a_pipe_as_find_writes_it(verify):
    found = list(find_images(["pics"]))
    piped = subprocess.run(
        [program("gaussmarker"), "verify", *USING, "--files-from", "-", "--null", "--json"],
        input="\0".join(found) + "\0",
        capture_output=True,
        text=True,
    )
    assert piped.stdout == verify("pics", "--json").out


def test_a_list_may_be_saved_by_a_windows_editor(verify):
    Path("list.txt").write_bytes("pics/a é.png\r\n\r\npics/plain.png".encode("utf-8-sig"))
    listed = verify("--files-from", "list.txt", "--json")
    assert paths(listed.out) == ["pics/a é.png", "pics/plain.png"]
    Path("list.txt").write_bytes("pics/plain.png\r\n".encode("utf-16"))
    assert "save it as UTF-8" in verify("--files-from", "list.txt").refusal()


@given(st.lists(st.binary(min_size=1).filter(lambda name: b"\0" not in name)))
def test_any_names_pass_through_a_list_of_zero_ended_paths(names):
    listing = BytesIO(b"\0".join(names * 700))
    assert list(map(os.fsencode, listed_files(listing, null=True))) == names * 700


def test_a_list_without_line_ends_is_refused_before_it_is_all_read():
    listing = BytesIO(b"a" * 100 * MAX_PATH_BYTES)
    with pytest.raises(UserError, match="65,536 bytes"):
        list(listed_files(listing))
    assert listing.tell() <= 2 * MAX_PATH_BYTES


def test_loops_are_not_followed_and_what_is_passed_over_is_counted(verify):
    os.symlink("..", "pics/sub/up")
    os.symlink("self.png", "pics/self.png")
    os.mkfifo("pics/sub/pipe.png")
    os.mkdir("pics/@eaDir")
    for name in ".DS_Store", "._a é.png", "notes.txt", "@eaDir/preview.jpg":
        Path("pics", name).write_text("no picture")
    outcome = verify("pics", "--json")
    assert "2 marked, 1 not found, 2 unread." in outcome.err
    assert "passed over: 3, such as pics/notes.txt" in outcome.err


def test_unread_files_are_named_on_screen_and_a_pipe_is_not_waited_for(verify):
    os.mkfifo("pipe.png")
    outcome = verify("pipe.png", "--out", "r.jsonl")
    assert outcome.code == 2
    assert "pipe.png: it is a pipe" in outcome.err
    assert "--retry-errors" in outcome.err
    assert "--out" in verify("pics", "--retry-errors").refusal()


def test_a_reader_that_stops_early_is_not_told_that_a_mark_is_missing(verify):
    command = program("gaussmarker"), "verify", *USING, "pics/a é.png", "--json"
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_tree_is_walked_in_order_to_any_depth(tmp_path):
    names = ["a b.png", "z.png", "a/z.png", "a/b/c.png", "a b/a.png", "d/" * 1100 + "e.png"]
    subprocess.run(["mkdir", "-p", "a/b", "a b", "d/" * 1100], cwd=tmp_path, check=True)
    for name in names:
        (tmp_path / name).touch()
    found = list(find_images([tmp_path]))
    subprocess.run(["rm", "-r", "d"], cwd=tmp_path, check=True)  # Too deep for pytest to clear.
    assert found == [str(tmp_path / name) for name in names]


def test_results_come_while_the_files_are_still_being_named(verify, capsys):
    class Enough(Exception):
        pass

    def show(result):
        table.add(result)
        if capsys.readouterr().out:
            raise Enough

    table, numbers = verdicts.VerdictTable(), count()
    with pytest.raises(Enough):
        run_scan(Scan(keys=["a.key"], model=DDPM), map(str, numbers), out="r", on_result=show)
    assert len(Path("r").read_text().splitlines()) == 1 + verdicts.PAGE_ROWS
    assert next(numbers) < 200


def test_neither_a_wide_folder_nor_earlier_results_are_held_in_memory(tmp_path):
    with Journal.open(tmp_path / "r", {}) as journal:
        for number in range(5000):
            (path := tmp_path / f"{number:0100}.png").touch()
            journal.append(FileResult(str(path), error="empty"))
    tracemalloc.start(4)
    with Journal.open(tmp_path / "r", {}) as journal:
        found = find_images([tmp_path])
        met = sum(journal.meet(each, retry_errors=False)[0] for each in islice(found, 2500))
        midway = tracemalloc.take_snapshot()
    tracemalloc.stop()
    # Other tests' threads allocate too.
    ours = tracemalloc.Filter(True, str(Path(discovery.__file__).parents[1] / "*"), all_frames=True)
    assert met == 2500
    assert 0 < sum(trace.size for trace in midway.filter_traces([ours]).traces) < 5000 * 10
