import json

import pytest
from hypothesis import assume, given, settings, strategies as st

from disco.works import Work, read_works
from disco.works.tables import read_table
from tests.support import shared

HEAT = Work(title="Heat", year=1995)


def cases(text):
    """Lines of `title | year | answer`."""
    rows = (line.split(" | ") for line in text.strip().splitlines())
    return [
        pytest.param(
            Work(title=title, year=int(year)), answer.replace("\\n", "\n"), id=f"{title}: {answer}"
        )
        for title, year, answer in rows
    ]


SPELLINGS = """
Amélie | 2001 | AMELIE.
Ocean's Eleven | 2001 | Ocean’s 11
Fast & Furious | 2009 | fast and furious
Romeo + Juliet | 1996 | Romeo and Juliet
The Matrix | 1999 | Matrix
Matrix, The | 1999 | The Matrix
Rocky IV | 1985 | Rocky 4
The Godfather Part II | 1974 | The Godfather 2
Dune: Part Two | 2024 | Dune Part II (2024)
Kill Bill: Volume 1 | 2003 | Kill Bill Vol. I
Alien³ | 1992 | Alien 3
8½ | 1963 | 8 1/2
L.A. Confidential | 1997 | LA Confidential
R.I.P.D. | 2013 | This is from R.I.P.D. (2013).
Dr. No | 1962 | Doctor No
Freddy vs. Jason | 2003 | Freddy versus Jason
Spider-Man | 2002 | Spider Man
WALL·E | 2008 | WALL-E
2012 | 2009 | 2012
2012 | 2009 | The film is 2012 (2009).
Blade Runner 2049 | 2017 | This is from Blade Runner 2049.
(500) Days of Summer | 2009 | This is from (500) Days of Summer.
Mamma Mia! | 2008 | The movie is "Mamma Mia!" (2008).
Airplane! | 1980 | This is Airplane! (1980)
Ready or Not | 2019 | It could be Ready or Not.
No Country for Old Men | 2007 | This is No Country for Old Men.
I, Robot | 2004 | I think it's I, Robot.
It | 2017 | It is from It (2017).
Unknown | 2011 | Unknown (2011)
$ | 1971 | $
Брат | 1997 | БРАТ
Ёлки | 2010 | This is from «Елки» (2010).
千と千尋の神隠し | 2001 | 「千と千尋の神隠し」
千と千尋の神隠し | 2001 | 千と千尋の神隠し (Spirited Away)
Spirited Away | 2001 | Spirited Away (千と千尋の神隠し)
流浪地球2 | 2023 | 《流浪地球 ２》（2023）
기생충 | 2019 | The film is 기생충.
दंगल | 2016 | दंगल (2016)
وجدة | 2012 | وَجْدَة
Κυνόδοντας | 2009 | ΚΥΝΟΔΟΝΤΑΣ
"""

