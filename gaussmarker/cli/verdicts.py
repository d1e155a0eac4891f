"""What `gaussmarker verify` prints for people: a table in pages, and a summary."""

from collections.abc import Sequence

from gaussmarker._common import terminal
from gaussmarker.reports.wording import counted, in_pixels, in_seconds, in_words
from gaussmarker.verification.gathering import beside_others
from gaussmarker.verification.results import FileResult, ImageReading, Summary

PAGE_ROWS = 50
NAMED_IDS = 10
# From this many expected false alarms up, the summary names the rate that would keep below it.
TOLERABLE_ALARMS = 0.01


def _region(reading: ImageReading) -> str:
    return ",".join(map(str, reading.region or ()))


def _record(reading: ImageReading) -> str:
    if not (record := reading.record):
        return ""
    which = f"{record.id[:8]}, {record.created:%Y-%m-%d}"
    return f"{f'one of {len(reading.tied) + 1:,}' if reading.tied else which}, {reading.match}"


def _fields(reading: ImageReading) -> str:
    """Of tied records none is shown, since the picture is to be attributed to none alone."""
    if reading.record is None or reading.tied:
        return ""
    return ", ".join(f"{name}={value}" for name, value in reading.record.fields.items())


def _listed(ids: Sequence[str]) -> str:
    rest = f" and {len(ids) - NAMED_IDS:,} more" if len(ids) > NAMED_IDS else ""
    return ", ".join(each[:8] for each in ids[:NAMED_IDS]) + rest


def _place(reading: ImageReading, is_one_of_several: bool) -> str:
    page = f", page {reading.page}" if reading.page else ""
    if reading.span:
        return f", {in_seconds(reading.span)}"
    return page + (f", region {_region(reading)}" if is_one_of_several else "")


def _remarks(reading: ImageReading, marks: Sequence[ImageReading]) -> list[str | None]:
    remarks = [reading.conflict, reading.credentials.problem if reading.credentials else None]
    remarks.append(beside_others(reading, marks))
    if reading.marked:
        remarks.append(reading.caveat)
    if reading.resembles:
        remarks.append(
            f"It looks like {counted(len(reading.resembles), 'record')} "
            f"({_listed(reading.resembles)}), but no mark names one, so this does not show whose "
            "copy it is."
        )
    if reading.record and reading.tied:
        remarks.append(
            f"The records {_listed([reading.record.id, *reading.tied])} fit equally well."
        )
    if reading.changed:
        parts = counted(len(reading.changed), "part")
        remarks.append(f"It differs from its record in {parts}, at {in_pixels(reading.changed)}.")
    return remarks


def _rows(result: FileResult, *, several_keys: bool) -> list[dict[str, str]]:
    """One for each mark in the file."""
    if (reading := result.reading) is None:
        return [{"Verdict": "error", "Image": result.path}]
    return [_cells(each, result.path, several_keys) for each in reading.marks]


def _cells(reading: ImageReading, path: str, several_keys: bool) -> dict[str, str]:
    credentials = reading.credentials
    return {
        "Verdict": reading.verdict,
        "p-value": f"{reading.p_value:.1g}",
        "Key": reading.key_id or "" if several_keys else "",
        "Payload": reading.payload.hex() if reading.payload else "",
        "Pose": str(reading.pose or ""),
        "Page": str(reading.page or ""),
        "Time": in_seconds(reading.span) if reading.span else "",
        "Region": _region(reading) if reading.is_inside else "",
        "Record": _record(reading),
        "Fields": _fields(reading),
        "Credentials": credentials.state if credentials and credentials.state != "absent" else "",
        "Image": path,
    }


class VerdictTable:
    """Each page leaves out the columns that it has nothing for."""

    def __init__(self, *, several_keys: bool = False) -> None:
        self._several_keys, self._page = several_keys, list[FileResult]()
        self._caveats: dict[str, str] = {}
        self._unnamed = 0

    def add(self, result: FileResult) -> None:
        self._page.append(result)
        for reading in result.reading.marks if result.reading else ():
            self._unnamed += reading.marked and reading.record is None
            is_coarse = reading.match == "edited" and reading.changed is None
            if (statement := in_words(reading)).tone != "match" or is_coarse:
                known = self._caveats.get(statement.headline, "")
                self._caveats[statement.headline] = max(known, statement.meaning, key=len)
        if len(self._page) == PAGE_ROWS:
            self.flush()

    def flush(self) -> None:
        page, self._page = self._page, []
        if not page:
            return
        rows = [row for each in page for row in _rows(each, several_keys=self._several_keys)]
        columns = [name for name in max(rows, key=len) if any(row.get(name) for row in rows)]
        terminal.print_table(columns, ([row.get(name, "") for name in columns] for row in rows))
        print(flush=True)
        for result in page:
            if (reading := result.reading) is None:
                terminal.note(str(result.error))
                continue
            for each in reading.marks:
                place = _place(each, bool(reading.others))
                for remark in filter(None, _remarks(each, reading.marks)):
                    terminal.note(f"{result.path}{place}: {remark}")

    def conclude(self, summary: Summary) -> None:
        """Print the last page and the summary, then what the verdicts do not mean."""
        self.flush()
        print(*summarised(summary), sep="\n")
        for headline, meaning in self._caveats.items():
            print(f"{headline}. {meaning}")
        if summary.setup.with_ledger and self._unnamed:
            print(
                f"No record in the ledger could be named for {self._unnamed} of the marked images."
            )


def summarised(summary: Summary) -> list[str]:
    lines = [
        f"{summary.marked:,} marked, {summary.not_found:,} not found, {summary.errors:,} unread."
    ]
    if summary.pilot_alone or summary.different_content:
        lines.append(
            f"Of the marked, {summary.pilot_alone:,} show the pilot alone, and "
            f"{summary.different_content:,} different content."
        )
    if summary.resumed:
        lines.append(f"{summary.resumed:,} of these results are from an earlier run.")
    if read := summary.marked + summary.not_found:
        alarms = summary.expected_false_alarms
        lines.append(
            f"False alarms to expect among {read:,} read, at {summary.setup.fpr:g} each: "
            f"at most {alarms:.3g} on average."
        )
        if summary.marked and alarms > TOLERABLE_ALARMS:
            lines.append(
                f"For a chance of at most {TOLERABLE_ALARMS:.0%} that any mark is false, count only "
                f"p-values up to {TOLERABLE_ALARMS:g}/{read:,}."
            )
    return lines
