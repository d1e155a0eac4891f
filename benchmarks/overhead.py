"""What marking adds to generating images of 1024×1024.

python -m benchmarks.overhead noise
python -m benchmarks.overhead folder

`noise` runs on one core. `folder` runs SDXL's networks at full size, with random weights, if there
is a GPU. Without one, a stand-in sleeps for as long as an H100 was seen to take. Neither shows any
noise in its pictures, so every image is topped up.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import diffusers
import skimage.data
import torch
import typer
from PIL import Image

from benchmarks.coverage.families import BETAS, build
from benchmarks.coverage.text import clip, reading_with
from benchmarks.timing import seconds
from gaussmarker import Key, Ledger, Marker, Signer, generate_files
from gaussmarker._common import terminal, threads
from gaussmarker._common.devices import best_device
from gaussmarker._common.pixels import to_pixels
from gaussmarker.credentials import create_test_chain
from gaussmarker.pipelines.samplers import converted

SIDE = 1024
SIZE = {"height": SIDE, "width": SIDE}
MANY_STEPS = 30
H100_STEP_SECONDS, H100_DECODING_SECONDS = 0.091, 0.127

app = typer.Typer()


def added(pipe: Any, request: dict[str, Any], repeats: int) -> float:
    """The CPU seconds that a block of `marking` adds to a call."""
    marker = Marker(pipe, Key.generate())

    def plain() -> None:
        pipe(generator=torch.Generator().manual_seed(0), output_type="latent", **request)

    def marked() -> None:
        with marker.marking() as marking:
            plain()
        assert marking.payloads

    return seconds(marked, repeats, time.thread_time) - seconds(plain, repeats, time.thread_time)


@app.command()
def noise(repeats: int = 9) -> None:
    """Real pipelines and schedulers, around a denoiser that takes no time."""
    torch.set_num_threads(1)
    rows = []
    for name in "StableDiffusionXL", "Flux", "Flux2":
        pipe, request = build(f"{name}Pipeline")
        if name == "StableDiffusionXL":
            pipe.unet.forward = lambda sample, *_, **__: (sample,)
            stochastic = converted(pipe.scheduler, "EulerAncestralDiscreteScheduler")
        else:
            pipe.transformer.forward = lambda hidden_states, **_: (hidden_states,)
            stochastic = diffusers.FlowMatchEulerDiscreteScheduler(stochastic_sampling=True)
        first = added(pipe, request | SIZE, repeats)
        pipe.scheduler = stochastic
        whole = added(pipe, request | SIZE | {"num_inference_steps": MANY_STEPS}, repeats)
        rows.append([name, f"{1e3 * first:.1f}", f"{1e3 * (whole - first) / MANY_STEPS:.1f}"])
    terminal.print_table(["Pipeline", "ms an image", "ms more a stochastic step"], rows)


def random_sdxl() -> Any:
    """Its text encoders have two layers, which only makes the baseline faster."""
    with best_device():
        unet = diffusers.UNet2DConditionModel(
            sample_size=128,
            block_out_channels=(320, 640, 1280),
            down_block_types=("DownBlock2D", "CrossAttnDownBlock2D", "CrossAttnDownBlock2D"),
            up_block_types=("CrossAttnUpBlock2D", "CrossAttnUpBlock2D", "UpBlock2D"),
            transformer_layers_per_block=(1, 2, 10),
            attention_head_dim=(5, 10, 20),
            cross_attention_dim=2048,
            use_linear_projection=True,
            addition_embed_type="text_time",
            addition_time_embed_dim=256,
            projection_class_embeddings_input_dim=2816,
        )
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
        scaling_factor=0.13025,
    )
    text = reading_with(clip(width=768).eval(), clip(projects=True, width=1280).eval())
    scheduler = diffusers.EulerDiscreteScheduler(**BETAS)
    pipe = diffusers.StableDiffusionXLPipeline(
        vae=vae.eval(), unet=unet.eval(), scheduler=scheduler, add_watermarker=False, **text
    )
    pipe.set_progress_bar_config(disable=True)
    return pipe.to(best_device(), torch.bfloat16)


def sleeping_sdxl() -> Any:
    pipe, _ = build("StableDiffusionXLPipeline")
    photograph = to_pixels([Image.fromarray(skimage.data.astronaut()).resize((SIDE, SIDE))])

    def denoise(sample: torch.Tensor, *_: Any, **__: Any) -> tuple[torch.Tensor]:
        time.sleep(H100_STEP_SECONDS)
        return (sample,)

    def decode(*_: Any, **__: Any) -> tuple[torch.Tensor]:
        time.sleep(H100_DECODING_SECONDS)
        return (photograph,)

    pipe.unet.forward, pipe.vae.decode = denoise, decode
    return pipe


def clocked(work: Callable[[], object], count: int) -> list[float]:
    """For each image: wall seconds, and CPU seconds of this thread and of the whole process."""
    clocks = time.perf_counter, time.thread_time, time.process_time
    starts = [clock() for clock in clocks]
    work()
    return [(clock() - start) / count for clock, start in zip(clocks, starts, strict=True)]


def compared(pipe: Any, marker: Marker, out: Path, steps: int, count: int) -> list[str]:
    request = SIZE | {"num_inference_steps": steps}
    batch = min(marker.batch_size(SIDE, SIDE), -(-count // 4))

    def plain(count: int) -> None:
        for first in range(0, count, batch):
            pipe(["a red fox"] * min(batch, count - first), **request)

    def marked(count: int) -> None:
        saved = list(generate_files(marker, out, count, prompt="a red fox", **request))
        assert {each.mark_in for each in saved} == {"both"}

    marker.generate(["to warm up"] * batch, **SIZE, num_inference_steps=1)
    before, after = clocked(lambda: plain(count), count), clocked(lambda: marked(count), count)
    drawing = after[1] - before[1]
    others = after[2] - after[1] - (before[2] - before[1])
    times = before[0], after[0], drawing, others
    return [str(steps), f"{after[0] / before[0] - 1:+.1%}", *(f"{each:.3f}" for each in times)]


@app.command()
def folder(count: int = 64, steps: list[int] = typer.Option([MANY_STEPS, 4])) -> None:  # noqa: B008
    """Signed and recorded PNG files, against a pipeline that saves nothing."""
    has_gpu = best_device().type != "cpu"
    pipe = random_sdxl() if has_gpu else sleeping_sdxl()
    print(f"On {best_device() if has_gpu else 'a stand-in that sleeps'}, {threads.cores()} cores.")
    with tempfile.TemporaryDirectory() as name, Ledger(f"{name}/ledger.db", create=True) as ledger:
        chain, signing_key, _ = create_test_chain(Path(name))
        marker = Marker(pipe, Key.generate(), ledger=ledger, signer=Signer.load(chain, signing_key))
        rows = [compared(pipe, marker, Path(name, "images"), each, count) for each in steps]
    headers = ["Steps", "Added", "Plain s", "Marked s", "CPU s added to drawing", "CPU s beside it"]
    terminal.print_table(headers, rows)


if __name__ == "__main__":
    terminal.quieten_libraries()
    app()
