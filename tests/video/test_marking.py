import io
import json
import subprocess
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from gaussmarker import ImageError, Ledger, Marker, MarkWarning, UserError, Verifier, mark_files
from gaussmarker._common.video.animations import Rendered
from gaussmarker._common.video.opening import open_clip
from gaussmarker.credentials import read_credentials
from gaussmarker.issuing.video.blending import Blender
from gaussmarker.issuing.video.planes import add_to_planes
from tests.cli.using import KEY
from tests.issuing.killing import killed_at
from tests.video.footage import facts_of, film, frames_of, opened, pan, pictures_of, sound

MARKER = Marker(None, KEY)


def tags_of(path):
    return json.loads(subprocess.check_output(["exiftool", "-json", str(path)]))[0]


def is_read(made):
    return Verifier(KEY).glance_at(open_clip(made.file)).payload == made.payload


def like_a_phone(out, stream):
    stream.set_display_rotation(-90)
    context = stream.codec_context
    context.sample_aspect_ratio = Fraction(4, 3)
    context.colorspace = context.color_primaries = context.color_trc = 1
    voice, frame = sound(out)
    out.metadata.update(copyright="Ann Lee", location="+48.85+002.29/", comment="my prompt")
    return [*voice.encode(frame), *voice.encode()]


def with_subtitles(out, stream):
    voice, frame = sound(out, "libopus")
    with av.open(
        io.BytesIO(b"WEBVTT\n\n00:00.200 --> 00:00.700\nHello\n"), format="webvtt"
    ) as text:
        words, cue = out.add_stream_from_template(text.streams[0]), next(text.demux())
        cue.stream = words
        return [cue, *voice.encode(frame), *voice.encode()]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {"prepare": like_a_phone, "times": [0, 40, 200, 230, 500, 520]}),
        ("a.webm", {"codec": "libvpx-vp9", "prepare": with_subtitles}),
        ("a.mkv", {"codec": "libx265", "pixels": "yuv420p10le"}),
        ("a.mov", {"codec": "prores", "pixels": "yuv422p10le"}),
    ],
)
def test_a_copy_keeps_its_container_codec_timing_colours_and_other_streams(tmp_path, name, options):
    source = film(tmp_path / name, pan(), **options)
    [made] = MARKER.mark([source])
    assert facts_of(made.file) == facts_of(source)
    assert opened(made.file).duration == pytest.approx(opened(source).duration, abs=2000)
    assert is_read(made)
    assert (made.problem, made.notes) == (None, [])
    assert made.psnr > 35


@pytest.mark.parametrize(
    ("pixels", "matrix", "is_full"),
    [("yuv420p", 1, False), ("yuv444p", 6, True), ("yuv422p10le", 9, False)],
)
def test_a_change_of_the_planes_shows_as_the_one_that_was_asked_for(pixels, matrix, is_full):
    def shown():
        return frame.reformat(format="gbrp16le").to_ndarray().mean((0, 1)) / 257

    frame = av.VideoFrame.from_image(Image.new("RGB", (66, 50), (90, 120, 140))).reformat(
        format=pixels
    )
    frame.colorspace, frame.color_range = matrix, 1 + is_full
    before = shown()
    add_to_planes(frame, np.tile(np.float32([6.5, -0.4, -3]), (8, 8, 1)))
    assert shown() - before == pytest.approx([6.5, -0.4, -3], abs=0.1)


def test_a_change_moves_evenly_within_a_scene_and_is_not_blended_across_a_cut():
    clip = Rendered([*pan("astronaut", 2, speed=3), *pan("coffee", 1)[:1] * 9], 6)
    asked = []

    def change_of(frame):
        asked.append(frame.start)
        return np.full((1, 1, 3), frame.start)

    changes = [change.mean() for _, change in Blender(clip, change_of)]
    assert changes == pytest.approx([*np.arange(12) / 6, *[2] * 9])
    assert len(asked) <= 8


def test_a_video_is_signed_and_labelled_and_keeps_its_rights_but_not_its_location(tmp_path, signer):
    sources = film(tmp_path / "a.mp4", pan(), prepare=like_a_phone), film(tmp_path / "b.mkv", pan())
    assert "GPSPosition" in tags_of(sources[0])
    with Ledger(tmp_path / "ledger.db", create=True) as ledger:
        marker = Marker(None, KEY, ledger=ledger, signer=signer)
        mp4, mkv = mark_files(marker, sources, tmp_path / "out", model="Wan")
        reading = marker.verify(mp4.path)
    assert (reading.record.id, reading.match, reading.conflict) == (mp4.record_id, "exact", None)
    said, tags = reading.credentials, tags_of(mp4.path)
    assert (said.state, said.generator, said.record_id) == ("valid", "Wan", mp4.record_id)
    assert (tags["Copyright"], tags["AISystemUsed"]) == ("Ann Lee", "Wan")
    assert not {"GPSPosition", "Comment"} & set(tags)
    assert read_credentials(mkv.path).state == "absent"
    assert "not signed" in mkv.notes[0]
    assert b"trainedAlgorithmicMedia" in mkv.path.read_bytes()


