import subprocess
import sys
from datetime import date

import pytest
from hypothesis import given, strategies as st

from disco.works import Work, read_works
from gaussmarker.errors import MarkWarning, UserError


@pytest.fixture
def read(tmp_path):
    (tmp_path / "films").mkdir()
    (tmp_path / "films" / "a.mp4").touch()

    def read(text, **options):
        (tmp_path / "works.csv").write_text(text, encoding="utf-8")
        return read_works(tmp_path / "works.csv", **options)

    return read


def test_a_table_gives_works_with_sources_beside_it(read, tmp_path):
    first, second = read(
        "Title;Source;Work;Year;Release date;Aliases;Label\n"
        "1917;films\\a.mp4;;2019.0;25 Dec 2019;Nineteen Seventeen | MCMXVII;\n"
        "Брат;films;b;;;;Clean\n"
    )
    assert first == Work(
        title="1917",
        year=2019,
        id="1917-2019",
        aliases=["Nineteen Seventeen", "MCMXVII"],
        release_date=date(2019, 12, 25),
        source=tmp_path / "films" / "a.mp4",
    )
    assert second == Work(title="Брат", id="b", label="clean", source=tmp_path / "films")


def test_scoring_needs_no_sources(read):
    assert read("title\nUp\n", need_source=False) == [Work(title="Up")]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("Us,b.mp4,,,", "the source 'b.mp4' does not exist; give"),
        ("Us,,,,", "the source is empty; give"),
        (",films,,,", "the title is empty; fill"),
        ("UP!,films,,,", "the id 'up' is also that of row 2; remove"),
        ("Us,films,19,,", "'19' is not a year; write"),
        ("Us,films,,,member", "'member' is not a label; write"),
        ("Us,films,,03/04/2019,", "'03/04/2019' could be more than one day; write"),
        ("Us,films,,March 2019,", "'March 2019' could be more than one day; write"),
        ("Us,films,,2019,", "'2019' could be more than one day; write"),
        ("Us,films,,22/03/19,", "'22/03/19' could be more than one day; write"),
        ("Us,films,,2019-02-30,", "'2019-02-30' is not a date; write"),
    ],
)
def test_a_bad_cell_is_refused_with_its_row_its_value_and_the_fix(read, row, message):
    with pytest.raises(UserError, match=f"row 4: .*{message}"):
        read(f"title,source,year,release_date,label\nUp,films,,,\n\n{row}\n")


def test_a_table_with_no_rows_is_refused(read):
    with pytest.raises(UserError, match="lists no works"):
        read("title,source\n")


@given(
    st.dates(date(1900, 1, 1), date(2099, 1, 1)),
    st.sampled_from(["%Y-%m-%d", "%Y/%m/%d %H:%M", "%d.%m.%Y", "%m/%d/%Y", "%B %d, %Y"]),
)
def test_a_date_is_read_rightly_or_refused_as_ambiguous(tmp_path_factory, day, form):
    path = tmp_path_factory.getbasetemp() / "dated.csv"
    path.write_text(f"title;release_date\nUp;{day:{form}}\n")
    if form.startswith(("%d", "%m")) and day.month != day.day <= 12:
        with pytest.raises(UserError, match="more than one day"):
            read_works(path, need_source=False)
    else:
        assert read_works(path, need_source=False)[0].release_date == day


@given(st.text(min_size=1).filter(str.strip), st.none() | st.integers(1900, 2050))
def test_any_work_survives_json_and_has_an_id_that_can_name_a_file(title, year):
    work = Work(title=title, year=year, release_date=date(2020, 1, 2), source="a/b.mp4")
    assert {Work.model_validate_json(work.model_dump_json())} == {work}
    assert 0 < len(work.id.encode()) < 200
    assert not set(work.id) & set('/\\.:*?"<>| \0')


def test_ids_keep_scripts_and_remakes_apart():
    works = [Work(title="英雄"), Work(title="दिल"), Work(title="Dune", year=1984)]
    assert [work.id for work in works] == ["英雄", "दिल", "dune-1984"]


