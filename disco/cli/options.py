"""Options that several subcommands take."""

from datetime import date, datetime
from typing import Annotated

import typer

ScenesOption = Annotated[int, typer.Option("--scenes", min=1, help="Scenes to take from a video.")]
CutoffOption = Annotated[
    datetime | None,
    typer.Option(
        "--cutoff",
        formats=["%Y-%m-%d"],
        metavar="YYYY-MM-DD",
        help="The end of the model's training data, to check the controls against.",
    ),
]


def day(moment: datetime | None) -> date | None:
    return moment.date() if moment else None
