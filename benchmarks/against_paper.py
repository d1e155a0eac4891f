"""`pilot` under eight keys, against a trained paper key, on the bench's edits and attacks.

    python -m benchmarks.against_paper examples/public-key/PUBLIC.key runs/paper

Training never saw these images or sign maps. The same command resumes.
"""

from pathlib import Path

import numpy as np
import torch
import typer

from benchmarks.corpus import MODEL, saved_key
from benchmarks.real_pictures.tallies import KEYS
from gaussmarker import Key
from gaussmarker._common import edits, terminal
from gaussmarker._common.devices import batch_size
from gaussmarker.bench.attacks.catalogue import attacks
from gaussmarker.bench.conditions import EVERYDAY, distortions
from gaussmarker.bench.methods import BenchContext, Method
from gaussmarker.bench.results import COUNTS, Counts, Row
from gaussmarker.bench.store import Store
from gaussmarker.bench.trials import Entry, Trials
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes import registry
from gaussmarker.schemes.keys import restorer_beside
from gaussmarker.schemes.paper.material import material_for
from gaussmarker.schemes.paper.read import domain_scores
from gaussmarker.schemes.paper.trained import PaperRestorer

# A map with more of the key's bits than this has been taken for the key's.
MENDED = 0.9
RATE = 0.01
PAPER_COUNTS = COUNTS["full"].model_copy(update={"images": 48, "few": 16, "checked": 1})
# Each pilot key has enough images for an attacker to collect, and others to be the targets.
PILOT_COUNTS = PAPER_COUNTS.model_copy(update={"few": 8, "images": 8 + PAPER_COUNTS.collected})
# A new unmarked image scores above all of so many others 1% of the time.
UNMARKED = 99
COLUMNS = "pilot (weakest key)", "at 1e-6", "payload", "paper", "its bits", "its ring"


def over_keys(values: list[float]) -> str:
    return f"{np.mean(values):.3f} ({min(values):.3f})"


def line(row: Row, paper_row: Row) -> list[str]:
    pilots, paper = row.cells.values(), paper_row.cells["paper"]
    ours = zip(*((each.recall, each.promised, each.payload) for each in pilots), strict=True)
    return [
        f"{row.section}: {row.name}",
        *(over_keys([each.value for each in column if each]) for column in ours),
        *(
            f"{each.value:.3f}" if each else ""
            for each in (paper.recall, paper.by_bits, paper.by_ring)
        ),
    ]


def print_means(pilots: list[Entry], paper: Entry) -> None:
    print("pilot: mean recall", over_keys([each.mean_recall().value for each in pilots]))
    for field in "score", "bits", "ring":
        mean = paper.mean_recall(field)
        print(f"paper's {field}: mean recall {mean.value:.3f} ({mean.low:.3f} to {mean.high:.3f})")
    for name, entries in ("pilot", pilots), ("paper", [paper]):
        marked, plain = (
            np.concatenate([pair[side].p_value for each in entries for pair in each.standard[1:]])
            for side in (0, 1)
        )
        print(
            f"{name}: p ≤ {RATE} for {np.mean(marked <= RATE):.3f} of the marked, and "
            f"{np.sum(plain <= RATE)} of {len(plain)} unmarked."
        )


def print_random_maps(keyfile: Path, count: int) -> None:
    key, cpu, generator = Key.load(keyfile), torch.device("cpu"), torch.Generator().manual_seed(0)
    restorer = PaperRestorer.load(restorer_beside(keyfile), key, cpu)
    material = material_for(key, restorer.card.shape, cpu)
    maps = torch.randn(count, *restorer.card.shape, generator=generator).sign()
    scores = torch.cat([domain_scores(part, material, restorer.network) for part in maps.split(50)])
    print(f"Of {count} random sign maps, {int((scores[:, 0] > MENDED).sum())} were mended.")


def main(keyfile: Path, out: Path, maps: int = 4000) -> None:
    terminal.quieten_libraries()
    pipeline = LazyPipeline(MODEL)
    adapter = pipeline.adapter
    size = adapter.usual_sizes[0]
    context = BenchContext(adapter, Store(out), batch_size(size, adapter.device), None, None)

    def entry(name: str, key: Key, restorer: Path | None, count: int) -> Entry:
        method = Method.of(name, registry.scheme(key.scheme, 1), pipeline, key, restorer)
        noise, payloads = context.start(method, count)
        return Entry(method, context.sample(noise), payloads)

    paper = entry("paper", Key.load(keyfile), restorer_beside(keyfile), PAPER_COUNTS.images)
    pilots = {
        name: entry(name, saved_key(out / f"{name}.key"), None, PILOT_COUNTS.images)
        for name in map(str, range(KEYS))
    }
    unmarked = context.sample(context.start(None, UNMARKED)[0])

    def rows(entries: dict[str, Entry], counts: Counts) -> list[Row]:
        trials = Trials(context, counts, entries, unmarked)
        made = [trials.standard("clean", "clean", edits.clean())]
        for kind in distortions(min(size)):
            made.append(trials.standard("distortion", kind.name, kind.make(kind.standard)))
        made += [trials.brief("everyday", name, edit) for name, edit in EVERYDAY.items()]
        aimed_at = pilots["0"].method.detector
        return [*made, *map(trials.attacked, attacks(context, counts, unmarked, [], aimed_at))]

    lines = map(line, rows(pilots, PILOT_COUNTS), rows({"paper": paper}, PAPER_COUNTS))
    terminal.print_table(["Recall at 1%", *COLUMNS], lines)
    print_means(list(pilots.values()), paper)
    print_random_maps(keyfile, maps)


if __name__ == "__main__":
    typer.run(main)
