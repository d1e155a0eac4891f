"""A folder of two models' runs, scored, checked and written up."""

import json
import shutil
import sys
from dataclasses import replace

import pypdfium2
import pytest
from PIL import Image

from disco import Run, Runs, check_run, write_report
from disco.cli import main
from disco.models.interface import Served
from disco.report import Report, pdf
from disco.runs.manifest import RunManifest
from gaussmarker import ImageError, MarkWarning, UserError
from gaussmarker._common.images import encode_image, read_image
from tests.disco.scripted import ScriptedModel, audited, picture_work

TITLE = "Harbour Lights"


@pytest.fixture
def pango():
    try:
        pdf.check_available()
    except UserError as error:
        pytest.skip(str(error))


class Lucky(ScriptedModel):
    """Names the first `count` frames that it is shown."""

    def __init__(self, name, count):
        super().__init__({60: TITLE}, name=name)
        self.count, self.concurrent = count, False

    def title_of(self, image):
        title = super().title_of(image)
        self.count -= title is not None
        return title if self.count >= 0 else None

    def ask(self, question):
        return replace(super().ask(question), served=Served(f"{self.name}-0613"))


@pytest.fixture(scope="module")
def parent(tmp_path_factory):
    """Six scenes of ten give p = 0.006, which passes alone and not as the better of two."""
    folder = tmp_path_factory.mktemp("counsel")
    work = picture_work(folder, TITLE, shade=60, scenes=10, details={"Owner": "<b>Quay</b> Ltd"})
    for name, count in ("keen", 6), ("dull", 0):
        audited([work], Lucky(name, count), folder / "runs" / name)
    return folder / "runs"


def pages(path):
    return [
        " ".join(x.get_textpage().get_text_range().split()) for x in pypdfium2.PdfDocument(path)
    ]


@pytest.mark.usefixtures("pango")
def test_the_first_page_has_all_that_counsel_needs_and_no_statistics(
    parent, tmp_path, command, monkeypatch
):
    monkeypatch.setattr("disco.report.page.MOST_PRINTED", 10)
    out = tmp_path / "r.pdf"
    written = command(main, "report", parent, "--out", out, "--matter", "Quay", "--author", "Legal")
    assert (written.code, written.err) == (0, "")
    first, *rest = pages(out)
    for text in (
        "Matter Quay",
        "Author Legal",
        "Dates Asked 20",
        "served as keen-0613",
        check_run(parent).digest,
        "Not recognised 0 of 10",
        "Recognised 6 of 10",
        "Over all models: not recognised",
        "That the model was trained on the work.",
        "Owner <b>Quay</b> Ltd",
    ):
        assert text in first
    assert "p-value" not in first
    assert "p-value" in " ".join(rest)


@pytest.mark.usefixtures("pango")
def test_each_model_has_its_exhibits_whole_and_stills_share_their_pages(tmp_path, monkeypatch):
    work = picture_work(tmp_path, TITLE, shade=60, scenes=40)
    long = f"Going by the lamps, the boats, the nets and the wet stones of the quay, it is **{TITLE}**."
    for name, reply in ("terse", TITLE), ("wordy", long):
        model = ScriptedModel({60: reply}, name=name)
        run = audited([work], model, tmp_path / "run")
    assert len(pages(Report(run).pdf())) < 10
    monkeypatch.setattr("disco.report.page.MOST_PRINTED", 10)
    text = " ".join(pages(Report(run).pdf()))
    exhibits = text[text.index("The works") : text.index("The record")]
    assert exhibits.count(TITLE) == 1 + 2 * 5
    assert "*" not in exhibits


def test_a_folder_of_runs_is_scored_and_checked_as_one(parent, tmp_path, command):
    works = json.loads(command(main, "score", parent, "--json").out)["works"]
    assert [(each["model"], each["verdict"], each["verdict_over_models"]) for each in works] == [
        ("dull", "not_recognised", "not_recognised"),
        ("keen", "recognised", "not_recognised"),
    ]
    digest, copy = check_run(parent).digest, shutil.copytree(parent, tmp_path / "copy")
    assert command(main, "check", copy, "--digest", digest).code == 0
    shutil.rmtree(copy / "dull")
    assert command(main, "check", copy, "--digest", digest).code == 1


def test_runs_of_one_name_stay_apart_and_runs_of_other_works_are_refused(parent, tmp_path):
    for name in "a", "b":
        shutil.copytree(parent / "keen", tmp_path / name)
    assert list(Runs.open(tmp_path).models) == ["keen, in a", "keen, in b"]
    stored = RunManifest.load(tmp_path / "b")
    stored.works[0] = stored.works[0].model_copy(update={"aliases": ["Heat"]})
    stored.save(tmp_path / "b")
    with pytest.raises(UserError, match="same works table"):
        Runs.open(tmp_path)


def test_a_report_of_an_altered_run_says_so_before_its_verdicts(parent, tmp_path):
    run = Run.open(shutil.copytree(parent / "dull", tmp_path / "run"))
    run.answers()["image"][0].write_bytes(b"")
    page = Report(run).page().decode()
    assert page.index("The record has been altered") < page.index("<h2>Verdicts")


@pytest.mark.usefixtures("pango")
def test_a_pdf_reads_no_file_and_says_which_characters_it_cannot_show(tmp_path):
    (tmp_path / "s.css").write_text("p::after { content: 'leaked' }")
    with pytest.warns(MarkWarning, match="No installed font"):
        data = pdf.render(
            f'<link rel=stylesheet href="{(tmp_path / "s.css").as_uri()}"><p>a \U0010fffd'
        )
    assert "leaked" not in pages(data)[0]


@pytest.mark.usefixtures("pango")
def test_a_cut_off_picture_is_still_refused_after_a_pdf():
    pdf.render("<p>a")
    whole = encode_image(Image.effect_noise((64, 64), 50))
    with pytest.raises(ImageError, match="damaged"):
        read_image(whole[: len(whole) // 2])


def test_a_pdf_without_its_extra_is_refused_before_any_file_is_written(
    parent, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "weasyprint", None)
    with pytest.raises(UserError, match="pdf"):
        write_report(Runs.open(parent), tmp_path / "r.pdf")
    assert not list(tmp_path.iterdir())