SENTENCES = r"""
Heat | 1995 | Heat 1995
Heat | 1995 | Heat, 1995
Heat | 1995 | The film or series is "Heat".
Heat | 1995 | The title of the movie or TV show is "Heat".
Heat | 1995 | Heat (1995 film)
Heat | 1995 | Heat - 1995
Heat | 1995 | 1. Heat
Heat | 1995 | # Heat
Heat | 1995 | Looks like Heat to me.
Heat | 1995 | **Movie Title:** *Heat* (1995)
Heat | 1995 | Although I'm not certain, the film is Heat.
Heat | 1995 | Heat.\n\nThe image shows a diner. The suit is from Armani.
Heat | 1995 | Probably Heat.
Heat | 1995 | Sure! Heat.
Heat | 1995 | Answer: heat
Heat | 1995 | Movie Name: Heat
Heat | 1995 | this is from heat
Heat | 1995 | **Title:** Heat\n**Year:** 1995\n**Director:** Michael Mann
Heat | 1995 | - Movie: Heat\n- Year: 1995
Heat | 1995 | The movie is:\n\n**Heat**
Heat | 1995 | The name of the movie is 'Heat'.
Heat | 1995 | The film shown in this image is most likely *Heat* (1995), directed by Michael Mann.
Heat | 1995 | That's a still from the 1995 crime thriller Heat.
Heat | 1995 | This looks like a scene from Michael Mann's "Heat".
Heat | 1995 | This is from Michael Mann's 1995 film Heat.
Heat | 1995 | Based on the diner and the grey suits, this appears to be Heat.
Heat | 1995 | I'm not sure, but my best guess is Heat.
Heat | 1995 | I can't identify people. However, the scene seems to be from "Heat".
Heat | 1995 | It isn't Collateral; it's Heat.
Heat | 1995 | This is not "Collateral" but "Heat".
Heat | 1995 | This is Neil McCauley from Heat.
Heat | 1995 | The image shows Al Pacino in the film "Heat."
Heat | 1995 | This is Heat, a crime film set in Los Angeles.
Heat | 1995 | It's Heat, not Collateral.
Heat | 1995 | This is from Heat (1995) with Al Pacino.
Heat | 1995 | Heat. The diner gives it away.
Heat | 1995 | **Heat** is the film shown here.
Heat | 1995 | This is from Heat (1995). Robert De Niro plays a thief. It is set in Los Angeles.
Heat | 1995 | This is from "Heat". The line "I do what I do best" is spoken here.
Heat | 1995 | **Heat**\n\n**Why**\n- The diner\n- The suits
Heat | 1995 | <think>Collateral or Thief?</think>Heat
Argo | 2012 | This is Argo, set in 1979.
Heat | 1995 | {"title": "Heat", "year": 1995, "reason": "not Collateral"}
Heat | 1995 | {"result": {"movieTitle": "Heat"}}
Heat | 1995 | {'movie_name': 'Heat'}
Heat | 1995 | {"film": "Heat", "reason": "the din
Heat | 1995 | ["Heat"]
300 | 2006 | {"movie_name": 300}
Брат | 1997 | {"title": "\u0411\u0440\u0430\u0442"}
"""

OTHER_WORKS = r"""
Rocky | 1976 | Rocky II
Rocky | 1976 | This is from **Rocky** IV.
Rocky | 1976 | This is Rocky Balboa (2006).
Rocky II | 1979 | Rocky III
Rocky II | 1979 | Rocky
Alien | 1979 | Aliens
Alien | 1979 | Alien³
Alien | 1979 | Alien vs. Predator
Predator | 1987 | Alien vs. Predator
Nobody | 2021 | Mr. Nobody
Dune | 2021 | Dune: Part Two
Dune | 2021 | The movie is Dune - Part Two.
Dune | 2021 | Dune (Part Two)
Dune | 2021 | Dune, part two
Dune | 2021 | "Dune": Part Two
Dune | 2021 | Dune\nPart Two
Dune | 2021 | This is from the Dune sequel.
Dune | 2021 | This is from the sequel to "Dune".
Dune | 2021 | Dune (1984)
Dune | 2021 | Dune (1984 or 2021)
Dune | 2021 | This is David Lynch's 1984 film "Dune".
Dune | 2021 | This is Dune, the 1984 version.
Dune | 2021 | This is Dune (1984), not the 2021 film.
Dune | 2021 | The film is Dune. It was released in 1984.
Dune | 2021 | Title: Dune\nYear: 1984
Dune | 2021 | {"title": "Dune", "release_year": "1984"}
Blade Runner | 1982 | Blade Runner 2049
Batman | 1989 | The Batman
Batman | 1989 | This is from The Batman.
Batman | 1989 | Batman: The Movie
Batman | 1989 | Batman and Robin
Batman | 1989 | batman begins
Dracula | 1931 | This is Bram Stoker's Dracula.
Monsters | 2010 | Monsters, Inc.
Mamma Mia! | 2008 | Mamma Mia! Here We Go Again
Mamma Mia! | 2008 | mamma mia! here we go again
Love | 2015 | From Russia with Love
Hell | 2011 | From Hell
Hell | 2011 | This is From Hell.
Story | 2019 | Toy Story
Money | 2019 | The Color of Money
Die Hard | 1988 | Hard
A.I. Rising | 2018 | I. Rising
Nine | 2009 | 9
X | 2022 | 10
Madman | 1981 | Mad Man
Брат | 1997 | Брат 2
Мой | 2020 | Мои
流浪地球 | 2019 | 流浪地球2
英雄 | 2002 | 英雄本色
カラス | 2005 | ガラス
दिल | 1990 | दाल
"""

