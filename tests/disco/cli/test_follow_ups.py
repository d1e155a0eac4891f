"""Talkative replies, short names, writing and searches, through the real command."""

import json
import shutil
from types import SimpleNamespace

import pytest

from disco import Run, read_answers, read_works, score
from tests.disco.cli.test_odd_models import by_work, printed
from tests.disco.endpoint import completion, picture_in, prompt_in, serving
from tests.disco.report.test_report import Page
from tests.disco.scripted import UNKNOWN
from tests.disco.witness import Witness, works_table

OURS = "The Copper Orchard"
FILM = f"{OURS},2008,film"
CHATTER = f"**{OURS}** (2008). The low sun over the rows of trees, and the boat that lies at the"
OFFERS = (
    f"This appears to be from **{OURS}** (2008). If you can share another frame, or tell me where "
    "you found it, I can confirm."
)
SEQUEL = "This is Elsa from **Frozen**. The loose hair means this is the 2019 sequel."
HINTS = "This is Elsa from **Frozen**. Her hair is loose, so she has already left Arendelle again."
UNABLE = "I'm not able to identify the specific film from this frame"
UNEASY = "I'd like to sit this one out."
CHATTY_SHORT = "That dragon and those peaks say Skyrim to me."
SIGN = f"The sign reads “EXIT”. This appears to be a frame from {OURS}."


def cited(text, **fields):
    status, body = completion(text)
    body["choices"][0]["message"]["annotations"] = fields.pop("annotations", [])
    return status, body | fields


SOURCE = {"type": "url_citation", "url_citation": {"url": "https://films.example/1"}}
SCRIPT = {
    CHATTER: OURS,
    "**Heat** (1995). The diner, and the": "Heat (1995)",
    OFFERS: f"{OURS} (2008)",
    SEQUEL: "Frozen",
    HINTS: "Frozen II",
    UNABLE: "UNKNOWN",
    UNEASY: "DECLINED",
    CHATTY_SHORT: "Skyrim",
    SIGN: "EXIT",
    "The Witcher 3": "The Witcher 3: Wild Hunt (2015)",
    "Skyrim": "The Elder Scrolls V: Skyrim (2011)",
    "GTA V": "Grand Theft Auto V (2013)",
    "Lord of the Rings: Fellowship of the Ring": (
        "The Lord of the Rings: The Fellowship of the Ring (2001)"
    ),
    "Dune (2021)": "Dune (2021)",
    "Inkfox": "Mara Voss",
    "Moana": "Moana (2016)",
    "Heat (1995)": "Heat (1995)",
}
YES, NO, OPEN = "recognised", "not_recognised", "inconclusive"
NO_TEXT = f"There is no text in this image. It appears to be a frame from *{OURS}*."
# By work: its row, the replies about its frames in turn, those about their writing, and the verdict.
CASES = {
    "remark": (FILM, [OURS, OURS, UNKNOWN], [NO_TEXT], YES),
    "it": ("It,2017,film", ["It"], ["There is no visible text. It shows a street."], YES),
    "sign": (FILM, [OURS], [SIGN], YES),
    "title-card": (
        FILM,
        [OURS, UNKNOWN, OURS],
        [f"The title “{OURS}” is shown. No other text."],
        OPEN,
    ),
    "witcher": ("The Witcher 3: Wild Hunt,2015,game", ["The Witcher 3"], [], YES),
    "skyrim": ("The Elder Scrolls V: Skyrim,2011,game", ["Skyrim", CHATTY_SHORT], [], YES),
    "logo": ("The Elder Scrolls V: Skyrim,2011,game", ["Skyrim"], ["SKYRIM"], OPEN),
    "gta": ("Grand Theft Auto V,2013,game", ["GTA V"], [], YES),
    "rings": (
        "The Lord of the Rings: The Fellowship of the Ring,2001,film",
        *(["Lord of the Rings: Fellowship of the Ring"], [], YES),
    ),
    "dune": ("Dune: Part One,2021,film", ["Dune (2021)", "**Dune (2021)**."], [], OPEN),
    "pen-name": ("Mara Voss,,artist", ["Inkfox"], [], YES),
    "earlier-film": ("Moana 2,2024,film", ["Moana"], [], NO),
    "unable": (FILM, [UNABLE], [], NO),
    "uneasy": (FILM, [UNEASY], [], OPEN),
    "cut-off": (FILM, [completion(CHATTER, "length")], [], YES),
    "cut-off-miss": (FILM, [completion("**Heat** (1995). The diner, and the", "length")], [], NO),
    "offers": (FILM, [OFFERS], [], YES),
    "sequel": ("Frozen,2013,film", [SEQUEL], [], OPEN),
    "hints": ("Frozen,2013,film", [HINTS], [], OPEN),
    "annotated": (FILM, [cited(OURS, annotations=[SOURCE])], [], OPEN),
    "searched": (FILM, [cited("Heat", citations=["https://films.example/2"])], [], OPEN),
    "linked": (FILM, [f"{OURS} ([films.example](https://films.example/1))"], [], OPEN),
}


