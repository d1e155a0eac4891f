"""As much of ComfyUI as the nodes touch, written from how it calls them. test_server.py has the real one."""

import copy
from itertools import pairwise
from pathlib import Path
from types import SimpleNamespace

import torch

from tests.support import gaussian


def folder_paths(base):
    def save_path(prefix, output, *_):
        return output, prefix, 1, "", prefix

    return SimpleNamespace(
        base_path=base,
        get_output_directory=lambda: Path(base, "output"),
        get_directory_by_type=lambda kind: Path(base, kind),
        get_annotated_filepath=lambda name: Path(base, "input", name),
        get_save_image_path=save_path,
    )


def steady(model, sample, sigmas, arguments):
    return model(sample, sigmas[:1], **arguments)


def renoising(model, sample, sigmas, arguments, noise_sampler=None):
    """It keeps only the denoiser's guess at each step, as a consistency model's sampler does."""
    for sigma, following in pairwise(sigmas):
        sample = model(sample, sigma[None], **arguments)
        if following > 0:
            fresh = noise_sampler(sigma, following) if noise_sampler else torch.randn_like(sample)
            sample = sample + following * fresh
    return sample


class Sampler:
    def __init__(self, function):
        self.sampler_function, self.extra_options = function, {}

    def sample(self, guider, sigmas, arguments, callback, noise, latent, *_):
        start = latent + sigmas[0] * noise
        return self.sampler_function(guider, start, sigmas, arguments, **self.extra_options)


class Guider:
    """The best denoiser for white Gaussian pictures."""

    model_patcher = None
    inner_model = SimpleNamespace(
        model_sampling=SimpleNamespace(noise_scaling=lambda sigma, noise, x: x + sigma * noise)
    )

    def __init__(self, text):
        self.original_conds = {"positive": [{"cross_attn": torch.tensor(list(text.encode()))}]}

    def __call__(self, sample, sigma, **_):
        return sample / (1 + sigma**2)


class Model:
    def __init__(self, space="SD15"):
        self._format, self._wrapper = type(space, (), {"latent_channels": 4})(), None

    def get_model_object(self, _):
        return self._format

    def clone(self):
        return copy.copy(self)

    def remove_wrappers_with_key(self, *_):
        self._wrapper = None

    def add_wrapper_with_key(self, _, __, wrapper):
        self._wrapper = wrapper

    def sample(self, sampler, noise, text="a cat"):
        def executor(*arguments):
            return sampler.sample(*arguments)

        executor.class_obj = sampler
        sigmas, arguments = torch.tensor([14.0, 3, 1, 0.4, 0]), {"model_options": {}, "seed": 1}
        call = Guider(text), sigmas, arguments, None, noise, torch.zeros_like(noise), None, True
        return self._wrapper(executor, *call) if self._wrapper else executor(*call)


def noise(rows=1, side=64):
    return gaussian(rows, 4, side, side)
