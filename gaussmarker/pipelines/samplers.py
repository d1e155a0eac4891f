"""Which samplers keep a mark that is in the first draw alone, and what stands in for the others."""

import copy
import inspect
from typing import Any

import diffusers

from gaussmarker.errors import ModelError

DETERMINISTIC = {
    "DDIMScheduler",
    "DEISMultistepScheduler",
    "DPMSolverMultistepScheduler",
    "DPMSolverSinglestepScheduler",
    "EulerDiscreteScheduler",
    "FlowMatchEulerDiscreteScheduler",
    "FlowMatchHeunDiscreteScheduler",
    "HeunDiscreteScheduler",
    "KDPM2DiscreteScheduler",
    "LMSDiscreteScheduler",
    "PNDMScheduler",
    "TCDScheduler",  # Like DDIM, it adds noise only if `eta` is above 0.
    "UniPCMultistepScheduler",
}
NEAREST_DETERMINISTIC: dict[str, tuple[str, dict[str, Any]]] = {
    "DDPMScheduler": ("DDIMScheduler", {}),
    "DPMSolverSDEScheduler": ("DPMSolverMultistepScheduler", {}),
    "EulerAncestralDiscreteScheduler": ("EulerDiscreteScheduler", {}),
    "KDPM2AncestralDiscreteScheduler": ("KDPM2DiscreteScheduler", {}),
    "SASolverScheduler": ("DPMSolverMultistepScheduler", {"algorithm_type": "dpmsolver++"}),
}
# A model distilled for these is not served by an ordinary sampler, so they are never replaced.
CONSISTENCY = {
    "LCMScheduler": "TCDScheduler",
    "FlowMatchLCMScheduler": "FlowMatchEulerDiscreteScheduler",
}


def _call(kind: str, settings: dict[str, Any]) -> str:
    arguments = "".join(f", {name}={value!r}" for name, value in settings.items())
    return f"pipe.scheduler = {kind}.from_config(pipe.scheduler.config{arguments})"


def _replacement(scheduler: Any) -> tuple[str, dict[str, Any]] | None:
    """The class and the settings that sample without noise; None if the scheduler already does."""
    kind, config = type(scheduler).__name__, scheduler.config
    if kind in CONSISTENCY:
        raise ModelError(
            f"{kind} replaces the noise at every step, which erases the mark; "
            f"set {_call(CONSISTENCY[kind], {})}."
        )
    if kind in NEAREST_DETERMINISTIC:
        return NEAREST_DETERMINISTIC[kind]
    if kind not in DETERMINISTIC:
        raise ModelError(
            f"{kind} is not known to keep the mark; use DDIM, DPM-Solver, Euler or UniPC."
        )
    # A config keeps the settings of schedulers that it was converted from, to no effect.
    own = inspect.signature(type(scheduler)).parameters
    if "algorithm_type" in own and config.algorithm_type.startswith("sde-"):
        return kind, {"algorithm_type": config.algorithm_type.removeprefix("sde-")}
    if "stochastic_sampling" in own and config.stochastic_sampling:
        return kind, {"stochastic_sampling": False}
    return None


def adds_no_noise(scheduler: Any) -> bool:
    """Whether it is known to add none, unless it is given an `eta`."""
    return type(scheduler).__name__ in DETERMINISTIC and not _replacement(scheduler)


def converted(scheduler: Any, kind: str, **settings: Any) -> Any:
    """A scheduler of another class, with each setting that both share.

    `from_config` would drop those that were left to default, and classes differ in their defaults.
    """
    target = getattr(diffusers, kind)
    known = inspect.signature(target).parameters
    shared = {name: value for name, value in scheduler.config.items() if name in known}
    return target(**shared | settings)


def deterministic(scheduler: Any) -> Any:
    """A private copy of the scheduler, or of the nearest one that adds no noise."""
    if replacement := _replacement(scheduler):
        return converted(scheduler, replacement[0], **replacement[1])
    return copy.deepcopy(scheduler)


def require_deterministic(scheduler: Any) -> None:
    if replacement := _replacement(scheduler):
        raise ModelError(
            f"This {type(scheduler).__name__} adds noise at every step, which would erase the "
            f"mark; set {_call(*replacement)}."
        )
