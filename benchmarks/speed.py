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

from benchmarks.timing import peak_megabytes, seconds
from gaussmarker import Key, detect, embed
from gaussmarker._common import terminal
from gaussmarker._common.devices import best_device, best_dtype
from gaussmarker._common.images import read_image
from gaussmarker._common.pixels import to_pixels
from gaussmarker.pipelines import LazyPipeline, inversion
from gaussmarker.schemes import registry
from gaussmarker.schemes.pilot.v1.read import find_pilot
from gaussmarker.schemes.whiten import whiten
from gaussmarker.types import Shape, shape_text
from gaussmarker.verification.search import Search

SHAPE, SIZE = (4, 64, 64), (512, 512)
SEARCHED_SHAPES = SHAPE, (16, 128, 128)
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


def device_peak() -> float:
    """The most that the device has held so far. On a CPU that is the whole process, with torch."""
    return peak_megabytes() if ON_CPU else torch.accelerator.max_memory_allocated() / 1e6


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
    def mark(key: Key) -> None:
        embed(torch.randn(1, *SHAPE, device=DEVICE), key)

    name, baseline = marking_baseline(rival)
    times = {
        name: baseline,
        "gaussmarker": timed(lambda: mark(key), 200),
        "gaussmarker, a key's first": timed(lambda: mark(Key.generate()), 20),
    }
    terminal.print_table(
        [f"Drawing and marking {shape_text(SHAPE)} noise", "ms", "times faster"],
        ([name, f"{1e3 * t:.2f}", f"{baseline / t:.0f}"] for name, t in times.items()),
    )


def search_costs(key: Key, shape: Shape) -> tuple[float, float, float]:
    """Seconds to whiten and to search unmarked noise in every pose, and the peak in megabytes."""
    noise = torch.randn(shape, device=DEVICE)
    whitening = timed(partial(whiten, noise), 9)
    return whitening, timed(partial(find_pilot, whiten(noise), key, shape, FPR), 9), device_peak()


def report_search(costs: list[tuple[float, float, float]], call: float) -> None:
    print(f"One denoiser call at {shape_text(SHAPE)} takes {1e3 * call:.0f} ms.")
    memory = "peak MB of the process" if ON_CPU else "peak MB on the device"
    terminal.print_table(
        ["Unmarked noise", "whitening ms", "of a call", "search ms", "of a call", memory],
        (
            [
                shape_text(shape),
                *(cell for t in times for cell in (f"{1e3 * t:.1f}", f"{t / call:.3f}")),
                f"{peak:.0f}",
            ]
            for shape, (*times, peak) in zip(SEARCHED_SHAPES, costs, strict=True)
        ),
    )


def report_verifying(pipe: Any, key: Key, path: Path, steps: int, repeats: int) -> None:
    from gaussmarker.pipelines import adapt

    search, adapter = version_1_search(pipe, key), adapt(pipe)
    total = timed(lambda: list(search([path])), repeats)
    pixels = to_pixels([read_image(path)])
    clean = adapter.encode(pixels)
    invert = partial(adapter.invert, clean, inversion.INVERSION_STEPS, inversion.INVERSION_DEPTH)
    [noise] = invert()
    baseline = timed_once(lambda: adapter.invert(adapter.encode(pixels), steps, 1))
    cut = "" if steps == BASELINE_STEPS else f" (NOT the baseline's {BASELINE_STEPS})"
    times = {
        f"encoding and inversion in {steps} steps{cut}, unguided": baseline,
        "verifying": total,
        "  reading the file": timed(partial(read_image, path), 9),
        "  encoding": timed_once(partial(adapter.encode, pixels)),
        f"  inversion in {inversion.INVERSION_STEPS} steps": timed_once(invert),
        "  whitening": timed(partial(whiten, noise), 9),
        "  search": timed(partial(find_pilot, whiten(noise), key, SHAPE, FPR), 9),
    }
    terminal.print_table(
        ["An unmarked 512×512 file", "ms"], ([name, f"{1e3 * t:.1f}"] for name, t in times.items())
    )
    print(f"Verifying is {baseline / total:.1f} times as fast as {steps} steps{cut}.")


def report_accelerator(pipe: Any, key: Key, path: Path, count: int = 64) -> None:
    if ON_CPU:
        print("No GPU: equal verdicts on CPU and GPU, and images a second there, are unmeasured.")
        return
    # Random weights carry no mark through a picture, so verdicts are compared on noise.
    turned = embed(torch.randn(count, *SHAPE), key).noise.rot90(1, (2, 3))
    noise = torch.linspace(0, 1, count).square().view(-1, 1, 1, 1) * turned
    noise += torch.randn_like(noise)
    here, there = (
        [(reading.marked, reading.payload) for reading in detect(noise.to(device), key)]
        for device in ("cpu", DEVICE)
    )
    print(
        f"CPU and GPU agree on {sum(a == b for a, b in zip(here, there, strict=True))} of {count} "
        f"noises with marks from none to strong, {sum(marked for marked, _ in here)} of them found."
    )
    verify_all = partial(version_1_search(pipe, key), [path] * count)
    rate = count / timed(lambda: list(verify_all()), 3)
    print(f"verify_all reads {rate:.1f} unmarked 512×512 files a second.")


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
    # Before the networks exist, or their memory would hide the search's.
    costs = [search_costs(key, shape) for shape in SEARCHED_SHAPES]
    report_marking(key, rival)
    pipe = random_pipeline()
    sample, text = (torch.randn(1, *shape).to(DEVICE, dtype) for shape in (SHAPE, (77, 768)))
    print()
    report_search(costs, timed(partial(pipe.unet, sample, 500, text), repeats))
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "unmarked.png"
        speckle = np.random.default_rng(0).integers(256, size=(128, 128, 3), dtype=np.uint8)
        Image.fromarray(speckle).resize(SIZE).save(path)
        print()
        report_verifying(pipe, key, path, steps, repeats)
        print()
        report_accelerator(pipe, key, path)


if __name__ == "__main__":
    typer.run(main)
