"""Extraction, held against what the renderer put into each film."""

import shutil
import socket
import subprocess
import sys
from fractions import Fraction
from itertools import combinations

import av
import cv2
import numpy as np
import pytest

from disco.films import Camera, plan_film, render_film
from disco.frames import check_source, extract_frames, holds_video, read_frames
from disco.frames.readers import Reader
from disco.frames.survey import plan_times
from disco.frames.video import Video
from gaussmarker.errors import UserError
from tests.disco.videos import write

SIZE = 160, 96
CLIP = plan_film(seed=2, seconds=12, credits=False)
TIMES = [index / 5 for index in range(60)]


def clip(change=lambda picture: picture, times=TIMES):
    camera = Camera(CLIP, SIZE)
    return ((time, change(camera.picture(time))) for time in times)


def assert_true_to_the_film(frames, film=CLIP, size=SIZE, tolerance=8):
    camera = Camera(film, size)
    assert len(frames) >= 4
    for frame in frames:
        image = frame.load()
        assert image.size == size
        error = np.asarray(image).astype(int) - camera.picture(frame.timestamp)
        assert np.abs(error).mean() < tolerance


def scenes_of(frames):
    return {frame.scene for frame in frames}


@pytest.fixture(scope="module")
def feature(tmp_path_factory):
    folder = tmp_path_factory.mktemp("feature")
    video = folder / "film.mp4"
    film = render_film(video, seed=11, seconds=200, size=(192, 128), fps=4, letterbox=16)
    return video, film, extract_frames(video, folder / "frames")


@pytest.fixture(scope="module")
def short(tmp_path_factory):
    return write(tmp_path_factory.mktemp("short") / "clip.mp4", clip())


def test_each_scene_found_is_one_true_scene_and_none_counts_twice(feature):
    _, film, frames = feature
    pairs = {(frame.scene, film.shot_at(frame.timestamp).scene) for frame in frames}
    assert len(pairs) == len(scenes_of(frames)) == len({true for _, true in pairs})
    assert len(pairs) >= film.scenes - 1


def test_the_frames_of_a_scene_come_from_five_different_shots(feature):
    _, film, frames = feature
    assert len({film.shot_at(f.timestamp) for f in frames}) == 5 * len(scenes_of(frames))


def test_credits_and_the_dark_of_fades_are_left_out(feature):
    _, film, frames = feature
    assert film.fades
    assert not any(span.holds(frame.timestamp) for span in film.credits for frame in frames)
    assert min(film.light_at(frame.timestamp) for frame in frames) > 0.5


def test_frames_are_the_picture_at_their_timestamps_without_the_letterbox(feature):
    _, film, frames = feature
    assert_true_to_the_film(frames, film, (192, 96))


def test_a_few_scenes_are_spread_over_the_running_time(feature, tmp_path):
    video, film, _ = feature
    steps = []
    frames = extract_frames(video, tmp_path, scenes=4, shots=1, progress=lambda *s: steps.append(s))
    assert [int(4 * frame.timestamp / film.seconds) for frame in frames] == [0, 1, 2, 3]
    assert steps == sorted(steps)
    assert steps[-1][0] == steps[-1][1]


@pytest.mark.parametrize("seconds", [2, 90])
def test_one_scene_is_never_made_into_several(tmp_path, seconds):
    video = tmp_path / "a.mp4"
    render_film(video, seed=4, seconds=seconds, size=SIZE, fps=2, scene_seconds=99, credits=False)
    assert scenes_of(extract_frames(video, tmp_path / "out")) == {1}


def test_ten_minutes_of_one_picture_give_one_frame(tmp_path):
    picture = Camera(CLIP, SIZE).picture(0)
    video = write(tmp_path / "a.mp4", ((time, picture) for time in range(0, 600, 5)))
    assert len(extract_frames(video, tmp_path / "out")) == 1


def test_scenes_that_are_shown_again_count_once(tmp_path):
    film = plan_film(seed=5, seconds=45, credits=False)
    camera = Camera(film, SIZE)
    video = write(tmp_path / "a.mp4", ((time, camera.picture(time % 45)) for time in range(135)))
    assert len(scenes_of(extract_frames(video, tmp_path / "out"))) == film.scenes


def test_a_black_and_white_film_has_more_than_one_scene(tmp_path):
    film = plan_film(seed=5, seconds=720, scene_seconds=60, credits=False)
    camera = Camera(film, SIZE)
    grey = ((t, cv2.equalizeHist(camera.picture(t)[..., 1].copy())) for t in range(0, 720, 4))
    video = write(tmp_path / "a.mp4", ((t, np.dstack([picture] * 3)) for t, picture in grey))
    assert len(scenes_of(extract_frames(video, tmp_path / "out"))) >= 4


