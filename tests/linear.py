"""A linear stand-in for a latent model, whose pictures cost milliseconds, and ComfyUI's files of it."""

import json
from functools import cache

import torch
import torch.nn.functional as F
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from gaussmarker import embed
from gaussmarker.schemes.pilot.v2.noise.directions import named_directions
from tests.support import gaussian, key_number

KEY = key_number(0, version=2)
COLOURS = F.normalize(torch.tensor([[1.0, 1, 1], [1, 0, -1], [1, -2, 1]]))


def painted(noise, space="sd", *, cell=3, share=0.6, seed=1000):
    """Noise (C, H, W) as a picture with a falling spectrum, whose detail agrees with it by `share`."""
    planes = torch.einsum("cp,chw->phw", named_directions(space), noise)
    planes = share * planes + (1 - share**2) ** 0.5 * gaussian(*planes.shape, seed=seed)
    down, across = (torch.fft.fftfreq(side) for side in planes.shape[1:])
    planes = torch.fft.ifft2(torch.fft.fft2(planes) / (0.03 + down[:, None].hypot(across))).real
    pixels = torch.einsum("pc,phw->chw", COLOURS, planes / planes.std())
    pixels = F.interpolate(pixels[None], scale_factor=cell, mode="bicubic")[0]
    return Image.fromarray((128 + 35 * pixels).clamp(0, 255).byte().permute(1, 2, 0).numpy())


@cache
def marked(key=KEY, height=128, width=128, *, seed=0, payload=None, **painting):
    """A picture of marked noise, and its payload."""
    made = embed(gaussian(1, 4, height, width, seed=seed), key, payload=payload, space="sd")
    return painted(made.noise[0], seed=1000 + seed, **painting), made.payloads[0]


@cache
def plain(seed=0):
    return painted(gaussian(4, 128, 128, seed=seed), seed=1000 + seed)


def graph(seed=7, *, width=512, height=512, batch=1, **sampler):
    """ComfyUI's default workflow, as far as the noise goes."""
    sizes = {"width": width, "height": height, "batch_size": batch}
    inputs = {"seed": seed, "steps": 20, "sampler_name": "euler", "latent_image": ["5", 0]}
    return {
        "3": {"class_type": "KSampler", "inputs": inputs | sampler},
        "5": {"class_type": "EmptyLatentImage", "inputs": sizes},
    }


def saved(path, picture, nodes):
    text = PngInfo()
    text.add_text("prompt", nodes if isinstance(nodes, str) else json.dumps(nodes))
    picture.save(path, pnginfo=text, compress_level=0)
    return path


def comfyui_file(path, seed=7, *, space="sd", batch=1, row=0, nodes=None):
    """A picture of 512×512 that grew from one row of a seed's noise."""
    noise = gaussian(batch, len(named_directions(space)), 64, 64, seed=seed)[row]
    picture = painted(noise, space, cell=8, share=0.8, seed=1000 + seed + row)
    return saved(path, picture, nodes or graph(seed, batch=batch))
