"""Videos whose colours are stored or tagged in seldom ways."""

import av
import numpy as np
import pytest
from PIL import Image

from disco.cli import main
from disco.films import Camera, plan_film
from disco.frames import read_frames
from tests.disco.videos import write


@pytest.fixture(scope="module")
def shown():
    camera = Camera(plan_film(seed=1, seconds=20, credits=False), (160, 90))
    return [(step / 5, camera.picture(step / 5)) for step in range(100)]


def assert_same_colours(command, video, shown):
    assert command(main, "frames", video, "--out", video.with_suffix("")).code == 0
    for frame in read_frames(video.with_suffix("")):
        original = shown[round(5 * frame.timestamp)][1]
        assert np.abs(np.asarray(frame.load(), float) - original).mean() < 12


def test_a_video_with_a_palette_gives_its_frames(command, shown, tmp_path):
    colours = Image.fromarray(np.concatenate([each for _, each in shown[::10]])).quantize()
    palette = np.insert(np.uint8(colours.getpalette()).reshape(-1, 3), 0, 255, axis=1)

    def indexed(pixels):
        indices = np.asarray(Image.fromarray(pixels).quantize(palette=colours))
        return av.VideoFrame.from_ndarray((indices, palette), "pal8")

    frames = ((time, indexed(pixels)) for time, pixels in shown)
    video = write(
        tmp_path / "a.avi",
        frames,
        codec="rawvideo",
        prepare=lambda stream: setattr(stream, "pix_fmt", "pal8"),
    )
    assert_same_colours(command, video, shown)


@pytest.mark.parametrize("curve", [9, 10])
def test_a_video_tagged_with_a_log_curve_gives_its_frames(command, shown, tmp_path, curve):
    def tag(stream):
        stream.codec_context.color_trc = curve

    assert_same_colours(command, write(tmp_path / "a.mp4", shown, prepare=tag), shown)


def test_colours_that_cannot_be_converted_are_refused_by_the_files_name(command, shown, tmp_path):
    def tag(stream):
        stream.codec_context.colorspace = 14  # ICtCp

    video = write(tmp_path / "odd.mp4", shown[:20], prepare=tag)
    refusal = command(main, "frames", video, "--out", tmp_path / "out").refusal()
    assert "odd.mp4: FFmpeg cannot turn its colours into RGB" in refusal
