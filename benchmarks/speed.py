"""Version 1's marking and verifying at Stable Diffusion 1.5's size, each beside its baseline.

python -m benchmarks.speed --rival path/to/python

The networks have the real model's shapes and random weights, which take the same time. `--rival`
is the interpreter of an environment that holds `markdiffusion`.
"""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import scipy.stats
import torch
import typer
from PIL import Image

from benchmarks.timing import seconds
from gaussmarker import Key, embed
from gaussmarker._common import terminal
from gaussmarker._common.devices import best_device, best_dtype
from gaussmarker._common.images import read_image
from gaussmarker._common.pixels import to_pixels
from gaussmarker.pipelines import LazyPipeline
from gaussmarker.schemes import registry
from gaussmarker.types import shape_text
from gaussmarker.verification.search import Search

SHAPE, SIZE = (4, 64, 64), (512, 512)
BASELINE_STEPS = 50
FPR = 1e-6
DEVICE = best_device()
ON_CPU = DEVICE.type == "cpu"


def finished(work: Callable[[], object]) -> None:
    work()
    if not ON_CPU:
        torch.accelerator.synchronize()


def timed(work: Callable[[], object], repeats: int) -> float:
    return seconds(partial(finished, work), repeats)


def timed_once(work: Callable[[], object]) -> float:
    """For long work whose parts are warm already."""
    start = time.perf_counter()
    finished(work)
    return time.perf_counter() - start


def random_pipeline() -> Any:
    """Stable Diffusion 1.5, but for a text encoder of one layer, which no timing includes."""
    import diffusers
    from transformers import CLIPTextConfig, CLIPTextModel, CLIPTokenizer

    vae = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * 4,
        up_block_types=["UpDecoderBlock2D"] * 4,
        block_out_channels=[128, 256, 512, 512],
        layers_per_block=2,
        sample_size=512,
    )
    unet = diffusers.UNet2DConditionModel(sample_size=64, cross_attention_dim=768)
    text = CLIPTextModel(CLIPTextConfig(hidden_size=768, num_hidden_layers=1))
    vocabulary = {"<|startoftext|>": 0, "<|endoftext|>": 1}
    tokenizer = CLIPTokenizer(vocab=vocabulary, merges=[], model_max_length=77)
    scheduler = diffusers.DDIMScheduler(
        1000, 0.00085, 0.012, "scaled_linear", clip_sample=False, steps_offset=1
    )
    networks = vae.eval(), text.eval(), tokenizer, unet.eval()
    pipe = diffusers.StableDiffusionPipeline(
        *networks, scheduler, None, None, requires_safety_checker=False
    )
    return pipe.to(DEVICE, best_dtype(DEVICE))


def version_1_search(pipe: Any, key: Key) -> Search:
    """What `verify --size 512x512 --only-sizes` runs, without its looks for version 2."""
    detectors = registry.scheme("pilot", 1).detectors(LazyPipeline.of(pipe), key, None)
    return Search(detectors, FPR, [SIZE], only_sizes=True)


def marking_baseline(rival: Path | None) -> tuple[str, float]:
    if rival is None:
        half_normal = partial(scipy.stats.truncnorm.rvs, 0, np.inf)
        taken = seconds(lambda: [half_normal() for _ in range(np.prod(SHAPE))], 1)
        return "stand-in for markdiffusion: one SciPy draw per value", taken
    command = [str(rival.absolute()), "-m", "benchmarks.rival_marking", str(DEVICE)]
    offline = os.environ | {"HF_HUB_OFFLINE": "1"}
    output = subprocess.check_output(command, cwd=Path(__file__).parents[1], env=offline, text=True)
    result = json.loads(output.splitlines()[-1])
    return f"markdiffusion {result['version']}'s GaussMarker", result["seconds"]


def report_marking(key: Key, rival: Path | None) -> None:
    name, baseline = marking_baseline(rival)
    ours = timed(lambda: embed(torch.randn(1, *SHAPE, device=DEVICE), key, mark_version=1), 200)
    times = {name: baseline, "gaussmarker": ours}
    terminal.print_table(
        [f"Drawing and marking {shape_text(SHAPE)} noise", "ms", "times faster"],
        ([name, f"{1e3 * t:.2f}", f"{baseline / t:.0f}"] for name, t in times.items()),
    )


def report_verifying(pipe: Any, key: Key, path: Path, steps: int, repeats: int) -> None:
    from gaussmarker.pipelines import adapt

    search, adapter = version_1_search(pipe, key), adapt(pipe)
    total = timed(lambda: list(search([path])), repeats)
    pixels = to_pixels([read_image(path)])
    baseline = timed_once(lambda: adapter.invert(adapter.encode(pixels), steps, 1))
    cut = "" if steps == BASELINE_STEPS else f" (NOT the baseline's {BASELINE_STEPS})"
    times = {
        f"encoding and inversion in {steps} steps{cut}, unguided": baseline,
        "verifying": total,
    }
    terminal.print_table(
        ["An unmarked 512×512 file", "ms"], ([name, f"{1e3 * t:.1f}"] for name, t in times.items())
    )
    print(f"Verifying is {baseline / total:.1f} times as fast as {steps} steps{cut}.")


@torch.no_grad()
def main(
    rival: Annotated[Path | None, typer.Option(help="A Python that has markdiffusion.")] = None,
    steps: Annotated[int, typer.Option(help="Cut the baseline, for a trial.")] = BASELINE_STEPS,
    repeats: Annotated[int, typer.Option(help="Timed runs of the networks.")] = 3,
) -> None:
    terminal.quieten_libraries()
    key, dtype = Key.generate(), best_dtype(DEVICE)
    name = torch.cuda.get_device_name() if DEVICE.type == "cuda" else DEVICE.type
    print(
        f"On {name} in {dtype}, with torch {torch.__version__} on {torch.get_num_threads()} threads.\n"
    )
    report_marking(key, rival)
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "unmarked.png"
        speckle = np.random.default_rng(0).integers(256, size=(128, 128, 3), dtype=np.uint8)
        Image.fromarray(speckle).resize(SIZE).save(path)
        print()
        report_verifying(random_pipeline(), key, path, steps, repeats)


if __name__ == "__main__":
    typer.run(main)
