from dataclasses import replace

from benchmarks.provider_servers import word_on
from disco import Audit, Run
from disco.models import Reply
from disco.probes.settings import REWORDINGS, Probes
from disco.report.page import Report
from disco.works import KINDS
from tests.disco.scripted import PROBES, ScriptedModel, picture_work

ARTIST = KINDS["artist"].questions


class Critic(ScriptedModel):
    """Names an artist only if asked who made the picture, and sees one signature."""

    signed = None

    def ask(self, question):
        if question.prompt == ARTIST["transcribe"] and not word_on(question.image):
            self.signed = self.signed or question.image
            return Reply("Voss '21" if question.image == self.signed else "-")
        if question.prompt == ARTIST["name_from_image"]:
            self.asked.append(question)
            return Reply("This is by M. Voss." if self.title_of(question.image) else "Monet")
        if question.prompt == ARTIST["describe"]:
            question = replace(question, prompt=PROBES.describe)
        return super().ask(question)


def test_an_artist_and_a_film_are_each_asked_about_in_their_own_words(tmp_path):
    artist = picture_work(tmp_path, "Mara Voss", shade=60, scenes=4, shots=3, kind="artist")
    (artist.source / "frames.csv").unlink()  # The files' names would make four scenes.
    film = picture_work(tmp_path, "Salt Road", shade=180)
    model = Critic({60: "Some Film", 180: "Salt Road"})
    audit = Audit([artist, film], model, tmp_path / "run")
    at_most = audit.count().at_most
    audit.run(concurrency=1)

    run = Run.open(tmp_path / "run")
    assert run.models["scripted"].settings.questions == {"artist": ARTIST}
    by_title = {each.title: each for each in run.score().works}
    voss = by_title["Mara Voss"]
    assert (voss.verdict, voss.named_scenes, voss.set_aside) == ("recognised", 11, 1)
    assert by_title["Salt Road"].verdict == "recognised"
    assert sum(each.prompt == ARTIST["name_from_image"] for each in model.asked) == 12 + 5
    assert len(model.asked) + 12 <= at_most
    assert Audit.resume(run, model).count().at_most == 0
    page = Report(run).page().decode()
    for words in (
        "measured on films alone",
        "style without having seen",
        "a signature or a credit",
    ):
        assert words in page


def test_our_rewordings_ask_for_an_artist_and_a_users_own_stay_as_they_are(tmp_path):
    artist = picture_work(tmp_path, "Mara Voss", shade=60, scenes=1, kind="artist")
    model, probes = Critic({}), Probes(captions=False, wordings=("Whose?", *REWORDINGS))
    Audit([artist], model, tmp_path / "run", probes=probes).run()
    asked = {each.prompt for each in model.asked if each.image}
    assert asked == {ARTIST["name_from_image"], "Whose?", *KINDS["artist"].rewordings}
