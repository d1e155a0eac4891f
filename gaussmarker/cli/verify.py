"""`gaussmarker verify`."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from gaussmarker import terminal
from gaussmarker.cli.options import KeyOption, ModelOption, RestorerOption, chosen_restorer
from gaussmarker.keys import Key

if TYPE_CHECKING:
    from gaussmarker.folders import FileResult


def _row(result: "FileResult") -> list[str]:
    reading = result.reading
    if reading is None:
        return ["error", "", "", "", result.path]
    return [
        reading.verdict,
        f"{reading.p_value:.1g}",
        reading.payload.hex() if reading.payload else "",
        str(reading.pose or ""),
        result.path,
    ]


def print_results(results: Sequence["FileResult"]) -> None:
    """Print the table, then what its verdicts do not mean."""
    terminal.print_table(["Verdict", "p-value", "Payload", "Pose", "Image"], map(_row, results))
    for result in results:
        if result.error:
            terminal.note(result.error)
    counts = Counter(result.status for result in results)
    print(
        f"\n{counts['marked']} marked, {counts['not_found']} not found, {counts['error']} unread."
    )
    if any(result.reading and result.reading.basis == "pilot" for result in results):
        print(
            "Pilot alone: the payload did not survive, and a pilot can be copied from other images."
        )
    if counts["not_found"]:
        print("Not found does not mean not generated: strong edits remove the mark.")


def verify(
    paths: Annotated[list[str], typer.Argument(help="Image files, and folders to search.")],
    key: KeyOption,
    model: ModelOption,
    fpr: Annotated[
        float | None,
        typer.Option(
            help="The chance of a false alarm, per image.", show_default="1e-6, or 0.01 for paper"
        ),
    ] = None,
    restorer: RestorerOption = None,
    as_json: terminal.JsonOption = False,
) -> None:
    """Look for a key's mark. Exits 0 if all are marked, 1 if some are not, 2 on any error."""
    loaded = Key.load(key)

    from gaussmarker.folders import verify_files
    from gaussmarker.images import find_images
    from gaussmarker.marker import Marker

    found: list[str] = []
    for path in paths:
        within = list(find_images([path]))
        if not within:
            terminal.note(f"There are no images in {path}; name the files themselves.")
        found += within
    if not found:
        raise typer.Exit(2)
    marker = Marker.from_pretrained(model, loaded, restorer=chosen_restorer(restorer, key))
    verified = verify_files(marker, found, fpr=fpr)
    results = []
    for result in terminal.track(verified, "Verifying", len(found)):
        results.append(result)
        if as_json:
            terminal.print_json(result.as_json())
    if not as_json:
        print_results(results)
    raise typer.Exit(max(("marked", "not_found", "error").index(each.status) for each in results))
