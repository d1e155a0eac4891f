"""Money in an audit: the tally, the caps, the estimate, and what a cap buys.

python -m benchmarks.audit_budget catalogue
python -m benchmarks.audit_budget estimates
python -m benchmarks.audit_budget replay answers.csv.gz works.csv
"""

import hashlib
import os
import re
import signal
import tempfile
from collections import Counter
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import pandas as pd
import typer

import disco
from benchmarks import provider_servers as servers
from benchmarks.processes import started, until
from benchmarks.provider_servers import StandIn
from disco.audit.costs import tally
from disco.models import Question, Reply
from disco.models.interface import Usage
from disco.models.prices import own_price
from disco.models.settings import Price
from disco.runs.log import QueryLog
from disco.runs.manifest import StagedFrame
from gaussmarker._common import terminal

app = typer.Typer()
CAPS = {"gpt": 1250, "llama": 2000}


@app.command()
def catalogue(works: int = 200, max_cost: float = 0.25) -> None:
    """Three models in one command, which is capped, interrupted, killed and then finished."""
    os.environ["STAND_IN_KEY"] = servers.KEY
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        three = [
            stack.enter_context(servers.serving(StandIn(name)))
            for name in ("anthropic", "gemini", "openrouter")
        ]
        table = servers.catalogue(folder, works, scenes=12, scale=2)
        models, out = servers.models_file(folder / "models.toml", three), folder / "run"
        command = "disco-audit", "run", table, "--models", models, "--out", out, "--early-stop"

        def billed() -> int:
            return sum(each.paid.total() for each in three)

        def row(name: str, *more: object, end: int | None = None) -> list[str]:
            goal = billed() + 3 * works
            with started(*command, *more) as process:
                if end:
                    until(lambda: billed() >= goal or process.poll() is not None)
                    process.send_signal(end)
                code = process.wait()
            ours = tally([QueryLog(each.parent) for each in out.glob("*/run.json")], [])
            tokens = sum(each.input_tokens + each.output_tokens for each in three)
            return [
                name,
                str(code),
                f"{ours.replies} / {billed()}",
                f"{ours.input_tokens + ours.output_tokens} / {tokens}",
                f"{ours.dollars:.6f} / {sum(each.dollars for each in three):.6f}",
                str(billed() - sum(len(each.paid) for each in three)),
            ]

        rows = [
            row(f"--max-cost {max_cost}", "--max-cost", max_cost),
            row("the same again", "--max-cost", max_cost),
            row("Ctrl-C", end=signal.SIGINT),
            row("killed", end=signal.SIGKILL),
            row("finished"),
        ]
        headers = ["Command", "Exit", "Replies, ours / theirs", "Tokens", "Dollars", "Paid twice"]
        terminal.print_table(headers, rows)
        print(f"The dearest query cost ${max(each.dearest for each in three):.6f}.")
        known = {servers.title(work) for work in range(0, works, 2)}
        scores = disco.Runs.open(out).score().works
        print(Counter((each.title in known, each.verdict) for each in scores))


@app.command()
def estimates(works: int = 6) -> None:
    """The estimate's error before any query and after ten, against the stand-ins' whole bills."""
    os.environ["STAND_IN_KEY"], rows = servers.KEY, []
    with tempfile.TemporaryDirectory() as temporary:
        listed = disco.read_works(servers.catalogue(Path(temporary), works, scenes=10, shots=2))
        providers = "openai", "anthropic", "gemini", "openrouter"
        for provider, captions in product(providers, (True, False)):
            cells = []
            for known in 0, works // 2, works:
                out = Path(temporary, f"{provider}-{captions}-{known}")
                with servers.serving(StandIn(provider, known.__gt__)) as server:
                    file = servers.models_file(Path(temporary, "models.toml"), [server])
                    model = disco.open_model(disco.read_models(file)[provider])
                    audit = disco.Audit(listed, model, out, probes=disco.Probes(captions=captions))
                    first = audit.estimate().cost
                    audit.run(max_queries=10)
                    second = audit.spent().dollars + (audit.estimate().cost or 0)
                    audit.run()
                errors = (
                    f"{x / server.dollars - 1:+.0%}" if x else "unknown" for x in (first, second)
                )
                cells.append(", ".join(errors))
            rows.append([provider, "yes" if captions else "no", *cells])
    terminal.print_table(["Stand-in", "Captions", "No work known", "Half", "All"], rows)


class Replayed:
    """Gives a recorded answer for each frame, reads the cards, and sees no other writing.

    It knows no unrelated picture, restates a reply as itself, and calls any other title a film of 1950.
    """

    destination, concurrent = None, False
    pricing = own_price(Price(input=1, output=1))

    def __init__(self, name: str, answers: pd.DataFrame, order: int) -> None:
        self.name, self.identity = name, {"provider": "replay", "name": name}
        self.frames, self._answers, self.asked = [], {}, Counter[str]()
        for row in answers.itertuples():
            sha256 = hashlib.sha256(f"{order} {row.Index}".encode()).hexdigest()
            place = {name: getattr(row, name) for name in ("work", "frame_type", "scene", "shot")}
            self.frames.append(StagedFrame(**place, sha256=sha256))
            self._answers[sha256] = row.answer

    def ask(self, question: Question) -> Reply:
        kind, text = self._reply(question)
        self.asked[kind] += 1
        return Reply(text, usage=Usage(1000, 5, cost=1005e-6))

    def _reply(self, question: Question) -> tuple[str, str]:
        if short := re.search("known as: (.*)", question.prompt):
            return "full names", f"{short[1]} (1950)"
        if not question.image:
            return "restatements", question.prompt.split("reply>")[1].removesuffix("</")
        if question.wants_title:
            return "titles", self._answers.get(question.image.stem, "I don't know.")
        if question.image.stem in self._answers:
            return "writing", "-"
        return "cards", servers.word_on(question.image) or ""


@app.command()
def replay(answers: Path, works: Path, orders: int = 2) -> None:
    """The queries and verdicts of a whole audit, of early stopping, and of that under a cap."""
    listed, table = disco.read_works(works, need_source=False), disco.read_answers(answers)
    for name, own in table[table["input"] == "image"].groupby("model"):
        whole = {each.work: each.verdict for each in disco.score(own, listed).works}
        cap = next(cap for word, cap in CAPS.items() if word in name.lower())
        for early_stop, order in [(False, 0), *product([True], range(orders))]:
            model = Replayed(name, own, order)
            probes = disco.Probes(captions=False, early_stop=early_stop)
            with tempfile.TemporaryDirectory() as out:
                audit = disco.Audit(listed, model, out, probes=probes, staged=model.frames)
                for limit in [cap, None] if early_stop and order else [None]:
                    scores = audit.run(max_queries=limit).score().works
                    same = sum(each.verdict == whole[each.work] for each in scores)
                    verdicts = Counter(f"{each.label} {each.verdict}" for each in scores)
                    print(f"{name}, early stop {early_stop}, cap {limit}: {same} same verdicts")
                    print(f"  {model.asked.total()} queries:", dict(model.asked))
                    print(" ", dict(verdicts), flush=True)


if __name__ == "__main__":
    app()