@pytest.mark.parametrize("format", ["webp", "png", "gif"])
def test_an_animation_keeps_its_delays_its_repeats_and_its_transparency(format):
    frames, file = [each.convert("RGBA") for each in pan()[:3]], io.BytesIO()
    for index, frame in enumerate(frames):
        frame.paste((0, 0, 0, 0), (30 * index, 0, 30 * index + 20, 20))
    timing = {"duration": [50, 300, 120], "loop": 3, "disposal": 2 if format == "gif" else 0}
    frames[0].save(file, format, save_all=True, append_images=frames[1:], **timing)

    def facts(data):
        image = Image.open(io.BytesIO(data))
        alphas = ((x.convert("RGBA").getchannel("A"), x) for x in ImageSequence.Iterator(image))
        return (
            image.format,
            image.info["loop"],
            [(x.tobytes(), y.info["duration"]) for x, y in alphas],
        )

    [made] = MARKER.mark([file.getvalue()])
    assert facts(made.file) == facts(file.getvalue())
    assert is_read(made)
    assert made.psnr > 33


def test_a_pipelines_frames_are_one_video_in_any_of_their_forms(clips):
    pictures = pan("astronaut", 2)
    values = np.stack(pictures) / np.float32(255)
    forms = pictures, values, torch.from_numpy(values).movedim(-1, 1)
    assert len({Rendered(each, 6).sha256 for each in forms}) == 1
    assert [frame.time for frame in frames_of(clips[0].file)] == pytest.approx(np.arange(12) / 6)
    assert (clips[0].record.settings["seconds"], clips[0].image.size) == (2, pictures[0].size)
    with pytest.raises(UserError, match="give an fps"):
        MARKER.mark([pictures])
    with pytest.raises(ImageError, match="not pictures"):
        MARKER.mark([values * 255], fps=6)


def test_odd_sides_are_kept_and_a_small_video_is_warned_of():
    with pytest.warns(MarkWarning, match="may not survive another encoding"):
        [made] = MARKER.mark([pan(seconds=0.5, size=(255, 181))], fps=6)
    assert made.image.size == (255, 181)
    assert is_read(made)


def test_what_cannot_be_kept_or_read_is_refused_with_its_true_cause(tmp_path, monkeypatch, clips):
    def in_hdr(out, stream):
        stream.codec_context.color_trc = 16

    monkeypatch.chdir(tmp_path)
    whole = film("whole.mp4", pan(seconds=3), movflags="faststart")
    data = Path(whole).read_bytes()
    Path("cut.mp4").write_bytes(data[: len(data) // 2])
    Path("nearly.mp4").write_bytes(data[:-10])
    Path("nearly.mkv").write_bytes(Path(film("whole.mkv", pan())).read_bytes()[:-200])
    middle = len(data) // 2
    Path("holed.mp4").write_bytes(data[:middle] + b"\xff" * 9000 + data[middle + 9000 :])
    Path("marked.mp4").write_bytes(clips[0].file)
    causes = {
        film("hdr.mp4", pan()[:2], prepare=in_hdr): "high dynamic range cannot be kept",
        film("blank.mp4", [Image.new("RGB", (160, 160))] * 2): "blank",
        film("tiny.mp4", pan(size=(64, 64))): "too small",
        film("old.mov", pan()[:2], "qtrle", "rgb24"): "codec, qtrle, cannot be kept",
        "cut.mp4": "cut off before its 3 s",
        "nearly.mp4": "cut off near its end",
        "nearly.mkv": "cut off near its end",
        "holed.mp4": "damaged or encrypted after",
        "marked.mp4": f"already holds this key's mark, with the payload {clips[0].payload.hex()}",
    }
    for outcome, cause in zip(mark_files(MARKER, causes, "out"), causes.values(), strict=True):
        assert cause in outcome.error
    assert not list(Path("out").glob("*"))
    with pytest.raises(ImageError, match="jpeg file cannot hold a video"):
        MARKER.mark([whole], format="jpeg")


def test_a_steady_pan_whose_codec_drags_the_mark_along_is_encoded_more_finely():
    frames = pan(seconds=1.5, speed=3)
    with pytest.warns(MarkWarning, match="under the margin"):
        MARKER.mark([frames], fps=6, quality=90, strength=1.35)
    [made] = MARKER.mark([frames], fps=6)
    assert made.problem is None
    assert Verifier(KEY).verify(pictures_of(made.file)[2]).payload == made.payload


def test_a_copy_whose_codec_takes_the_mark_is_not_handed_out():
    with pytest.raises(ImageError, match=r"cannot be read.*higher quality"):
        MARKER.mark([pan(seconds=0.5)], fps=6, quality=1)


@pytest.mark.system
@pytest.mark.parametrize("step", range(5))
def test_a_killed_job_shows_no_part_of_a_copy_and_the_next_run_finishes_it(tmp_path, step):
    source, out = film(tmp_path / "a.mp4", pan(seconds=0.5)), tmp_path / "out"

    def run():
        with Ledger(tmp_path / "ledger.db", create=True) as ledger:
            [saved] = mark_files(Marker(None, KEY, ledger=ledger), [source], out)
            return saved, ledger.count()

    Ledger(tmp_path / "ledger.db", create=True).close()
    killed_at(step, run)
    assert all(len(frames_of(each)) == 3 for each in out.glob("[!.]*"))
    saved, records = run()
    assert ([*out.glob("[!.]*")], records) == ([saved.path], 1)
    again, _ = run()
    assert (again.path, again.resumed, again.psnr) == (saved.path, True, saved.psnr)
