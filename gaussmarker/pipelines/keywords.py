"""The keywords of a pipeline's call: which it takes, and what they leave to default."""

import inspect
import re
from collections.abc import Mapping
from numbers import Real
from typing import Any

from gaussmarker.errors import ModelError

REQUIRED = inspect.Parameter.empty
# Either takes the place of `num_inference_steps`.
SCHEDULES = ("timesteps", "sigmas")
# These hold an entry for each prompt. Others, such as `system_prompt`, are for the whole call.
TEXTS = re.compile(r"((negative|source|task|content)_)?prompt(_\d+)?")
EMBEDDINGS = re.compile(r"\w*prompt_(embeds|attention_mask)\w*")


def is_modular(pipe: Any) -> bool:
    return hasattr(type(pipe), "default_call_parameters")


def taken_by(pipe: Any) -> dict[str, Any]:
    """The defaults of a pipeline's call, or a class's, with its bases' if it may pass others on."""
    if is_modular(pipe):
        return {name: value for name, value in pipe.default_call_parameters.items() if name}
    kind = pipe if isinstance(pipe, type) else type(pipe)
    known: dict[str, Any] = {}
    for call in (vars(each)["__call__"] for each in kind.__mro__ if "__call__" in vars(each)):
        own = list(inspect.signature(call).parameters.values())[1:]
        named = [x for x in own if x.kind not in (x.VAR_KEYWORD, x.VAR_POSITIONAL)]
        known = {each.name: each.default for each in named} | known
        if len(named) == len(own):
            break
    return known


def check_steps(options: Mapping[str, Any], model: str, most_steps: int) -> None:
    given = options.get("num_inference_steps")
    if given is not None and not 1 <= given <= most_steps:
        raise ModelError(f"{model} cannot take {given} steps; choose 1 to {most_steps}.")


def _schedule(options: Mapping[str, Any]) -> dict[str, Any]:
    given = (name for name in SCHEDULES if options.get(name) is not None)
    return {name: list(map(float, options[name])) for name in given}


def steps(pipe: Any, options: Mapping[str, Any]) -> int:
    """How many steps a call takes, to within one if it brings its own schedule. 0 if it is not known."""
    counted = {**taken_by(pipe), **options}.get("num_inference_steps")
    return max(map(len, _schedule(options).values()), default=int(counted or 0))


def settings(pipe: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """A call's schedule and guidance, whether they are given or the pipeline's defaults."""
    schedule, values = _schedule(options), {**taken_by(pipe), **options}
    kinds: dict[str, Any] = {"guidance_scale": float}
    if "image" in options:
        kinds["strength"] = float
    if not schedule:
        kinds["num_inference_steps"] = int
    known = (name for name in kinds if isinstance(values.get(name), Real))
    return schedule | {name: kinds[name](values[name]) for name in known}
