"""The front door to the bench."""

import os
import platform
from collections.abc import Callable, Sequence
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from gaussmarker._common import edits, files
from gaussmarker._common.conditions import EVERYDAY, distortions
from gaussmarker._common.devices import batch_size
from gaussmarker._common.progress import Track, untracked
from gaussmarker.bench import quality
from gaussmarker.bench.attacks.catalogue import attacks
from gaussmarker.bench.methods import BenchContext, Method
from gaussmarker.bench.report import render
from gaussmarker.bench.results import COUNTS, Results, Row
from gaussmarker.bench.store import Store, digest
from gaussmarker.bench.trials import Entry, Trials
from gaussmarker.errors import UserError
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes import registry
from gaussmarker.schemes.detector import RestorerChoice
from gaussmarker.schemes.dispatch import marking_scheme
from gaussmarker.schemes.keys import Key, chosen_restorer, default_keyfile


def _baselines(
    pipeline: LazyPipeline, folder: Path, keyfile: str | os.PathLike[str] | None
) -> list[Method]:
    keyfile = keyfile or default_keyfile(folder, "paper")
    key = Key.load(keyfile)
    if key.scheme != "paper" or key.domain:
        raise UserError(f"{keyfile} is not a paper key of both domains; give one, or leave it out.")
    paper = registry.scheme("paper")
    methods = [Method.of("paper", paper, pipeline, key, chosen_restorer(None, keyfile))]
    for domain in "spatial", "frequency":
        ablation = key.model_copy(update={"domain": domain})
        methods.append(Method.of(f"{domain} only", paper, pipeline, ablation, None))
    return methods


def _edit_jobs(trials: Trials, side: int) -> list[Callable[[], Row]]:
    jobs = [partial(trials.standard, "clean", "clean", edits.clean())]
    kinds = distortions(side)
    for kind in kinds:
        about = {"strength": kind.standard, "unit": kind.unit}
        jobs.append(
            partial(trials.standard, "distortion", kind.name, kind.make(kind.standard), **about)
        )
    for kind in kinds if trials.counts.sweeps else []:
        for strength in kind.others:
            about = {"strength": strength, "unit": kind.unit}
            jobs.append(partial(trials.brief, "sweep", kind.name, kind.make(strength), **about))
    jobs += [partial(trials.brief, "everyday", name, edit) for name, edit in EVERYDAY.items()]
    return [*jobs, trials.check]


def _hardware(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{platform.machine()} {device.type.upper()}, threads: {torch.get_num_threads()}"


def run_bench(
    model: Any,
    out: str | os.PathLike[str],
    *,
    size: str = "full",
    prompt: str | None = None,
    steps: int | None = None,
    paper_key: str | os.PathLike[str] | None = None,
    pilot_only: bool = False,
    restorer: RestorerChoice = None,
    autoencoders: Sequence[str] = (),
    track: Track = untracked,
) -> Results:
    """Compare the schemes on a pipeline, a Hub name or a folder. The same call resumes.

    Writes `results.json` and `report.html` into `out`.

    Args:
        size: "full", "quick" or "tiny".
        prompt, steps: For generating; by default no prompt, and the pipeline's own steps.
        paper_key: A paper key's file, with its trained restorer beside it. By default a fresh one.
        pilot_only: Leave out the paper scheme and its ablations, which take most of the time.
        restorer: The pilot scheme's, as for `Marker`.
        autoencoders: Hub names or folders of diffusers autoencoders to attack with.
    """
    if size not in COUNTS:
        raise UserError(f"There is no bench of size {size!r}; choose {', '.join(COUNTS)}.")
    if pilot_only and paper_key:
        raise UserError("A bench of the pilot scheme alone takes no paper key; leave one out.")
    folder, pipeline, counts = Path(out), LazyPipeline.of(model), COUNTS[size]
    adapter = pipeline.adapter
    key = Key.load(default_keyfile(folder, "pilot"))
    scheme = marking_scheme(key, adapter.noise_shape(), adapter)
    pilot = Method.of("pilot", scheme, pipeline, key, restorer)
    baselines = [] if pilot_only else _baselines(pipeline, folder, paper_key)
    methods = [pilot, *baselines]
    store = Store(
        folder / "cache" / digest(adapter.weights_hash, prompt, steps, version("gaussmarker"))
    )
    context = BenchContext(
        adapter, store, batch_size(adapter.usual_sizes[0], adapter.device), prompt, steps
    )
    entries, unmarked = {}, context.sample(context.start(None, counts.images)[0])
    for method in track(methods, "Generating", len(methods)):
        noise, payloads = context.start(method, counts.images)
        entries[method.name] = Entry(method, context.sample(noise), payloads)
    trials = Trials(context, counts, entries, unmarked)
    jobs = _edit_jobs(trials, min(adapter.usual_sizes[0]))
    jobs += [
        partial(trials.attacked, attack)
        for attack in attacks(context, counts, unmarked, autoencoders, pilot.detector)
    ]
    rows = [job() for job in track(jobs, "Editing and reading", len(jobs))]
    sets = {"unmarked": unmarked} | {name: entry.images for name, entry in entries.items()}
    results = Results(
        model=adapter.name,
        prompt=prompt,
        steps=steps,
        image_size=adapter.usual_sizes[0],
        hardware=_hardware(adapter.device),
        size=counts,
        paper_trained=any(each.inverting.is_trained for each in baselines),
        schemes={name: trials.summary(entry) for name, entry in entries.items()},
        looks=quality.compare(sets, store),
        rows=rows,
    )
    files.replace(folder / "results.json", results.model_dump_json(indent=1).encode())
    files.replace(folder / "report.html", render(results, sets, trials.samples).encode())
    return results
