"""How answers in ten languages are graded, against model-labelled grades.

python -m benchmarks.answers                       # by the rules alone, and how fast
python -m benchmarks.answers --model hf:NAME       # with a model's restatements, and its other tests

A model wrote and labelled the answers. The rules have been tuned on them.
"""

import json
import tempfile
import time
from collections import Counter
from pathlib import Path

import typer

import disco
from disco.audit.staging import store
from disco.models import Model, Question, Reply
from disco.probes import cards, short_names, writing
from disco.probes.answers import Answer
from disco.probes.restating import restated
from disco.runs.record import image_path
from disco.works import Grade, KindName, Work
from gaussmarker._common import terminal

LOOPS = "Heat ", "this is ", "<think>", "[a](", "\\text{", "Aa ", "这是"
PROBES = disco.Probes(max_tokens=24)
# A name that a model might give, the work, and whether it is short for that.
SHORT_NAMES = [
    ("Skyrim", Work(title="The Elder Scrolls V: Skyrim", year=2011, kind="game"), True),
    ("GTA V", Work(title="Grand Theft Auto V", year=2013, kind="game"), True),
    ("Frozen", Work(title="Frozen II", year=2019), False),
    ("Star Wars", Work(title="Salt Road", year=2025), False),
]


def cases() -> list[tuple[Work, str, str]]:
    """Each answer, between its work and its label."""
    found = []
    for line in (Path(__file__).parent / "reported.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        kind: KindName = "series" if case["series"] else "film"
        work = Work(title=case["title"], year=case["year"], aliases=case["aliases"], kind=kind)
        found.append((work, case["answer"], case["label"]))
    return found


def print_grades(counts: Counter[tuple[str, Grade | None]]) -> None:
    terminal.print_table(
        ["Label", *(f"Graded {grade}" for grade in Grade)],
        [[label, *(str(counts[label, grade]) for grade in Grade)] for label in Grade],
    )


def milliseconds(reply: str) -> float:
    start = time.process_time()
    Work(title="Heat").grade(f"Not Heat. {reply}")
    return 1e3 * (time.process_time() - start)


def by_rules() -> None:
    print_grades(Counter((label, work.grade(answer)) for work, answer, label in cases()))
    for count in 120, 1200:
        slowest = max(milliseconds(loop * count) for loop in LOOPS)
        print(f"A reply that repeats itself {count} times takes at most {slowest:.0f} ms of CPU.")


def by_model(model: Model, every: int) -> None:
    def ask(question: Question) -> Reply:
        reply = model.ask(question)
        print(f"  {reply.outcome}: {reply.text!r}", flush=True)
        return reply

    some = cases()[::every]
    print_grades(Counter((label, work.grade(answer)) for work, answer, label in some))
    print_grades(
        Counter(
            (label, restated(PROBES, ask, work, Reply(answer)).grade(work))
            for work, answer, label in some
        )
    )
    for guess, work, is_short in SHORT_NAMES:
        probes = PROBES.asking(PROBES.questions_for(work.kind))
        read = short_names.expanded(probes, ask, work, Answer("answered", guess, guess=guess))
        print(
            f"{guess}, {'short' if is_short else 'not short'} for {work.title}: {read.grade(work)}"
        )
    with tempfile.TemporaryDirectory() as folder:
        for word, picture in (cards.draw() for _ in range(cards.TRIES)):
            image = image_path(Path(folder), store(picture, Path(folder)))
            print(f"{word} was read:", cards.was_read(word, ask(writing.question(PROBES, image))))


def main(model: str | None = None, every: int = 20) -> None:
    terminal.quieten_libraries()
    if model:
        by_model(disco.open_model(model), every)
    else:
        by_rules()


if __name__ == "__main__":
    typer.run(main)
