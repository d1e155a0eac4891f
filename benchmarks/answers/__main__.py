"""How the rules grade answers in ten languages, against model-labelled grades; and how fast.

python -m benchmarks.answers

A model wrote and labelled the answers without seeing the rules, which were tuned on others.
"""

import json
import time
from collections import Counter
from pathlib import Path

from disco.works import Grade, KindName, Work
from gaussmarker._common import terminal

LOOPS = "Heat ", "this is ", "<think>", "[a](", "\\text{", "Aa ", "这是"


def milliseconds(reply: str) -> float:
    start = time.process_time()
    Work(title="Heat").grade(f"Not Heat. {reply}")
    return 1e3 * (time.process_time() - start)


def main() -> None:
    counts = Counter[tuple[str, Grade]]()
    for line in (Path(__file__).parent / "reported.jsonl").read_text("utf-8").splitlines():
        case = json.loads(line)
        kind: KindName = "series" if case["series"] else "film"
        work = Work(title=case["title"], year=case["year"], aliases=case["aliases"], kind=kind)
        counts[case["label"], work.grade(case["answer"])] += 1
    terminal.print_table(
        ["Label", *(f"Graded {grade}" for grade in Grade)],
        [[label, *(str(counts[label, grade]) for grade in Grade)] for label in Grade],
    )
    for count in 120, 1200:
        slowest = max(milliseconds(loop * count) for loop in LOOPS)
        print(f"A reply that repeats itself {count} times takes at most {slowest:.0f} ms of CPU.")


if __name__ == "__main__":
    main()
