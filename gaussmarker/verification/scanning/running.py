"""The work behind `gaussmarker verify`."""

import os
import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING

from gaussmarker._common.progress import Track, ignore, untracked
from gaussmarker.errors import MarkWarning
from gaussmarker.verification.results import FileResult, Kind, Summary, kind_of
from gaussmarker.verification.scanning.journal import Journal
from gaussmarker.verification.scanning.settings import Location, Scan

if TYPE_CHECKING:
    from distributed import Client

    from gaussmarker.verification.scanning.distributed import ClusterScanner
    from gaussmarker.verification.scanning.scanner import Scanner


def _opened(scan: Scan, cluster: "Client | None", track: Track) -> "Scanner | ClusterScanner":
    if cluster is None:
        from gaussmarker.verification.scanning.scanner import Scanner

        return Scanner(scan, track=track)
    from gaussmarker.verification.scanning.distributed import ClusterScanner

    return ClusterScanner(scan, cluster)


def _tell_of_deleted(paths: Iterator[str], out: Location | None) -> None:
    first = next(paths, None)
    if first is not None:
        warnings.warn(
            f"Files that an earlier run verified have been deleted or moved: "
            f"{1 + sum(1 for _ in paths):,}, such as {first}. Their results stay in {out}, "
            "and are counted if you named them.",
            MarkWarning,
            stacklevel=3,
        )


def run_scan(
    scan: Scan,
    files: Iterable[Location],
    *,
    out: Location | None = None,
    retry_errors: bool = False,
    cluster: "Client | None" = None,
    on_result: Callable[[FileResult], object] = ignore,
    on_progress: Callable[[int], object] = ignore,
    track: Track = untracked,
) -> Summary:
    """Verify files in order, holding only those under way. One that cannot be read stops no other.

    Args:
        files: Such as `find_images(folders)`.
        out: A results file. A file that has a result there, and has not changed, is not done again.
        retry_errors: Unless that result is an error.
        cluster: A Dask client, whose workers see the files under the same paths.
        on_result: Called with each new result, once it is written.
        on_progress: Called with the number of files done, those of earlier runs included.
        track: Shows how far new originals have been indexed, unless a cluster does that.
    """
    if isinstance(files, str | os.PathLike):
        raise TypeError("run_scan takes several files; pass a list, or find_images([folder]).")
    if out is not None:
        Journal.check(Path(out))
    earlier, fresh = Counter[Kind](), Counter[Kind]()

    def count(kinds: Counter[Kind], kind: Kind) -> None:
        kinds[kind] += 1
        on_progress(earlier.total() + fresh.total())

    with ExitStack() as stack:
        scanner = stack.enter_context(closing(_opened(scan, cluster, track)))
        journal = None
        if out is not None:
            journal = stack.enter_context(Journal.open(Path(out), scanner.description))

        def due() -> Iterator[str]:
            for path in (os.fspath(each) for each in files):
                new, kind = (
                    journal.meet(path, retry_errors=retry_errors) if journal else (True, None)
                )
                if kind:
                    count(earlier, kind)
                elif new:
                    yield path

        for result in scanner.verify(due()):
            if journal:
                journal.append(result)
            count(fresh, kind_of(result.as_json()))
            on_result(result)
        if journal:
            _tell_of_deleted(journal.deleted(), out)
    return Summary.of(earlier + fresh, earlier.total(), scanner.setup)