def test_the_sharp_moment_of_each_shot_is_the_one_kept(tmp_path):
    shown = ((t, cv2.GaussianBlur(p, (0, 0), 1.5) if t % 1 else p) for t, p in clip())
    frames = extract_frames(write(tmp_path / "a.mp4", shown), tmp_path / "out")
    assert [frame.timestamp % 1 for frame in frames] == [0] * 5


def test_a_title_card_and_black_in_mid_film_are_left_out(tmp_path):
    card = Camera(plan_film(seed=2, seconds=60), SIZE).picture(0)
    shown = ((t, card if 4 <= t < 6 else p * (not 6 <= t < 8)) for t, p in clip())
    frames = extract_frames(write(tmp_path / "a.mp4", shown), tmp_path / "out")
    assert not any(4 <= frame.timestamp < 8 for frame in frames)


def test_bars_at_the_sides_are_cut_in_spite_of_a_logo_in_them(tmp_path):
    def boxed(picture):
        picture = np.pad(picture, [(0, 0), (32, 32), (0, 0)])
        picture[4:14, 4:20] = 255
        return picture

    assert_true_to_the_film(extract_frames(write(tmp_path / "a.mp4", clip(boxed)), tmp_path / "o"))


def test_a_black_sky_is_not_taken_for_a_bar(tmp_path):
    video = write(tmp_path / "a.mp4", clip(lambda p: np.pad(p, [(32, 0), (0, 0), (0, 0)])))
    assert extract_frames(video, tmp_path / "out")[0].load().size == (160, 128)


@pytest.mark.parametrize(
    ("turns", "mirrored"), [(1, False), (2, False), (3, False), (0, True), (1, True)]
)
def test_a_video_stored_turned_or_mirrored_comes_out_upright(tmp_path, turns, mirrored):
    video = write(
        tmp_path / "a.mp4",
        clip(lambda picture: np.rot90(picture[:, ::-1] if mirrored else picture, -turns)),
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    assert_true_to_the_film(extract_frames(video, tmp_path / "out"))


@pytest.mark.parametrize("turns", [0, 1])
def test_pixels_that_are_not_square_are_made_square(tmp_path, turns):
    def squeezed(picture):
        stored = np.rot90(picture, -turns)
        return cv2.resize(stored, None, fx=0.75, fy=1, interpolation=cv2.INTER_AREA)

    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(90 * turns)

    video = write(tmp_path / "a.mp4", clip(squeezed), prepare=prepare)
    assert_true_to_the_film(extract_frames(video, tmp_path / "out"), tolerance=10)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_timestamps_are_true_at_a_variable_frame_rate(tmp_path, name):
    times = [index / 25 for index in range(75)] + [3.333, 4.9, 7.01, 7.02, 9.5, 11.777]
    video = write(tmp_path / name, clip(times=times))
    frames = extract_frames(video, tmp_path / "out")
    assert {frame.timestamp for frame in frames} <= set(times)
    assert_true_to_the_film(frames)


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.ts", "libx264", None),
        ("a.mkv", "libx264", {"x264-params": "open-gop=1:keyint=12:bframes=3", "crf": "16"}),
        ("a.flv", "libx264", None),
        ("a.avi", "mpeg4", {"qmax": "2"}),
        ("a.mpg", "mpeg2video", {"qmax": "2", "bf": "2"}),
        ("a.webm", "libvpx", {"deadline": "realtime", "qmin": "0", "qmax": "10", "b": "1M"}),
    ],
)
def test_other_containers_and_codecs_give_true_frames(tmp_path, name, codec, options):
    video = write(tmp_path / name, clip(), codec=codec, options=options)
    assert_true_to_the_film(extract_frames(video, tmp_path / "out"))


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_times_count_from_the_first_picture_when_the_clock_starts_late(tmp_path, name):
    video = write(tmp_path / name, ((time + 3600, picture) for time, picture in clip()))
    assert_true_to_the_film(extract_frames(video, tmp_path / "out"))


def test_a_recording_that_states_no_duration_is_read_to_its_end(tmp_path):
    frames = extract_frames(write(tmp_path / "a.mkv", clip(), muxer={"live": "1"}), tmp_path / "o")
    assert frames[-1].timestamp > 7
    assert_true_to_the_film(frames)


def pq(light):
    """SMPTE ST 2084, with white at 203 nits."""
    power = (light * 0.0203) ** (2610 / 16384)
    return ((3424 + 2413 * 32 * power) / (4096 + 2392 * 32 * power)) ** (2523 / 32)


def hlg(light):
    """BT.2100 hybrid log-gamma, with white at a signal of 75%."""
    luminance = np.maximum(light @ [0.2627, 0.678, 0.0593], 1e-9)[..., None]
    scene = 0.265 * light * luminance ** (1 / 1.2 - 1)
    upper = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


