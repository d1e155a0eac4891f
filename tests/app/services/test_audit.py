"""Drafts and saved audits, through the Audit tab's actions, against a model server on loopback."""

import errno
import io
import re
import shutil
import threading
import time
from html import unescape
from types import SimpleNamespace

import pytest

from disco import Audit, Probes, Run
from disco.models import Reply
from disco.models.hosted import HostedModel
from gaussmarker import UserError
from gaussmarker_app.services.audit.asking import LastAttempt
from gaussmarker_app.services.audit.drafts import Entry, draft_jobs
from gaussmarker_app.services.audit.models import OfferedModels
from gaussmarker_app.services.audit.plans import cost_limit
from gaussmarker_app.services.audit.saved import Audits
from gaussmarker_app.services.jobs import Upload
from gaussmarker_app.services.visits import Visits
from gaussmarker_app.services.workers import Workers
from gaussmarker_app.tabs.audit.prepare import Drafted
from gaussmarker_app.tabs.audit.results import Audited
from gaussmarker_app.tabs.panel import Call, View
from tests.app.servers import PATIENCE, ended
from tests.app.vlms import MODELS_FILE, UNKNOWN, hanging, served_models
from tests.disco.scripted import PROBES, ScriptedModel, audited, picture_work
from tests.support import GOLDEN

CHOICES = {"models": ["priced"], "captions": False, "consent": False, "scenes": 10, "shots": 1}
CHOICES |= {"max_cost": "", "max_tokens": "128", "cutoff": ""}


class Tab:
    """The Audit tab of an app that has just been started, as one visitor uses it."""

    def __init__(self, folder, url, models_file=MODELS_FILE):
        (folder / "models.toml").write_text(models_file.format(url=url))
        offered = OfferedModels([], folder / "models.toml", url)
        self.audits, self.sampling = Audits(folder / "audits", offered, Workers(1)), Workers(1)
        self.jobs = draft_jobs(self.audits.folder, self.sampling)
        space = SimpleNamespace(settings=SimpleNamespace(public=False))
        self.panels = Drafted(space, self.audits, self.jobs), Audited(space, self.audits, self.jobs)
        self.visit, self.values = Visits(folder / "visits").seen("0" * 32), dict(CHOICES)

    def press(self, action, key="", uploads=(), **values):
        [panel] = [each for each in self.panels if action in each.actions]
        call = Call(self.visit, self.values | values, key=key, uploads=uploads)
        return panel.actions[action](call)

    def upload(self, paths):
        self.press("upload", uploads=[Upload(x.name, io.BytesIO(x.read_bytes())) for x in paths])

    def add(self, paths, **said):
        self.upload(paths)
        job = ended(self.jobs, self.visit)[-1]
        self.values |= {f"{job.id}.{x}": y for x, y in ({"title": "Night Ward"} | said).items()}
        return Entry.of(job, self.values)

    def shown_works(self):
        return " ".join(job.id for job in ended(self.jobs, self.visit))

    def start(self, **choices):
        return self.press("start", self.shown_works(), **choices)["address"]["audit"]

    def ended(self, name):
        deadline = time.monotonic() + PATIENCE
        while name in self.audits.live():
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return self.audits.open(name)

    def text(self, audit=""):
        """Of an audit's results, or else of Prepare."""
        html = self.panels[bool(audit)].draw(View(self.visit, self.values, audit))
        return " ".join(unescape(re.sub("<[^>]*>", " ", html)).split())


@pytest.fixture
def server():
    with served_models() as server:
        yield server


@pytest.fixture
def tab(server, tmp_path):
    return Tab(tmp_path, server.url)


@pytest.fixture
def stills(tmp_path):
    return sorted(picture_work(tmp_path, "Any", shade=UNKNOWN).source.glob("*.png"))


def test_a_limit_on_the_cost_holds_over_a_restart_and_what_it_left_unasked_is_named(
    tab, server, stills, tmp_path
):
    tab.add(stills)
    name = tab.start(max_cost="0.005")
    assert not tab.ended(name).is_finished
    paid = len(server.requests)
    tab = Tab(tmp_path, server.url)
    assert f"{12 - paid} frames got no answer: not asked yet" in tab.text(name)
    with pytest.raises(UserError, match="raise the limit"):
        tab.press("resume", name)
    assert len(server.requests) == paid < 12
    tab.press("resume", name, **{f"{name}/asking/max_cost": "$1"})
    saved = tab.ended(name)
    assert (saved.is_finished, len(server.requests)) == (True, 12)
    assert saved.spent.dollars == pytest.approx(0.01 * (12 + len(server.cards)))


