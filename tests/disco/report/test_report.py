import base64
import csv
import io
import json
import shutil
from datetime import date
from html.parser import HTMLParser

import pandas as pd
import pytest
from PIL import Image

from disco import Audit, Run
from disco.models import Reply
from disco.report import Report, formats, gallery, write_report
from disco.scoring import score
from disco.scoring.answers import read_answers
from disco.works import read_works
from gaussmarker.errors import UserError
from tests.disco.scripted import ScriptedModel, picture_work, scripted_run
from tests.support import GOLDEN

MARKUP = '=1+1 <script>alert(1)</script> "$\\frac$" {{ 7 * 7 }} 千尋'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join("".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.pieces.append(data)

    def values(self, attribute):
        return [each[attribute] for _, each in self.tags if attribute in each]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return scripted_run(tmp_path_factory.mktemp("audit"), unknown=f"@{MARKUP} II", guess=MARKUP)


@pytest.fixture(scope="module")
def written(run):
    return write_report(run, run.folder / "run.html", cutoff=date(2026, 1, 1))


def lone_run(folder, **script):
    work = picture_work(folder, "Harbour Lights", shade=60)
    return Audit([work], ScriptedModel({60: work.title}, **script), folder / "run").run()


def test_the_page_opens_with_verdicts_and_warnings_and_states_its_limits(written):
    text = Page(written[0]).text
    phrases = [
        "scripted recognises 1 of 1 audited work. There is no verdict on 1 control.",
        "That the model was trained on the work.",
        "released before the cutoff of 2026-01-01",
        "Named in 12 of 12 scenes",
        "Appendix Advice for the operator",
        "Blind, main",
        "binomial test",
        "✓ Harbour Lights",
    ]
    places = [text.index(phrase) for phrase in phrases]
    assert places == sorted(places)


def test_the_page_holds_every_frame_and_needs_no_other_file(written):
    html = Page(written[0])
    assert all(source.startswith("data:") for source in html.values("src"))
    assert {link.removeprefix("#") for link in html.values("href")} <= set(html.values("id"))
    frames = [each.partition(",")[2] for each in html.values("src") if "image/webp" in each]
    assert len(set(frames)) == 24
    assert Image.open(io.BytesIO(base64.b64decode(frames[0]))).size == (96, 72)


def test_answers_and_titles_stay_text_in_the_page_and_the_tables(written):
    html = Page(written[0])
    assert "script" not in {tag for tag, _ in html.tags}
    assert f"From caption: Unclear: {MARKUP}" in html.text
    assert f"@{MARKUP} II" in html.text
    for path in written[2:]:
        rows = csv.reader(io.StringIO(path.read_text(encoding="utf-8-sig")))
        assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]


def test_the_tables_beside_the_page_score_to_its_json_again(written):
    _, scores, _, answers, works = written
    saved = json.loads(scores.read_text())
    again = score(
        read_answers(answers), read_works(works, need_source=False), cutoff=date(2026, 1, 1)
    )
    assert again.model_dump(mode="json").items() <= saved.items()
    assert saved["settings"]["scripted"]["identity"]["provider"] == "script"


def test_a_version_1_reports_tables_are_written_alike_and_still_score_to_its_verdicts(tmp_path):
    golden = GOLDEN / "report-1"
    for old in golden.iterdir():  # Only a report's own files may be replaced.
        shutil.copy(old, tmp_path)
    _, scores, *tables = write_report(Run.open(GOLDEN / "run-1-probes"), tmp_path / "report.html")
    for table in tables:
        old = pd.read_csv(golden / table.name)  # New columns come after the old.
        pd.testing.assert_frame_equal(pd.read_csv(table).iloc[:, : old.shape[1]], old)
    old, new = (json.loads(path.read_text()) for path in (golden / scores.name, scores))
    assert list(new) == [*old, "digest"]
    for name in "groups", "baselines", "works", "methods", "gains":
        assert list(new[name][0])[: len(old[name][0])] == list(old[name][0])
    works = read_works(golden / "report.works.csv", need_source=False)
    again = score(read_answers(golden / "report.answers.csv"), works).works
    assert [each.verdict for each in again] == [each["verdict"] for each in old["works"]]
    assert [each.p_value for each in again] == pytest.approx([x["p_value"] for x in old["works"]])


def test_a_page_on_its_own_names_no_file_beside_it(run, written):
    assert b"run.answers.csv" in written[0].read_bytes()
    assert b".csv" not in Report(run).page()


def test_no_file_tells_where_the_works_are_kept(run, written):
    for path in written:
        assert run.folder.parent.name.encode() not in path.read_bytes()


def test_a_report_replaces_an_earlier_one_with_the_same_bytes(run, written):
    before = [path.read_bytes() for path in written]
    again = write_report(run.open(run.folder), written[0], cutoff=date(2026, 1, 1))
    assert [path.read_bytes() for path in again] == before


@pytest.mark.parametrize(("mine", "out"), [("my.works.csv", "my.html"), ("run.json", "run.json")])
def test_a_users_file_is_never_overwritten(run, tmp_path, mine, out):
    (tmp_path / mine).write_text("work,title")
    with pytest.raises(UserError, match=mine):
        write_report(run, tmp_path / out)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["work,title"]


@pytest.mark.parametrize(
    ("writing", "phrase"),
    [("HARBOUR LIGHTS", "Set aside"), (Reply("", "failed", "timed out"), "Missing")],
)
def test_a_frame_that_gave_no_evidence_says_so_and_is_not_ticked(tmp_path, writing, phrase):
    text = Page(write_report(lone_run(tmp_path, writing=writing), tmp_path / "r.html")[0]).text
    assert "cannot tell whether scripted recognises this work" in text
    assert text.count(f"{phrase}: ") == 12
    assert "✓" not in text


def test_a_frame_keeps_its_timestamp_and_answer_when_its_file_is_lost(tmp_path):
    run = Run.open(lone_run(tmp_path).folder)
    frames = run.records[0].manifest.frames
    frames[0] = frames[0].model_copy(update={"timestamp": 3599.97, "video": "/cuts/e1.mp4"})
    run.answers()["image"][0].unlink()
    text = Page(write_report(run, tmp_path / "r.html")[0]).text
    assert "scripted recognises Harbour Lights." in text
    assert "scene 1 e1.mp4 Named Frame file unreadable 1:00:00.0 ✓ Harbour Lights" in text


def test_rounding_never_turns_some_into_none_or_all():
    shares = [0, 0.0004, 0.012, 0.2, 0.996, 0.9996, 1, None]
    expected = ["0%", "<0.1%", "1.2%", "20%", "99.6%", ">99.9%", "100%", "–"]
    assert [formats.percent(share) for share in shares] == expected


def test_a_hundred_works_get_smaller_thumbnails_than_one():
    assert gallery.thumbnail_width(14_000) < gallery.thumbnail_width(150) / 2
