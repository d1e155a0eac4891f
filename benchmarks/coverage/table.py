"""What becomes of diffusers' modular pipelines and those in its auto mappings, as a Markdown table.

python -m benchmarks.coverage.table

A class that fits one of the tiny families is called with a prompt and all of its own keywords, and
its noise is traced. The others are judged by their source: by how they draw, and by their scheduler.
"""

import inspect
import re
import warnings
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import diffusers
from diffusers.pipelines import auto_pipeline

from benchmarks.coverage.families import build, own_keywords
from benchmarks.coverage.tracing import trace, with_pictures
from gaussmarker import Key
from gaussmarker._common import terminal
from gaussmarker.pipelines import keywords
from gaussmarker.pipelines.registry import refusal

MAPPINGS = (
    auto_pipeline.AUTO_TEXT2IMAGE_PIPELINES_MAPPING,
    auto_pipeline.AUTO_IMAGE2IMAGE_PIPELINES_MAPPING,
    auto_pipeline.AUTO_INPAINT_PIPELINES_MAPPING,
)
UNMAPPED = ["SanaSprintPipeline"]
# These need networks, or a text encoder, that the tiny families lack.
NOT_BUILT = re.compile(
    "Union|3ControlNet|(Image|Image21)ControlNet|Control(?!Net)|Combined|Edit|Omni|21|Kolors"
    "|3PAG|(Sana|Sigma)PAG|Klein(?!Modular|BaseModular)"
)
BUILT = re.compile(
    "StableDiffusion|LatentConsistency|Flux|QwenImage|ZImage|Sana|PixArt|Chroma|AuraFlow|Lumina2"
    "|CogView|Ovis|Anima"
)
IN_NOISE, IN_PIXELS = "In its noise", "In its pixels only"


def by_running(name: str, key: Key) -> str:
    pipe, request = build(name)
    agreement = trace(pipe, with_pictures(pipe, own_keywords(pipe) | request), key).agreement
    if not agreement:
        return IN_PIXELS
    if not agreement >= 0.95:
        raise AssertionError(f"{name}'s noise agrees with its field by only {agreement:.2f}")
    return IN_NOISE


def by_source(pipe: Any) -> str:
    """A combined pipeline draws through those that it builds, and a modular one through its blocks."""
    if keywords.is_modular(pipe):
        folder = Path(inspect.getfile(type(pipe))).parent
        source = "".join(path.read_text() for path in folder.glob("*.py"))
    else:
        module, source = inspect.getmodule(pipe), inspect.getsource(pipe)
        for part in re.findall(r"_pipe = (\w+)\(", source):
            source += inspect.getsource(getattr(module, part))
        if "Wuerstchen" in str(inspect.signature(pipe).parameters["scheduler"].annotation):
            return f"{IN_PIXELS}: its sampler's noise levels are of no known kind"
    return IN_NOISE if "randn_tensor(" in source else f"{IN_PIXELS}: it draws no noise that is seen"


def main() -> None:
    terminal.quieten_libraries()
    warnings.simplefilter("ignore", FutureWarning)
    kinds = {kind.__name__: kind for mapping in MAPPINGS for kind in mapping.values()}
    modular = (name for name in dir(diffusers) if re.fullmatch(r"\w+ModularPipeline", name))
    kinds |= {name: getattr(diffusers, name)() for name in modular}
    kinds |= {name: getattr(diffusers, name) for name in UNMAPPED}
    groups, key = defaultdict(list), Key.generate()
    for name in terminal.track(sorted(kinds), "Pipelines", len(kinds)):
        if why := refusal(kinds[name]):
            row = f"Refused: {why}", "Its call's keywords"
        elif BUILT.match(name) and not NOT_BUILT.search(name):
            row = by_running(name, key), "Run"
        else:
            row = by_source(kinds[name]), "Inferred from source"
        groups[row].append(name.removesuffix("Pipeline"))
    print("| Marked | Known by | Count | Classes, less `Pipeline` |\n|---|---|---|---|")
    totals = Counter[str]()
    for (outcome, basis), names in sorted(groups.items(), key=lambda row: -len(row[1])):
        print(f"| {outcome} | {basis} | {len(names)} | {', '.join(names)} |")
        totals[outcome] += len(names)
    print(f"\n{totals[IN_NOISE]} of {len(kinds)} are marked in their noise.")


if __name__ == "__main__":
    main()
