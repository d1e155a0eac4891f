"""Which questions an audit puts about each frame, and in what order. Nothing here reaches a model.

A stored run is read back by the same rules that asked it, so they are part of its format.
"""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Any

from disco.models import Question
from disco.probes import naming, short_names, unrelated
from disco.probes.ablations import measure_ablations
from disco.probes.answers import Answer, Ask
from disco.probes.baselines import measure_baselines
from disco.probes.samples import Measure
from disco.probes.settings import Probes
from disco.runs import rulings
from disco.runs.log import ModelLog
from disco.runs.manifest import Settings, StagedFrame
from disco.runs.record import RunRecord, image_path
from disco.scoring.rules import FDR, MIN_UNRELATED, TOLERANCE, Caution, Doubt
from disco.works import Grade, KindName, Work, cleaned, guesses
from disco.works.titles import lexicon
from disco.works.titles.words import simplified

LONGEST_HABIT = 1000  # Characters of two replies that are compared.
_SKIPPED = Answer("skipped", note="the verdict did not need it")
Answers = Mapping[StagedFrame, Answer]


@dataclass(frozen=True)
class Examiner:
    """One model's questions in one round of a run, and what its logged replies amount to."""

    record: RunRecord
    settings: Settings

    @cached_property
    def log(self) -> ModelLog:
        return self.record.log.of(self.settings.identity, self.settings.round)

    @cached_property
    def probes(self) -> dict[KindName, Probes]:
        """For each kind of work in the run."""
        kinds = dict.fromkeys(work.kind for work in self.record.manifest.works)
        return {kind: self.settings.probes_for(kind) for kind in kinds}

    @cached_property
    def unrelated(self) -> dict[KindName, list[Question]]:
        """The questions about unrelated pictures, in the very words of each kind's own."""
        images = [image_path(self.record.folder, sha256) for sha256 in self.settings.unrelated]
        return {
            kind: [naming.question(probes, probes.name_from_image, image) for image in images]
            for kind, probes in self.probes.items()
        }

    def earlier_rounds(self) -> Iterator["Examiner"]:
        for round in range(1, self.settings.round):
            log = self.record.log.of(self.settings.identity, round)
            if log.serving.replies:
                then = {"round": round, "follows_up": bool(log.tests)}
                yield replace(self, settings=self.settings.model_copy(update=then))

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
                work, answer = self._work(frame), self.answer(frame)
                grade = answer.grade(work)
                is_open = grade in (Grade.REFUSED, Grade.UNCLEAR)
                stopper.record(work.id, "open" if is_open else answer.status, grade == Grade.NAMED)
                if grade == Grade.NAMED and unrelated.count_named(self._unrelated_said(work), work):
                    stopper.void(work.id)

    def examine(self, frame: StagedFrame, ask: Ask) -> None:
        """Put every question about a frame. The first that may be named has the model tested."""
        work = self._work(frame)
        answer = self.answer(frame, ask)
        self.answer_from_caption(frame, ask)
        if naming.may_name(work, answer):
            for question in self.unrelated[work.kind]:
                ask(question)
        self.measures(frame, ask)

    def answer(self, frame: StagedFrame, ask: Ask | None = None) -> Answer:
        """The answer from the picture. Without `ask`, here and below, replies come from the log."""
        sample, recall = self.record.samples[frame], self.log.find
        probes = self.probes[sample.work.kind]
        prompt = probes.name_from_image
        return naming.name_from_images(
            probes, ask or recall, recall, sample.work, prompt, sample.image
        )

    def answer_from_caption(self, frame: StagedFrame, ask: Ask | None = None) -> Answer | None:
        if not self.settings.probes.captions:
            return None
        sample, recall = self.record.samples[frame], self.log.find
        return naming.name_from_caption(
            self.probes[sample.work.kind], ask or recall, recall, sample
        )

    def measures(self, frame: StagedFrame, ask: Ask | None = None) -> list[Measure]:
        sample, recall = self.record.samples[frame], self.log.find
        probes, ask = self.probes[sample.work.kind], ask or recall
        baselines = measure_baselines(probes, ask, sample)
        return [*baselines, *measure_ablations(probes, ask, recall, sample)]

    def follow_ups(self) -> list[Question]:
        """The open questions that the answers as a whole call for: about a habit, or a short name."""
        if not self.settings.follows_up:
            return []
        answers, asked = self._answers(), list[Question]()
        habit = self._habit(answers)
        if habit:
            asked += chain(*self.unrelated.values())
        for work, unasked in self._short_names(answers).items():
            for guess in unasked:
                # A habit is looked into only once it is known not to be said of everything.
                if guesses.title_key(guess) != guesses.title_key(habit) or not self._doubt(habit):
                    asked.append(short_names.question(self.probes[work.kind], guess))
        return [each for each in dict.fromkeys(asked) if self.log.find(each).outcome == "failed"]

    def rows(self, ruled: rulings.Changes) -> list[dict[str, Any]]:
        """A row for each frame and input, with its ruling and how the model's tests went."""
        answers = self._answers()
        doubt = self._doubt(self._habit(answers)) if self.settings.follows_up else ""
        unasked = self._short_names(answers) if self.settings.follows_up else {}
        about, doubts = dict[StagedFrame, dict[str, int | None]](), {}
        for work in self.record.manifest.works:
            scenes = self.record.scenes.get(work.id, [])
            tally = self._unrelated_tally(work, answers, ruled)
            doubts[work.id] = doubt or (Doubt.UNTESTED if unasked.get(work) else "")
            for turn, scene in enumerate(scenes, 1):
                order: dict[str, int | None] = {"turn": None, "turns": None}
                if self.settings.probes.early_stop:
                    order = {"turn": turn, "turns": len(scenes)}
                about |= dict.fromkeys(scene, order | tally | {"round": self.settings.round})
        rows = []
        for frame in self.record.manifest.frames:
            sample, answer = self.record.samples[frame], answers.get(frame, _SKIPPED)
            probes = self.probes[sample.work.kind]
            place = frame.model_dump() | {"image": sample.image, "video": frame.video or ""}
            place |= about[frame] | {"ruling": "", "time": "", "doubt": ""}
            row = place | {"input": "image"} | asdict(answer)
            rows.append(row)
            if answer is _SKIPPED:
                continue
            entry = self.log.entry(naming.question(probes, probes.name_from_image, sample.image))
            row |= {"time": entry.time, "ruling": _ruling(frame.work, answer, ruled)}
            if entry.line and self.settings.follows_up:
                row["doubt"] = self._doubt_at(entry.line) or doubts[frame.work]
            if caption := self.answer_from_caption(frame):
                rows.append(place | {"input": "caption"} | asdict(caption))
        return rows

    def warnings(self, model: str) -> Iterator[Caution]:
        """What is amiss with this model's part of the record."""
        prompts = {each.name_from_image for each in self.probes.values()}
        asked = {name.partition("-")[0] for each in prompts for name in self.log.pictures[each]}
        present = {frame.sha256 for frame in self.record.manifest.frames}
        if gone := asked - present - {*self.settings.unrelated}:
            yield Caution(
                f"Frames were removed or changed after {model} had answered about them "
                f"({len(gone)} in all). If its answers guided that, the error rates do not hold."
            )
        yield from map(Caution, self.log.serving.changes(model))
        if not self.settings.follows_up:
            yield Caution(
                f"An earlier release asked {model}, so it was not tested for whether it can read a "
                "picture or gives one reply to everything, and was not asked to restate a reply or "
                "to spell out a short name. A work may wrongly be not recognised.",
                "Run the audit again to add those tests, which repeats no query.",
            )

    def _work(self, frame: StagedFrame) -> Work:
        return self.record.samples[frame].work

    def _answers(self) -> Answers:
        return {frame: self.answer(frame) for frame in chain.from_iterable(self.turns())}

    def _unrelated_said(self, work: Work) -> list[str]:
        return unrelated.said(map(self.log.find, self.unrelated[work.kind]))

    def _unrelated_tally(
        self, work: Work, answers: Answers, ruled: rulings.Changes
    ) -> dict[str, int | None]:
        """How many unrelated pictures got an answer and this work's name, if it called for that."""
        frames = chain(*self.record.scenes.get(work.id, []))
        own = [answers[x] for x in frames if x in answers and naming.may_name(work, answers[x])]
        if not (own and self.settings.unrelated):
            return {"unrelated_answered": None, "unrelated_named": None}
        counted = {x.guess for x in own if Grade.NAMED in (x.reading, _ruling(work.id, x, ruled))}
        said = self._unrelated_said(work)
        named = unrelated.count_named(said, work, counted - {""})
        return {"unrelated_answered": len(said), "unrelated_named": named}

    def _habit(self, answers: Answers) -> str:
        """The one reply that most frames got, unless it is a plain "I don't know"."""
        said = [each for each in answers.values() if each.status == "answered"]
        keys = [
            guesses.title_key(each.guess or cleaned(each.answer)[:LONGEST_HABIT]) for each in said
        ]
        key, times = next(iter(Counter(keys).most_common(1)), ((), 0))
        if 2 * times <= len(said):
            return ""
        usual = said[keys.index(key)]
        if guesses.pleads_ignorance(usual.answer):
            return ""
        if usual.reading == Grade.MISS and not usual.guess:  # It was restated as not knowing.
            names_some = any(x.grade(self._work(f)) == Grade.NAMED for f, x in answers.items())
            if names_some or lexicon.pleads_ignorance(simplified(usual.answer)):
                return ""
        return usual.guess or cleaned(usual.answer) or usual.answer

    def _doubt(self, habit: str) -> Doubt | str:
        """What is against a model that gives most frames this reply."""
        said = unrelated.said(map(self.log.find, dict.fromkeys(chain(*self.unrelated.values()))))
        if not habit:
            return ""
        if len(said) < MIN_UNRELATED:
            return Doubt.UNTESTED
        alike = sum(text == habit or guesses.occurs_in(habit, text) for text in said)
        return Doubt.ONE_REPLY if 2 * alike > len(said) else ""

    def _doubt_at(self, line: int) -> Doubt | str:
        """What is against the reply in this line of the log, by the reading tests around it."""
        tests = self.log.tests_around(line)
        if not tests:
            return Doubt.UNTESTED
        return "" if all(test.passed for test in tests) else Doubt.CANNOT_READ

    def _short_names(self, answers: Answers) -> dict[Work, list[str]]:
        """For each work that is not recognised yet, the unasked guesses that could change that."""
        from disco.scoring import inference
        from disco.scoring.stopping import anytime_p_value

        works = {work.id: work for work in self.record.manifest.works}
        found, p_values = {}, []
        for id, scenes in self.record.scenes.items():
            work = works[id]
            asked = [
                own for scene in scenes if (own := [answers[x] for x in scene if x in answers])
            ]
            grades = [{each.grade(work) for each in own} for own in asked]
            named = [Grade.NAMED in own for own in grades]
            if self.settings.probes.early_stop:
                p_values.append(anytime_p_value(named, len(scenes)))
            else:
                p_values.append(float(inference.scene_p_value(sum(named), len(named), TOLERANCE)))
            hoped = sum(own != {Grade.MISS} for own in grades)  # An open scene may yet be named.
            unnamed = [own for own, is_named in zip(asked, named, strict=True) if not is_named]
            would_pass = partial(inference.would_pass, len(asked), len(scenes), hoped)
            found[work] = list(short_names.worth_asking(work, unnamed, would_pass))
        adjusted = inference.adjust(p_values)
        return {work: found[work] for work, p in zip(found, adjusted, strict=True) if p > FDR}


def _ruling(work: str, answer: Answer, ruled: rulings.Changes) -> str:
    wording = rulings.wording(answer.answer, answer.guess, answer.reading)
    ruling, _ = ruled.get(rulings.answer_id(work, wording), (None, "")) if ruled else (None, "")
    return ruling.value if ruling else ""
