"""The commands that make secrets: `keygen`, `import-key` and `test-certificate`."""

from pathlib import Path
from typing import Annotated

import typer

from gaussmarker import credentials
from gaussmarker._common.terminal import plain
from gaussmarker.schemes.keys import Domain, Key, SchemeName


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


def import_key(
    keyfile: Annotated[Path, typer.Argument(help="Where to write it. Never overwritten.")],
    w1: Annotated[Path, typer.Option(metavar="FILE", help="The message and its cipher.")],
    w2: Annotated[Path, typer.Option(metavar="FILE", help="The ring pattern.")],
    gnr: Annotated[Path | None, typer.Option(metavar="FILE", help="The trained restorer.")] = None,
) -> None:
    """Turn the GaussMarker authors' key files into a paper key. No pickled code is run."""
    import gaussmarker

    key = gaussmarker.import_key(w1, w2, keyfile, gnr=gnr)
    print(f"Wrote key {key.id} to {keyfile}.")
    if gnr:
        print("Its restorer is used once `gaussmarker train` has calibrated it on your model.")


def test_certificate(
    folder: Annotated[Path, typer.Argument(help="Where to write it. Nothing is overwritten.")],
) -> None:
    """Make a certificate for trying out Content Credentials."""
    chain, key, root = (plain(str(path)) for path in credentials.create_test_chain(folder))
    print("Wrote a test certificate. Nobody trusts it unless you give them its root.")
    print(f"To sign:  gaussmarker generate --certificate {chain} --signing-key {key} ...")
    print(f"To trust: gaussmarker verify --trust {root} ...")