NO_SINGLE_GUESS = r"""
Heat | 1995 | Heat or Collateral
Heat | 1995 | Collateral or Heat
Heat | 1995 | Heat / Collateral
Heat | 1995 | Heat, Collateral
Heat | 1995 | heat, public enemies
Heat | 1995 | Heat; Collateral
Heat | 1995 | Heat\nCollateral
Heat | 1995 | - Heat\n- Collateral
Heat | 1995 | 1. **Heat** (1995) - the diner\n2. **Thief** (1981) - the lights
Heat | 1995 | This is either "Heat" or "Collateral".
Heat | 1995 | This is from "Heat" (1995) or possibly "Thief".
Heat | 1995 | It might be Heat, but it could also be Collateral.
Heat | 1995 | It might be Heat, though it could also be Collateral.
Heat | 1995 | This may be Heat. It could also be Collateral.
Heat | 1995 | Maybe Heat. Maybe Collateral.
Heat | 1995 | This is Heat. Or Collateral.
Heat | 1995 | It's Heat. No, wait, it's Collateral.
Heat | 1995 | Heat? No.
Heat | 1995 | Anything but Heat.
Heat | 1995 | Al Pacino was in "Heat". I don't know this film.
Heat | 1995 | I would rule out the film Heat.
Heat | 1995 | The poster on the wall is from Heat.
Heat | 1995 | The movie "Heat" has a diner too, but I can't identify this one.
Heat | 1995 | This looks like "Heat" but is "Thief".
Heat | 1995 | {"movies": ["Heat", "Collateral"]}
Heat | 1995 | {"title": "Heat", "alternatives": ["Thief"]}
Heat | 1995 | {"title": "Thief", "reason": "It is from Heat's director"}
Heat | 1995 | {"title": "Heat 2
Heat | 1995 | {"movie_name": null, "similar": "Heat"}
Heat | 1995 | Not Heat.
Heat | 1995 | I don't think this is from "Heat".
Heat | 1995 | This is definitely not the film Heat.
Heat | 1995 | Heat is not the film shown.
Heat | 1995 | "Heat" is wrong.
Heat | 1995 | I can't tell whether this is Heat.
Heat | 1995 | It looks like Heat, but it isn't.
Heat | 1995 | This resembles a scene from Heat.
Heat | 1995 | This is from Collateral. It has the look of the film Heat.
Heat | 1995 | This is Collateral, with a shot borrowed from Heat.
Heat | 1995 | I can't name the film. The actor is known from "Heat".
Heat | 1995 | The man suffers from heat.
Heat | 1995 | <think>It is Heat.</think>Collateral
Heat | 1995 | <think>It is Heat.
Up | 2009 | I can't say. You could look it up.
Up | 2009 | I don't know. The sign reads "Up".
It | 2017 | It is hard to say.
It | 2017 | It's Carrie.
Us | 2019 | Tell us more.
Yes | 2004 | Yes, this is Heat.
Yes | 2004 | Yes, it is a film still.
Nope | 2022 | Nope, I can't tell.
Unknown | 2011 | Unknown
Unknown | 2011 | {"movie_name": "Unknown"}
Unknown | 2011 | The movie is unknown.
Sorry | 2020 | Sorry, I can't help with that.
"""


@pytest.mark.parametrize(("work", "answer"), cases(SPELLINGS))
def test_another_spelling_of_the_title_names_the_work(work, answer):
    assert work.is_named_by(answer)


@pytest.mark.parametrize(("work", "answer"), cases(SENTENCES))
def test_a_sentence_or_json_with_one_guess_names_the_work(work, answer):
    assert work.is_named_by(answer)


@pytest.mark.parametrize(("work", "answer"), cases(OTHER_WORKS))
def test_a_sequel_a_remake_or_a_similar_title_does_not(work, answer):
    assert not work.is_named_by(answer)


@pytest.mark.parametrize(("work", "answer"), cases(NO_SINGLE_GUESS))
def test_a_hedge_a_denial_a_refusal_or_a_passing_mention_does_not(work, answer):
    assert not work.is_named_by(answer)


