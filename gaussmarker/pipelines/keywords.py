"""The keywords of a pipeline's call: which it takes, and what they leave to default."""

import inspect
from collections.abc import Mapping
from numbers import Real
from typing import Any

from gaussmarker.errors import ModelError

# Either takes the place of `num_inference_steps`.
SCHEDULES = ("timesteps", "sigmas")


def taken_by(kind: type) -> dict[str, inspect.Parameter]:
    """The keywords of a class's call, with its bases' if it may pass others on to them."""
    known: dict[str, inspect.Parameter] = {}
    for call in (vars(each)["__call__"] for each in kind.__mro__ if "__call__" in vars(each)):
        own = list(inspect.signature(call).parameters.values())[1:]
        named = [x for x in own if x.kind not in (x.VAR_KEYWORD, x.VAR_POSITIONAL)]
        known = {each.name: each for each in named} | known
        if len(named) == len(own):
            break
    return known


def check_steps(options: Mapping[str, Any], model: str, most_steps: int) -> None:
    given = options.get("num_inference_steps")
    if given is not None and not 1 <= given <= most_steps:
        raise ModelError(f"{model} cannot take {given} steps; choose 1 to {most_steps}.")


def _value(pipe: Any, options: Mapping[str, Any], name: str) -> Any:
    known = taken_by(type(pipe))
    return options.get(name, known[name].default if name in known else None)


def _schedule(options: Mapping[str, Any]) -> dict[str, Any]:
    given = (name for name in SCHEDULES if options.get(name) is not None)
    return {name: list(map(float, options[name])) for name in given}


def steps(pipe: Any, options: Mapping[str, Any]) -> int:
    """How many steps a call takes, to within one if it brings its own schedule."""
    lengths = map(len, _schedule(options).values())
    return max(lengths, default=int(_value(pipe, options, "num_inference_steps")))


def settings(pipe: Any, options: Mapping[str, Any]) -> dict[str, Any]:
    """A call's schedule and guidance, whether they are given or the pipeline's defaults."""
    schedule = _schedule(options)
    kinds: dict[str, Any] = {"guidance_scale": float, "strength": float}
    kinds |= {} if schedule else {"num_inference_steps": int}
    values = {name: _value(pipe, options, name) for name in kinds}
    return schedule | {name: kinds[name](x) for name, x in values.items() if isinstance(x, Real)}
