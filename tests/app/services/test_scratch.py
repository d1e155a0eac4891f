import time

import pytest

from gaussmarker import UserError
from gaussmarker_app.services.scratch import swept_scratch


def test_uploads_go_with_the_server_and_each_folder_is_swept_by_its_own_lifetime(tmp_path):
    with swept_scratch() as scratch:
        upload, visit = scratch.uploads / "hash" / "a.png", tmp_path / "name" / "a.png"
        for path in upload, visit:
            path.parent.mkdir()
            path.touch()
        assert scratch.uploads.stat().st_mode & 0o077 == 0
        scratch.registers.append(listed := {str(upload)})
        scratch.lifetimes[tmp_path] = 6 * 60 * 60
        for minutes, left in (5, [True, True]), (15, [False, True]), (400, [False, False]):
            scratch.sweep(time.time() + 60 * minutes)
            assert [upload.parent.exists(), visit.parent.exists()] == left
            assert bool(listed) == left[0]
    assert not scratch.uploads.exists()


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
