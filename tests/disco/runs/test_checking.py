import json
import shutil
from dataclasses import replace

import pytest

from disco import Audit, Run, check_run
from disco.cli import main
from disco.models.interface import Served
from disco.runs.chain import Chain
from disco.runs.manifest import RunManifest
from tests.disco.scripted import ScriptedModel, audited, picture_work
from tests.support import GOLDEN

TITLE = "Harbour Lights"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checked")
    work = picture_work(folder, TITLE, shade=60, scenes=3)
    return audited([work], ScriptedModel({60: TITLE}), folder / "run", sides=(32,)).folder


@pytest.fixture
def run(original, tmp_path):
    return shutil.copytree(original, tmp_path / "run")


def rewrite(path, change):
    path.write_text("".join(change(path.read_text().splitlines(keepends=True))))


def test_any_one_line_altered_dropped_repeated_or_moved_is_found(run):
    log = run / "queries.jsonl"
    lines = log.read_text().splitlines(keepends=True)
    assert not check_run(run).problems
    for at, line in enumerate(lines):
        before, after = lines[:at], lines[at + 1 :]
        unlinked = json.dumps({k: v for k, v in json.loads(line).items() if k != "chain"}) + "\n"
        for changed in (
            [*before, line.replace('"text": "', '"text": "Not '), *after],
            [*before, line.replace('"prompt": "', '"prompt": "Say it. '), *after],
            [*before, unlinked.replace('"text": "', '"text": "Not '), *after],
            [*before, line[:40] + "\n", *after],
            [*before, line, line, *after],
            [*before, *after],
            [*before, *after, line] if after else [line, *before],
            before,
        ):
            log.write_text("".join(changed))
            assert check_run(run).problems


def test_any_frame_altered_or_gone_is_found(run):
    frames = list((run / "shown").iterdir())
    assert len(frames) == check_run(run).frames == 3 + 3 + 5 + 2
    for frame in frames:
        whole = frame.read_bytes()
        frame.write_bytes(whole + b"\0")
        assert check_run(run).problems == [f"The frame shown/{frame.name} was altered."]
        frame.unlink()
        assert check_run(run).problems == [f"The frame shown/{frame.name} is gone."]
        frame.write_bytes(whole)


@pytest.mark.parametrize(
    "change",
    [
        lambda fields: fields["frames"].pop(),
        lambda fields: fields["frames"].reverse(),
        lambda fields: fields["works"][0].update(aliases=["Heat"]),
        lambda fields: fields.update(seals=[]),
        lambda fields: (fields.pop("checksum"), fields.update(version=1)),
        dict.clear,
    ],
)
def test_a_changed_list_of_works_or_frames_is_found(run, change):
    fields = json.loads((run / "run.json").read_text())
    change(fields)
    (run / "run.json").write_text(json.dumps(fields))
    assert "run.json" in check_run(run).problems[0]


def test_an_editors_line_ends_and_a_torn_line_alter_nothing(run):
    before = check_run(run)
    log = run / "queries.jsonl"
    log.write_bytes(b"\xef\xbb\xbf" + log.read_bytes().replace(b"\n", b"\r\n") + b'{"key": "1')
    assert check_run(run) == before


def test_asking_again_does_not_hide_that_answers_were_dropped(run):
    rewrite(run / "queries.jsonl", lambda lines: lines[:1])
    again = Audit.resume(Run.open(run), ScriptedModel({})).run()
    assert check_run(run).problems
    assert "was altered" in again.score().warnings[0]


def test_only_a_digest_given_away_shows_hashes_that_were_rewritten(run, command):
    intact = command(main, "check", run)
    digest = intact.out.split()[-1]
    assert (intact.code, "given to someone else" in intact.err) == (0, True)
    assert command(main, "check", run, "--digest", digest.upper()).code == 0

    def forged(lines):
        chain = Chain()
        for line in lines:
            entry = json.loads(line.replace(TITLE, "Heat"))
            del entry["chain"]
            chain.add(entry := entry | {"chain": chain.link(entry)})
            yield json.dumps(entry) + "\n"

    rewrite(run / "queries.jsonl", forged)
    assert command(main, "check", run).code == 1
    RunManifest.load(run).model_copy(update={"seals": []}).save(run)
    assert command(main, "check", run).code == 0
    assert command(main, "check", run, "--digest", digest).code == 1
    assert "64 hex digits" in command(main, "check", run, "--digest", "abc").refusal()


def test_a_released_run_has_a_digest_and_is_chained_once_it_is_resumed(tmp_path):
    run = shutil.copytree(GOLDEN / "run-1", tmp_path / "run")
    old = check_run(run)
    assert (old.problems, old.unchained) == ([], old.replies)
    assert old.digest == check_run(GOLDEN / "run-1").digest
    Audit.resume(Run.open(run), ScriptedModel({})).run()
    assert (check_run(run).problems, check_run(run).unchained) == ([], 0)
    rewrite(run / "queries.jsonl", lambda lines: [lines[0].replace(TITLE, "Heat"), *lines[1:]])
    assert check_run(run).problems


def test_a_version_2_run_keeps_its_digest_its_test_and_its_ruling():
    digest = "5b97c8ea727a4e0c468bea52b7720ab7081f8236f6808a19b2b7b6fda539c087"
    assert not check_run(GOLDEN / "run-2", digest).problems
    [work] = Run.open(GOLDEN / "run-2").score().works
    assert (work.verdict, work.ruled, work.unrelated_answered) == ("recognised", 10, 5)


def test_a_model_that_changes_within_a_run_is_warned_of(tmp_path):
    class Swapped(ScriptedModel):
        def ask(self, question):
            reply, count = super().ask(question), len(self.asked)
            return replace(reply, served=Served("m-b" if count > 2 else "m-a", f"r{count}", "fp"))

    work = picture_work(tmp_path, TITLE, shade=60, scenes=3)
    audit = Audit([work], Swapped({}), tmp_path / "run")
    assert not audit.run(max_queries=2 + 2).score().warnings
    audit.run()
    [warning] = Run.open(tmp_path / "run").score().warnings
    assert "8 from “m-b”, 5 from “m-a”" in warning
