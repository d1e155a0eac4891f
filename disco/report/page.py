"""An audit, scored and laid out once for the page, the PDF, their companions and the app."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import chain
from urllib.parse import urlsplit

from disco.probes.answers import UNASKED, why_missing
from disco.report import pdf
from disco.report.comparison import Comparison
from disco.report.formats import few, template, without_marks
from disco.report.gallery import SceneEntry, arrange, examples, thumbnail
from disco.report.plots import ablation_plots, plots
from disco.runs.checking import BINDING, check_run
from disco.runs.log import ReadingTest
from disco.runs.record import image_path
from disco.runs.run import Run
from disco.runs.serving import Serving
from disco.scoring import WorkScore, grade, warnings
from disco.scoring.answers import by_round
from disco.scoring.rules import FDR, TOLERANCE, Caution
from disco.works import KINDS

MOST_CAPTIONS = 3000  # Each is a fold-out, and tens of thousands slow a browser down.
MOST_CARDS = 5
MOST_PRINTED = 300  # Answers about frames. With more, a PDF shows only a few frames of each work.


@dataclass(frozen=True)
class ModelRecord:
    """Where and when a model answered, and the pictures that tested it, with what it said."""

    place: str
    serving: Serving
    unrelated: list[tuple[str | None, str]]
    tests: list[ReadingTest]
    cards: list[tuple[str | None, str]]


class Report:
    """What a reader is shown of a run, or of several.

    Args:
        matter, author: For the first page: what the audit concerns, and who answers for it.

    Attributes:
        graded, earlier: Its latest answers, and those of earlier rounds, as `grade` returns them.
        settings, plots: By model.
    """

    def __init__(
        self,
        run: Run,
        *,
        cutoff: date | None = None,
        tolerance: float = TOLERANCE,
        fdr: float = FDR,
        matter: str = "",
        author: str = "",
    ) -> None:
        self._run = run
        self.matter, self.author = matter.strip(), author.strip()
        self.works, self._answers = run.works, run.answers(every_round=True)
        self.scores = run.score(cutoff=cutoff, tolerance=tolerance, fdr=fdr, answers=self._answers)
        self.check = check_run(run.folder)
        latest, earlier = by_round(self._answers)
        self.graded, *self.earlier = (grade(each, self.works) for each in [latest, *earlier])
        self.settings = {name: x.settings.model_dump(mode="json") for name, x in run.models.items()}
        self._by_model = self.scores.by_model()
        self._by_work: dict[str, list[WorkScore]] = defaultdict(list)
        for each in chain(*self._by_model.values()):
            self._by_work[each.work].append(each)
        self.plots = {name: list(plots(own, tolerance)) for name, own in self._by_model.items()}

    @cached_property
    def gallery(self) -> dict[str, list[SceneEntry]]:
        """By work, its scenes with their frames and answers."""
        return arrange(self.graded)

    def page(self, companions: Sequence[str] = ()) -> bytes:
        """The HTML. `companions` names the files that lie beside it."""
        return self._html(companions, paged=False).encode(errors="replace")

    def pdf(self, companions: Sequence[str] = ()) -> bytes:
        return pdf.render(self._html(companions, paged=True).encode(errors="replace").decode())

    def _html(self, companions: Sequence[str], *, paged: bool) -> str:
        scores, models, graded = self.scores, self._by_model, self.graded
        shown = (graded["input"] == "image") & (graded["status"] != "skipped")
        with_frames = not paged or shown.sum() <= MOST_PRINTED
        records, cautions = {name: self._record(name) for name in models}, self._cautions()
        times = [
            t for each in records.values() for t in (each.serving.first, each.serving.last) if t
        ]
        gallery = (arrange(graded, "JPEG") if paged else self.gallery) if with_frames else {}
        return template("report.html").render(
            paged=paged,
            matter=self.matter,
            author=self.author,
            asked=(min(times), max(times)) if times else None,
            written=date.today(),
            check=self.check,
            binding=BINDING,
            records=records,
            cautions=[each.fact for each in cautions],
            advice=self._advice(cautions),
            silent=[model for model in self.settings if model not in models],
            rulings=[each for each in self._run.unclear(self._answers) if each.ruling],
            scores=scores,
            works=self.works,
            kinds={work.kind: KINDS[work.kind] for work in self.works},
            anchors={work.id: f"work-{number}" for number, work in enumerate(self.works, 1)},
            models=models,
            results=self._by_work,
            plots=self.plots,
            ablation_plots={model: list(ablation_plots(model, scores.knobs)) for model in models},
            comparison=Comparison.of([("", scores)]) if len(models) > 1 else None,
            with_frames=with_frames,
            gallery=gallery,
            examples={} if with_frames else examples(graded, scores.works),
            with_captions=not paged and (graded["input"] == "caption").sum() <= MOST_CAPTIONS,
            settings=self.settings,
            companions=companions,
        )

    def _advice(self, cautions: Sequence[Caution]) -> list[str]:
        """What the operator can do about the warnings, and about the works that have no verdict."""
        unadvised = [each for each in cautions if not each.advice]
        found = [each for each in self.scores.warnings if each not in unadvised]
        for model, works in self._by_model.items():
            for advice in dict.fromkeys(filter(None, (each.advice for each in works))):
                titles = few([each.title for each in works if each.advice == advice])
                found.append(f"For a verdict of {model} on {titles}: {advice}")
        return found

    def _cautions(self) -> list[Caution]:
        """The warnings that bear on the verdicts themselves. The rest are for the operator."""
        scores = self.scores
        return [
            *self._run.warnings(self._answers),
            *warnings.about_evidence(scores.works, scores.tolerance),
            *warnings.about_kinds(self.works),
            *(warnings.about_dates(self.works, scores.cutoff) if scores.cutoff else ()),
        ]

    def _record(self, name: str) -> ModelRecord:
        examiner = self._run.models[name]
        identity, place = examiner.settings.identity, ""
        if host := urlsplit(identity.get("base_url", "")).hostname:
            place = f"asked at {host}"
        elif identity.get("provider") == "hf":
            place = "run locally"
        unrelated, cards = [], []
        for question in dict.fromkeys(chain(*examiner.unrelated.values())):
            if (reply := examiner.log.find(question)) is not UNASKED:
                said = without_marks(reply.text) or f"No answer: {why_missing(reply)}"
                unrelated.append((thumbnail(question.images[0], 200, "JPEG"), said))
        tests = examiner.log.tests
        failed_first = sorted(tests, key=lambda test: test.passed)
        for name, _, reply in list(chain(*(test.cards for test in failed_first)))[:MOST_CARDS]:
            said = without_marks(reply.text) or f"No answer: {why_missing(reply)}"
            cards.append((thumbnail(image_path(examiner.record.folder, name), 200, "JPEG"), said))
        return ModelRecord(
            place, examiner.log.serving, list(dict.fromkeys(unrelated)), tests, cards
        )
