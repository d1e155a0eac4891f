"""python -m disco.films OUT --seed N --seconds S"""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from disco import films
from gaussmarker._common import terminal
from gaussmarker._common.parsing import parse_size

app = terminal.new_app("Render a made-up film.")


@app.command()
def render(
    out: Annotated[Path, typer.Argument(help="An .mp4, .mov, .mkv or .ts file.")],
    seed: Annotated[int, typer.Option(help="Sets the title and the look.")] = 0,
    seconds: float = 120,
    size: Annotated[str, typer.Option(metavar="WxH")] = "320x180",
    fps: int = 8,
    scene_seconds: float = 15,
    json: terminal.JsonOption = False,
) -> None:
    """Render a made-up film and print its title; with --json, its shots, fades and credits too."""
    film = films.render_film(
        out, seed=seed, seconds=seconds, size=parse_size(size), fps=fps, scene_seconds=scene_seconds
    )
    if json:
        terminal.print_json(asdict(film))
    else:
        print(film.title)


def main(arguments: Sequence[str] | None = None) -> None:
    terminal.run(app, arguments)


if __name__ == "__main__":
    main()