@pytest.mark.parametrize(("transfer", "code"), [(pq, 16), (hlg, 18)])
def test_an_hdr_master_looks_like_its_original_and_keeps_its_highlights(tmp_path, transfer, code):
    to_bt2020 = np.array([[0.627, 0.329, 0.043], [0.069, 0.92, 0.011], [0.016, 0.088, 0.896]])

    def mastered(picture):
        light = (picture / 255) ** 2.4 @ to_bt2020.T
        light[:8, :8], light[:8, 8:16] = 1, 4
        frame = av.VideoFrame.from_ndarray((65535 * transfer(light)).astype(np.uint16), "rgb48le")
        return frame.reformat(format="yuv420p10le", dst_colorspace=9, dst_color_range=1)

    def prepare(stream):
        context = stream.codec_context
        context.pix_fmt, context.color_trc = "yuv420p10le", code
        context.color_primaries, context.colorspace, context.color_range = 9, 9, 1

    video = write(tmp_path / "a.mp4", clip(mastered, TIMES[::5]), prepare=prepare)
    frames = extract_frames(video, tmp_path / "out")
    assert_true_to_the_film(frames)
    white, glare = np.asarray(frames[0].load().convert("L"), int)[4, [4, 12]]
    assert 200 < white < glare - 10
    with av.open(video) as container:
        unmapped = next(container.decode(video=0)).to_ndarray(format="rgb24")
    assert np.abs(unmapped.astype(int) - Camera(CLIP, SIZE).picture(0)).mean() > 12


def test_interlaced_fields_from_two_moments_are_not_combed_together(tmp_path):
    def woven(picture):
        picture[1::2] = np.roll(picture, 12, axis=1)[1::2]
        return picture

    options = {"x264-params": "tff=1", "crf": "12", "preset": "veryfast"}
    video = write(tmp_path / "a.mp4", clip(woven), options=options)
    pixels = np.asarray(extract_frames(video, tmp_path / "out")[0].load().convert("L"), int)
    assert pixels.shape == SIZE[::-1]
    assert np.abs(pixels[1:] - pixels[:-1]).mean() < np.abs(pixels[2:] - pixels[:-2]).mean()


def test_episodes_are_one_work_in_order_without_their_title_sequence(tmp_path):
    (tmp_path / "show").mkdir()
    films = {f"Episode {n}.mkv": plan_film(seed=n + 1, seconds=30, credits=False) for n in (2, 10)}
    for name, film in films.items():
        camera = Camera(film, SIZE)
        story = ((12 + time / 2, camera.picture(time / 2)) for time in range(60))
        write(tmp_path / "show" / name, [*clip(), *story])
    (tmp_path / "show" / "._Episode 2.mkv").write_bytes(b"resource fork")
    (tmp_path / "show" / "cover.jpg").write_bytes(b"artwork")
    assert holds_video(tmp_path / "show")
    frames = extract_frames(tmp_path / "show", tmp_path / "out")
    assert not holds_video(tmp_path / "out")
    assert min(frame.timestamp for frame in frames) >= 12
    found = {(f.scene, f.video, films[f.video].shot_at(f.timestamp - 12).scene) for f in frames}
    assert sorted(found) == [
        (1, "Episode 2.mkv", 1),
        (2, "Episode 2.mkv", 2),
        (3, "Episode 10.mkv", 1),
        (4, "Episode 10.mkv", 2),
    ]


def test_sparse_times_decode_a_small_part_of_the_film(feature, monkeypatch):
    decoded, decode = [], Reader._decode

    def counted(self, packet):
        for shown in decode(self, packet):
            decoded.append(shown[0])
            yield shown

    monkeypatch.setattr(Reader, "_decode", counted)
    with Video(feature[0]) as video:
        assert [time for time, _ in video.frames([21, 101, 181])] == [21, 101, 181]
        assert len(decoded) == 3 * 5
        assert [time for time, _ in video.frames([21, 101, 181], slack=4)] == [20, 100, 180]
        assert len(decoded) == 3 * 5 + 3


@pytest.mark.parametrize("hours", [1, 2, 3, 100])
def test_the_survey_does_not_grow_with_length_and_still_spans_the_work(hours):
    times = plan_times(3600 * hours, 1800)
    assert len(times) <= 1800
    assert np.histogram(times, 30, (0, 3600 * hours))[0].min() > 40


def test_a_finished_folder_is_reused_with_its_edits_after_the_video_moves(short, tmp_path):
    out = tmp_path / "out"
    frames = extract_frames(short, out)
    assert frames == read_frames(out)
    frames[0].path.unlink()
    assert extract_frames(shutil.copy(short, tmp_path / "moved.mp4"), out) == frames[1:]


