"""A bounded number of samples through a video, less its blank frames and its credits."""

import math
import warnings
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from disco.frames import measures
from disco.frames.video import Video
from gaussmarker._common.video.display import Display
from gaussmarker.errors import MarkWarning

DENSEST, SPARSEST = 0.5, 4.0  # seconds between samples
BURST = 20  # samples in a row, where the running time is too long to cover

Crop = tuple[slice, slice]

_MEASURES = np.dtype(
    [
        ("time", np.float64),
        ("layout", np.float32, math.prod(measures.LAYOUT_SIZE) * 3),
        ("colours", np.float32, math.prod(measures.COLOUR_BINS)),
        ("sharpness", np.float64),
    ]
)


@dataclass(frozen=True, eq=False)
class VideoSample:
    episode: int
    time: float
    layout: measures.Vector
    colours: measures.Vector
    sharpness: float


def plan_times(seconds: float, count: int) -> NDArray[np.float64]:
    """About `count` times at most: evenly spread, or in bursts close enough to show a scene."""
    step = max(DENSEST, seconds / count)
    if step <= SPARSEST:
        return np.arange(0, max(seconds, step), step, dtype=np.float64)
    bursts = math.ceil(count / BURST)
    centres = (np.arange(bursts) + 0.5) * seconds / bursts
    times = centres[:, None] + SPARSEST * (np.arange(BURST) - BURST / 2)
    return np.unique(times.clip(0, seconds))


def find_crop(video: Video, display: Display) -> Crop:
    """The rows and columns inside the black bars that the video keeps throughout."""
    lines = []
    for shown in video.frames(np.linspace(0.1, 0.9, 16) * video.seconds, video.seconds / 20):
        if shown and not measures.is_blank(pixels := display.show(shown[1], video.stream)):
            lines.append(measures.lit_lines(pixels))
    if len({(len(rows), len(columns)) for rows, columns in lines}) != 1:
        return slice(None), slice(None)
    rows, columns = zip(*lines, strict=True)
    return measures.inside_bars(rows), measures.inside_bars(columns)


def survey(
    video: Video,
    episode: int,
    times: NDArray[np.float64],
    slack: float,
    display: Display,
    crop: Crop,
    advance: Callable[[], None],
) -> list[VideoSample]:
    # Small arrays kept between large ones fragment the heap by a picture for each sample.
    table, kept = np.empty(len(times), _MEASURES), 0
    cards, damaged, blank, latest = [], 0, 0, -math.inf
    for shown in video.frames(times, slack):
        advance()
        damaged += shown is None
        if shown is None or shown[0] <= latest:
            continue
        latest, frame = shown
        small = measures.thumbnail(display.show(frame, video.stream)[crop])
        if measures.is_blank(small):
            blank += 1
        elif measures.is_card(small):
            cards.append(latest)
        else:
            looks = measures.layout(small), measures.colours(small), measures.sharpness(small)
            table[kept] = latest, *looks
            kept += 1
    _check_coverage(video, damaged / len(times), blank / max(1, blank + len(cards) + kept))
    start, end = _story(video.seconds, cards)
    return [VideoSample(episode, *row) for row in table[:kept].tolist() if start <= row[0] <= end]


def _check_coverage(video: Video, damaged: float, blank: float) -> None:
    """Refuse or warn unless the samples stand for the whole film. Both figures are shares of them."""
    if damaged > 0.1:
        raise video.refusal(f"{damaged:.0%} of it is damaged; get a new copy")
    line = video.timeline
    gaps = line.paused / (line.paused + line.seconds or 1)
    lacks = {
        f"{damaged:.0%} of it is damaged": damaged >= 0.01,
        f"{blank:.0%} of it is blank": 0.3 < blank < 1,
        f"{gaps:.0%} of its running time has no new picture": gaps > 0.1,
        f"its pictures end {line.reach:.0%} of the way through the file": line.reach < 0.9,
    }
    if found := [words for words, holds in lacks.items() if holds]:
        message = f"The frames may not cover all of {video.path}: {' and '.join(found)}."
        warnings.warn(message, MarkWarning, stacklevel=2)


def _story(seconds: float, cards: list[float]) -> tuple[float, float]:
    """From the last opening card to the first closing one.

    Credits laid over pictures look like any picture, so a long video also loses the margins in
    which they are usual.
    """
    start, end = (0.03 * seconds, 0.95 * seconds) if seconds >= 600 else (0, seconds)
    opening = (time for time in cards if time < min(0.12 * seconds, 600))
    closing = (time for time in cards if time > seconds - min(0.12 * seconds, 900))
    return max([start, *opening]), min([end, *closing])
