"""`gaussmarker train`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from gaussmarker._common import terminal
from gaussmarker.cli import options
from gaussmarker.errors import UserError
from gaussmarker.generation.prompts import read_prompts
from gaussmarker.schemes.keys import Key, restorer_beside

if TYPE_CHECKING:
    from gaussmarker.schemes.scheme import HeldOut

BOTH, PILOT, PAPER = "Either scheme", "The pilot scheme's restorer", "A paper key's restorer"
NOT_SETTINGS = {"model", "key", "out", "device", "dtype", "offload", "lora"}


def _setting(help: str, panel: str) -> object:
    return typer.Option(help=help, rich_help_panel=panel, show_default=False)


def _print_held_out(rows: "list[HeldOut]") -> None:
    lines = [
        [
            row.edit,
            f"{row.untrained} of {row.marked}",
            f"{row.trained} of {row.marked}",
            f"{row.false_alarms} of {row.unmarked}",
        ]
        for row in rows
    ]
    terminal.print_table(["Held out, at 1%", "Untrained", "Trained", "False alarms"], lines)
    if sum(row.trained for row in rows) <= sum(row.untrained for row in rows):
        terminal.note("Warning: the restorer found no more than the key does without it.")


@terminal.plain_warnings()
def train(
    model: options.OptionalModel = None,
    images: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="PATH", help="Learn from ComfyUI's PNG files instead. May be repeated."
        ),
    ] = None,
    pictures: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Train an embedder and its restorer on any pictures."),
    ] = None,
    start: Annotated[
        Path | None, typer.Option(metavar="FILE", help="With --pictures: a pair to go on from.")
    ] = None,
    mark_version: options.MarkVersionOption = None,
    key: Annotated[
        Path | None, typer.Option(metavar="KEYFILE", help="Needed for the paper scheme.")
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="By default beside the key.")
    ] = None,
    device: options.DeviceOption = None,
    dtype: options.DtypeOption = None,
    offload: options.OffloadOption = False,
    lora: options.LoraOption = None,
    steps: Annotated[int | None, _setting("Training steps.", BOTH)] = None,
    width: Annotated[int | None, _setting("The network's width.", BOTH)] = None,
    batch: Annotated[int | None, _setting("Samples in a step.", BOTH)] = None,
    learning_rate: Annotated[float | None, _setting("For Adam.", BOTH)] = None,
    seed: Annotated[int | None, _setting("For the weights and the samples.", BOTH)] = None,
    pairs: Annotated[int | None, _setting("Images to generate and train on.", PILOT)] = None,
    prompts: Annotated[Path | None, _setting("A file of them, one a line.", PILOT)] = None,
    inversion: Annotated[bool | None, _setting("Show it the inverted noise too.", PILOT)] = None,
    angle: Annotated[
        float | None, _setting("--published's largest turn, in degrees.", PAPER)
    ] = None,
    examples: Annotated[int | None, _setting("Images to learn from.", PAPER)] = None,
    negatives: Annotated[int | None, _setting("Unmarked images to test on.", PAPER)] = None,
    inversion_steps: Annotated[int | None, _setting("When verifying.", PAPER)] = None,
    published: Annotated[bool | None, _setting("The paper's recipe: needs a GPU.", PAPER)] = None,
) -> None:
    """Train a restorer, or an embedder with its restorer. Run it again to resume."""
    given = {name: value for name, value in locals().items() if value is not None}
    settings = {name: given[name] for name in given.keys() - NOT_SETTINGS}
    if prompts:
        settings["prompts"] = read_prompts(prompts)
    if pictures:
        settings["device"] = device
    loaded = Key.load(key) if key else None
    path = out or (restorer_beside(key) if key else None)
    if path is None:
        raise UserError("Say where the restorer goes: give --out, or --key to put it beside a key.")

    from gaussmarker.pipelines import LazyPipeline
    from gaussmarker.schemes.dispatch import train

    pipeline = model and LazyPipeline(model, device=device, dtype=dtype, offload=offload, lora=lora)
    rows = train(pipeline, path, key=loaded, track=terminal.track, report=terminal.note, **settings)
    if rows:
        _print_held_out(rows)
    use = "It is found beside the key."
    if out:
        commands = "`mark`, `generate` and `verify`" if pictures else "`verify`"
        use = f"Give it to {commands} as --restorer {path}."
    print(f"Wrote {path}. {use} {path}.work can now be deleted.")
