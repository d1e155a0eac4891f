"""`gaussmarker generate`."""

import json
import math
from pathlib import Path
from typing import Annotated, Any

import typer

from gaussmarker import credentials
from gaussmarker._common import terminal
from gaussmarker._common.images import read_image
from gaussmarker._common.parsing import LARGEST_SEED, parse_fields, parse_payload, parse_size
from gaussmarker.cli import options
from gaussmarker.cli.saved import report
from gaussmarker.errors import UserError
from gaussmarker.generation.prompts import read_prompts
from gaussmarker.schemes.keys import Key


@terminal.plain_warnings()
def generate(
    key: options.KeyOption,
    model: options.ModelOption,
    out: options.OutOption,
    count: Annotated[int, typer.Option(min=1, help="How many images for each prompt.")] = 1,
    prompt: Annotated[str | None, typer.Option(help="For models that take one.")] = None,
    prompts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="UTF-8 text, one prompt a line.")
    ] = None,
    negative_prompt: Annotated[str | None, typer.Option(help="What to steer away from.")] = None,
    guidance: Annotated[float | None, typer.Option(min=0, help="The guidance scale.")] = None,
    image: Annotated[Path | None, typer.Option(metavar="FILE", help="A picture to edit.")] = None,
    mask: Annotated[
        Path | None, typer.Option(metavar="FILE", help="White where --image is repainted.")
    ] = None,
    strength: Annotated[
        float | None, typer.Option(help="How much of --image is redrawn: over 0, and up to 1.")
    ] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="In pixels.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Sampler steps.")] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=LARGEST_SEED, help="Image i starts from seed + i.")
    ] = None,
    payload: options.PayloadOption = None,
    no_mark: Annotated[bool, typer.Option("--no-mark", help="Leave the mark out.")] = False,
    mark_version: options.MarkVersionOption = None,
    no_top_up: Annotated[
        bool, typer.Option("--no-top-up", help="Leave the pixels alone where the mark is faint.")
    ] = False,
    format: options.FormatOption = "png",
    ledger: options.LedgerOption = None,
    field: options.FieldOption = None,
    keep_prompts: Annotated[bool, typer.Option(help="Whether the ledger holds prompts.")] = True,
    certificate: options.CertificateOption = None,
    signing_key: options.SigningKeyOption = None,
    provider: options.ProviderOption = None,
    model_version: options.ModelVersionOption = None,
    time_stamp_url: options.TimeStampOption = None,
    device: options.DeviceOption = None,
    dtype: options.DtypeOption = None,
    offload: options.OffloadOption = False,
    lora: options.LoraOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Generate marked images. With --seed and --ledger, a second run resumes the first.

    Exits 2 if an image is left out because its mark cannot be read.
    """
    if prompt is not None and prompts is not None:
        raise UserError("Both --prompt and --prompts are given; leave one of the two out.")
    if guidance is not None and not math.isfinite(guidance):
        raise UserError(f"The guidance is {guidance}; give a number like 5.")
    texts = [prompt or ""] if prompts is None else read_prompts(prompts)
    given = {
        "num_inference_steps": steps,
        "negative_prompt": negative_prompt,
        "guidance_scale": guidance,
    }
    request: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    request |= _edit(image, mask, strength)
    if size is not None:
        request |= parse_size(size)._asdict()
    if payload is not None:
        request["payload"] = parse_payload(payload)
    request |= {"mark": not no_mark, "fields": parse_fields(field)}
    request |= {"format": format, "top_up": not no_top_up}
    loaded = Key.load(key)
    signer = credentials.chosen_signer(
        certificate, signing_key, provider=provider, time_stamp_url=time_stamp_url
    )

    from gaussmarker.generation.files import outcomes_of
    from gaussmarker.generation.marker import Marker
    from gaussmarker.pipelines import LazyPipeline

    pipeline = LazyPipeline(model, device=device, dtype=dtype, offload=offload, lora=lora)
    with options.opened_ledger(ledger, create=True) as store:
        marker = Marker(
            pipeline,
            loaded,
            ledger=store,
            keep_prompts=keep_prompts,
            signer=signer,
            mark_version=mark_version,
            model_version=model_version,
        )
        job = None
        if seed is not None and store is not None:
            weights = [pipeline.name, pipeline.adapter.weights_hash, model_version, dtype]
            signing = signer and [signer.provider, time_stamp_url is not None]
            job = json.dumps([weights, mark_version, keep_prompts, signing])
        made = outcomes_of(marker, out, count, prompt=texts, seed=seed, job=job, **request)
        code = report(terminal.track(made, "Generating", count * len(texts)), as_json=as_json)
    raise typer.Exit(2 if code == 2 else 0)


def _edit(image: Path | None, mask: Path | None, strength: float | None) -> dict[str, Any]:
    """The keywords of an edit. Its files are read now, so that a bad one fails before the model loads."""
    if image is None:
        if mask is not None or strength is not None:
            raise UserError("--mask and --strength are for editing a picture; give --image too.")
        return {}
    if strength is not None and not 0 < strength <= 1:
        raise UserError(
            f"The strength is {strength:g}; give a number over 0 and up to 1, like 0.6."
        )
    picture = read_image(image)
    if mask is not None:
        stencil = read_image(mask)
        if abs(stencil.width * picture.height / stencil.height / picture.width - 1) > 0.02:
            raise UserError(
                f"The mask is {stencil.width}x{stencil.height} and the picture "
                f"{picture.width}x{picture.height}; give a mask of the same shape."
            )
        if stencil.convert("L").point(lambda level: level // 128).getbbox() is None:
            raise UserError(
                f"{mask} has no white, so nothing would be repainted; paint that part white."
            )
    given = {"image": image, "mask_image": mask, "strength": strength}
    return {name: value for name, value in given.items() if value is not None}
