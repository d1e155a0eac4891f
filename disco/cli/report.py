"""`disco-audit report` and `disco-audit compare`."""

from pathlib import Path
from typing import Annotated

import typer

from disco.cli.options import CutoffOption, RunArgument, day
from gaussmarker._common import terminal


def report(
    run_dir: RunArgument,
    out: Annotated[
        Path, typer.Option(metavar="FILE", help="An .html or a .pdf. JSON and CSV go beside it.")
    ],
    matter: Annotated[str, typer.Option(help="What the audit concerns, for the first page.")] = "",
    author: Annotated[str, typer.Option(help="Who answers for it.")] = "",
    cutoff: CutoffOption = None,
) -> None:
    """Write a run's report as one self-contained page, or as a PDF."""
    import disco

    run = disco.Run.open(run_dir)
    for path in disco.write_report(run, out, cutoff=day(cutoff), matter=matter, author=author):
        print(terminal.plain(str(path)))


def compare(
    run_dirs: Annotated[list[Path], typer.Argument(help="Folders made by `run`.")],
    out: Annotated[Path, typer.Option(metavar="FILE.html")],
) -> None:
    """Set the models of one run or several side by side."""
    import disco

    runs = [disco.Run.open(folder) for folder in dict.fromkeys(map(Path.resolve, run_dirs))]
    print(terminal.plain(str(disco.write_comparison(runs, out))))
