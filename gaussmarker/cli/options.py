"""Options that several subcommands take."""

from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, get_args

import typer

from gaussmarker.schemes import keys

if TYPE_CHECKING:
    from gaussmarker.ledger import Ledger

MANY = "Many files"

KeyOption = Annotated[Path, typer.Option("--key", metavar="KEYFILE", help="Made by `keygen`.")]
ModelOption = Annotated[
    str,
    typer.Option(
        "--model",
        metavar="NAME_OR_DIR",
        help="A diffusers pipeline: Hub name, folder or .safetensors file.",
    ),
]
OptionalModel = Annotated[str | None, get_args(ModelOption)[1]]
MarkVersionOption = Annotated[
    int | None,
    typer.Option(
        "--mark-version",
        metavar="1|2",
        min=1,
        max=2,
        help="Version 1 is read through the model, and 2 without it.",
    ),
]
ThoroughOption = Annotated[
    bool,
    typer.Option(
        "--thorough", help="Also search smaller crops and a slight perspective. It is slower."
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

LedgerOption = Annotated[
    str | None,
    typer.Option("--ledger", metavar="PATH_OR_URL", help="An SQLite file, or a postgresql:// URL."),
]
OriginalOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--original",
        metavar="PATH",
        help="A file or folder of the unmarked originals, to trace small crops and prints. "
        "It needs the ledger, and may be repeated.",
    ),
]
TrustOption = Annotated[
    list[Path] | None,
    typer.Option(
        "--trust", metavar="ROOTS.pem", help="Whose credentials to trust. May be repeated."
    ),
]
CertificateOption = Annotated[
    Path | None,
    typer.Option("--certificate", metavar="CHAIN.pem", help="Sign files with Content Credentials."),
]
SigningKeyOption = Annotated[
    Path | None, typer.Option("--signing-key", metavar="KEY.pem", help="The certificate's key.")
]
ProviderOption = Annotated[
    str | None,
    typer.Option(
        "--provider",
        metavar="NAME",
        help="Whom the credentials name. By default the certificate's organisation.",
    ),
]
TimeStampOption = Annotated[
    str | None,
    typer.Option(
        "--time-stamp-url", metavar="URL", help="An RFC 3161 server, to stamp each signature."
    ),
]
ModelVersionOption = Annotated[
    str | None,
    typer.Option("--model-version", metavar="TEXT", help="For records and credentials."),
]

OutOption = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="Images there are never overwritten.")
]
FormatOption = Annotated[
    str,
    typer.Option(
        "--format", metavar="png|jpeg|webp|avif|tiff", help="What the files are saved as."
    ),
]
FilesFromOption = Annotated[
    str | None,
    typer.Option(
        metavar="LIST|-", help="Also the files listed there, one to a line.", rich_help_panel=MANY
    ),
]
NullOption = Annotated[
    bool,
    typer.Option(
        "--null",
        help="Zero bytes end the list's paths, as from `find -print0`.",
        rich_help_panel=MANY,
    ),
]
PayloadOption = Annotated[
    str | None,
    typer.Option("--payload", metavar="HEX", help="Your own bytes, if the key carries any."),
]
FieldOption = Annotated[
    list[str] | None,
    typer.Option("--field", metavar="NAME=VALUE", help="For the record. May be repeated."),
]


def opened_ledger(location: str | None, *, create: bool) -> "AbstractContextManager[Ledger | None]":
    if location is None:
        return nullcontext()
    from gaussmarker.ledger import Ledger

    return Ledger(location, create=create)


def chosen_restorer(option: str | None, keyfile: Path | None) -> Path | Literal[False] | None:
    if option is None:
        return keys.chosen_restorer(None, keyfile)
    return False if option.lower() == "none" else Path(option)
