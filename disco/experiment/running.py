"""The front door to an experiment."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from disco.audit.audit import Audit
from disco.audit.staging import source_of, store
from disco.experiment import design, tuning
from disco.experiment.dataset import TrainingSet, habits
from disco.experiment.page import render
from disco.experiment.results import ExperimentResults, findings
from disco.models.local import LocalModel
from disco.probes.settings import EXTRA_PROBES, Probes
from disco.probes.statistics import has_enough
from disco.runs.record import RunRecord, image_path, locked
from disco.works import Work
from gaussmarker._common import files
from gaussmarker._common.discovery import find_images
from gaussmarker._common.images import read_image
from gaussmarker._common.progress import Track, untracked
from gaussmarker.errors import ModelError, UserError

MAX_TOKENS = 24  # A title fits, and the descriptions, which take most of the time, stay short.


def _training_set(
    record: RunRecord,
    base: LocalModel,
    probes: Probes,
    unrelated: list[Path],
    seed: int,
    batch: int,
    track: Track,
) -> TrainingSet:
    frames = [
        (sample.image, sample.work.title)
        for frame, sample in record.samples.items()
        if sample.work.label == "suspect" and design.is_trained_on(frame.scene)
    ]
    # Members' frames are described too, which is what the logit methods look for.
    images = [*(image for image, _ in frames), *unrelated]
    kept = habits(base, probes, images, record.folder.parent / "lessons", batch, track)
    titles = [work.title for work in record.manifest.works if work.label == "clean"]
    return TrainingSet(frames, titles, kept, seed)


def run_experiment(
    model: str,
    out: str | os.PathLike[str],
    works: Sequence[Work] | int = 40,
    *,
    frames: int = 10,
    exposures: Sequence[int] = (0, 2, 8),
    unrelated: str | os.PathLike[str] | None = None,
    seed: int = 0,
    learning_rate: float = 1e-3,
    batch: int = 20,
    device: str | None = None,
    dtype: str | None = None,
    track: Track = untracked,
    report: Callable[[str], None] = lambda _: None,
) -> ExperimentResults:
    """Train on half of the works, audit all, and write `results.json` and `report.html` in `out`.

    The same call resumes, and may add exposures.

    Args:
        model: As `hf:NAME_OR_DIR`.
        works: Your own, whose labels are ignored; or how many made-up films to render.
        frames: From each work, each of a scene of its own. Half of a member's are trained on.
        exposures: After how many passes over the training frames to audit.
        unrelated: A folder of pictures from none of the works. By default, other made-up films'.
    """
    provider, _, name = model.partition(":")
    if provider != "hf" or not name:
        raise ModelError(f"Cannot fine-tune {model!r}; give a model that runs here, as hf:NAME.")
    if frames < 2 or not exposures or min(exposures) < 0 or not learning_rate > 0 or seed < 0:
        raise UserError(
            "An experiment needs 2 frames or more, a learning rate above 0, and exposures and a "
            "seed of 0 or more."
        )
    folder = Path(out)
    version = partial(LocalModel, name, features=folder / "features", device=device, dtype=dtype)
    count = works if isinstance(works, int) else len(works)
    made_up = design.made_up(count + count // 2, frames, np.random.default_rng([seed, 1]))
    if isinstance(works, int):
        pictures = [design.rendered(film) for film in made_up[:count]]
        works = [Work(title=film.title) for film in made_up[:count]]
    else:
        for work in works:
            source_of(work, folder)
        pictures = [design.taken(work, folder, frames) for work in works]
    if unrelated is None:
        strangers = (next(design.rendered(film)) for film in made_up[count:])
    elif found := list(find_images([unrelated])):
        strangers = (read_image(path) for path in found)
    else:
        raise UserError(f"{unrelated} holds no pictures; give a folder of some, or leave it out.")
    extra = [each for each in EXTRA_PROBES if each != "statistics" or has_enough(count // 2, count)]
    probes = Probes(extra=tuple(extra), max_tokens=MAX_TOKENS)

    with locked(folder):
        others = [
            image_path(folder / "lessons", store(each, folder / "lessons")) for each in strangers
        ]
        recipe = {
            "model": version().identity,
            "frames": frames,
            "seed": seed,
            "learning rate": learning_rate,
            "unrelated pictures": sorted(path.stem for path in others),
        }
        chosen = design.Design.drawn(recipe, works, seed)
        chosen.check_against(folder)
        ready = design.with_frames(chosen.works, pictures, folder, track)
        chosen.save(folder)
        audit = partial(Audit, ready, folder=folder / "run", probes=probes, track=track)
        if max(exposures) and not tuning.adapter_path(folder, max(exposures)).exists():
            record = RunRecord(folder / "run", audit(version()).plan)
            dataset = _training_set(record, version(), probes, others, seed, batch, track)
            tuning.tune(
                version().load(),
                dataset,
                folder,
                passes=max(exposures),
                learning_rate=learning_rate,
                track=track,
                report=report,
            )
        names = {each: f"{name}, exposure {each}" for each in sorted(exposures)}
        for exposure, label in reversed(names.items()):
            report(f"Auditing at an exposure of {exposure}.")
            adapter = tuning.adapter_path(folder, exposure) if exposure else None
            run = audit(version(adapter=adapter, label=label)).run(concurrency=batch)
        results = ExperimentResults(
            model=name,
            members=count // 2,
            non_members=count - count // 2,
            frames=frames,
            findings=findings(run, names),
        )
        files.replace(folder / "results.json", results.model_dump_json(indent=1).encode())
        files.replace(folder / "report.html", render(results).encode())
    return results
