"""`gaussmarker generate`."""

import re
from pathlib import Path
from typing import Annotated, Any

import typer

from gaussmarker import terminal
from gaussmarker.cli.options import KeyOption, ModelOption
from gaussmarker.errors import UserError
from gaussmarker.keys import Key


def _size(text: str) -> dict[str, int]:
    match = re.fullmatch(r"\s*(\d{1,6})\s*[xX×]\s*(\d{1,6})\s*", text)
    if not match:
        raise UserError(f"The size {text!r} is not WIDTHxHEIGHT; write it like 512x768.")
    return {"width": int(match[1]), "height": int(match[2])}


def _payload(text: str) -> bytes:
    digits = "".join(text.lower().split()).removeprefix("0x")
    if not re.fullmatch("[0-9a-f]+", digits):
        raise UserError(f"The payload {text!r} is not hexadecimal; write it like 00a7.")
    return bytes.fromhex("0" * (len(digits) % 2) + digits)


def generate(
    key: KeyOption,
    model: ModelOption,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Images there are never overwritten.")],
    count: Annotated[int, typer.Option(min=1, help="How many images.")] = 1,
    prompt: Annotated[str | None, typer.Option(help="For models that take one.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="In pixels.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Sampler steps.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**32 - 1, help="Image i starts from seed + i.")
    ] = None,
    payload: Annotated[
        str | None, typer.Option(metavar="HEX", help="Your own bytes, if the key carries any.")
    ] = None,
    no_mark: Annotated[bool, typer.Option("--no-mark", help="Leave the mark out.")] = False,
    as_json: terminal.JsonOption = False,
) -> None:
    """Generate marked images as PNG files."""
    request: dict[str, Any] = {"prompt": prompt, "mark": not no_mark}
    if size is not None:
        request |= _size(size)
    if steps is not None:
        request["num_inference_steps"] = steps
    if payload is not None:
        request["payload"] = _payload(payload)
    loaded = Key.load(key)

    from gaussmarker.folders import generate_files
    from gaussmarker.marker import Marker

    marker = Marker.from_pretrained(model, loaded, restorer=False)
    made = generate_files(marker, out, count, seed=seed, **request)
    for saved in terminal.track(made, "Generating", count):
        if as_json:
            terminal.print_json(saved.as_json())
        else:
            carried = f"payload {saved.payload.hex()}" if saved.payload else "not marked"
            print(f"{terminal.plain(str(saved.path))}  {carried}", flush=True)