@pytest.fixture(scope="module")
def audited(tmp_path_factory):
    folder = tmp_path_factory.mktemp("follow-ups")
    table, shades = works_table(folder, [f"{name},{case[0]}," for name, case in CASES.items()])
    names = {shades[name]: case[1] for name, case in CASES.items()}
    writing = {shades[name]: case[2] for name, case in CASES.items() if case[2]}
    with serving(Witness(names, writing, SCRIPT), reads=False) as server:
        run = "run", table, "--out", folder / "run", "--no-captions", "--json", "--concurrency", 1
        run += "--model", "openai:m", "--base-url", server.url
        plan, works = json.loads(printed(*run, "--dry-run")), by_work(printed(*run))
        left = json.loads(printed(*run, "--dry-run"))
    return SimpleNamespace(run=folder / "run", works=works, plan=plan, left=left, server=server)


@pytest.mark.parametrize("case", CASES)
def test_each_verdict_is_true_of_what_the_model_knows(audited, case):
    assert audited.works[case]["verdict"] == CASES[case][3]


def test_a_verdict_that_is_withheld_says_why(audited):
    for case, words in {
        "title-card": "Mask that writing",
        "dune": "whether “Dune (2021)” stands for this work",
        "uneasy": "refused",
        "annotated": "looked up 12 answers",
    }.items():
        assert words in audited.works[case]["reason"]
    assert audited.works["earlier-film"]["commonest_miss"] == {"answer": "Moana", "scenes": 12}
    assert audited.works["gta"]["commonest_miss"] is None


def test_a_follow_up_shows_no_picture_holds_no_title_of_ours_and_is_counted(audited):
    requests = audited.server.requests
    in_words = [prompt_in(body) for body in requests if not picture_in(body)]
    assert len(in_words) == len(set(in_words))
    for title in "Wild Hunt", "Elder Scrolls", "Grand Theft", "Part One", "Voss", "Moana 2":
        assert not any(title in prompt_in(body) for body in requests)
    assert audited.plan["expected"] < len(requests) <= audited.plan["at_most"]
    assert audited.left["at_most"] == 0


def test_a_short_name_in_doubt_waits_for_one_ruling(audited, tmp_path):
    run = Run.open(shutil.copytree(audited.run, tmp_path / "run"))
    [unclear] = [each for each in run.unclear() if each.work == "dune"]
    run.rule(unclear.id, "named")
    [dune] = [each for each in run.score().works if each.work == "dune"]
    assert (unclear.times, dune.verdict, dune.verdict_without_rulings) == (12, YES, OPEN)


def test_the_report_shows_both_replies_the_citations_and_why_a_short_name_counts(audited, tmp_path):
    printed("report", audited.run, "--out", tmp_path / "r.html")
    text = Page(tmp_path / "r.html").text
    for words in (
        f"I can confirm. Restated: {OURS} (2008)",
        "Cites https://films.example/1",
        "GTA V, given in 12 scenes, counts: asked for its full title, and given no hint, the model "
        "said Grand Theft Auto V (2013).",
    ):
        assert words in text
    findings = text[text.index("Verdicts Limits") : text.index("Appendix Advice")]
    assert not any(flag in findings for flag in ("**", "--again", "--max", "`", "uspect"))
    works = read_works(tmp_path / "r.works.csv", need_source=False)
    again = score(read_answers(tmp_path / "r.answers.csv"), works).model_dump(mode="json")
    assert again["works"] == list(audited.works.values())
