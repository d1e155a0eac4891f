"""`gaussmarker app`."""

import os
import secrets
import sys
from pathlib import Path
from typing import Annotated

import typer

from gaussmarker._common import terminal
from gaussmarker._common.system import is_loopback
from gaussmarker.cli import options, serve
from gaussmarker.errors import UserError

PASSWORD_VARIABLE = "GAUSSMARKER_APP_PASSWORD"
SHORTEST_PASSWORD = 12
SMALL_MODEL = "google/ddpm-cifar10-32"
SMALL_VLM = "hf:HuggingFaceTB/SmolVLM-256M-Instruct"


def _login(user: str) -> tuple[str, str]:
    """An empty name is refused: a variable that failed to arrive must not take the login away."""
    user = user.strip()
    if not user:
        raise UserError("The name given to --user is empty; give one, or leave the option out.")
    password = os.environ.pop(PASSWORD_VARIABLE, "")
    if not password and sys.stdin.isatty():
        password = typer.prompt(f"Password for {user}", hide_input=True, err=True)
    if len(password) < SHORTEST_PASSWORD:
        raise UserError(
            f"The login needs a password of at least {SHORTEST_PASSWORD} characters; "
            f"put one in {PASSWORD_VARIABLE}."
        )
    return user, password


@terminal.plain_warnings()
def open_app(
    port: serve.PortOption = serve.PORT,
    host: Annotated[
        str, typer.Option(help="Any but loopback needs --user or --public.")
    ] = "127.0.0.1",
    user: Annotated[
        str | None,
        typer.Option(help=f"Require a login. The password is asked for, or {PASSWORD_VARIABLE}."),
    ] = None,
    public: serve.PublicOption = False,
    public_manifests: serve.PublicManifestsOption = False,
    partners: serve.PartnersOption = None,
    rate: serve.RateOption = serve.RATE,
    image_mb: serve.ImageMbOption = serve.IMAGE_MB,
    concurrency: serve.ConcurrencyOption = serve.CONCURRENCY,
    video_mb: Annotated[int, typer.Option(min=1, help="The largest upload to audit.")] = 4000,
    browser: Annotated[bool, typer.Option(help="Open the page, if run from a terminal.")] = True,
    data: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR",
            help="For audits, and the default keys and ledger.",
            show_default="your data folder",
        ),
    ] = None,
    key: Annotated[
        list[Path] | None,
        typer.Option(metavar="KEYFILE", help="May be repeated. Each scheme's first one marks."),
    ] = None,
    ledger: options.LedgerOption = None,
    original: options.OriginalOption = None,
    model: options.ModelOption = SMALL_MODEL,
    steps: Annotated[int | None, typer.Option(min=1, help="Sampler steps.")] = None,
    restorer: options.RestorerOption = None,
    certificate: options.CertificateOption = None,
    signing_key: options.SigningKeyOption = None,
    trust: options.TrustOption = None,
    vlm: Annotated[
        list[str] | None,
        typer.Option(
            help="To audit: hf:NAME_OR_DIR or PROVIDER:NAME. May be repeated.",
            show_default=SMALL_VLM,
        ),
    ] = None,
    vlms: Annotated[
        Path | None,
        typer.Option(metavar="FILE.toml", help="More to audit, each with its own settings."),
    ] = None,
    base_url: Annotated[str | None, typer.Option(help="Of the openai: models' server.")] = None,
    device: options.DeviceOption = None,
    dtype: options.DtypeOption = None,
    offload: options.OffloadOption = False,
    lora: options.LoraOption = None,
) -> None:
    """Open both tools in a browser, and serve the HTTP API beside them.

    Only a browser that has opened the printed link is let in, unless you give --user or --public.
    """
    from platformdirs import user_data_path

    login = None if user is None else _login(user)
    if not (is_loopback(host) or login or public):
        raise UserError(
            f"Others could reach {host!r}, so a link is not enough; add --user NAME for a login, "
            "or --public to only verify."
        )
    serve.start_server(
        host=host,
        port=port,
        login=login,
        link_token=None if login or public else secrets.token_hex(32),
        token=serve.api_token(),
        partners=partners,
        public=public,
        public_manifests=public_manifests,
        rate=rate,
        image_mb=image_mb,
        concurrency=concurrency,
        video_mb=video_mb,
        browser=browser and sys.stdout.isatty(),
        data=(data or user_data_path("gaussmarker", appauthor=False)).expanduser().absolute(),
        keys=key or [],
        ledger=ledger,
        originals=original or [],
        model=model,
        loading={"device": device, "dtype": dtype, "offload": offload, "lora": lora},
        steps=steps,
        restorer=options.chosen_restorer(restorer, None),
        certificate=certificate,
        signing_key=signing_key,
        trust=trust or [],
        vlms=vlm or ([] if vlms else [SMALL_VLM]),
        vlm_file=vlms,
        base_url=base_url,
    )
