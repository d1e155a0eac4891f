"""Trained paper keys under the paper's eight distortions, beside their ablations and `pilot`.

    python -m benchmarks.against_paper data/small-latent runs/paper --keys 3 --steps 12
    python -m benchmarks.against_paper google/ddpm-cifar10-32 runs/paper-ddpm --attacks

Training never saw these images. The same command resumes.
"""

from pathlib import Path

import numpy as np
import torch
import typer

from benchmarks.corpus import saved_key
from gaussmarker import Key
from gaussmarker._common import terminal
from gaussmarker._common.conditions import EVERYDAY
from gaussmarker._common.devices import batch_size
from gaussmarker._common.train_loop import TrainContext
from gaussmarker.bench import measures
from gaussmarker.bench.attacks import catalogue
from gaussmarker.bench.methods import BenchContext, Method, Readings
from gaussmarker.bench.results import COUNTS, Row
from gaussmarker.bench.store import Store, draws_for
from gaussmarker.bench.trials import Entry, Trials
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes import registry
from gaussmarker.schemes.dispatch import marking_scheme
from gaussmarker.schemes.keys import restorer_beside
from gaussmarker.schemes.paper.examples import standard_edits
from gaussmarker.schemes.paper.trained import PaperRestorer

RATE = 0.01
# Other benchmarks count its false alarms. These only set its threshold under attack.
PILOT_UNMARKED = 16
RECALLS = "Signs", "Ring", "Both", "With the restorer", "pilot"


def train_keys(pipeline: LazyPipeline, keyfiles: list[Path]) -> list[Key]:
    """The default recipe sees no key, so the network is trained once and saved for each."""
    keys = [saved_key(each, scheme="paper") for each in keyfiles]
    first = restorer_beside(keyfiles[0])
    if not first.exists():
        work = TrainContext(first.with_name("training"), terminal.track, terminal.note)
        registry.scheme("paper").train(pipeline, keys[0], first, work)
    trained = PaperRestorer.load(first, keys[0], pipeline.device)
    for key, keyfile in zip(keys[1:], keyfiles[1:], strict=True):
        card = trained.card.model_copy(update={"key_id": key.id})
        PaperRestorer(card, trained.network).save(restorer_beside(keyfile))
    return keys


def ablations(marked: Readings, unmarked: Readings) -> list[float]:
    """The recall of each untrained score, and of their sum, where 1% of the unmarked pass."""
    ours, others = (np.stack([each.bits, each.ring], axis=1) for each in (marked, unmarked))
    mixes = np.array([[1, 0], [0, 1], [1, 1]]) / others.std(axis=0)
    return [np.mean(ours @ mix > measures.threshold(others @ mix)) for mix in mixes]


def flagged(entry: Entry) -> np.ndarray:
    """The shares (edits, 2) of the marked and of the unmarked images that are within the rate."""
    return np.array([[np.mean(each.p_value <= RATE) for each in pair] for pair in entry.standard])


def over_keys(values: np.ndarray) -> str:
    if len(values) == 1:
        return f"{values[0]:.3f}"
    return f"{values.mean():.3f} ({values.min():.3f})"


def print_distortions(
    names: list[str], untrained: list[Entry], trained: list[Entry], pilot: Entry
) -> None:
    """A cell gives the mean over keys, and the weakest key's figure in brackets."""
    alone = np.array([[ablations(*pair) for pair in each.standard] for each in untrained])
    paper, ours = np.array([flagged(each) for each in trained]), flagged(pilot)[None]
    recalls = [*alone.transpose(2, 0, 1), paper[..., 0], ours[..., 0]]
    alarms = (paper[..., 1] * len(pilot.images)).round().astype(int)
    lines = [
        [
            name,
            *(over_keys(each[:, row]) for each in recalls),
            ", ".join(map(str, alarms[:, row])),
        ]
        for row, name in enumerate(names)
    ]
    lines.append(["mean of the eight", *(over_keys(x[:, 1:].mean(1)) for x in recalls), ""])
    terminal.print_table(["Recall at 1%", *RECALLS, "False alarms, by key"], lines)


def attack_line(row: Row) -> list[str]:
    pilot, paper = row.cells["pilot"], row.cells["paper"]
    figures = pilot.recall, pilot.promised, pilot.payload, paper.recall, paper.promised
    return [f"{row.section}: {row.name}", *(f"{x.value:.2f}" if x else "" for x in figures)]


def print_attacks(trials: Trials) -> None:
    rows = [trials.brief("everyday", name, edit) for name, edit in EVERYDAY.items()]
    aimed_at = trials.entries["pilot"].method.detector
    attacks = catalogue.attacks(trials.context, trials.counts, trials.unmarked, [], aimed_at)
    rows += map(trials.attacked, attacks)
    columns = ["Recall at 1%", "pilot", "at 1e-6", "payload", "paper", "at 1e-6"]
    terminal.print_table(columns, map(attack_line, rows))


def main(
    model: str,
    out: Path,
    keys: int = 1,
    images: int = 100,
    steps: int | None = None,
    attacks: bool = False,
) -> None:
    terminal.quieten_libraries()
    pipeline = LazyPipeline(model)
    adapter, paper = pipeline.adapter, registry.scheme("paper")
    shape, batch = adapter.noise_shape(), batch_size(adapter.usual_sizes[0], adapter.device)
    context = BenchContext(adapter, Store(out / "cache"), batch, None, steps)

    def entry(method: Method, number: int) -> Entry:
        """Schemes start from the same noise, and a scheme's keys from different noise."""
        noise = draws_for("marked", number).standard_normal((images, *shape), "f4")
        marked = method.embed(torch.from_numpy(noise))
        return Entry(method, context.sample(marked.noise), list(marked.payloads))

    trained, untrained = [], []
    keyfiles = [out / f"paper-{number}.key" for number in range(keys)]
    for number, key in enumerate(train_keys(pipeline, keyfiles)):
        restorer = restorer_beside(keyfiles[number])
        made = entry(Method.of("paper", paper, pipeline, key, restorer), number)
        trained.append(made)
        plain = Method.of("untrained", paper, pipeline, key, None)
        untrained.append(Entry(plain, made.images, made.payloads))
    key = saved_key(out / "pilot.key")
    pilot = entry(Method.of("pilot", marking_scheme(key, shape, adapter), pipeline, key, None), 0)
    unmarked = context.sample(context.start(None, images)[0])
    counts = COUNTS["full"].model_copy(update={"images": images, "few": 16, "checked": 1})
    entries = {str(place): each for place, each in enumerate([*trained, *untrained])}
    trials, standard = Trials(context, counts, entries, unmarked), standard_edits(adapter)
    pilot_trials = Trials(context, counts, {"pilot": pilot}, unmarked[:PILOT_UNMARKED])
    for name, edit in terminal.track(standard.items(), "Editing and reading", len(standard)):
        trials.standard("distortion", name, edit)
        pilot_trials.standard("distortion", name, edit)
    print_distortions(list(standard), untrained, trained, pilot)
    if attacks:
        print_attacks(Trials(context, counts, {"pilot": pilot, "paper": trained[0]}, unmarked))


if __name__ == "__main__":
    typer.run(main)
