"""Read an audit's record back into answers, measures and scores."""

import os
from collections import ChainMap, Counter
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from datetime import date
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Self

from disco.probes.samples import Measure
from disco.runs import rulings
from disco.runs.checking import log_problems
from disco.runs.examining import Examiner
from disco.runs.manifest import StagedFrame, no_run
from disco.runs.record import RunRecord, run_folders
from disco.runs.rulings import UnclearAnswer
from disco.scoring.rules import FDR, TOLERANCE, Caution
from disco.works import Grade, Work
from gaussmarker.errors import UserError

if TYPE_CHECKING:
    import pandas as pd

    from disco.scoring import Scores


class Run:
    """An audit, read back from one run's folder or from a folder of runs. No model is needed.

    Attributes:
        models: Each model's questions and replies, by a name that no other model has.
        cutoff: The end of the models' training data, if the user gave it.
    """

    def __init__(self, folder: Path, records: Sequence[RunRecord]) -> None:
        self.folder, self.records, self.works = folder, records, _all_works(records)
        self.frames = list(dict.fromkeys(chain(*(each.manifest.frames for each in records))))
        self.models: dict[str, Examiner] = {}
        uses = Counter(model for record in records for model in record.manifest.distinct_models())
        for record in records:
            for model, settings in record.manifest.distinct_models().items():
                name = model if uses[model] == 1 else f"{model}, in {record.folder.name}"
                self.models[name] = Examiner(record, settings)
        # A control must be later than every model.
        self.cutoff = max(filter(None, (each.manifest.cutoff for each in records)), default=None)

    @classmethod
    def open(cls, folder: str | os.PathLike[str]) -> Self:
        """A run's folder, or one whose subfolders are runs."""
        if not (found := run_folders(Path(folder))):
            raise no_run(Path(folder))
        return cls(Path(folder), [RunRecord.open(each) for each in found])

    def answers(self, *, every_round: bool = False) -> "pd.DataFrame":
        """A row for each model, frame and input of its latest round. What was not asked is missing.

        Each row also has the user's `ruling` on it, and how the model's tests went.
        """
        import pandas as pd

        rows = []
        for model, latest in self.models.items():
            ruled = rulings.read_rulings(latest.record.folder)
            for examiner in [*(latest.earlier_rounds() if every_round else ()), latest]:
                rows += [row | {"model": model} for row in examiner.rows(ruled)]
        counts = ["turn", "turns", "unrelated_answered", "unrelated_named"]
        return pd.DataFrame(rows).astype({"timestamp": float, **dict.fromkeys(counts, "Int64")})

    def measures(self) -> "pd.DataFrame":
        """A row for each figure of the extra probes and ablations. NaN if its reply is missing."""
        import pandas as pd

        rows = []
        for model, examiner in self.models.items():
            is_classified = "statistics" in examiner.settings.probes.extra
            blind = _blind_scores(examiner.record) if is_classified else {}
            for frame in examiner.record.manifest.frames:
                found = examiner.measures(frame)
                if is_classified:
                    found.append(Measure("statistics", "", frame.work, blind[frame]))
                rows += [(model, frame.work, frame.scene, frame.shot, *astuple(m)) for m in found]
        columns = ["model", "work", "scene", "shot", *Measure.__annotations__]
        return pd.DataFrame(rows, columns=columns).astype({"value": float})

    def score(
        self,
        *,
        cutoff: date | None = None,
        tolerance: float = TOLERANCE,
        fdr: float = FDR,
        answers: "pd.DataFrame | None" = None,
    ) -> "Scores":
        """Each model's verdicts. Give every round's `answers` if you have them, to save time."""
        from disco.scoring import score

        answers = self.answers(every_round=True) if answers is None else answers
        scores = score(
            answers,
            self.works,
            measures=self.measures(),
            cutoff=cutoff or self.cutoff,
            tolerance=tolerance,
            fdr=fdr,
        )
        return scores.model_copy(update={"warnings": [*self.warnings(answers), *scores.warnings]})

    def unclear(self, answers: "pd.DataFrame | None" = None) -> list[UnclearAnswer]:
        """The answers about frames that are not understood, with any rulings on them."""
        table = self.answers() if answers is None else answers
        said = table[(table["input"] == "image") & (table["status"] == "answered")]
        works, times = {work.id: work for work in self.works}, Counter[tuple[str, str]]()
        for row in said.itertuples():
            # A ruling stands, whatever a later restatement says.
            is_settled = row.reading and not row.ruling
            by_rules = not is_settled and works[row.work].grade(row.answer) == Grade.UNCLEAR
            if by_rules or row.reading == Grade.UNCLEAR:
                times[row.work, rulings.wording(row.answer, row.guess, row.reading)] += 1
        ruled, found = ChainMap(*(rulings.read_rulings(x.folder) for x in self.records)), []
        for (work, answer), count in times.items():
            id = rulings.answer_id(work, answer)
            ruling, note = ruled.get(id, (None, ""))
            found.append(UnclearAnswer(id, work, works[work].title, answer, count, ruling, note))
        return found

    def rule(self, id: str, ruling: str | None, note: str = "") -> None:
        """Rule that the unclear answer with this id is `named`, `miss` or `refused`. None undoes it."""
        change = rulings.as_ruling(ruling or ""), note
        if id not in {each.id for each in self.unclear()}:
            raise UserError(f"No unclear answer has the id {id!r}; take one from `Run.unclear`.")
        self.write_rulings({id: change})

    def write_rulings(self, changes: rulings.Changes) -> dict[Path, list[UnclearAnswer]]:
        """Bring each run's table of unclear answers up to date, and return what each lists."""
        listed = {each.folder: Run(each.folder, [each]).unclear() for each in self.records}
        return {
            rulings.write_rulings(folder, unclear, changes): unclear
            for folder, unclear in listed.items()
            if unclear
        }

    def warnings(self, answers: "pd.DataFrame") -> list[Caution]:
        """What is amiss with the record itself, given its `answers`."""
        found = [
            Caution(f"The record was altered, so do not rely on it: {problem}")
            for record in self.records
            for problem in islice(log_problems(record.log.chain, record.manifest.seals), 1)
        ]
        for model, examiner in self.models.items():
            found += examiner.warnings(model)
        for record in self.records:
            found += self._idle_rulings(record.folder, answers)
        return list(dict.fromkeys(found))

    def _idle_rulings(self, folder: Path, answers: "pd.DataFrame") -> Iterator[Caution]:
        for other in sorted(folder.glob("rulings*.*")):
            if other.name != rulings.NAME:
                yield Caution(f"{other.name} is not read.", f"Save its rulings as {rulings.NAME}.")
        ruled = rulings.read_rulings(folder).keys()
        if idle := ruled and sorted(ruled - {each.id for each in self.unclear(answers)}):
            yield Caution(
                f"Some rulings in {rulings.NAME} are on no unclear answer of this run, and count "
                f"for nothing ({len(idle)} in all, such as {idle[0][:20]})."
            )


Runs = Run  # The manual's name for a folder of runs.


def _all_works(records: Sequence[RunRecord]) -> list[Work]:
    works: dict[str, Work] = {}
    for record in records:
        for work in record.manifest.works:
            first = works.setdefault(work.id, work)
            if first != work.model_copy(update={"source": first.source}):
                raise UserError(
                    f"{record.folder} describes {work.title} otherwise than another run does; run "
                    "every model again with the same works table, which repeats no query."
                )
    return list(works.values())


def _blind_scores(record: RunRecord) -> dict[StagedFrame, float]:
    from disco.probes.statistics import blind_scores

    frames = [list(chain(*scenes)) for scenes in record.scenes.values()]
    scores = blind_scores(
        [[record.samples[frame].image for frame in own] for own in frames],
        [record.samples[own[0]].work.label == "suspect" for own in frames],
    )
    return dict(zip(chain(*frames), chain(*scores), strict=True))
