"""The front door: score runs and write their reports."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from disco.report import companions, pdf
from disco.report.comparison import Comparison
from disco.report.formats import template
from disco.report.page import Report
from disco.runs.run import Run
from disco.scoring.rules import FDR, TOLERANCE
from gaussmarker._common import files
from gaussmarker.errors import UserError


def _page(out: str | os.PathLike[str], *suffixes: str) -> Path:
    page = Path(out)
    if page.suffix.lower() not in (*suffixes, ".htm") or page.is_dir():
        raise UserError(
            f"Cannot write the report to {page}; name a file that ends in {' or '.join(suffixes)}."
        )
    return page


def write_comparison(runs: Sequence[Run], out: str | os.PathLike[str]) -> Path:
    """Write one page that sets the runs' models side by side. It shows no frame."""
    page, comparison = (
        _page(out, ".html"),
        Comparison.of([(run.folder.name, run.score()) for run in runs]),
    )
    if len(comparison.verdicts) < 2:
        raise UserError("A comparison needs two models; give another run, or add a model to this.")
    same_frames = len({frozenset(frame.sha256 for frame in run.frames) for run in runs}) == 1
    html = template("comparison.html").render(comparison=comparison, same_frames=same_frames)
    files.replace(page, html.encode(errors="replace"))
    return page


def write_report(
    run: Run,
    out: str | os.PathLike[str],
    *,
    cutoff: date | None = None,
    tolerance: float = TOLERANCE,
    fdr: float = FDR,
    matter: str = "",
    author: str = "",
) -> list[Path]:
    """Write `out`, as HTML or PDF, and its companions. Return their paths, with `out` first.

    `NAME.html` gets `NAME.scores.json`, `NAME.verdicts.csv`, `NAME.answers.csv` and
    `NAME.works.csv`. These replace an earlier report's and no other file. `cutoff` defaults to the
    run's. `matter` and `author` go on the first page.
    """
    page = _page(out, ".html", ".pdf")
    if is_pdf := page.suffix.lower() == ".pdf":
        pdf.check_available()
    files.check_writable(page)
    report = Report(run, cutoff=cutoff, tolerance=tolerance, fdr=fdr, matter=matter, author=author)
    beside = {page.with_suffix(suffix): data for suffix, data in companions.encode(report).items()}
    for path in beside:
        if path.exists() and not companions.is_companion(path):
            raise UserError(
                f"The report would overwrite {path}, which no report wrote; "
                "give the report another name or folder."
            )
    render = report.pdf if is_pdf else report.page
    written = {page: render([path.name for path in beside]), **beside}
    for path, data in written.items():
        files.replace(path, data)
    return list(written)
