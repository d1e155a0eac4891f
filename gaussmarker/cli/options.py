"""Options that several subcommands take."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from gaussmarker import terminal
from gaussmarker.diffusion.cautions import MarkWarning
from gaussmarker.errors import UserError
from gaussmarker.keys import restorer_beside
from gaussmarker.schemes.results import Size

KeyOption = Annotated[Path, typer.Option("--key", metavar="KEYFILE", help="Made by `keygen`.")]
ModelOption = Annotated[
    str,
    typer.Option(
        "--model",
        metavar="NAME_OR_DIR",
        help="A diffusers pipeline: Hub name, folder or .safetensors file.",
    ),
]
RestorerOption = Annotated[
    str | None,
    typer.Option(
        "--restorer",
        metavar="FILE|none",
        help="Made by `train`. By default the one beside the key, or the one that ships.",
    ),
]
DeviceOption = Annotated[
    str | None,
    typer.Option(
        "--device", metavar="cpu|cuda[:N]|mps", help="By default the accelerator, if any."
    ),
]
DtypeOption = Annotated[
    str | None,
    typer.Option(
        "--dtype", metavar="float32|bfloat16|float16", help="By default the fastest on the device."
    ),
]
OffloadOption = Annotated[
    bool, typer.Option("--offload", help="Keep each network in main memory until it runs.")
]
LoraOption = Annotated[
    list[str] | None,
    typer.Option("--lora", metavar="FILE[:STRENGTH]", help="A .safetensors LoRA. May be repeated."),
]


def parse_size(text: str) -> Size:
    match = re.fullmatch(r"\s*0*([1-9]\d{0,5})\s*[xX×]\s*0*([1-9]\d{0,5})\s*", text)
    if not match:
        raise UserError(f"The size {text!r} is not WIDTHxHEIGHT; write it like 512x768.")
    return Size(int(match[1]), int(match[2]))


@contextmanager
def plain_warnings() -> Iterator[None]:
    """Print our warnings as plain sentences. It also serves as a command's decorator."""
    with warnings.catch_warnings():
        usual = warnings.showwarning

        def show(
            message: Warning | str, category: type[Warning], *where: Any, **named: Any
        ) -> None:
            if issubclass(category, MarkWarning):
                terminal.note(str(message))
            else:
                usual(message, category, *where, **named)

        warnings.filterwarnings("ignore", module="diffusers|peft")  # Advice for programmers.
        warnings.simplefilter("always", MarkWarning)
        warnings.showwarning = show
        yield


def chosen_restorer(option: str | None, keyfile: Path) -> Path | Literal[False] | None:
    if option is not None:
        return False if option.lower() == "none" else Path(option)
    beside = restorer_beside(keyfile)
    return beside if beside.exists() else None
