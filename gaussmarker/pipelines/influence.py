"""How much each of a diffusers scheduler's draws counts in the final picture. See `spreading`."""

import copy
import inspect
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gaussmarker.pipelines import draws, samplers
from gaussmarker.pipelines.spreading import FIRST_ALONE, LATENT_LAW, PIXEL_LAW, Impulses, power_of


def _scheduled(scheduler: Any, call: Mapping[str, Any]) -> tuple[Any, Tensor]:
    """A copy of the scheduler as the call will set it, and the timesteps that it will take.

    Some pipelines draw before they set their schedule. Guessing it a little wrong only weakens the mark.
    """
    scheduler = copy.deepcopy(scheduler)
    if str(scheduler.config.get("variance_type")).startswith("learned"):
        scheduler.register_to_config(variance_type="fixed_small")
        scheduler.variance_type = "fixed_small"
    if isinstance(timesteps := call.get("timesteps"), Tensor):
        # TrigFlow's schedule ends in the time that its last step leads to.
        return scheduler, timesteps[:-1] if _prediction(scheduler) == "trigflow" else timesteps
    own = next((call[name] for name in ("timesteps", "sigmas") if call.get(name) is not None), None)
    steps = call["num_inference_steps"] if own is None else len(own)
    if type(scheduler).__name__.startswith("FlowMatch"):  # As FLUX sets it, at about a megapixel.
        scheduler.set_timesteps(sigmas=np.linspace(1, 1 / steps, steps), mu=1.0)
    else:
        scheduler.set_timesteps(steps)
    return scheduler, scheduler.timesteps


def _prediction(scheduler: Any) -> str | None:
    """What the denoiser is to give, if its noise levels are of a known kind."""
    if type(scheduler).__name__.startswith("FlowMatch"):
        return "flow_prediction"
    kind = scheduler.config.get("prediction_type")
    has_levels = kind == "trigflow" or np.ndim(getattr(scheduler, "alphas_cumprod", 0)) == 1
    return kind if has_levels else None


def _level(scheduler: Any, timestep: float) -> tuple[float, float]:
    if _prediction(scheduler) == "trigflow":
        return abs(math.cos(timestep)), math.sin(timestep)  # It starts just beyond π / 2.
    if _prediction(scheduler) in ("flow_prediction", None):
        time = min(1, abs(timestep) / scheduler.config.get("num_train_timesteps", 1000))
        return 1 - time, time
    shares = scheduler.alphas_cumprod.cpu().numpy()
    share = float(np.interp(timestep, np.arange(len(shares)), shares))
    return math.sqrt(share), math.sqrt(1 - share)


def _responses(scheduler: Any, call: Mapping[str, Any], law: tuple[float, float]) -> Tensor | None:
    scheduler, timesteps = _scheduled(scheduler, call)
    kind, device = _prediction(scheduler), timesteps.device
    power = power_of(law).to(device)
    takes_eta = "eta" in inspect.signature(scheduler.step).parameters
    eta = {"eta": call["eta"]} if takes_eta and call.get("eta") is not None else {}
    scaled = getattr(scheduler, "scale_model_input", lambda sample, _: sample)
    unit = scheduler.config.sigma_data if kind == "trigflow" else 1
    impulses = Impulses(1 + len(timesteps), device)
    with draws.answered_by(lambda _: impulses.draw(), [type(scheduler)]):
        sample = impulses.draw() * unit * _level(scheduler, float(timesteps[0]))[1]
        sample = sample / scaled(torch.ones_like(sample), timesteps[0])
        for timestep in timesteps:
            a, s = _level(scheduler, float(timestep))
            share = scaled(sample, timestep) / (a**2 * power + s**2)
            clean, noise = a * power * share, s * share
            outputs = {
                "sample": clean,
                "v_prediction": a * noise - s * clean,
                "flow_prediction": noise - clean,
            }
            output = outputs.get(kind or "epsilon", noise)
            if kind == "trigflow":
                output = (timestep.cos() * sample - clean) / s
            sample = scheduler.step(output, timestep, sample, **eta, return_dict=False)[0]
    return impulses.influences(sample) if kind or impulses.count == 1 else None


def influences(scheduler: Any, call: Mapping[str, Any], in_pixels: bool) -> Tensor | None:
    """(draws, BANDS), the first draw's first, up to a factor in each band.

    Returns None for a sampler that cannot be followed.

    Args:
        call: The variables of the pipeline's call, at its first draw.
    """
    if samplers.adds_no_noise(scheduler) and not call.get("eta"):
        return FIRST_ALONE
    if hasattr(scheduler, "noise_sampler"):  # It draws a Brownian path through torchsde.
        return None
    try:
        with torch.autocast("cpu", enabled=False):
            return _responses(scheduler, call, PIXEL_LAW if in_pixels else LATENT_LAW)
    except (AttributeError, LookupError, RuntimeError, TypeError, ValueError):
        return None  # It is not called as diffusers' usual schedulers are.
