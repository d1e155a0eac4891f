import json
import subprocess
import sys
from itertools import pairwise

import av
import numpy as np
import pytest
from hypothesis import given, strategies as st
from scenedetect import ContentDetector, detect

from disco.films import Camera, plan_film, render_film
from disco.films.__main__ import main


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    path = tmp_path_factory.mktemp("film") / "film.mp4"
    film = render_film(path, seed=3, seconds=50, size=(192, 108), scene_seconds=12)
    with av.open(path) as container:
        pictures = {f.time: f.to_ndarray(format="rgb24") for f in container.decode(video=0)}
    return path, film, pictures


def test_the_file_shows_what_the_camera_sees_at_each_time(rendered):
    _, film, pictures = rendered
    camera = Camera(film, (192, 108))
    assert list(pictures) == [index / 8 for index in range(400)]
    for time in list(pictures)[::7]:
        assert np.abs(pictures[time] - camera.picture(time).astype(int)).mean() < 8


def test_an_outside_detector_finds_the_stated_cuts_and_no_others(rendered):
    path, film, _ = rendered
    scenes = detect(str(path), ContentDetector(threshold=12, min_scene_len=1))
    found = [start.seconds for start, _ in scenes[1:]]
    changes = [*film.fades, *film.credits]
    hard = [t for t in found if not any(a - 0.2 <= t <= b + 0.2 for a, b in changes)]
    cuts = [shot.span.start for shot in film.shots[1:] if film.light_at(shot.span.start) == 1]
    assert len(cuts) > 10
    assert hard == pytest.approx(cuts, abs=1 / 8)


def test_each_fade_passes_through_black(rendered):
    _, film, pictures = rendered
    [(start, end)] = film.fades
    assert pictures[round(4 * (start + end)) / 8].max() < 4
    assert pictures[round(8 * start) / 8].mean() > 20


@given(seed=st.integers(0, 2**40), seconds=st.floats(1, 20_000), credits=st.booleans())
def test_shots_and_credits_fill_any_length_without_gaps(seed, seconds, credits):
    film = plan_film(seed=seed, seconds=seconds, credits=credits)
    spans = sorted([*film.credits, *(shot.span for shot in film.shots)])
    assert (spans[0].start, spans[-1].end) == (0, seconds)
    assert all(one.start < one.end == two.start for one, two in pairwise(spans))


def test_a_seed_fixes_the_title_and_other_seeds_get_other_titles():
    assert plan_film(seed=5, seconds=9).title == plan_film(seed=5, seconds=900).title
    assert len({plan_film(seed=seed, seconds=9).title for seed in range(500)}) == 500


def test_unseen_scenes_are_told_apart_by_their_film_s_colours():
    def colours(camera, shot):
        red, green, blue = (camera.picture(shot.span.start).astype(int) // 32).T
        counts = np.bincount((64 * red + 8 * green + blue).ravel(), minlength=512)
        return np.sqrt(counts / counts.sum())

    seen, unseen = [], []
    for seed in range(6):
        film = plan_film(seed=seed, seconds=300, credits=False)
        camera = Camera(film, (96, 54))
        looks = [colours(camera, shot) for shot in film.shots if shot.number == 2]
        seen.append(looks[:14])
        unseen.append(looks[14:])
    guesses = np.einsum("fsc,gtc->fsgt", unseen, seen).max(axis=3).argmax(axis=2)
    assert (guesses == np.arange(6)[:, None]).mean() > 0.6  # Chance is 1 in 6.


def test_the_command_renders_the_same_bytes_in_another_process(tmp_path):
    film = render_film(tmp_path / "here.mp4", seed=7, seconds=3)
    arguments = [tmp_path / "there.mp4", "--seed", "7", "--seconds", "3", "--json"]
    printed = subprocess.check_output([sys.executable, "-m", "disco.films", *arguments])
    assert json.loads(printed)["title"] == film.title
    assert (tmp_path / "here.mp4").read_bytes() == (tmp_path / "there.mp4").read_bytes()


@pytest.mark.parametrize(
    "arguments",
    [["a.txt"], ["a.mp4", "--seconds", "0"], ["a.mp4", "--seed=-1"], ["a.mp4", "--size", "33x33"]],
)
def test_an_impossible_film_is_refused_and_leaves_no_file(command, tmp_path, arguments):
    assert command(main, tmp_path / arguments[0], *arguments[1:]).refusal().startswith("Cannot")
    assert not list(tmp_path.iterdir())
