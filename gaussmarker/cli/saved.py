"""What `generate` and `mark` print of each image, and the exit code of `mark`."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from gaussmarker._common import terminal

if TYPE_CHECKING:
    from gaussmarker.issuing.results import SavedImage, Unmarked

PLACES = {"noise": "in the noise", "pixels": "in the pixels", "both": "in the noise and the pixels"}


def _line(saved: "SavedImage") -> str:
    parts = [
        terminal.plain(str(saved.path)),
        f"payload {saved.payload.hex()}" if saved.payload else "not marked",
        f"record {saved.record_id[:8]}" if saved.record_id else "",
        f"{'too faint' if saved.problem else 'marked'} {PLACES[saved.mark_in]}"
        if saved.mark_in
        else "",
        f"PSNR {saved.psnr:.1f} dB" if saved.psnr else "",
        "from an earlier run" if saved.resumed else "",
    ]
    return "  ".join(filter(None, parts))


def report(outcomes: "Iterable[SavedImage | Unmarked]", *, as_json: bool) -> int:
    """Gives 2 if a picture was left out, else 1 if a mark is faint or missing, and else 0."""
    from gaussmarker.issuing.results import Unmarked

    code, resumed = 0, 0
    for outcome in outcomes:
        if as_json:
            terminal.print_json(outcome.as_json())
        if isinstance(outcome, Unmarked):
            terminal.note(outcome.error)
            code = 2
            continue
        if not as_json:
            print(_line(outcome), flush=True)
        for sentence in filter(None, [outcome.problem, *outcome.notes]):
            terminal.note(f"{outcome.path}: {sentence}")
        code = max(code, bool(outcome.problem))
        resumed += outcome.resumed
    if resumed:
        terminal.note(
            f"An earlier run had made {resumed:,} of these; give another --out to make them again."
        )
    return code
