"""Options that several subcommands take."""

from pathlib import Path
from typing import Annotated

import typer

KeyOption = Annotated[Path, typer.Option("--key", metavar="KEYFILE", help="Made by `keygen`.")]
ModelOption = Annotated[
    str,
    typer.Option(
        "--model", metavar="NAME_OR_DIR", help="A diffusers pipeline: Hub name or folder."
    ),
]