def test_a_model_that_is_renamed_before_a_resume_is_still_one_model(tab, server, stills, tmp_path):
    tab.add(stills)
    tab.ended(name := tab.start(max_cost="0.005"))
    tab = Tab(tmp_path, server.url, MODELS_FILE.replace("models.priced", "models.Renamed"))
    tab.press("resume", name, **{f"{name}/asking/max_cost": ""})
    assert (list(tab.ended(name).run.models), len(server.requests)) == (["Renamed"], 12)


def test_an_audit_is_not_resumed_with_a_namesake_at_another_address(tab, server, stills, tmp_path):
    tab.add(stills)
    tab.ended(name := tab.start(max_cost="0"))
    with served_models() as other:
        tab = Tab(tmp_path, other.url)
        tab.audits.resume(name, "", True)
        [share] = tab.ended(name).shares
        assert f"another base_url than the one that was asked ({server.url})" in share.obstacle
        assert other.requests == server.requests == []


def test_a_second_start_pays_for_nothing_and_a_waiting_audit_stops_at_once(tab, server, stills):
    tab.add(stills)
    shown = tab.shown_works()
    with hanging(server):
        first = tab.start()
        assert "no longer here" in tab.press("start", shown)["note"]
        tab.add(stills[:3], title="Other")
        second = tab.start()
        tab.press("stop", second)
        assert list(tab.audits.live()) == [first]
    assert tab.ended(first).is_finished
    assert not tab.audits.open(second).is_finished
    assert len(server.requests) == 12


def test_a_new_round_is_begun_once_however_often_its_button_is_pressed(tab, server, stills):
    tab.add(stills)
    [share] = tab.ended(name := tab.start()).next_round()
    assert share.estimate.replies >= 12  # Its cost is forecast from the first round's.
    for _ in range(2):
        tab.press("ask_again", f"1 {name}")
        saved = tab.ended(name)
    assert (saved.round, saved.is_finished, len(server.requests)) == (2, True, 24)
    assert "In round 1, it was not recognised, with 0 of 12 scenes named." in tab.text(name)


def test_start_leaves_out_no_work_that_is_unread_unseen_or_unreadable(tab, stills, tmp_path):
    tab.add(stills)
    shown, gate = tab.shown_works(), threading.Event()
    tab.sampling.submit(tmp_path, lambda _: gate.wait(PATIENCE))
    tab.upload(stills[:1])
    assert f"waits for {stills[0].name}" in tab.press("start", shown)["note"]
    gate.set()
    ended(tab.jobs, tab.visit)
    assert f"waits for {stills[0].name}" in tab.press("start", shown)["note"]
    tab.press("remove", tab.shown_works().split()[1])
    tab.upload([tmp_path / "models.toml"])
    with pytest.raises(UserError, match=r"No frames were taken from models\.toml"):
        tab.start()
    assert tab.audits.names() == []


def test_a_remake_is_another_work_and_works_are_used_again_with_all_their_dates(tab, stills):
    tab.add(stills[:2], title="Dune", release_date="1984-12-14")
    tab.add(stills[2:4], title="Dune", year="2020", release_date="2021-10-22", aliases="Düne; II")
    first = tab.ended(name := tab.start(cutoff="2019-06-30", max_cost="0")).run
    assert [work.id for work in first.works] == ["dune-1984", "dune-2020"]
    for _ in range(2):
        tab.press("use_again", name)
    again = tab.ended(tab.start(max_cost="0", **tab.visit.values("drafted"))).run
    assert (again.works, again.frames, again.cutoff) == (first.works, first.frames, first.cutoff)


def test_the_plan_says_when_a_models_file_overrules_the_longest_answer(server, stills, tmp_path):
    tab = Tab(tmp_path, server.url, MODELS_FILE.replace("price =", "max_tokens = 900\nprice ="))
    tab.add(stills)
    assert "priced may answer in up to 900 tokens: its models file says so" in tab.text()


