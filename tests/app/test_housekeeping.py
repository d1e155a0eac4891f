import time

import pytest

from gaussmarker import UserError
from gaussmarker_app.limits import RateLimit
from gaussmarker_app.scratch import swept_scratch


def test_a_rate_holds_in_any_minute_and_a_refusal_costs_nothing():
    now = 0
    limit = RateLimit(3, "images", lambda: now)
    limit.spend("192.0.2.1", 2)
    now = 40
    with pytest.raises(UserError, match="try again in 20 seconds"):
        limit.spend("192.0.2.1", 2)
    limit.spend("192.0.2.1")
    now = 60
    limit.spend("192.0.2.1", 2)
    with pytest.raises(UserError, match="try again in 40 seconds"):
        limit.spend("192.0.2.1")


@pytest.mark.parametrize(
    ("one", "same", "other"),
    [
        ("2001:db8::1", "2001:db8::2", "2001:db8:0:1::1"),
        ("192.0.2.1", "::ffff:192.0.2.1", "::ffff:192.0.2.2"),
    ],
)
def test_one_subscribers_addresses_share_a_rate(one, same, other):
    limit = RateLimit(1, "images", lambda: 0)
    limit.spend(one)
    limit.spend(other)
    with pytest.raises(UserError):
        limit.spend(same)


def test_uploads_go_within_minutes_and_frames_under_review_within_hours():
    with swept_scratch() as scratch:
        upload, draft = scratch.uploads / "hash" / "a.png", scratch.drafts / "name" / "a.png"
        for path in upload, draft:
            path.parent.mkdir()
            path.touch()
        assert scratch.uploads.parent.stat().st_mode & 0o077 == 0
        scratch.registers.append(listed := {str(upload)})
        for minutes, left in (5, [True, True]), (15, [False, True]), (400, [False, False]):
            scratch.sweep(time.time() + 60 * minutes)
            assert [upload.parent.exists(), draft.parent.exists()] == left
            assert bool(listed) == left[0]
    assert not scratch.uploads.parent.exists()


def test_an_upload_outlasts_the_sweep_until_its_last_user_is_done():
    with swept_scratch() as scratch:
        upload, later = scratch.uploads / "hash" / "a.png", time.time() + 3600
        upload.parent.mkdir()
        upload.touch()
        with scratch.holding([str(upload)]):
            with scratch.holding([str(upload)]):  # Equal uploads share a folder.
                scratch.sweep(later)
            scratch.sweep(later)
            assert upload.exists()
        scratch.sweep(later)
        with pytest.raises(UserError, match="send it again"), scratch.holding([str(upload)]):
            pass