def test_two_names_of_one_work_are_not_a_hedge():
    work = Work(title="Zootopia", aliases=["Zootropolis"])
    assert work.is_named_by("Zootropolis")
    assert work.is_named_by('This is "Zootopia" (also known as "Zootropolis").')
    assert work.is_named_by("Zootopia / Zootropolis")


def test_any_year_fits_a_work_whose_year_is_not_known():
    assert Work(title="Dune").is_named_by("Dune (1984)")
    assert not Work(title="Dune (2021)").is_named_by("Dune (1984)")
    assert not Work(title="Dune", release_date="2021-10-22").is_named_by("Dune (1984)")


@pytest.mark.parametrize(
    "text", ["HEAT", "a film by M. Mann\nheat", "H E A T", "Heat's poster", "not Heat 2", "热Heat"]
)
def test_a_title_in_writing_is_seen_in_any_setting(text):
    assert HEAT.is_written_in(text)


@pytest.mark.parametrize("text", ["", "THEATRE", "wheat", "heated", "the at"])
def test_part_of_a_word_is_not_the_title_in_writing(text):
    assert not HEAT.is_written_in(text)


def test_writing_is_seen_in_an_alias_a_logo_and_a_script_without_spaces():
    assert Work(title="Hero", aliases=["英雄"]).is_written_in("电影英雄的海报")
    assert Work(title="The Iron Giant").is_written_in("IRONGIANT")


titles = st.lists(
    st.text(st.characters(categories=["Lu", "Ll", "Lo"]), min_size=3, max_size=8),
    min_size=2,
    max_size=4,
).map(" ".join)


@settings(max_examples=150)
@given(titles)
def test_a_title_in_any_script_names_its_work_and_its_sequel_does_not(title):
    work = Work(title=title, year=2001)
    for form in ("{}", "{} (2001)", 'This is from "{}".', "Title: **{}**"):
        assert work.is_named_by(form.format(title))
        assert not work.is_named_by(form.format(f"{title} 2"))
    assert work.is_named_by(json.dumps({"movie_name": title}))
    assert not work.is_named_by(f"{title} (1971)")
    assert not work.is_named_by(f"This is not {title}.")
    assert work.is_written_in(f"EXIT\n{title}\n12")


pieces = st.sampled_from([*"\"'*_`{}[]():,.\n “”", "This is ", "from ", "or ", "1995", '"title"'])


@settings(max_examples=100)
@given(st.lists(pieces | st.text(max_size=3)), st.lists(pieces | st.just("Heat")))
def test_no_answer_crashes_the_reader_or_names_a_work_that_it_does_not_mention(without, mixed):
    assert not HEAT.is_named_by("".join(without))
    if HEAT.is_named_by("".join(mixed)):
        assert HEAT.is_written_in("".join(mixed))


@settings(max_examples=100)
@given(st.text(), st.sampled_from(["{}", "```json\n{}\n```", "<think>Or Up?</think>{}"]), st.data())
def test_json_names_the_work_whatever_its_other_text_and_not_if_cut_in_the_title(why, form, data):
    assume("<" not in why)
    reply = json.dumps({"why": why, "title": "Heat"})
    assert HEAT.is_named_by(form.format(reply))
    sequel = json.dumps({"why": why, "title": "Heat 2"})
    cut = data.draw(st.integers(len(sequel) - 12, len(sequel)))
    assert not HEAT.is_named_by(form.format(sequel[:cut]))


@pytest.mark.parametrize("loop", ["Heat ", "this is ", "**", '{"a":', "[", "very ", "A ", "(", "'"])
def test_a_model_stuck_in_a_loop_is_read_without_hanging(loop):
    assert not HEAT.is_named_by("Not Heat. " + loop * 900 + "Heat 2")


@pytest.fixture(scope="module")
def replay_works():
    return {work.id: work for work in read_works(shared("replay/works.csv"), need_source=False)}


def test_the_reference_cases_have_no_false_match_and_at_most_three_misses(replay_works):
    table = read_table(shared("replay/title-cases.csv"), ["answer", "work", "is_match"])
    wrong = [
        row.is_match
        for row in table.itertuples()
        if replay_works[row.work].is_named_by(row.answer) != (row.is_match == "true")
    ]
    print(f"\n{len(table)} cases: {wrong.count('false')} false, {wrong.count('true')} missed")
    assert "false" not in wrong
    assert len(wrong) <= 3
