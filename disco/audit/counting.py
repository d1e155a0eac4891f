"""Which of a run's questions are still open, found by going through it with no model."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain

from disco.models import Question, Reply
from disco.probes.naming import check_for_writing
from disco.runs.examining import Examiner


@dataclass(frozen=True)
class QueryCount:
    """Queries still to make. `at_most` adds a check for writing on every frame that may be named,
    and the test of the model.

    With early stopping, both count every frame that may yet be needed.
    """

    expected: int
    at_most: int


@dataclass(frozen=True)
class Outstanding:
    """The questions left.

    Attributes:
        wanted: They will be asked, whatever the answers.
        checks, test: The checks for writing and the test of the model, which follow a naming.
        share_named: The chance that a frame calls for its check, going by those asked so far.
        open_works: How many have questions left, and `asked_of_open_works` their replies so far.
    """

    wanted: list[Question]
    checks: list[Question]
    test: list[Question]
    settled: dict[Question, Reply]
    share_named: float
    open_works: int
    asked_of_open_works: int

    @property
    def count(self) -> QueryCount:
        return QueryCount(len(self.wanted), len(self.wanted) + len(self.checks) + len(self.test))


def outstanding(examiner: Examiner) -> Outstanding:
    wanted: dict[Question, Reply] = {}
    settled: dict[Question, Reply] = {}

    def imagine(question: Question) -> Reply:
        reply = examiner.log.find(question)
        if reply.outcome != "failed":
            return settled.setdefault(question, reply)
        return wanted.setdefault(question, Reply(f"unasked-{len(wanted)}"))

    open_works, asked = set[str](), Counter[str]()
    for frame in chain.from_iterable(examiner.turns()):
        before = len(wanted), len(settled)
        examiner.examine(frame, imagine)
        open_works |= {frame.work} if len(wanted) > before[0] else set()
        asked[frame.work] += len(settled) - before[1]
    unrelated = {each.image for each in examiner.unrelated}
    by_prompt = {
        prompt: probes
        for probes in examiner.probes.values()
        for prompt in (probes.name_from_image, probes.name_from_images)
    }

    def checks_after(questions: dict[Question, Reply]) -> list[Question]:
        images = {
            image: by_prompt.get(each.prompt, examiner.settings.probes)
            for each in questions
            if each.wants_title
            for image in each.images
        }
        return [check_for_writing(probes, x) for x, probes in images.items() if x not in unrelated]

    checks, past = checks_after(wanted), checks_after(settled)
    test = [
        q
        for q in examiner.unrelated
        if q not in wanted and examiner.log.find(q).outcome == "failed"
    ]
    named = sum(each in settled or each in wanted for each in past)
    return Outstanding(
        list(wanted),
        checks,
        test if checks else [],
        settled,
        (named + 1) / (len(past) + 2),  # Laplace's rule, which starts at a half.
        len(open_works),
        sum(asked[work] for work in open_works),
    )
