import io
import json
import os
import shutil
import threading
import time
from types import NoneType

import pytest

from gaussmarker import Key, Ledger, Marker, UserError
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.types import Size
from gaussmarker_app.services.audit.drafts import draft_jobs
from gaussmarker_app.services.comparison import MarkedCopy, Marking
from gaussmarker_app.services.exhibits import Finding, PublicExhibit
from gaussmarker_app.services.generate import Generation, Pair, ask_to_generate
from gaussmarker_app.services.jobs import (
    INTERRUPTED,
    MOST_JOBS,
    UNEXPECTED,
    UNREADABLE,
    Jobs,
    Upload,
)
from gaussmarker_app.services.stress import Outcome, Trial
from gaussmarker_app.services.visits import MOST_VISITS, Visit, Visits
from gaussmarker_app.services.workers import Workers
from tests.app.servers import PATIENCE, ended
from tests.support import GOLDEN


@pytest.fixture
def visit(tmp_path):
    return Visits(tmp_path / "visits").seen("a" * 32)


@pytest.fixture
def blocked(tmp_path):
    """Workers that start nothing, as when the app is stopped before a job's turn comes."""
    workers, gate = Workers(1), threading.Event()
    workers.submit(tmp_path, lambda _: gate.wait(PATIENCE))
    yield workers
    workers.stop_all()
    gate.set()
    workers.close()


def shouting(workers=None, result=str, done=None):
    """Jobs that put their requests in capitals. Each call is a new start of the app."""

    def work(job):
        if done is not None:
            done.append(job.request)
        return {"good": "GOOD"}[job.request]

    return Jobs("shouted", str, result, work, workers or Workers(1))


def ends(jobs, visit):
    return [job.result or job.error for job in ended(jobs, visit)]


def test_an_unexpected_failure_ends_its_job_alone_and_is_only_logged(visit, caplog):
    jobs = shouting()
    for request in "a secret", "good":
        jobs.add(visit, "any", request)
    assert ends(jobs, visit) == [UNEXPECTED, "GOOD"]
    assert "a secret" in caplog.text


@pytest.mark.parametrize(("result", "times"), [(str, 1), (None, 2)])
def test_after_a_restart_a_result_is_read_or_worked_out_again(visit, blocked, result, times):
    shouting(blocked, result).add(visit, "waiting", "good")
    done = []
    for _ in range(2):
        assert ends(shouting(result=result, done=done), visit) == ["GOOD"]
    assert len(done) == times


@pytest.mark.parametrize(
    ("change", "error"), [({"state": "started"}, INTERRUPTED), ({"version": 2}, UNREADABLE)]
)
def test_a_job_that_was_cut_off_or_cannot_be_read_says_so_and_is_not_run(
    visit, blocked, change, error
):
    shouting(blocked).add(visit, "any", "good")
    [path] = visit.folder.rglob("job.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    done = []
    assert (ends(shouting(done=done), visit), done) == ([error], [])


def test_long_work_that_is_stopped_with_the_app_is_done_at_its_next_start(visit):
    def work(job):
        begun.set()
        job.activity.stop.wait(PATIENCE)
        job.activity.advance(1, 2)

    workers, begun = Workers(1), threading.Event()
    Jobs("shouted", str, str, work, workers).add(visit, "long", "good")
    assert begun.wait(PATIENCE)
    workers.stop_all()
    workers.close()
    assert ends(shouting(), visit) == ["GOOD"]


def test_a_full_list_refuses_more_and_a_cleared_one_leaves_no_work_or_file(visit, blocked):
    jobs = shouting(blocked)
    for _ in range(MOST_JOBS):
        jobs.add(visit, "any", "good")
    with pytest.raises(UserError, match="clear it"):
        jobs.add(visit, "one more", "good")
    jobs.clear(visit)
    assert (len(blocked.activities()), list(visit.folder.glob("*/*"))) == (1, [])


@pytest.mark.parametrize("name", ["", "..", "../up.png", "C:\\a\0b.png", "狐" * 200, "\udce9"])
def test_an_upload_of_any_name_stays_in_its_job(visit, blocked, name):
    jobs = shouting(blocked)
    jobs.add(visit, "any", "good", [Upload(name, io.BytesIO(b"picture"))])
    [job] = jobs.listed(visit)
    assert (job.upload.resolve().parent, job.upload.read_bytes()) == (job.uploads, b"picture")


@pytest.mark.parametrize("seed", [None, 7])
def test_a_second_press_of_generate_adds_nothing_and_is_no_error(visit, blocked, seed):
    jobs = Jobs("generated", Generation, Pair, None, blocked)
    asked = Generation(
        "any/model", "aa", "pilot", Size(32, 32), "a fox", None, None, {"order": "5"}
    )
    assert all(ask_to_generate(jobs, visit, asked, None, seed, 2) for _ in range(2))
    assert len(jobs.listed(visit)) == 2


def test_visits_are_private_and_a_new_one_pushes_out_the_least_recently_seen(tmp_path):
    visits, now = Visits(tmp_path / "visits"), time.time()
    names = [f"{number:032x}" for number in range(MOST_VISITS + 1)]
    for age, name in enumerate(names[:-1]):
        (visits.folder / name).mkdir()
        os.utime(visits.folder / name, (now - 1000 + age,) * 2)
    visits.seen(names[0])
    new = visits.seen(names[-1])
    assert not new.folder.exists()
    new.edit("marked", {"fields": "order=5"})
    assert {*names} - {each.folder.name for each in visits.all()} == {names[1]}
    assert visits.folder.stat().st_mode & 0o077 == 0
    with pytest.raises(UserError, match="incomplete"):
        visits.seen("../audits")


def test_version_1_of_a_visit_opens_whole(tmp_path, blocked):
    visit = Visit(shutil.copytree(GOLDEN / "visit-1", tmp_path / "visit"))

    def stored(name, request, result):
        [job] = Jobs(name, request, result, None, blocked).listed(visit)
        assert job.error is None
        return job

    marked = stored("marked", Marking, MarkedCopy)
    assert (marked.request.fields, marked.result.file) == ({"customer": "17"}, "marked.png")
    assert stored("generated", Generation, Pair).result.issued.size == (32, 32)
    assert stored("stressed", Trial, dict[str, Outcome]).result["pilot"].basis == "payload"
    assert stored("verified", NoneType, PublicExhibit).result.finding is Finding.MARKED
    [work] = draft_jobs(tmp_path, blocked).listed(visit)
    assert work.result.stills == ["1-1.png", "2-1.png"]
    assert visit.values("drafted")[f"{work.id}.title"] == "Harbour Lights"


def test_the_default_model_is_not_left_to_the_sampler_that_would_draw_noise(pipe, tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        marker = Marker(LazyPipeline(pipe), Key.generate(), restorer=False, ledger=ledger)
        [made] = marker.generate(num_inference_steps=1).records
    assert made.settings["sampler"] == "DDIMScheduler"
