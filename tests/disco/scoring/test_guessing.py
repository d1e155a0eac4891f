"""The blind baseline tries an answer against few works, and must miss none that it names."""

import pandas as pd

from disco.scoring import score
from disco.scoring.guessing import Catalogue, blind_guesses
from disco.works import Work
from tests.disco.recorded import recorded
from tests.disco.works.test_titles import OTHER_WORKS, SENTENCES, SPELLINGS, cases

ODD = [
    (Work(title="$"), "$"),
    (Work(title="The"), "The"),
    (Work(title="Part One"), "Partone"),
    (Work(title="Aladdin (2019)"), "Aladdin"),
    (Work(title="Spirited Away", aliases=["千と千尋の神隠し"]), "千と千尋の神隠し"),
]


def test_a_catalogue_finds_the_works_that_trying_every_one_does():
    pairs = [
        *ODD,
        *(case.values for text in (SPELLINGS, SENTENCES, OTHER_WORKS) for case in cases(text)),
    ]
    works = list({work.id: work for work, _ in pairs}.values())
    catalogue = Catalogue(works)
    for own, answer in pairs:
        assert catalogue.named_by(answer) == {work.id for work in works if work.is_named_by(answer)}
        # Alone, a work is filed under another of its words.
        assert bool(Catalogue([own]).named_by(answer)) == own.is_named_by(answer)


def test_scoring_a_catalogue_does_not_try_every_answer_against_every_work(monkeypatch):
    works, tried, is_named_by = (
        [Work(title=f"The Film {n}") for n in range(100)],
        [],
        Work.is_named_by,
    )
    monkeypatch.setattr(Work, "is_named_by", lambda *pair: tried.append(pair) or is_named_by(*pair))
    answers = pd.concat(recorded(work, ["+"]) for work in works)
    answers.loc[answers["work"] == works[1].id, "answer"] = works[0].title
    blind = [each.blind_accuracy for each in score(answers, works).works]
    assert blind == [1 / 99] + [0] * 99
    assert len(tried) < 3 * len(works)


def test_a_title_given_for_another_work_counts_whatever_its_full_name_was_said_to_be():
    works = [Work(title="Night Harbour"), Work(title="Salt Road")]
    row = {"model": "m", "frame_type": "main", "answer": "Night Harbour", "guess": ""}
    other = {"work": works[1].id, "guess": "Night Harbour", "full_name": "UNKNOWN"}
    images = pd.DataFrame([row | {"work": works[0].id, "full_name": ""}, row | other])
    assert list(blind_guesses(images, works)["named"]) == [1, 0]
