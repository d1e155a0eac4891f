"""A run's two files, written and read back, saved again by an editor, and damaged."""

import json
import shutil
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import given, settings, strategies as st

from disco import Probes, Run, Work
from disco.models import Question, Reply
from disco.probes.answers import UNASKED
from disco.runs.log import QueryLog
from disco.runs.manifest import RunManifest, Settings, StagedFrame
from gaussmarker import UserError
from tests.damage import damaged
from tests.support import GOLDEN

MODEL = {"name": "m"}
ASKED = [Question(f"Which film, {number}?", Path(f"{number}.jpg"), 8) for number in range(3)]
REPLIES = [Reply("Up"), Reply("", "failed", "time-out"), Reply("Heat", log_probs=(-0.5,))]
MANIFEST = (GOLDEN / "run-1" / "run.json").read_bytes()

# A server's JSON can hold half of a surrogate pair.
texts = st.text(st.characters(codec="utf-8") | st.sampled_from("\n\r\u2028\ud83d"))
figures = st.lists(st.floats(allow_nan=False), max_size=3).map(tuple)
questions = st.builds(
    Question,
    prompt=texts,
    image=st.sampled_from([None, Path("a.jpg")]),
    max_tokens=st.integers(1, 9999),
    more_images=st.sampled_from([(), (Path("b.jpg"),)]),
    logits=st.booleans(),
    options=st.lists(texts, max_size=2).map(tuple),
)
outcomes = st.sampled_from(["answered", "cut_off", "filtered", "failed"])
replies = st.builds(Reply, texts, outcomes, texts, figures, figures, figures)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    log = QueryLog(folder := tmp_path_factory.mktemp("whole"))
    for question, reply in zip(ASKED, REPLIES, strict=True):
        log.append(log.of(MODEL), question, reply)
    return (folder / "queries.jsonl").read_bytes()


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


def opened(folder, data):
    (folder / "queries.jsonl").write_bytes(data)
    return QueryLog(folder)


def found(log):
    return [log.of(MODEL).find(question) for question in ASKED]


@settings(max_examples=60)
@given(
    st.dictionaries(texts, texts, max_size=2), st.lists(st.tuples(questions, replies), max_size=4)
)
def test_a_log_gives_back_the_last_reply_to_each_question(scratch, model, entries):
    log = opened(scratch, b"")
    for question, reply in entries:
        log.append(log.of(model), question, reply)
    again = QueryLog(scratch)
    for question, reply in dict(entries).items():  # Another's reply may serve in a failure's place.
        assert again.of(model).find(question) == reply or reply.outcome == "failed"


def test_a_log_cut_anywhere_keeps_its_whole_records_and_takes_the_rest(scratch, whole):
    ends = [place for place, byte in enumerate(whole) if byte == ord("\n")]
    for length in range(len(whole)):
        kept = sum(end <= length for end in ends)
        log = opened(scratch, whole[:length])
        assert found(log) == REPLIES[:kept] + [UNASKED] * (3 - kept)
        if any(abs(end - length) < 2 for end in ends):
            for question, reply in zip(ASKED[kept:], REPLIES[kept:], strict=True):
                log.append(log.of(MODEL), question, reply)
            assert found(QueryLog(scratch)) == REPLIES


def test_a_log_that_an_editor_saved_again_loses_nothing(scratch, whole):
    saved = b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n").strip()
    assert found(opened(scratch, saved)) == REPLIES


def test_a_link_that_leads_nowhere_is_not_taken_for_an_empty_log(tmp_path):
    (tmp_path / "queries.jsonl").symlink_to("unmounted")
    with pytest.raises(FileNotFoundError, match=r"queries\.jsonl"):
        QueryLog(tmp_path)


def test_a_log_with_no_line_feeds_is_not_taken_for_one_torn_line(scratch, whole):
    with pytest.raises(UserError, match="Line 1"):
        opened(scratch, whole.replace(b"\n", b"\r"))


@settings(max_examples=150)
@given(st.data())
def test_damage_before_the_last_line_is_refused_or_loses_no_question(scratch, whole, data):
    first, rest = whole.split(b"\n", 1)
    line = data.draw(damaged(first).filter(bytes.strip))
    with suppress(UserError):
        replies = found(opened(scratch, line + b"\n" + rest))
        assert replies[0] is not UNASKED
        assert replies[1:] == REPLIES[1:]


def test_a_failure_never_turns_into_an_answer_through_a_damaged_name(scratch, whole):
    with pytest.raises(UserError, match="Line 2"):
        opened(scratch, whole.replace(b'"outcome": "failed"', b'"outcomf": "failed"'))


@st.composite
def manifests(draw):
    work = Work(
        title=draw(st.text(min_size=1).filter(str.strip)),
        aliases=draw(st.lists(st.text(), max_size=2)),
        release_date=draw(st.none() | st.dates()),
        source="films/a b.mp4",
    )
    frame = st.builds(
        StagedFrame,
        work=st.just(work.id),
        sha256=st.binary(min_size=32, max_size=32).map(bytes.hex),
        timestamp=st.none() | st.floats(0, 1e6),
        caption=st.none() | st.text(),
    )
    probes = st.builds(Probes, early_stop=st.booleans(), wordings=st.tuples(st.text()))
    return RunManifest(
        works=[work],
        frames=draw(st.lists(frame, min_size=1, max_size=3)),
        models={draw(st.text()): Settings(identity=MODEL, probes=draw(probes))},
        cutoff=draw(st.none() | st.dates()),
    )


@given(manifests())
def test_a_manifest_survives_its_file(scratch, manifest):
    manifest.save(scratch)
    assert RunManifest.load(scratch) == manifest


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return shutil.copytree(GOLDEN / "run-1", tmp_path_factory.mktemp("golden") / "run")


@settings(max_examples=100)
@given(damaged(MANIFEST))
def test_a_damaged_manifest_is_refused_or_gives_a_row_for_every_frame(run, data):
    (run / "run.json").write_bytes(data)
    with suppress(UserError):
        assert (Run.open(run).answers()["input"] == "image").sum() == MANIFEST.count(b"sha256")


@pytest.mark.parametrize("change", [{"frames": []}, {"models": {}}, {"cutofg": "2024-01-01"}])
def test_a_manifest_with_a_part_emptied_or_misnamed_is_refused(run, change):
    (run / "run.json").write_text(json.dumps(json.loads(MANIFEST) | change))
    with pytest.raises(UserError, match="damaged"):
        Run.open(run)


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("run.json", json.dumps({"version": 4}), "newer release"),
        ("run.json", "[1", "damaged"),
        ("run.json", json.dumps({"version": 1, "works": 3}), "damaged"),
        ("queries.jsonl", "\nnonsense\n", "Line 2"),
    ],
)
def test_a_damaged_or_newer_run_is_refused_with_the_cause(tmp_path, name, content, cause):
    shutil.copytree(GOLDEN / "run-1", tmp_path / "run")
    (tmp_path / "run" / name).write_text(content)
    with pytest.raises(UserError, match=cause):
        Run.open(tmp_path / "run")
