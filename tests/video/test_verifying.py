import io
import json
import shutil

import numpy as np
import pytest
from PIL import Image, ImageOps

from gaussmarker import ImageError, Ledger, Verifier
from gaussmarker._common.video.animations import Rendered
from gaussmarker._common.video.opening import open_clip
from gaussmarker.cli import main
from gaussmarker.ledger import fingerprint
from gaussmarker.schemes.pilot.v2.reading import frames
from gaussmarker.verification.video.search import ClipSearch
from tests.cli.using import KEY
from tests.support import GOLDEN, key_number
from tests.video.footage import RATE, film, pan, pictures_of


@pytest.fixture(scope="module")
def edit(clips, tmp_path_factory):
    """The second clip lies across the end of the first chunk."""
    first, second = (pictures_of(each.file) for each in clips)
    black = [Image.new("RGB", first[0].size)]
    parts = (
        pan("chelsea", 1.5),
        first,
        black * 11 * RATE,
        pan("chelsea", 1),
        second,
        pan("rocket", 1),
    )
    return film(tmp_path_factory.mktemp("edit") / "edit.mp4", [x for part in parts for x in part])


def test_the_command_gives_each_clip_of_an_edit_its_record_and_span(command, edit, clips, issuer):
    KEY.save(edit.with_name("own.key"))
    options = "--key", edit.with_name("own.key"), "--ledger", issuer.issuer.ledger, "--json"
    report = edit.with_name("report.html")
    outcome = command(main, "verify", edit.parent, *options, "--report", report)
    line = json.loads(outcome.out)
    marks = [line, *line["others"]]
    assert [each["record"]["id"] for each in marks] == [each.record.id for each in clips]
    assert [each["record"]["match"] for each in marks] == ["edited"] * 2
    spans = np.array([each["span"] for each in marks])
    assert spans == pytest.approx(np.array([[1.5, 3.5], [15.5, 17.5]]), abs=0.5)
    assert report.read_text().count("data:image/jpeg") == 2


@pytest.mark.parametrize(
    "edited",
    [lambda x: ImageOps.mirror(x.crop((60, 20, 300, 200))), lambda x: ImageOps.expand(x, (0, 160))],
    ids=["cropped", "between bars"],
)
def test_a_clip_is_found_in_another_pose_and_placed(tmp_path, clips, issuer, edited):
    pictures = [edited(each) for each in pictures_of(clips[0].file)[:4]]
    reading = issuer.verify(film(tmp_path / "a.mp4", pictures))
    assert (reading.record.id, reading.match, reading.others) == (clips[0].record.id, "edited", ())
    box = (0, 160, 320, 400) if reading.is_part else (0, 0, 240, 180)
    assert reading.region == pytest.approx(box, abs=3)


def test_frames_that_each_show_too_little_are_read_together(clips):
    draws, search = np.random.default_rng(0), ClipSearch(Verifier(KEY).frame_readers(), 1e-6)
    marked = np.asarray(clips[0].image)
    noisy = (marked + draws.normal(0, 24, (10, *marked.shape))).clip(0, 255).astype(np.uint8)
    assert not any(each.payload for each in search(Rendered(noisy[:1], 10)))
    assert [each.payload for each in search(Rendered(noisy, 10))] == [clips[0].payload]


def test_a_mark_that_only_a_keyframe_has_kept_is_not_drowned_by_the_frames_after_it(
    tmp_path, clips, monkeypatch
):
    pictures = [pictures_of(clips[0].file)[0], *pan("astronaut", 5)[1:]]
    clip = open_clip(film(tmp_path / "a.mp4", pictures, times=range(0, 600, 20)))
    search = ClipSearch(Verifier(KEY).frame_readers(), 1e-6)
    assert [each.payload for each in search(clip)] == [clips[0].payload]
    monkeypatch.setattr(frames, "KEYFRAME_WEIGHT", 0)
    assert not any(each.payload for each in search(clip))


def test_any_one_frame_names_the_record_and_a_moved_mark_does_not_pass(tmp_path, clips, issuer):
    marked = pictures_of(clips[0].file)
    for frame in marked[0], marked[7], marked[-1].crop((40, 30, 300, 220)):
        reading = issuer.verify(frame)
        assert (reading.record.id, reading.match, reading.span) == (
            clips[0].record.id,
            "edited",
            None,
        )
    changes = np.stack(marked[:6]) - np.stack(pan("astronaut", 2)[:6]).astype(int)
    forged = (np.stack(pan("chelsea")) + 1.5 * changes).clip(0, 255).astype(np.uint8)
    forged = list(map(Image.fromarray, forged))
    assert issuer.verify(forged[0]).match == "different_content"
    assert issuer.verify(film(tmp_path / "a.mp4", forged)).match == "different_content"
    spliced = issuer.verify(film(tmp_path / "b.mp4", marked + forged))
    assert spliced.match == "cannot_tell"


def test_an_animation_is_not_judged_by_its_first_picture(clips):
    file, later = io.BytesIO(), pictures_of(clips[1].file)[:2]
    pan("chelsea")[0].save(
        file, "webp", save_all=True, append_images=later, duration=500, quality=90
    )
    reading = Verifier(KEY).verify(file.getvalue())
    assert (reading.payload, reading.span) == (clips[1].payload, (0.5, 1.5))


def test_a_still_video_is_flagged_no_more_often_than_promised():
    readers = Verifier(
        key_number(1), other_keys=[key_number(x) for x in range(2, 11)]
    ).frame_readers()
    still = Rendered(pan()[:1] * 2, 1)
    p_values = [ClipSearch([each], 0.1)(still)[0].p_value for each in readers]
    assert np.mean(np.less(p_values, 0.1)) <= 0.1


def test_a_record_that_has_dropped_moments_says_so():
    moments, draws = fingerprint.Moments(), np.random.default_rng(0)
    for _ in range(fingerprint.MAX_MOMENTS + 1):
        assert moments.is_complete
        moments.add(Image.fromarray(draws.integers(256, size=(16, 16, 3), dtype=np.uint8)))
    stored = fingerprint.moments_in(fingerprint.of_clip(pan()[0], moments))
    assert (stored.cells, stored.is_complete) == (moments.cells, False)


def test_the_first_marked_video_and_its_record_are_still_read(tmp_path):
    folder = shutil.copytree(GOLDEN / "video-1", tmp_path / "golden")
    with Ledger(folder / "ledger.db") as ledger:
        verifier, [record] = Verifier(KEY, ledger=ledger), ledger.search()
        whole = verifier.verify(folder / "clip.mp4")
        frame = verifier.verify(pictures_of(folder / "clip.mp4")[2])
    assert (whole.payload, whole.match, whole.span) == (record.payload, "exact", (0, 0.5))
    assert (frame.record.id, frame.match, record.fingerprint[0]) == (record.id, "edited", 4)


def test_a_stretch_that_a_matroska_file_has_lost_is_not_skipped_in_silence(tmp_path):
    def in_keyframes(out, stream):
        stream.gop_size = 1

    path = film(tmp_path / "a.mkv", pan(seconds=2), prepare=in_keyframes)
    data = bytearray(path.read_bytes())
    start = data.index(bytes.fromhex("1f43b675"), len(data) // 2)  # A cluster's start.
    data[start : start + 40] = bytes(40)
    with pytest.raises(ImageError, match=r"damaged or encrypted after 1\.\d s"):
        Verifier(KEY).verify(bytes(data))
