"""Which folder holds which model's run."""

import re
from collections.abc import Sequence
from pathlib import Path

from disco.models import Model
from disco.runs.manifest import RunManifest
from disco.runs.record import run_folders


def earlier_runs(folder: Path) -> list[Path]:
    """The audit's runs so far. Without frames of its own, a folder is no audit's, whatever it holds."""
    found = run_folders(folder)
    return found if found == [folder] or (folder / "shown").is_dir() else []


def folders_for(folder: Path, models: Sequence[Model]) -> list[Path]:
    """Each model's folder. A layout is kept, so that no model is paid for again in another."""
    earlier = earlier_runs(folder)
    if earlier == [folder] or (not earlier and len(models) == 1):
        return [folder] * len(models)
    asked = [(s.identity, each) for each in earlier for s in RunManifest.load(each).models.values()]
    found = [next((f for known, f in asked if known == model.identity), None) for model in models]
    taken = {"frames", "shown", *(each.name for each in found if each)}

    def new(model: Model) -> Path:
        name = stem = "-".join(re.findall(r"[a-z0-9]+(?:\.[a-z0-9]+)*", model.name.lower()))[-60:]
        tries = 1
        while not name or name in taken:
            tries += 1
            name = f"{stem or 'model'}-{tries}"
        taken.add(name)
        return folder / name

    return [each or new(model) for each, model in zip(found, models, strict=True)]
