"""Which of a run's questions are still open, found by going through it with no model."""

from collections import Counter
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from disco.models import Question, Reply
from disco.probes import short_names, writing
from disco.probes.restating import question_about
from disco.runs.examining import Examiner

_ANY_PICTURE = Path("any.jpg")


@dataclass(frozen=True)
class QueryCount:
    """Queries still to make. With early stopping, both count every frame that may yet be needed.

    Attributes:
        at_most: If every title is restated, every frame is checked for writing, every work has a
            short name spelt out, and the model is tested with unrelated pictures.
    """

    expected: int
    at_most: int


@dataclass(frozen=True)
class Outstanding:
    """The questions left. Those that depend on a reply to come have a stand-in.

    Attributes:
        wanted, cards: They will be asked, whatever the answers. The cards test the model's reading.
        checks, test: The checks for writing and the unrelated pictures, which follow a naming.
        restatements, full_names: One for each title, and each work, that may need it.
        share_named, share_restated: The chance that a reply calls for its check, and for its
            restatement, going by those so far.
        open_works: How many have questions left, and `asked_of_open_works` their replies so far.
    """

    wanted: list[Question]
    cards: list[Question]
    checks: list[Question]
    test: list[Question]
    restatements: list[Question]
    full_names: list[Question]
    settled: dict[Question, Reply]
    share_named: float
    share_restated: float
    open_works: int
    asked_of_open_works: int

    @property
    def count(self) -> QueryCount:
        expected = len(self.wanted) + len(self.cards)
        more = self.checks, self.test, self.restatements, self.full_names
        return QueryCount(expected, expected + sum(map(len, more)))


def outstanding(examiner: Examiner) -> Outstanding:
    wanted: dict[Question, Reply] = {}
    settled: dict[Question, Reply] = {}

    def imagine(question: Question) -> Reply:
        reply = examiner.log.find(question)
        if reply.outcome != "failed":
            return settled.setdefault(question, reply)
        return wanted.setdefault(question, Reply(f"Unasked {len(wanted)}"))

    open_works, asked = set[str](), Counter[str]()
    for frame in chain.from_iterable(examiner.turns()):
        before = len(wanted), len(settled)
        examiner.examine(frame, imagine)
        open_works |= {frame.work} if len(wanted) > before[0] else set()
        asked[frame.work] += len(settled) - before[1]
    for question in examiner.follow_ups() if settled else ():
        imagine(question)
    unrelated = dict.fromkeys(chain(*examiner.unrelated.values()))
    usual = next(iter(examiner.probes.values()))
    by_prompt = {
        prompt: probes
        for probes in examiner.probes.values()
        for prompt in (probes.name_from_image, probes.name_from_images)
    }

    def checks_after(titles: list[Question]) -> list[Question]:
        images = {x: by_prompt.get(each.prompt, usual) for each in titles for x in each.images}
        return [writing.question(probes, image) for image, probes in images.items()]

    def is_from(wording: str, question: Question) -> bool:
        return bool(wording) and question.prompt.startswith(wording.partition("{")[0])

    def titles(questions: dict[Question, Reply]) -> list[Question]:
        asking = (x for x in questions if x.image or is_from(usual.name_from_caption, x))
        return [each for each in asking if each.wants_title and each not in unrelated]

    to_come, past = titles(wanted), titles(settled)
    restating = [each for each in wanted if is_from(usual.restate, each)]
    checks, past_checks = checks_after(to_come), checks_after(past)
    # A frame whose reply awaits its restatement may turn out to need its check too.
    checks += [writing.question(usual, _ANY_PICTURE)] * len(restating)
    test = [x for x in unrelated if x not in wanted and examiner.log.find(x).outcome == "failed"]
    named = sum(each in settled or each in wanted for each in past_checks)
    restated = [x for x in settled if is_from(usual.restate, x)]
    is_due = examiner.log.awaits_test and examiner.settings.follows_up
    typical = max((settled[each].text for each in past), key=len, default="")
    return Outstanding(
        wanted=list(wanted),
        cards=[writing.question(usual, _ANY_PICTURE)] * (2 if wanted else is_due),
        checks=checks,
        test=test if checks else [],
        restatements=[question_about(usual.restate, typical, usual)] * len(to_come),
        full_names=[short_names.question(usual, "")] * len(open_works),
        settled=settled,
        share_named=(named + 1) / (len(past_checks) + 2),  # Laplace's rule, which starts at a half.
        share_restated=(len(restated) + len(restating)) / max(1, len(past)),
        open_works=len(open_works),
        asked_of_open_works=sum(asked[work] for work in open_works),
    )
