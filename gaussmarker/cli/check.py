"""`gaussmarker check`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from gaussmarker._common import terminal
from gaussmarker._common.parsing import parse_size
from gaussmarker.cli import options
from gaussmarker.errors import UserError
from gaussmarker.schemes.keys import Key
from gaussmarker.types import Trial

if TYPE_CHECKING:
    from gaussmarker.generation.checkup import Checkup

DRY_RUN = (
    "This is a dry run: these pictures carry no mark. It shows what `verify` would read had their "
    "own noise been marked, and proves nothing about who made them."
)
COPY_FIELDS = "path", "status", "basis", "p_value", "pose", "error"
WOULD_BE: dict[str | None, str] = {
    "payload": "found, with its payload",
    "pilot": "found (pilot alone)",
}


def _print_trials(trials: list[Trial], fpr: float) -> None:
    terminal.print_table(
        ["Edit", "Found", "Payload", "Least margin", "Median margin"],
        (
            [
                trial.edit,
                *(f"{count} of {trial.images}" for count in (trial.found, trial.payloads)),
                *(f"{margin:+.0f}" for margin in (trial.least_margin, trial.median_margin)),
            ]
            for trial in trials
        ),
    )
    print(f"\nA margin is how many powers of ten a p-value lies under {fpr:g}.")


def _print(checkup: "Checkup") -> None:
    _print_trials(checkup.trials, checkup.fpr)
    if checkup.works:
        print(f"The mark works here at {checkup.size}. Verifying takes {checkup.seconds:.2g} s.")
    else:
        print("The mark does not work reliably here: an untouched image or its payload was lost.")
        print("Try more steps or less guidance, or `gaussmarker train` a restorer for this model.")
    if checkup.works and checkup.weak_under:
        print(f"It was lost at times under: {'; '.join(checkup.weak_under)}.")
    print("So few images show only gross faults; `gaussmarker bench` measures rates.")


def _dry_run(images: list[str], settings: dict[str, Any], as_json: bool) -> int:
    from gaussmarker.bench.dry_run import dry_run

    run = dry_run(images, track=terminal.track, **settings)
    for path, reason in run.passed_over.items():
        _pass_over(path, reason)
    if not run.images:
        raise UserError(
            "No picture's noise could be rebuilt; give PNG files as ComfyUI saved them."
        )
    if as_json:
        terminal.print_json(run.as_json())
    else:
        _print_trials(run.trials, run.fpr)
        print(DRY_RUN)
    for each in run.images:
        if each.space is None:
            terminal.note(
                f"{each.path} counts as lost, since its seed's noise does not show in it. Its model "
                "may have another latent space than those that were tried, it may be an inpainting, "
                "or its graph may be another picture's."
            )
        elif not each.outcomes["none"].payload:
            terminal.note(f"{each.path} would not give its payload, even untouched.")
    return int(not run.works)


def _try_copies(
    images: list[str], copies: list[str], settings: dict[str, Any], as_json: bool
) -> int:
    from gaussmarker.bench.dry_run import try_copies

    rows, statuses = [], set()
    for result, original in try_copies(images, copies, passed_over=_pass_over, **settings):
        line, reading = result.as_json(), result.reading
        statuses.add(result.status)
        if as_json:
            shown = {name: line[name] for name in COPY_FIELDS}
            terminal.print_json(shown | {"original": original, "dry_run": True})
        elif reading is None:
            terminal.note(str(result.error))
        else:
            verdict = WOULD_BE.get(reading.basis, "not found")
            rows.append(
                [
                    verdict,
                    f"{reading.p_value:.1g}",
                    str(reading.pose or ""),
                    result.path,
                    original or "",
                ]
            )
    if not statuses:
        raise UserError("There are no images among the copies; name the files themselves.")
    if rows:
        terminal.print_table(["Would be", "p-value", "Pose", "Copy", "Of"], rows)
        print(f"\n{DRY_RUN}")
    return 2 if "error" in statuses else int("not_found" in statuses)


def _pass_over(path: str, reason: str) -> None:
    terminal.note(f"Passed over {path}: {reason}.")


def _without_a_model(*names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel="A dry run, with no model", **settings)


@terminal.plain_warnings()
def check(
    more: Annotated[list[str] | None, typer.Argument(hidden=True, metavar="")] = None,
    model: options.OptionalModel = None,
    images: Annotated[
        list[str] | None,
        _without_a_model(metavar="PATH", help="ComfyUI's PNG files, or a folder. May be repeated."),
    ] = None,
    copies: Annotated[
        list[str] | None,
        _without_a_model(
            metavar="PATH", help="Your own edits of them, or a folder. May be repeated."
        ),
    ] = None,
    thorough: Annotated[
        bool, _without_a_model("--thorough", help="Search the copies as verify --thorough does.")
    ] = False,
    space: Annotated[
        str | None,
        _without_a_model(
            metavar="sd|sdxl|sd3|flux|wan", help="Their latent space; by default each is tried."
        ),
    ] = None,
    key: Annotated[
        Path | None, typer.Option(metavar="KEYFILE", help="By default a throwaway pilot key.")
    ] = None,
    count: Annotated[int, typer.Option(min=1, help="How many images.")] = 4,
    prompt: Annotated[str | None, typer.Option(help="For models that take one.")] = None,
    guidance: Annotated[float | None, typer.Option(min=0, help="The guidance scale.")] = None,
    size: Annotated[str | None, typer.Option(metavar="WxH", help="In pixels.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Sampler steps.")] = None,
    restorer: options.RestorerOption = None,
    device: options.DeviceOption = None,
    dtype: options.DtypeOption = None,
    offload: options.OffloadOption = False,
    lora: options.LoraOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Learn what a mark survives on your model. Exits 0 if the mark works, else 1.

    With --model it marks a few images, edits them and verifies them. With --images it makes a dry
    run on pictures that you have already generated.
    """
    if more and images and not copies:  # As a shell expands `--images *.png`.
        images = [*images, *more]
    elif more:
        raise UserError(f"Say what {more[0]} is: put --images or --copies before each path.")
    if (model is None) == (not images) or (model and (copies or space)):
        raise UserError("Give either --model, or --images with any --copies and --space.")
    if thorough and not copies:
        raise UserError("--thorough searches your own copies; name them with --copies.")
    if images:
        if any((key, prompt, guidance, size, steps, device, dtype, offload, lora)):
            raise UserError(
                "A dry run takes no key and generates nothing; leave those options out."
            )
        settings = {"space": space, "restorer": options.chosen_restorer(restorer, None)}
        raise typer.Exit(
            _try_copies(images, copies, settings | {"thorough": thorough}, as_json)
            if copies
            else _dry_run(images, settings, as_json)
        )
    given = {"prompt": prompt, "num_inference_steps": steps, "guidance_scale": guidance}
    request: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    if size is not None:
        request |= parse_size(size)._asdict()
    loaded = Key.load(key) if key else Key.generate()

    from gaussmarker.generation.checkup import check
    from gaussmarker.generation.marker import Marker
    from gaussmarker.pipelines import LazyPipeline

    pipeline = LazyPipeline(model, device=device, dtype=dtype, offload=offload, lora=lora)
    marker = Marker(pipeline, loaded, restorer=options.chosen_restorer(restorer, key))
    checkup = check(marker, count=count, track=terminal.track, **request)
    if as_json:
        terminal.print_json(asdict(checkup) | {"size": str(checkup.size), "works": checkup.works})
    else:
        _print(checkup)
    raise typer.Exit(0 if checkup.works else 1)
