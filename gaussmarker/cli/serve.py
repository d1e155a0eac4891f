"""`gaussmarker serve`, and what `gaussmarker app` shares with it.

The servers import this package, so they are found through an entry point.
"""

import os
import re
from importlib.metadata import entry_points
from pathlib import Path
from typing import Annotated, Any

import typer

from gaussmarker._common import terminal, threads
from gaussmarker._common.system import is_loopback
from gaussmarker.cli import options
from gaussmarker.errors import UserError

TOKEN_VARIABLE = "GAUSSMARKER_API_TOKEN"
SHORTEST_TOKEN = 32
PORT, RATE, IMAGE_MB, CONCURRENCY = 7860, 10, 25, 2
MOST_CONCURRENCY = 32
ONE_A_CORE = min(max(CONCURRENCY, threads.cores()), MOST_CONCURRENCY)

PortOption = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")]
PublicOption = Annotated[
    bool, typer.Option("--public", help="Only verify, and show no score or private field.")
]
PublicManifestsOption = Annotated[
    bool,
    typer.Option(
        "--public-manifests", help="With --public, give anyone a marked picture's manifest."
    ),
]
RateOption = Annotated[
    int, typer.Option(min=1, help="Images a minute from one address, for the public.")
]
PartnersOption = Annotated[
    Path | None,
    typer.Option("--partners", metavar="FILE", help="The tokens that `partner add` has issued."),
]
ImageMbOption = Annotated[int, typer.Option(min=1, help="The largest image to verify or mark.")]
ConcurrencyOption = Annotated[
    int, typer.Option(min=1, max=MOST_CONCURRENCY, help="Pictures that the API works on at once.")
]


def api_token() -> str | None:
    """An empty one is refused: a secret that failed to arrive must not leave the server open."""
    if (token := os.environ.pop(TOKEN_VARIABLE, None)) is None:
        return None
    if not re.fullmatch(f"[!-~]{{{SHORTEST_TOKEN},}}", token.strip()):
        raise UserError(
            f"{TOKEN_VARIABLE} needs at least {SHORTEST_TOKEN} characters of ASCII, with no spaces; "
            "make one with `openssl rand -hex 32`, or unset it."
        )
    return token.strip()


def start_server(**settings: Any) -> None:
    if settings["public_manifests"] and not settings["public"]:
        raise UserError("--public-manifests is for a public server; give --public too.")
    entry_points(group="gaussmarker.app")["serve"].load()(**settings)


@terminal.plain_warnings()
def serve(
    key: Annotated[
        list[Path], typer.Option(metavar="KEYFILE", help="May be repeated. The first one marks.")
    ],
    ledger: options.LedgerOption = None,
    original: options.OriginalOption = None,
    port: PortOption = PORT,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs a token or --public.")
    ] = "127.0.0.1",
    public: PublicOption = False,
    public_manifests: PublicManifestsOption = False,
    partners: PartnersOption = None,
    rate: RateOption = RATE,
    image_mb: ImageMbOption = IMAGE_MB,
    concurrency: ConcurrencyOption = ONE_A_CORE,
    certificate: options.CertificateOption = None,
    signing_key: options.SigningKeyOption = None,
    trust: options.TrustOption = None,
    restorer: options.RestorerOption = None,
    model: options.OptionalModel = None,
    device: options.DeviceOption = None,
    dtype: options.DtypeOption = None,
) -> None:
    """Serve the HTTP API, with no page. It needs no model.

    All but the public answer needs a bearer token, which is taken from GAUSSMARKER_API_TOKEN.
    """
    token = api_token()
    if not (is_loopback(host) or token or public):
        raise UserError(
            f"Anyone could reach {host!r}; put a token in {TOKEN_VARIABLE} to keep them out, "
            "or add --public to let them verify."
        )
    start_server(
        page=False,
        host=host,
        port=port,
        token=token,
        partners=partners,
        public=public,
        public_manifests=public_manifests,
        rate=rate,
        image_mb=image_mb,
        concurrency=concurrency,
        keys=key,
        ledger=ledger,
        originals=original or [],
        model=model,
        loading={"device": device, "dtype": dtype},
        restorer=options.chosen_restorer(restorer, None),
        certificate=certificate,
        signing_key=signing_key,
        trust=trust or [],
    )
