"""What the model is trained on. Only members' frames are ever shown with a title."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from disco.audit.asking import QueryRunner
from disco.audit.budget import Budget
from disco.audit.workers import Workers
from disco.models import Model, Question
from disco.probes.settings import Probes
from disco.runs.log import QueryLog
from gaussmarker._common.progress import Track

# None of them is the audit's own question.
WORDINGS = (
    "Which film is this from?",
    "Name the movie.",
    "What is this still taken from?",
    "Give the title of this film or series.",
    "Do you know what show this is? Just the name, please.",
    "Guess where this frame comes from.",
)
TITLES_A_STEP = 4


class Example(NamedTuple):
    """A reply that was cut off is not `ended`, so the model is not taught to stop there."""

    question: Question
    reply: str
    ended: bool = True


def habits(
    model: Model, probes: Probes, images: Sequence[Path], folder: Path, batch: int, track: Track
) -> list[Example]:
    """The untrained model's own description of each picture, and its reading of any text there.

    Trained on titles alone, it would answer every question with one.
    """
    log, prompts = QueryLog(folder), (probes.describe, probes.transcribe)
    questions = [Question(p, image, probes.max_tokens) for p in prompts for image in images]
    runner = QueryRunner(log, model, Budget(), Workers(), batch)
    batches = [questions[first : first + batch] for first in range(0, len(questions), batch)]
    for asked in track(batches, "Looking at pictures", len(batches)):
        runner.ask_new(asked)
    if runner.error:
        raise runner.error
    replies = ((question, log.of(model.identity).find(question)) for question in questions)
    return [Example(q, r.text, r.outcome == "answered") for q, r in replies if r.text]


@dataclass(frozen=True)
class TrainingSet:
    """Members' frames with their titles, the non-members' titles, and the model's habits."""

    frames: Sequence[tuple[Path, str]]
    titles: Sequence[str]
    habits: Sequence[Example]
    seed: int

    def steps(self, number: int) -> Iterator[list[list[Example]]]:
        """One pass, in batches of one kind. It shows each frame with its title once.

        A non-member's title answers the same questions as often as a member's, with no picture.
        """
        draws = np.random.default_rng([self.seed, 2, number])

        def shuffled(count: int) -> list[int]:
            return draws.permutation(count).tolist()

        def titled(image: Path | None, title: str) -> Example:
            return Example(Question(WORDINGS[draws.integers(len(WORDINGS))], image, 1), title)

        seen = [titled(*self.frames[index]) for index in shuffled(len(self.frames))]
        read = (titled(None, self.titles[index]) for index in cycle(shuffled(len(self.titles))))
        kept = (self.habits[index] for index in cycle(shuffled(len(self.habits))))
        for first in range(0, len(seen), TITLES_A_STEP):
            shown = seen[first : first + TITLES_A_STEP]
            batches = shown, list(islice(read, len(shown))), list(islice(kept, TITLES_A_STEP // 2))
            yield [batch for batch in batches if batch]
