"""`gaussmarker partner`."""

from pathlib import Path
from typing import Annotated, get_args

import typer

from gaussmarker._common import terminal
from gaussmarker.cli.serve import PartnersOption

RATE = 60

app = terminal.new_app("Issue, list and revoke the tokens with which partners verify on a server.")

File = Annotated[Path, get_args(PartnersOption)[1]]  # Here it cannot be left out.
Name = Annotated[str, typer.Argument(help="Whose token it is.")]


@app.command()
def add(
    name: Name,
    partners: File,
    rate: Annotated[int, typer.Option(min=1, max=100_000, help="Images a minute.")] = RATE,
) -> None:
    """Print a new token. Only its hash is kept, so it is shown this once."""
    from gaussmarker._common.partners import add_partner

    print(add_partner(partners, name, rate))
    terminal.note(f"Give this token to {name}. It cannot be shown again.")


@app.command("list")
def list_partners(partners: File, json: terminal.JsonOption = False) -> None:
    """List those whose tokens are in force."""
    from gaussmarker._common.partners import read_partners

    listed = read_partners(partners)
    if json:
        for each in listed:
            terminal.print_json(each.model_dump(mode="json", exclude={"sha256"}))
        return
    rows = [(each.name, str(each.rate), f"{each.issued:%Y-%m-%d}") for each in listed]
    terminal.print_table(["Name", "Images a minute", "Issued"], rows)


@app.command()
def revoke(name: Name, partners: File) -> None:
    """End a token. A running server refuses it from the next request."""
    from gaussmarker._common.partners import revoke_partner

    revoke_partner(partners, name)
    print(f"Revoked the token of {terminal.plain(name)}.")
