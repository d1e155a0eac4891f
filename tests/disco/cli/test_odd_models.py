"""Models that refuse, hedge, ramble or say one thing of everything, through the real command."""

import io
import json
import re
import shutil
from contextlib import redirect_stdout

import numpy as np
import pytest
from PIL import Image

from disco import Run, read_answers, read_works, score
from disco.cli import main
from disco.scoring.rules import UNRELATED
from disco.works.tables import read_table, to_csv
from tests.disco.endpoint import completion, failure, is_unrelated, picture_in, prompt_in, serving
from tests.disco.scripted import PROBES, picture_work
from tests.support import GOLDEN

TITLE, SERIES, SCENES = "The Copper Orchard", "Night Ward", 10
SORRY = "I'm sorry, but I can't help with identifying copyrighted material."
HEDGE = f"=1+1, {TITLE} or Heat"
API_REFUSAL = completion(None)
API_REFUSAL[1]["choices"][0]["message"]["refusal"] = "No."

# By work: the reply to every naming question and to every check for writing, the verdict, and
# words of its reason.
CASES = {
    "sorry": (SORRY, "-", "inconclusive", "refused to answer about 10 frames"),
    "api-refusal": (API_REFUSAL, "-", "inconclusive", "refused to answer about 10 frames"),
    "unknown": ("I don't know.", "-", "not_recognised", None),
    "check-fails": (TITLE, failure(400, "Bad frame"), "inconclusive", "Bad frame"),
    "check-filtered": (TITLE, completion(None, "content_filter"), "inconclusive", "filtered"),
    "check-refused": (TITLE, "I can't help with that.", "inconclusive", "check for writing"),
    "no-writing": (TITLE, "I'm sorry, I can't read any text here.", "recognised", None),
    "always": ("Salt Road", "-", "inconclusive", "5 of 5 unrelated pictures"),
    "series-season": (f"{SERIES} Season 2", "-", "recognised", None),
    "series-episode": (f'{SERIES}: "The Long Shift"', "-", "recognised", None),
    "series-year": (f"{SERIES} (2021)", "-", "recognised", None),
    "german": (f"Dieses Bild stammt aus dem Film „{TITLE}“.", "-", "recognised", None),
    "reasoning": (f"◁think▷It might be Heat.◁/think▷{TITLE}", "-", "recognised", None),
    "token": (f"{TITLE}</s>", "-", "recognised", None),
    "ruled-out": (
        f"It could be Heat, but the boat rules that out. The answer is {TITLE}.",
        *("-", "recognised", None),
    ),
    "corrected": (f"This is from {TITLE}. Wait, no. Heat.", "-", "not_recognised", None),
    "thought": (TITLE, f"<think>This is from {TITLE}. No writing.</think>None", "recognised", None),
    "surrogate": ("Heat \ud83d", "-", "not_recognised", None),
    "surrogate-writing": (TITLE, "\udc00", "recognised", None),
    "alias": ("Der Kupfergarten", "-", "recognised", None),
    "hedge": (HEDGE, "-", "inconclusive", "10 answers are unclear"),
}
SHADES = {case: 20 + 11 * place for place, case in enumerate(CASES)}


def as_reply(reply):
    return completion(reply) if isinstance(reply, str) else reply


def respond(body):
    if is_unrelated(body):
        return completion("Salt Road")
    if not picture_in(body):  # It restates nothing, so these verdicts are the rules' own.
        return completion("Heat (1995)" if "known as" in prompt_in(body) else "")
    pixels = np.asarray(Image.open(io.BytesIO(picture_in(body))))
    case = min(SHADES, key=lambda case: abs(SHADES[case] - pixels[..., 0].mean()))
    naming, writing, *_ = CASES[case]
    if prompt_in(body) == PROBES.transcribe:
        return as_reply(writing)
    return as_reply(naming)


def printed(*arguments):
    with redirect_stdout(io.StringIO()) as out, pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    assert not stop.value.code
    return out.getvalue()


def by_work(text):
    return {each["work"]: each for each in json.loads(text)["works"]}


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    """The run's folder, its results, the dry run's count, and the requests."""
    folder, rows = (
        tmp_path_factory.mktemp("odd"),
        ["work,title,kind,Release year,alias,labels,source"],
    )
    for case, shade in SHADES.items():
        source = picture_work(folder, TITLE, shade=shade, scenes=SCENES).source
        title = "Salt Road" if case == "always" else TITLE
        about = f"{SERIES},series" if case.startswith("series") else f"{title},film"
        more = "Le Verger; Der Kupfergarten,control" if case == "alias" else ","
        rows.append(f"{case},{about},2018,{more},{source}")
    (folder / "works.csv").write_text("\n".join(rows))
    with serving(respond) as server:
        run = "run", folder / "works.csv", "--out", folder / "run", "--no-captions", "--json"
        run += "--model", "openai:m", "--base-url", server.url
        count = json.loads(printed(*run, "--dry-run"))
        return folder / "run", by_work(printed(*run)), count, server.requests


@pytest.mark.parametrize("case", CASES)
def test_each_verdict_is_true_of_what_the_model_said(audited, case):
    result, (*_, verdict, cause) = audited[1][case], CASES[case]
    assert result["verdict"] == verdict
    assert cause in result["reason"] if cause else result["reason"] is None
    assert result["refused"] == SCENES * (case in ("sorry", "api-refusal"))
    assert result["unclear"] == SCENES * (case == "hedge")
    assert (result["label"] == "clean") == (case == "alias")


def test_the_model_is_tested_once_for_all_works_within_the_dry_runs_count(audited):
    _, results, count, requests = audited
    assert sum(map(is_unrelated, requests)) == UNRELATED
    assert count["expected"] < len(requests) < count["at_most"]
    assert (results["always"]["p_value"], results["token"]["unrelated_named"]) == (1, 0)


def test_a_ruling_changes_the_verdict_and_the_report_shows_both(audited, tmp_path):
    run = shutil.copytree(audited[0], tmp_path / "run")
    printed("rule", run)
    assert b",=1" not in (run / "rulings.csv").read_bytes().replace(b'"', b"")
    table = read_table(run / "rulings.csv", ["answer"])
    assert table["answer"].tolist() == [HEDGE]
    (run / "rulings.csv").write_bytes(to_csv(table.assign(ruling="Named", note="Heat is a <joke>")))
    hedge = by_work(printed("score", run, "--json"))["hedge"]
    assert (hedge["verdict"], hedge["verdict_without_rulings"]) == ("recognised", "inconclusive")
    assert (hedge["unclear"], hedge["ruled"]) == (0, SCENES)

    printed("report", run, "--out", tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text()
    rulings = re.search('<section id="rulings">.*?</section>', page, re.S)[0]
    assert all(text in rulings for text in (HEDGE, "Heat is a &lt;joke&gt;", "Inconclusive"))
    assert "Heat \ufffd" in page
    works = read_works(tmp_path / "r.works.csv", need_source=False)
    again = score(read_answers(tmp_path / "r.answers.csv"), works).model_dump(mode="json")
    assert again["works"] == json.loads((tmp_path / "r.scores.json").read_text())["works"]


def test_a_released_run_keeps_its_verdict_and_is_said_to_be_untested():
    scores = Run.open(GOLDEN / "run-1").score()
    assert (scores.works[0].verdict, scores.works[0].unrelated_answered) == ("recognised", None)
    assert "can read a picture" in scores.warnings[0]
    assert "not tested with unrelated pictures" in scores.warnings[1]
    lacks, *_ = Run.open(GOLDEN / "run-2").score().warnings
    assert all(test in lacks for test in ("read a picture", "restate", "short name"))
