"""`gaussmarker generate`."""

import math
import re
from pathlib import Path
from typing import Annotated, Any

import typer

from gaussmarker import terminal
from gaussmarker.cli.options import (
    DeviceOption,
    DtypeOption,
    KeyOption,
    LoraOption,
    ModelOption,
    OffloadOption,
    parse_size,
    plain_warnings,
)
from gaussmarker.errors import UserError
from gaussmarker.keys import Key
from gaussmarker.prompts import read_prompts


def _payload(text: str) -> bytes:
    digits = "".join(text.lower().split()).removeprefix("0x")
    if not re.fullmatch("[0-9a-f]+", digits):
        raise UserError(f"The payload {text!r} is not hexadecimal; write it like 00a7.")
    return bytes.fromhex("0" * (len(digits) % 2) + digits)


@plain_warnings()
def generate(
    key: KeyOption,
    model: ModelOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Images there are never overwritten.")],
    count: Annotated[int, typer.Option(min=1, help="How many images for each prompt.")] = 1,
    prompt: Annotated[str | None, typer.Option(help="For models that take one.")] = None,
    prompts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="UTF-8 text, one prompt a line.")
    ] = None,
    negative_prompt: Annotated[str | None, typer.Option(help="What to steer away from.")] = None,
    guidance: Annotated[float | None, typer.Option(min=0, help="The guidance scale.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="In pixels.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Sampler steps.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Image i starts from seed + i.")
    ] = None,
    payload: Annotated[
        str | None, typer.Option(metavar="HEX", help="Your own bytes, if the key carries any.")
    ] = None,
    no_mark: Annotated[bool, typer.Option("--no-mark", help="Leave the mark out.")] = False,
    device: DeviceOption = None,
    dtype: DtypeOption = None,
    offload: OffloadOption = False,
    lora: LoraOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Generate marked images as PNG files."""
    if prompt is not None and prompts is not None:
        raise UserError("Both --prompt and --prompts are given; leave one of the two out.")
    if guidance is not None and not math.isfinite(guidance):
        raise UserError(f"The guidance is {guidance}; give a number like 5.")
    texts = [prompt or ""] if prompts is None else read_prompts(prompts)
    options = {
        "num_inference_steps": steps,
        "negative_prompt": negative_prompt,
        "guidance_scale": guidance,
    }
    request: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    if size is not None:
        request |= parse_size(size)._asdict()
    if payload is not None:
        request["payload"] = _payload(payload)
    loaded = Key.load(key)

    from gaussmarker.folders import generate_files
    from gaussmarker.marker import Marker

    marker = Marker.from_pretrained(
        model, loaded, restorer=False, device=device, dtype=dtype, offload=offload, lora=lora
    )
    made = generate_files(marker, out, count, prompt=texts, seed=seed, mark=not no_mark, **request)
    for saved in terminal.track(made, "Generating", count * len(texts)):
        if as_json:
            terminal.print_json(saved.as_json())
        else:
            carried = f"payload {saved.payload.hex()}" if saved.payload else "not marked"
            print(f"{terminal.plain(str(saved.path))}  {carried}", flush=True)
