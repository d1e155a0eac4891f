"""Drafts and saved audits, against a model server on loopback."""

import errno
import shutil
import time

import pytest

from disco.models.hosted import HostedModel
from gaussmarker import UserError
from gaussmarker_app.services.audit.drafts import Description, Draft, Form
from gaussmarker_app.services.audit.jobs import LastAttempt
from gaussmarker_app.services.audit.models import OfferedModels
from gaussmarker_app.services.audit.plans import Choices, cost_limit
from gaussmarker_app.services.audit.saved import Audits
from gaussmarker_app.services.scratch import swept_scratch
from tests.app.servers import PATIENCE
from tests.app.vlms import MODELS_FILE, UNKNOWN, hanging, served_models
from tests.disco.scripted import picture_work
from tests.support import GOLDEN

KEY = "0" * 32


@pytest.fixture
def server():
    with served_models() as server:
        yield server


@pytest.fixture
def scratch():
    with swept_scratch() as scratch:
        yield scratch


@pytest.fixture
def stills(tmp_path):
    return sorted(picture_work(tmp_path, "Any", shade=UNKNOWN).source.glob("*.png"))


def started_app(folder, url):
    (folder / "models.toml").write_text(MODELS_FILE.format(url=url))
    return Audits(folder / "audits", OfferedModels([], folder / "models.toml", url), {})


def drafted(scratch, paths, **said):
    """The draft as a page sends it once it has been told of its latest work."""
    draft = Draft(scratch, Form(draft=KEY))
    draft.add(list(map(str, paths)), 10, 1, lambda *_: None)
    works = {key: Description(**{"title": "Night Ward"} | said) for key, *_ in draft.entries()}
    return Draft(scratch, Form(draft=KEY, works=works))


def priced(max_cost=""):
    return Choices(["priced"], False, False, max_cost, "128", "")


def ended(audits, name):
    deadline = time.monotonic() + PATIENCE
    while name in audits.live() and time.monotonic() < deadline:
        time.sleep(0.02)
    assert name not in audits.live()
    return audits.open(name)


def test_a_limit_on_the_cost_is_kept_with_the_audit_and_holds_over_a_restart(
    server, scratch, stills, tmp_path
):
    audits = started_app(tmp_path, server.url)
    name = audits.start(drafted(scratch, stills), priced("0.005"))
    assert not ended(audits, name).is_finished
    paid = len(server.requests)
    audits = started_app(tmp_path, server.url)
    assert audits.last_attempt(name).max_cost == 0.005
    with pytest.raises(UserError, match="raise the limit"):
        audits.resume(name, "0.005", False)
    assert len(server.requests) == paid < 12
    audits.resume(name, "$1", False)
    saved = ended(audits, name)
    assert saved.is_finished
    assert len(server.requests) == 12
    assert saved.spent.dollars == pytest.approx(0.01 * (12 + len(server.cards)))


def test_an_audit_is_not_resumed_with_a_namesake_at_another_address(
    server, scratch, stills, tmp_path
):
    audits = started_app(tmp_path, server.url)
    name = audits.start(drafted(scratch, stills), priced("0"))
    ended(audits, name)
    with served_models() as other:
        audits = started_app(tmp_path, other.url)
        audits.resume(name, "", True)
        [share] = ended(audits, name).shares
        assert f"another base_url than the one that was asked ({server.url})" in share.obstacle
        assert other.requests == server.requests == []


def test_a_second_start_pays_for_nothing_and_a_waiting_audit_stops_at_once(
    server, scratch, stills, tmp_path
):
    audits, draft = started_app(tmp_path, server.url), drafted(scratch, stills)
    with hanging(server):
        first = audits.start(draft, priced())
        with pytest.raises(UserError, match="they were audited"):
            audits.start(draft, priced())
        second = audits.start(drafted(scratch, stills[:3], title="Other"), priced())
        audits.stop(second)
        assert list(audits.live()) == [first]
    assert ended(audits, first).is_finished
    assert not audits.open(second).is_finished
    assert len(server.requests) == 12


@pytest.mark.parametrize(
    ("error", "cause"),
    [(KeyError("x"), "unexpected KeyError"), (OSError(errno.ENOSPC, "No space"), "No space")],
)
def test_any_error_ends_the_asking_with_its_cause_and_the_audit_resumes(
    server, scratch, stills, tmp_path, monkeypatch, error, cause
):
    def fail(*_):
        raise error

    audits = started_app(tmp_path, server.url)
    with monkeypatch.context() as patch:
        patch.setattr(HostedModel, "ask", fail)
        name = audits.start(drafted(scratch, stills), priced())
        ended(audits, name)
    [failure] = started_app(tmp_path, server.url).last_attempt(name).failures
    assert cause in failure
    audits.resume(name, "", False)
    assert ended(audits, name).is_finished
    assert not audits.last_attempt(name).failures


def test_every_upload_is_either_shown_or_named_as_left_out(scratch, stills, tmp_path):
    paths = [shutil.copy(each, tmp_path / f"scene1_{n}.png") for n, each in enumerate(stills[:7])]
    paths += [shutil.copy(stills[0], tmp_path / "scene2_0.png"), tmp_path / "notes.txt"]
    paths[-1].write_text("Not a picture.")
    draft = drafted(scratch, paths)
    [(_, _, taken)] = draft.entries()
    assert len(taken.frames) == 5
    assert sorted([*taken.stills, *taken.left_out]) == sorted(each.name for each in paths)


def test_an_artists_pictures_are_scenes_of_their_own_whatever_their_names(
    scratch, stills, tmp_path
):
    paths = [shutil.copy(each, tmp_path / f"scene1_{n}.png") for n, each in enumerate(stills)]
    [work], frames = drafted(scratch, paths, kind="artist").chosen(described=True)
    assert work.kind == "artist"
    assert len({frame.scene for frame in frames}) == 12


@pytest.mark.parametrize(
    ("said", "cause"),
    [({"title": " "}, "no title"), ({"year": "19"}, "not a year"), ({"year": "03/04/2019"}, "day")],
)
def test_a_badly_described_work_is_refused_and_kept(server, scratch, stills, tmp_path, said, cause):
    audits, draft = started_app(tmp_path, server.url), drafted(scratch, stills, **said)
    with pytest.raises(UserError, match=f"Work 1.*{cause}"):
        audits.start(draft, priced())
    assert len(draft.entries()) == 1
    assert audits.names() == []


@pytest.mark.parametrize("typed", ["1,000", "-1", "nan", "five", "1.2.3"])
def test_a_limit_that_is_no_plain_amount_is_refused(typed):
    with pytest.raises(UserError, match="no amount of dollars"):
        cost_limit(typed)


def test_an_audits_name_is_never_taken_as_a_path(tmp_path):
    shutil.copytree(GOLDEN / "run-1", tmp_path / "outside")
    (tmp_path / "audits").mkdir()
    with pytest.raises(UserError, match="No such audit"):
        Audits(tmp_path / "audits", OfferedModels([], None, None), {}).open("../outside")


def test_version_1_of_the_last_attempt_is_read():
    attempt = LastAttempt.load(GOLDEN / "app-audit-1")
    assert (attempt.max_cost, attempt.failures) == (0.25, ["The server refused the key."])