def test_a_negative_says_what_was_not_answered_and_why(tab, tmp_path):
    class Unwilling(ScriptedModel):
        def ask(self, question):
            reply = super().ask(question)
            if question.prompt == PROBES.name_from_image and len(self.asked) <= len(unwilling):
                return unwilling[len(self.asked) - 1]
            return reply

    unwilling = [Reply("", "refused", "against our policy"), Reply("", "filtered", "violence")]
    work, model = picture_work(tmp_path, "Night Ward", shade=60, scenes=20), Unwilling({})
    probes = Probes(captions=False)
    Audit([work], model, tab.audits.folder / "any", probes=probes).run(concurrency=1)
    text = tab.text("any")
    assert "did not recognise it It named 0 of 20 scenes" in text
    assert "1 frame got a refusal: against our policy" in text
    assert "1 frame got no answer: filtered by the provider: violence" in text


def test_rulings_from_two_browsers_both_stand_cell_by_cell(tab, tmp_path):
    hedges = {60: "Heat, or perhaps Night Ward", 120: "Ronin, or perhaps The Salt Road"}
    works = [
        picture_work(tmp_path, title, shade=shade, scenes=2)
        for title, shade in (("Night Ward", 60), ("The Salt Road", 120))
    ]
    folder = tab.audits.folder / "any"
    one, other = (each.id for each in audited(works, ScriptedModel(hedges), folder).unclear())
    tab.press("rule", "any", **{f"any/ruling/{one}": "named"})
    tab.press("rule", "any", **{f"any/ruling/{other}": "miss", f"any/note/{one}": "It ends so."})
    ruled = [(each.ruling, each.note) for each in Run.open(folder).unclear()]
    assert ruled == [("named", "It ends so."), ("miss", "")]


@pytest.mark.parametrize(
    ("error", "cause"),
    [(KeyError("x"), "unexpected KeyError"), (OSError(errno.ENOSPC, "No space"), "No space")],
)
def test_any_error_ends_the_asking_with_its_cause_and_the_audit_resumes(
    tab, server, stills, tmp_path, monkeypatch, error, cause
):
    def fail(*_):
        raise error

    tab.add(stills)
    with monkeypatch.context() as patch:
        patch.setattr(HostedModel, "ask", fail)
        tab.ended(name := tab.start())
    [failure] = Tab(tmp_path, server.url).audits.last_attempt(name).failures
    assert cause in failure
    tab.press("resume", name)
    assert tab.ended(name).is_finished
    assert not tab.audits.last_attempt(name).failures


def test_every_upload_is_either_shown_or_named_as_left_out(tab, stills, tmp_path):
    paths = [shutil.copy(each, tmp_path / f"scene1_{n}.png") for n, each in enumerate(stills[:7])]
    paths += [shutil.copy(stills[0], tmp_path / "scene2_0.png"), tmp_path / "notes.txt"]
    paths[-1].write_text("Not a picture.")
    taken = tab.add(paths).taken
    assert len(taken.frames) == 5
    assert sorted([*taken.stills, *taken.left_out]) == sorted(each.name for each in paths)


def test_an_artists_pictures_are_scenes_of_their_own_whatever_their_names(tab, stills, tmp_path):
    paths = [shutil.copy(each, tmp_path / f"scene1_{n}.png") for n, each in enumerate(stills)]
    entry = tab.add(paths, kind="artist")
    assert (entry.work(1).kind, len({frame.scene for frame in entry.ticked})) == ("artist", 12)


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ({"title": " "}, "no title"),
        ({"year": "19"}, "not a year"),
        ({"release_date": "03/04/2019"}, "day"),
    ],
)
def test_a_badly_described_work_is_refused_and_kept(tab, stills, said, cause):
    tab.add(stills[:1], **said)
    with pytest.raises(UserError, match=f"Work 1.*{cause}"):
        tab.start()
    assert (len(tab.jobs.listed(tab.visit)), tab.audits.names()) == (1, [])


@pytest.mark.parametrize("typed", ["1,000", "-1", "nan", "five", "1.2.3"])
def test_a_limit_that_is_no_plain_amount_is_refused(typed):
    with pytest.raises(UserError, match="no amount of dollars"):
        cost_limit(typed)


def test_an_audits_name_is_never_taken_as_a_path(tmp_path):
    shutil.copytree(GOLDEN / "run-1", tmp_path / "outside")
    (tmp_path / "audits").mkdir()
    with pytest.raises(UserError, match="No such audit"):
        Audits(tmp_path / "audits", OfferedModels([], None, None), Workers(1)).open("../outside")


def test_version_1_of_the_last_attempt_is_read():
    attempt = LastAttempt.load(GOLDEN / "app-audit-1")
    assert (attempt.max_cost, attempt.failures) == (0.25, ["The server refused the key."])