def test_nothing_is_overwritten(short, feature, tmp_path):
    extract_frames(short, tmp_path / "out")
    before = {path: path.read_bytes() for path in tmp_path.glob("out/*")}
    with pytest.raises(UserError, match="another video"):
        extract_frames(feature[0], tmp_path / "out")
    with pytest.raises(UserError, match="30 scenes of 5 shots"):
        extract_frames(short, tmp_path / "out", scenes=10)
    with pytest.raises(UserError, match="other files"):
        extract_frames(short, tmp_path)
    assert {path: path.read_bytes() for path in tmp_path.glob("out/*")} == before


@pytest.mark.system
def test_a_killed_extraction_is_not_read_and_a_second_one_finishes_it(short, tmp_path):
    script = """
import os, pathlib, sys
from disco.frames import extract_frames
out = pathlib.Path(sys.argv[2])
extract_frames(sys.argv[1], out, progress=lambda *_: any(out.glob("*.jpg")) and os._exit(9))
"""
    killed, whole = tmp_path / "killed", tmp_path / "whole"
    assert subprocess.run([sys.executable, "-c", script, short, killed]).returncode == 9
    with pytest.raises(UserError, match="unfinished"):
        read_frames(killed)
    for out in killed, whole:
        extract_frames(short, out)
    first, second = ({p.name: p.read_bytes() for p in out.iterdir()} for out in (killed, whole))
    assert first == second
    assert all(a != b for a, b in combinations(first.values(), 2))


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("a.mp4", {}),
        ("a.mp4", {"muxer": {"movflags": "faststart"}}),
        ("a.mkv", {}),
        ("a.avi", {"codec": "mpeg4"}),
    ],
)
def test_a_download_that_stopped_early_is_refused(tmp_path, name, settings):
    video = write(tmp_path / name, clip(), **settings)
    check_source(video)
    video.write_bytes(video.read_bytes()[: int(0.7 * video.stat().st_size)])
    with pytest.raises(UserError, match="cut off"):
        check_source(video)


def test_a_video_with_its_middle_wiped_is_refused(short, tmp_path):
    data = bytearray(short.read_bytes())
    third = len(data) // 3
    data[third : 2 * third] = bytes(third)
    (tmp_path / "a.mp4").write_bytes(data)
    with pytest.raises(UserError, match="damaged"):
        check_source(tmp_path)


@pytest.mark.parametrize(
    ("name", "codec", "cover"),
    [("a.wav", "pcm_s16le", False), ("a.mp3", "mp3", True), ("a.mp4", "aac", True)],
)
def test_an_audio_file_is_called_one_even_with_cover_art(tmp_path, name, codec, cover):
    with av.open(str(tmp_path / name), "w") as out:
        sound = out.add_stream(codec, 44100, layout="mono")
        if cover:
            art = out.add_stream("png", width=SIZE[0], height=SIZE[1], pix_fmt="rgb24")
            art.disposition = av.stream.Disposition.attached_pic
            out.mux(art.encode(av.VideoFrame.from_ndarray(next(clip())[1], "rgb24")) + art.encode())
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 44100), np.int16), "s16", "mono")
        silence.sample_rate = 44100
        out.mux(sound.encode(silence) + sound.encode())
    with av.open(str(tmp_path / name)) as container:
        assert len(container.streams.video) == cover
    with pytest.raises(UserError, match="only sound"):
        check_source(tmp_path / name)


@pytest.mark.parametrize("content", [None, b"", b"<html>Not found</html>"])
def test_what_is_no_video_is_refused_by_name_and_leaves_no_folder(tmp_path, content):
    if content is not None:
        (tmp_path / "film.mp4").write_bytes(content)
    with pytest.raises(UserError, match=r"film\.mp4"):
        extract_frames(tmp_path / "film.mp4", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_video_of_nothing_but_black_is_refused(tmp_path):
    with pytest.raises(UserError, match="only blank"):
        extract_frames(write(tmp_path / "a.mp4", clip(np.zeros_like)), tmp_path / "out")


def test_a_playlist_opens_neither_a_connection_nor_another_file(short, tmp_path):
    shutil.copy(short, tmp_path / "other.mp4")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlists = {
            "a.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:9,\n{url}\n#EXT-X-ENDLIST\n",
            "a.mp4": "ffconcat version 1.0\nfile other.mp4\nduration 12\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
            with pytest.raises(UserError, match="not a video"):
                check_source(tmp_path / name)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_name_that_looks_like_a_protocol_is_a_file_name(short, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(short, "Alien: 100%d 千.mp4")
    assert extract_frames("Alien: 100%d 千.mp4", "out")[0].video == "Alien: 100%d 千.mp4"
