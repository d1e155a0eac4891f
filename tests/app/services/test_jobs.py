import io
import shutil
from types import SimpleNamespace

import pytest

from gaussmarker import Key, Ledger, Marker, UserError
from gaussmarker.pipelines import LazyPipeline
from gaussmarker_app.services.jobs import MOST_JOBS, MOST_LISTS, UNEXPECTED, JobLists


@pytest.fixture
def waiting():
    """The calls that the workers have been given, for the test to make."""
    return []


@pytest.fixture
def lists(tmp_path, waiting):
    workers = SimpleNamespace(submit=lambda run, *given: waiting.append(lambda: run(*given)))
    return JobLists(tmp_path, workers)


def test_an_unexpected_failure_ends_its_job_alone_and_is_only_logged(lists, waiting, caplog):
    jobs = lists.find_or_start("a")
    jobs.add("bad", lambda _: {}["a secret"], None)
    jobs.add("good", lambda _: "done", None)
    for run in waiting:
        run()
    ends = [(job.result, job.error) for job in jobs.snapshot()]
    assert ends == [(None, UNEXPECTED), ("done", None)]
    assert "a secret" in caplog.text


def test_a_cleared_list_starts_no_more_work_and_leaves_no_file(lists, waiting, tmp_path):
    started = []
    lists.find_or_start("a").add("late", started.append, None)
    lists.discard("a")
    waiting[0]()
    assert (started, list(tmp_path.iterdir())) == ([], [])


def test_a_full_list_refuses_more_and_new_lists_push_out_none_that_is_busy(lists):
    busy = lists.find_or_start("busy")
    for number in range(MOST_JOBS):
        busy.add(str(number), str, None)
    with pytest.raises(UserError, match="clear it"):
        busy.add("one more", str, None)
    for number in range(MOST_LISTS):
        lists.find_or_start(str(number))
    assert (lists.find("busy"), lists.find("0"), len(busy.snapshot())) == (busy, None, MOST_JOBS)
    shutil.rmtree(busy.folder)  # As the sweep does.
    assert lists.find("busy") is None


@pytest.mark.parametrize("name", ["", "..", "../up.png", "C:\\a\0b.png", "狐" * 200, "\udce9"])
def test_an_upload_of_any_name_stays_in_its_list(lists, name):
    jobs = lists.find_or_start("a")
    path = jobs.save(io.BytesIO(b"picture"), name)
    assert (path.resolve().parent.parent, path.read_bytes()) == (jobs.folder, b"picture")


def test_the_default_model_is_not_left_to_the_sampler_that_would_draw_noise(pipe, tmp_path):
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        marker = Marker(LazyPipeline(pipe), Key.generate(), restorer=False, ledger=ledger)
        [made] = marker.generate(num_inference_steps=1).records
    assert made.settings["sampler"] == "DDIMScheduler"
