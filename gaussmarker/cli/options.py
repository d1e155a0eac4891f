"""Options that several subcommands take."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from gaussmarker.keys import restorer_beside

KeyOption = Annotated[Path, typer.Option("--key", metavar="KEYFILE", help="Made by `keygen`.")]
ModelOption = Annotated[
    str,
    typer.Option(
        "--model", metavar="NAME_OR_DIR", help="A diffusers pipeline: Hub name or folder."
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


def chosen_restorer(option: str | None, keyfile: Path) -> Path | Literal[False] | None:
    if option is not None:
        return False if option.lower() == "none" else Path(option)
    beside = restorer_beside(keyfile)
    return beside if beside.exists() else None
