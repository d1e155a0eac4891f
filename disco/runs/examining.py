"""Which questions an audit puts about each frame, and in what order. Nothing here reaches a model.

A stored run is read back by the same rules that asked it, so they are part of its format.
"""

from collections.abc import Iterator
from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from disco.models import Question
from disco.probes.ablations import measure_ablations
from disco.probes.baselines import measure_baselines
from disco.probes.naming import Answer, Ask, answer_of, name
from disco.probes.samples import Measure
from disco.probes.settings import Probes
from disco.probes.unrelated import Tally, questions
from disco.runs.log import ModelLog
from disco.runs.manifest import Settings, StagedFrame
from disco.runs.record import RunRecord, image_path
from disco.works import Grade, KindName, Work

_SKIPPED = {"image": Answer("skipped", note="the verdict did not need it")}


@dataclass(frozen=True)
class Examiner:
    """One model's questions in a run, and what its logged replies to them amount to."""

    record: RunRecord
    settings: Settings

    @cached_property
    def log(self) -> ModelLog:
        return self.record.log.of(self.settings.identity)

    def turns(self) -> Iterator[list[StagedFrame]]:
        """The frames to examine. With early stopping, a turn follows from the logged replies."""
        if not self.settings.probes.early_stop:
            yield self.record.manifest.frames
            return
        from disco.scoring.stopping import Stopper

        stopper = Stopper(self.record.scenes)
        while frames := list(stopper.next_round().values()):
            yield frames
            for frame in frames:
                work, answer = self.record.samples[frame].work, self.answers(frame)["image"]
                grade = answer.grade(work)
                is_open = grade in (Grade.REFUSED, Grade.UNCLEAR)
                stopper.record(work.id, "open" if is_open else answer.status, grade == Grade.NAMED)
                if grade == Grade.NAMED and self.unrelated_tally(work).named:
                    stopper.void(work.id)

    def examine(self, frame: StagedFrame, ask: Ask) -> None:
        """Put every question about a frame. The first that may be named has the model tested."""
        if self.calls_for_test(frame, self.answers(frame, ask)["image"]):
            for question in self._unrelated[self.record.samples[frame].work.kind]:
                ask(question)
        self.measures(frame, ask)

    def calls_for_test(self, frame: StagedFrame, answer: Answer) -> bool:
        """An unclear answer does too, since a user may rule that it names the work."""
        return answer.grade(self.record.samples[frame].work) in (Grade.NAMED, Grade.UNCLEAR)

    @cached_property
    def probes(self) -> dict[KindName, Probes]:
        """For each kind of work in the run."""
        kinds = dict.fromkeys(work.kind for work in self.record.manifest.works)
        return {kind: self.settings.probes_for(kind) for kind in kinds}

    @cached_property
    def unrelated(self) -> list[Question]:
        return list(dict.fromkeys(chain(*self._unrelated.values())))

    @cached_property
    def _unrelated(self) -> dict[KindName, list[Question]]:
        images = [image_path(self.record.folder, sha256) for sha256 in self.settings.unrelated]
        return {kind: questions(probes, images) for kind, probes in self.probes.items()}

    def unrelated_tally(self, work: Work) -> Tally:
        asked = self._unrelated[work.kind]
        return Tally.of([answer_of(self.log.find(question)) for question in asked], work)

    def answers(self, frame: StagedFrame, ask: Ask | None = None) -> dict[str, Answer]:
        """By their input. Without `ask`, here and in `measures`, replies come from the log."""
        sample = self.record.samples[frame]
        return name(self.probes[sample.work.kind], ask or self.log.find, self.log.find, sample)

    def measures(self, frame: StagedFrame, ask: Ask | None = None) -> list[Measure]:
        sample = self.record.samples[frame]
        given = self.probes[sample.work.kind], ask or self.log.find, sample
        return [*measure_baselines(*given), *measure_ablations(*given)]

    def rows(self) -> list[dict[str, Any]]:
        """A row for each frame and input, with how the model's test went for its work."""
        turns = {
            frame: {"turn": turn, "turns": len(scenes)}
            for scenes in self.record.scenes.values()
            for turn, scene in enumerate(scenes, 1)
            for frame in scene
            if self.settings.probes.early_stop
        }
        needed, tallies = set(chain(*self.turns())), {}
        rows: list[dict[str, Any]] = []
        for frame in self.record.manifest.frames:
            sample = self.record.samples[frame]
            answers = self.answers(frame) if frame in needed else _SKIPPED
            about = frame.model_dump() | {"image": sample.image, "video": frame.video or ""}
            about |= turns.get(frame, {"turn": None, "turns": None})
            rows += [about | {"input": kind} | asdict(each) for kind, each in answers.items()]
            is_new = self.unrelated and frame.work not in tallies
            if is_new and self.calls_for_test(frame, answers["image"]):
                tallies[frame.work] = astuple(self.unrelated_tally(sample.work))
        for row in rows:
            tally = tallies.get(row["work"], (None, None))
            row["unrelated_answered"], row["unrelated_named"] = tally
        return rows

    def warnings(self, model: str) -> Iterator[str]:
        """What is amiss with this model's part of the record."""
        prompts = {each.name_from_image for each in self.probes.values()}
        asked = {name.partition("-")[0] for each in prompts for name in self.log.pictures[each]}
        present = {frame.sha256 for frame in self.record.manifest.frames}
        if gone := asked - present - {*self.settings.unrelated}:
            yield (
                f"Frames were removed or changed after {model} had answered about them "
                f"({len(gone)} in all). If its answers guided that, the error rates do not hold."
            )
        yield from self.log.serving.changes(model)
