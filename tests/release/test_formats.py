"""Files from version 1 of the formats. If one fails, mend the code: users hold files like them."""

import json

from disco.frames import read_frames
from gaussmarker.bench.results import Results
from tests.support import GOLDEN

TOP_RIGHT = 75, 0, 100, 20


def test_a_version_1_folder_of_frames_opens_with_its_users_edits():
    frames = read_frames(GOLDEN / "frames-1")
    assert [(f.path.name, f.scene, f.shot, f.frame_type, f.timestamp) for f in frames] == [
        ("scene-001-shot-1.jpg", 1, 1, "main", 7.375),
        ("scene-001-shot-2.jpg", 1, 2, "main", 16.375),
        ("scene-002-shot-1.jpg", 2, 1, "main", 26.375),
        ("scene-002-shot-2.jpg", 2, 2, "neutral", 36.0),
    ]
    assert [f.caption for f in frames] == [None, None, None, "An empty field."]
    assert [f.masks for f in frames] == [(TOP_RIGHT,)] * 3 + [(TOP_RIGHT, (0, 80, 50, 100))]
    for frame in frames:
        picture = frame.load()
        assert (frame.video, picture.size) == ("film.mp4", (160, 90))
        assert picture.getpixel((159, 0)) == (0, 0, 0) != picture.getpixel((0, 0))


def test_a_benchs_version_1_results_are_read_and_written_unchanged():
    stored = (GOLDEN / "bench-1/results.json").read_bytes()
    assert Results.model_validate_json(stored).model_dump(mode="json") == json.loads(stored)
