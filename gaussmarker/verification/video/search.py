"""From a clip to readings: its samples' estimates are added up in windows, and each sum is searched.

Windows are fixed without the key, so the false-positive rate is divided among them before any is
searched. A sum of estimates is one more estimate, whose p-value holds however alike its frames are.
Every window and pose is counted, so which of them are searched may depend on the key.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING

from gaussmarker._common.video.clip import Clip
from gaussmarker.schemes import registry
from gaussmarker.schemes.detector import FrameReader, Poses
from gaussmarker.schemes.evidence import Codes
from gaussmarker.types import SMALLEST_P, Box
from gaussmarker.verification.decide import FUSION_GATE, decide
from gaussmarker.verification.open_still import OpenStill
from gaussmarker.verification.regions.region import Region
from gaussmarker.verification.results import ImageReading, Match
from gaussmarker.verification.stills import Place
from gaussmarker.verification.tracing import Traced
from gaussmarker.verification.video import samples as sampling
from gaussmarker.verification.video.samples import CHUNK, WINDOWS, Sample, in_windows, total_of
from gaussmarker.verification.video.tracks import Finding, Track

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger

MIN_SIDE = 48
# A thorough search samples at least this many frames a second.
THOROUGH_RATE = 4
# So many of a clip's chunks are searched in any case, and the rest if a quick look has this p-value.
CHOSEN_CHUNKS, TRACE = 2, 0.1


@dataclass(frozen=True)
class ClipSearch:
    """The search of any number of clips.

    Attributes:
        share: Its share of the rate `fpr`.
        thorough: Whether every window is tried in every pose.
        is_glance: Whether only whole frames are tried, and few of them.
    """

    readers: Sequence[FrameReader]
    fpr: float
    share: float = 1
    ledger: "Ledger | None" = None
    codes: Codes | None = None
    box: Box | None = None
    thorough: bool = False
    is_glance: bool = False

    def __call__(self, clip: Clip) -> list[ImageReading]:
        """One for each span of each mark, and the strongest window's if there is none."""
        whole = Region.within(clip.size, self.box)
        if min(whole.size) < MIN_SIDE:
            return []
        rate = max(sampling.SAMPLES / max(clip.seconds, 1), sampling.LEAST_RATE)
        if self.is_glance:
            rate = 1
        elif self.thorough:
            rate = max(rate, THOROUGH_RATE)
        samples = sampling.samples_of(clip, whole, rate, self.readers[0])
        readings, tracks, earlier = list[ImageReading](), list[Track](), list[Sample]()
        strongest = ImageReading(False, 1, -math.inf)
        chunks = int(clip.seconds // CHUNK) + 1
        for number, (_, group) in enumerate(groupby(samples, lambda each: each.start // CHUNK)):
            chunk = list(group)
            is_chosen = not self.is_glance and number % math.ceil(chunks / CHOSEN_CHUNKS) == 0
            is_due = is_chosen or self.thorough or self._shows_a_trace(chunk)
            for reader, finding in self._findings(chunk, chunks) if is_due else ():
                if finding.rank[1] <= self._gate:
                    _keep(tracks, reader, finding)
                reading = decide(finding.evidence, 0, finding.searches)
                strongest = max(strongest, reading, key=lambda each: each.score)
            for track in list(tracks):
                track.follow(earlier + chunk)
                if track.end < chunk[0].start:
                    tracks.remove(track)
                    readings += self._readings(clip, track)
            earlier = chunk
        readings += [each for track in tracks for each in self._readings(clip, track)]
        return readings or [strongest]

    @property
    def _gate(self) -> float:
        """The p-value within which a payload is read, and a ledger may add to the evidence."""
        return max(self.fpr, FUSION_GATE) if self.ledger else self.fpr

    def _shows_a_trace(self, chunk: list[Sample]) -> bool:
        for seconds, poses in sampling.QUICK_WINDOWS.items():
            for window in in_windows(chunk, seconds):
                total, size = total_of(window, quick=True), window[0].region.size
                # At this rate no payload is tried.
                found = (x.search(total, size, SMALLEST_P, poses) for x in self.readers)
                if any(each.p_value <= TRACE for each in found):
                    return True
        return False

    def _findings(self, chunk: list[Sample], chunks: int) -> Iterator[tuple[FrameReader, Finding]]:
        """Of each of its windows, from long to short. One that repeats a longer one is left out."""
        windows: dict[tuple[Sample, ...], Poses] = {}
        for seconds, poses in WINDOWS.items():
            if self.is_glance or self.thorough:
                poses = "any" if self.thorough else "whole"
            for each in in_windows(chunk, seconds):
                windows.setdefault(tuple(each), poses)
        searches = chunks * len(windows) * len(self.readers) / self.share
        for window, poses in windows.items():
            total, size = total_of(window), window[0].region.size
            for reader in self.readers:
                evidence = reader.search(total, size, self._gate / searches, poses)
                scheme = registry.scheme(evidence.key.scheme, evidence.version)
                for found in evidence, *(scheme.beside(evidence) if evidence.payload else ()):
                    yield reader, Finding(found, searches, window)

    def _readings(self, clip: Clip, track: Track) -> Iterator[ImageReading]:
        evidence, searches, _ = track.best
        # A clip's record has the hash of its file in place of that of its pixels.
        digest = clip.sha256 if self.ledger else ""
        frame = OpenStill(clip.size, Place(), [], digest, digest, None)
        for span in track.spans():
            pictures = list(span.pictures.values())
            traces = [frame.trace(self.ledger, track.region, x) for x in pictures if self.ledger]
            reading = decide(evidence, self.fpr, searches, next(iter(traces), None), self.codes)
            if reading.record and reading.outline and reading.match != "exact":
                mark = evidence.key.id, reading.code, reading.outline
                reading = _as_a_whole(reading, [each.compared(*mark) for each in traces])
            times = round(span.start, 3), round(span.end, 3)
            yield replace(frame.located(reading, track.region), span=times if reading else None)


def _keep(tracks: list[Track], reader: FrameReader, finding: Finding) -> None:
    """As a new track, or as better evidence for one that is known."""
    track = next((each for each in tracks if each.explains(finding)), None)
    if track is None:
        tracks.append(Track(finding, reader.gauge(finding.evidence)))
    elif finding.rank < track.best.rank:
        track.best, track.gauge = finding, reader.gauge(finding.evidence)


def _as_a_whole(reading: ImageReading, frames: Sequence[Traced]) -> ImageReading:
    """A span is an edit of its record if most of its frames are, and none shows other content."""
    counts = Counter(each.match for each in frames)
    match: Match = "cannot_tell"
    if 2 * counts["different_content"] > len(frames):
        match = "different_content"
    elif 2 * counts["edited"] > len(frames) and not counts["different_content"]:
        match = "edited"
    similarity = round(sum(each.similarity or 0 for each in frames) / len(frames), 3)
    return replace(reading, match=match, similarity=similarity, changed=None)