def test_matching_a_title_does_not_load_pandas():
    code = "import sys, disco.works; sys.exit('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_accents_and_spaces_are_read_one_way(read):
    [work] = read(
        "title,work,aliases\nAme\u0301lie,l'e\u0301te\u0301\xa01,E\u0301\n", need_source=False
    )
    assert work == Work(title="Am\xe9lie", id="l'\xe9t\xe9 1", aliases=["\xc9"])


def test_a_source_is_found_however_the_disk_spells_its_accents_and_case(read, tmp_path):
    stored = tmp_path / "Ame\u0301lie" / "bobine\n\xe9.MP4"
    stored.parent.mkdir()
    stored.touch()
    [work] = read('title,source\nUp,"am\xe9lie/bobine\ne\u0301.mp4"\n')
    assert work.source.samefile(stored)


def test_a_source_that_two_files_could_be_is_not_guessed(read, tmp_path):
    (tmp_path / "films" / "A.mp4").touch()
    if len(list((tmp_path / "films").iterdir())) == 1:
        pytest.skip("this disk does not tell upper case from lower")
    with pytest.raises(UserError, match="does not exist"):
        read("title,source\nUp,films/a.MP4\n")


def test_a_source_whose_name_is_not_unicode_can_be_recorded():
    work = Work(title="Up", source="caf\udce9.mp4")
    assert Work.model_validate_json(work.model_dump_json()).source.name == "caf\ufffd.mp4"


def test_other_headings_for_our_columns_are_read_and_semicolons_part_aliases(read):
    up, gate = read(
        "Title,alias,Labels,Release year\nUp,Oben; Là-haut;Op,clean,2009\nSteins;Gate,Steins;Gate 0,,\n",
        need_source=False,
    )
    assert up == Work(title="Up", aliases=["Oben", "Là-haut", "Op"], label="clean", year=2009)
    assert gate.aliases == ["Steins;Gate 0"]


@pytest.mark.parametrize("heading", ["lable", "yaer", "Relase date", "aliasses", "knid"])
def test_a_likely_misspelt_heading_is_refused(read, heading):
    with pytest.raises(UserError, match=f"'{heading}', which looks like"):
        read(f"title,{heading}\nUp,x\n", need_source=False)


def test_further_columns_are_named_in_a_note_and_kept_with_each_work(read):
    with pytest.warns(MarkWarning, match="'Owner', 'Registration no.'"):
        up, us = read("title,Owner,Registration no.\nUp,Acme,PA 1\nUs,,\n", need_source=False)
    assert up.details == {"Owner": "Acme", "Registration no.": "PA 1"}
    assert Work.model_validate_json(up.model_dump_json()) == up
    assert "kind" not in us.model_dump()


def test_a_column_of_dates_shows_whether_its_days_or_its_months_come_first(read):
    def days(*cells):
        rows = "".join(f"Film {number},{cell}\n" for number, cell in enumerate(cells))
        return [
            each.release_date for each in read(f"title,release_date\n{rows}", need_source=False)
        ]

    assert days("04.03.2019", "21.11.2025") == [date(2019, 3, 4), date(2025, 11, 21)]
    assert days("04/03/2019", "11/21/2025")[0] == date(2019, 4, 3)
    for others in ["21/11/2025", "11/21/2025"], ["21.11.2025"]:
        with pytest.raises(UserError, match="more than one day"):
            days("04/03/2019", *others)


def test_a_kind_is_read_and_an_unknown_one_refused(read):
    works = read("title,kind\nA,\nB,Series\nC,Video game\nD,artist\n", need_source=False)
    assert [work.kind for work in works] == ["film", "series", "game", "artist"]
    assert Work.model_validate_json(works[3].model_dump_json()).kind == "artist"
    with pytest.raises(UserError, match="row 2: 'song' is not a kind"):
        read("title,kind\nA,song\n", need_source=False)
