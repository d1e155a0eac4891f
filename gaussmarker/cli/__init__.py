"""The `gaussmarker` command. Each subcommand imports torch only once it runs."""

from collections.abc import Sequence

from gaussmarker._common import terminal
from gaussmarker.cli import ledger, partners
from gaussmarker.cli.app import open_app
from gaussmarker.cli.bench import bench
from gaussmarker.cli.check import check
from gaussmarker.cli.generate import generate
from gaussmarker.cli.keys import import_key, keygen, test_certificate
from gaussmarker.cli.mark import mark
from gaussmarker.cli.serve import serve
from gaussmarker.cli.train import train
from gaussmarker.cli.verify import verify

app = terminal.new_app("Watermark a diffusion model's images, and find the mark again.")
for command in (keygen, generate, mark, verify, check, train, bench, import_key, test_certificate):
    app.command()(command)
app.command()(serve)
app.command("app")(open_app)
app.add_typer(ledger.app, name="ledger")
app.add_typer(partners.app, name="partner")


def main(arguments: Sequence[str] | None = None) -> None:
    terminal.run(app, arguments)
