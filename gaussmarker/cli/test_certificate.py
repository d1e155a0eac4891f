"""`gaussmarker test-certificate`."""

from pathlib import Path
from typing import Annotated

import typer

from gaussmarker import credentials
from gaussmarker.terminal import plain


def test_certificate(
    folder: Annotated[Path, typer.Argument(help="Where to write it. Nothing is overwritten.")],
) -> None:
    """Make a certificate for trying out Content Credentials."""
    chain, key, root = (plain(str(path)) for path in credentials.create_test_chain(folder))
    print("Wrote a test certificate. Nobody trusts it unless you give them its root.")
    print(f"To sign:  gaussmarker generate --certificate {chain} --signing-key {key} ...")
    print(f"To trust: gaussmarker verify --trust {root} ...")
