"""`gaussmarker keygen`."""

from pathlib import Path
from typing import Annotated

import typer

from gaussmarker.keys import Domain, Key, SchemeName


def keygen(
    keyfile: Annotated[Path, typer.Argument(help="Where to write it. Never overwritten.")],
    scheme: Annotated[SchemeName, typer.Option(help="The watermark scheme.")] = "pilot",
    payload_bits: Annotated[
        int, typer.Option(help="Bits of your own in each image: a multiple of 8, up to 256.")
    ] = 0,
    domain: Annotated[
        Domain | None, typer.Option(help="For the paper's ablations: mark this domain only.")
    ] = None,
) -> None:
    """Make a secret key, readable by you alone."""
    key = Key.generate(scheme, payload_bits=payload_bits, domain=domain)
    key.save(keyfile)
    print(f"Wrote key {key.id} to {keyfile}. Back it up: without it, no mark can be found.")
