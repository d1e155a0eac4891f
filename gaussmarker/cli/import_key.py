"""`gaussmarker import-key`."""

from pathlib import Path
from typing import Annotated

import typer


def import_key(
    keyfile: Annotated[Path, typer.Argument(help="Where to write it. Never overwritten.")],
    w1: Annotated[Path, typer.Option(metavar="FILE", help="The message and its cipher.")],
    w2: Annotated[Path, typer.Option(metavar="FILE", help="The ring pattern.")],
    gnr: Annotated[Path | None, typer.Option(metavar="FILE", help="The trained restorer.")] = None,
) -> None:
    """Turn the GaussMarker authors' key files into a paper key. No pickled code is run."""
    from gaussmarker.paper import importing

    key = importing.import_key(w1, w2, keyfile, gnr=gnr)
    print(f"Wrote key {key.id} to {keyfile}.")
    if gnr:
        print("Its restorer is used once `gaussmarker train` has calibrated it on your model.")
